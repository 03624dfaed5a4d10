"""The tables of the run store, and how an older store gets those that it lacks."""

import sqlite3

_STEPS = (
    """
    CREATE TABLE run (id INTEGER PRIMARY KEY CHECK (id = 0), header TEXT NOT NULL);
    CREATE TABLE timing (activity TEXT PRIMARY KEY, seconds REAL NOT NULL);
    CREATE TABLE trials (
        id INTEGER PRIMARY KEY, episode_index INTEGER NOT NULL, policy_seed INTEGER NOT NULL,
        status TEXT NOT NULL, success INTEGER, record TEXT NOT NULL
    );
    CREATE TABLE rollouts (
        id INTEGER PRIMARY KEY, episode TEXT NOT NULL, states BLOB NOT NULL, actions BLOB NOT NULL
    );
    """,
    """
    CREATE TABLE unended (id INTEGER PRIMARY KEY, attempts TEXT NOT NULL);
    CREATE TABLE in_doubt (id INTEGER PRIMARY KEY);
    """,
)
"""What each version has added.

`unended` has the attempts at the trials that have not ended. Those at the others are in their records.
"""
VERSION = len(_STEPS)


def upgrade(database: sqlite3.Connection, version: int, write: bool) -> None:
    """Add the tables that a store of this `version` lacks. A reader gets empty ones, and leaves the file alone."""
    missing = "".join(_STEPS[version:])
    if missing and write:
        database.executescript(f"BEGIN; {missing} PRAGMA user_version = {VERSION}; COMMIT;")
    elif missing:
        database.executescript(missing.replace("CREATE TABLE", "CREATE TEMP TABLE"))

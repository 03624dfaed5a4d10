"""The store's write-ahead log."""

import sqlite3
from contextlib import closing

from robotrial.results.store import Entry, Outcome, open_store


def test_a_checkpoint_moves_the_trials_into_the_file_and_stops_the_log_from_growing(tmp_path):
    log_sizes = []
    with open_store(tmp_path, write=True, create=True) as store:
        for number in range(4):
            store.add([Entry(Outcome(number, number, 0, 1), "scored", "{}", ("{}", bytes(100_000), b""), {})])
            store.checkpoint()
            log_sizes.append((tmp_path / "run.sqlite-wal").stat().st_size)

            with closing(sqlite3.connect(f"file:{tmp_path}/run.sqlite?immutable=1", uri=True)) as file_alone:
                assert file_alone.execute("SELECT count(*) FROM trials").fetchone() == (number + 1,)
    assert len(set(log_sizes)) == 1

"""An option that does nothing in a mode or a world is never taken in silence."""

import json

import pytest
from support.commands import call, read_json
from support.datasets import write_dataset
from support.toyblocks_server import ManiFlow, toyblocks_server

ORACLE = "--problem stack2 --policy oracle"
SERVED = "--problem stack2 --policy ws://127.0.0.1:1"
GYM = "--task support.gym_envs:Reach-v0 --policy zero"
DATASET = "--dataset-path data --policy zero"


def idle_flags(notes):
    return [note.split()[0] for note in notes if "has no effect" in note]


@pytest.mark.parametrize(
    ("run", "idle", "used_in"),
    [
        (ORACLE, "--action-horizon 5", SERVED),
        (ORACLE, "--obs-transform droid", SERVED),
        (ORACLE, "--unbatched", f"{ORACLE} --high-level ws://127.0.0.1:1"),
        (f"{SERVED} --ll-oracle", "--depth", SERVED),
        (f"{SERVED} --ll-oracle", "--async-hl", SERVED),
        (SERVED, "--async-hl-call-scale 2", f"{SERVED} --async-hl"),
        (SERVED, "--go-home", f"{SERVED} --async-hl"),
        (SERVED, "--ll-oracle-hl-call-scale 2", f"{SERVED} --ll-oracle"),
        (GYM, "--go-home", ORACLE),
        (SERVED, "--serve-timeout-s 5", "--problem stack2 --serve 'serve {port}'"),
        (GYM, "--strict-sides", ORACLE),
        (GYM, "--collision off", ORACLE),
        (DATASET, "--seed 3", ORACLE),
        (f"{DATASET} --expert-timeout-scale 2", "--episode-length-s 9", DATASET),
    ],
)
def test_a_released_flag_gets_a_note_only_where_it_is_idle(run, idle, used_in):
    write_dataset("data", 1)

    def noted(flags):
        return idle_flags(json.loads(call(f"run {flags} --num-episodes 1 --dry-run").out)["notes"])

    assert noted(run) == noted(f"{used_in} {idle}") == []
    assert noted(f"{run} {idle}") == [idle.split()[0]]


@pytest.mark.parametrize(
    "flags",
    [
        f"{GYM} --use-calibrated-cameras",
        f"{GYM} --no-use-render-params",
        f"{GYM} --eval-table-z-offset 0.01",
        f"{GYM} --symmetric-glyphs",
        f"{ORACLE} --post-place-lift 0.035",
        f"{ORACLE} --depth-aug ejbl",
    ],
)
def test_a_newer_flag_is_refused_where_it_is_idle(flags):
    ended = call(f"run {flags} --dry-run")
    assert ended.status == 2
    assert "Leave it out" in ended.err


def test_a_run_warns_before_it_starts_and_adds_what_the_server_s_metadata_shows():
    flags = "--go-home --hl-prompt stack --num-episodes 1 --episode-length-s 0.04 --image-size 32x18 --videos none"
    with toyblocks_server(ManiFlow()) as url:
        ended = call(f"run --problem stack2 --policy {url} {flags} --output-dir run")
    assert (ended.status, ended.err.startswith("--go-home has no effect")) == (0, True)
    assert idle_flags(read_json("run/summary.json")["notes"]) == ["--go-home", "--hl-prompt"]

import pyarrow.parquet as pq
import pytest
from support.commands import call, read_json
from support.datasets import demonstrated, write_dataset

from robotrial.datasets.lerobot import LeRobotDataset
from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes.dataset import DatasetSource

STACK, LEFT, CW = ("pnp_table_block", "block_red"), ("reorient", "left_flip"), ("rotate", "cw")
MOVE = ("move_to", "")


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_episodes_are_labelled_from_their_demonstrations(tmp_path, version):
    episodes = [MOVE, STACK, STACK], [LEFT, MOVE], [CW], [LEFT, MOVE, STACK], [MOVE]
    source = DatasetSource(demonstrated(tmp_path / "d", *episodes, version=version))
    labels = [source.load(index).provenance["expert_skill"] for index in source.indices]
    assert labels == ["stack", "flip left", "rotate cw", "reorient + pnp_table_block", None]


def test_the_rows_of_an_episode_come_in_order_and_across_files(tmp_path):
    root = write_dataset(tmp_path / "d", 2)
    path = root / "data/chunk-000/file-000.parquet"
    table = pq.read_table(path)
    pq.write_table(table.take([7, 6, 5, 4, 3, 2, 1, 0]), path)
    pq.write_table(table.slice(8), path.with_stem("file-001"))
    rows = LeRobotDataset(root, bool).rows(1, ["index", "absent"])
    assert rows.to_pydict() == {"index": [5, 6, 7, 8, 9]}


@pytest.mark.parametrize("names", ["flip", "Push|REORIENT", "move_to, flip"])
def test_an_episode_starts_after_the_last_listed_action(tmp_path, names):
    root = demonstrated(tmp_path / "d", [LEFT, STACK], [MOVE, LEFT, LEFT, CW, CW], videos=True)
    episode = DatasetSource(root, init_after=names).load(1)
    assert episode.blocks[0].position[1] == pytest.approx(-0.1 + 0.003)
    assert episode.expert_seconds == 2 / 25
    expected = {"init_frame_index": 3, "init_after_hl_action": "reorient", "expert_episode_length": 2}
    expected |= {"expert_skill": "rotate cw", "expert_video_start_s": 5 / 25, "expert_video_end_s": 7 / 25}
    assert {key: episode.provenance[key] for key in expected} == pytest.approx(expected)


def test_a_start_that_does_not_exist_is_refused(tmp_path):
    source = DatasetSource(demonstrated(tmp_path / "d", [MOVE, STACK], [MOVE, LEFT]), init_after="flip")
    assert source.load(0).provenance["init_frame_index"] == 0
    with pytest.raises(InputError, match="leaves nothing to do"):
        source.load(1)
    for episodes, cause in (
        ("--problem stack2", "has none"),
        (f"--dataset-path {write_dataset(tmp_path / 'e')}", "column"),
    ):
        ended = call(f"run {episodes} --policy zero --init-after-hl-action flip --output-dir {tmp_path / 'out'}")
        assert (ended.status, cause in ended.err) == (2, True)


def run(tmp_path, options):
    root, out = demonstrated(tmp_path / "d", [MOVE, STACK], [STACK], [LEFT]), tmp_path / "out"
    ended = call(f"run --dataset-path {root} {options} --num-workers 1 --videos none --output-dir {out}")
    assert ended.status == 0, ended.err
    return read_json(out / "skill_success.json"), ended.out, (out / "report.html").read_text()


def test_a_two_level_run_is_counted_by_its_commands(tmp_path):
    skills, *shown = run(tmp_path, "--policy oracle")
    assert (skills["format_version"], list(skills["aggregate"])) == (1, ["pick", "place", "all"])
    assert list(skills["detailed"]) == ["pick (table)", "place", "all"]
    pick = skills["aggregate"]["pick"]
    assert [pick[key] for key in ("attempts", "success", "success_rate", "success_ignore_collision")] == [3, 3, 1, 3]
    assert pick["success_ci95"] == pytest.approx([0.4385, 1], abs=1e-4)
    assert all("pick (table)" in text for text in shown)


def test_a_flat_run_is_counted_by_its_demonstrations(tmp_path):
    skills, *shown = run(tmp_path, "--policy zero --episode-length-s 0.2")
    counts = {label: (row["episodes"], row["success_at_end"]) for label, row in skills["detailed"].items()}
    assert counts == {"flip left": (1, 0), "stack": (2, 0), "all": (3, 0)}
    assert list(skills["aggregate"]) == ["all"]
    assert all("flip left" in text for text in shown)

"""Finding episodes in the files of a LeRobot dataset."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from support.datasets import DROP, write_dataset

from robotrial.helpers.errors import InputError
from robotrial.worlds.blocks.episodes.dataset import DatasetSource

FIRST_FILE = "data/chunk-000/file-000.parquet"


def load_all(root):
    source = DatasetSource(root)
    return [source.load(index) for index in source.indices]


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
@pytest.mark.parametrize("listed", [True, False])
def test_each_episode_starts_from_its_first_row(tmp_path, version, listed):
    root = write_dataset(tmp_path / "d", 7, version, length=lambda index: 2 + index)
    if not listed:
        shutil.rmtree(root / "meta/episodes", ignore_errors=True)
        (root / "meta/episodes.jsonl").unlink(missing_ok=True)
    episodes = load_all(root)
    assert [episode.index for episode in episodes] == list(range(7))
    for index, episode in enumerate(episodes):
        green, red = episode.blocks
        assert (red.position[0], green.position[1]) == pytest.approx((0.45 + 0.001 * index, -0.1))
        assert episode.expert_seconds == (2 + index) / 25


@pytest.mark.parametrize("cells", [{}, {"episode_index": DROP}])
def test_a_lone_data_file(tmp_path, cells):
    root = write_dataset(tmp_path / "d", per_file=3, cells=cells)
    (root / FIRST_FILE).rename(root / "data.parquet")
    assert load_all(root) == load_all(write_dataset(tmp_path / "plain"))


def test_an_unlisted_episode_may_span_two_files(tmp_path):
    root = write_dataset(tmp_path / "d", 2)
    expected = load_all(root)
    table = pq.read_table(root / FIRST_FILE)
    shutil.rmtree(root / "meta/episodes")
    pq.write_table(table[:7], root / FIRST_FILE)
    pq.write_table(table[7:], root / "data/chunk-000/file-001.parquet")
    assert load_all(root) == expected


@pytest.mark.parametrize("stored", [lambda v: [v], int, float, str])
def test_is_first_in_other_types(tmp_path, stored):
    root = write_dataset(tmp_path / "d", 2)
    expected = load_all(root)
    table = pq.read_table(root / FIRST_FILE)
    marks = [stored(mark) for mark in table["is_first"].to_pylist()]
    pq.write_table(table.drop_columns("is_first").append_column("is_first", [marks])[::-1], root / FIRST_FILE)
    assert load_all(root) == expected


def test_a_folder_of_datasets_is_numbered_through(tmp_path):
    write_dataset(tmp_path / "all/b", 2, "v2.1")
    write_dataset(tmp_path / "all/a", 3)
    (tmp_path / "all/notes.txt").write_text("not a dataset")
    episodes = load_all(tmp_path / "all")
    origins = [
        (e.index, e.provenance["source_dataset_path"][-1], e.provenance["source_dataset_episode_idx"]) for e in episodes
    ]
    assert origins == [(0, "a", 0), (1, "a", 1), (2, "a", 2), (3, "b", 0), (4, "b", 1)]


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_only_the_file_of_the_episode_is_opened(tmp_path, version):
    root = write_dataset(tmp_path / "d", 5, version)
    for path in sorted(root.glob("data/*/*.parquet"))[:-1]:
        path.write_text("cut short")
    source = DatasetSource(root)
    assert source.load(4).index == 4
    with pytest.raises(InputError, match=r"Episode 0 of .*Cannot read .*0\.parquet"):
        source.load(0)


def test_other_columns_are_not_read(tmp_path):
    path = write_dataset(tmp_path / "d", 2) / FIRST_FILE
    group = pq.read_metadata(path).row_group(0)
    column = next(c for c in map(group.column, range(group.num_columns)) if "joint_target" in c.path_in_schema)
    with path.open("r+b") as file:
        file.seek(column.dictionary_page_offset)
        file.write(b"\xff" * column.total_compressed_size)
    with pytest.raises(OSError, match="thrift"):
        pq.read_table(path)
    assert len(load_all(tmp_path / "d")) == 2


def test_provenance_is_recorded_but_is_no_part_of_identity(tmp_path):
    root = write_dataset(tmp_path / "d", cells={"source_problem": "stack"})
    (root / "meta/provenance.json").write_text('{"commit": "abc"}')
    source = DatasetSource(root)
    described = {"path": str(root), "codebase_version": "v3.0", "fps": 25, "total_episodes": 3}
    assert source.provenance() == {"datasets": [described | {"provenance": {"commit": "abc"}}]}
    expected = {"source_dataset_episode_id": "ep_000002", "source_problem": "stack", "expert_episode_length": 5}
    assert source.load(2).provenance.items() >= expected.items()
    copy = DatasetSource(shutil.copytree(root, tmp_path / "copy"))
    assert (copy.load(2).digest(), copy.fingerprint()) == (source.load(2).digest(), source.fingerprint())
    assert DatasetSource(write_dataset(tmp_path / "longer", length=6)).fingerprint() != source.fingerprint()


def test_metadata_as_windows_saves_it(tmp_path):
    root = write_dataset(tmp_path / "d", version="v2.1", info={"codebase_version": "V2.1", "fps": 25.0})
    for path in (root / "meta").iterdir():
        path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    assert load_all(root) == load_all(write_dataset(tmp_path / "plain"))


def test_a_list_that_is_cut_short_is_pointed_out(tmp_path, caplog):
    DatasetSource(write_dataset(tmp_path / "d", info={"total_episodes": 9}))
    assert "lists 3 episodes, but its meta/info.json counts 9" in caplog.text


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ({"fps": DROP}, "needs a frame rate"),
        ({"fps": True}, "needs a frame rate"),
        ({"codebase_version": "v1.6"}, "v1.6 dataset. Convert it"),
        ({"chunks_size": 0}, "chunks_size"),
        ({"data_path": "{nothing}"}, "list of episodes .* cannot be read"),
    ],
)
def test_bad_info(tmp_path, info, message):
    with pytest.raises(InputError, match=message):
        DatasetSource(write_dataset(tmp_path / "d", 1, "v2.1", info=info))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "is not valid JSON"),
        pytest.param("[" * 100_000, "is not valid JSON", id="nested"),
        ("[]", "must hold a JSON object"),
        (json.dumps({"episode_index": 1.5, "length": 5}), 'has 1.5 for "episode_index"'),
        (json.dumps({"episode_index": 1}), 'has None for "length"'),
        (json.dumps({"episode_index": 0, "length": 9}), "lists episode 0 a second time"),
    ],
)
def test_a_bad_line_in_the_list_is_named(tmp_path, line, message):
    root = write_dataset(tmp_path / "d", 1, "v2.1")
    with (root / "meta/episodes.jsonl").open("a") as file:
        file.write(line)
    with pytest.raises(InputError, match=f"Line 2 of .*episodes.jsonl {message}"):
        DatasetSource(root)


def test_a_folder_without_a_dataset(tmp_path):
    with pytest.raises(InputError, match="No LeRobot dataset is at"):
        DatasetSource(tmp_path / "nothing")

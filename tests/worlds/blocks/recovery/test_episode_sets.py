import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.blocks import sampled
from support.commands import call

from robotrial.helpers.errors import InputError
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import make_plan
from robotrial.worlds.blocks.episodes.episode_set import FILE_NAME, EpisodeSet, write_set
from robotrial.worlds.blocks.episodes.gain_modes import DEFAULT_GAINS, TwoModeEpisode


@pytest.fixture(scope="module")
def episodes():
    first, second = (replace(one, unsettled=True, gripper_closed=False) for one in sampled("spell", 2))
    return [first, TwoModeEpisode(**vars(second), pd_mode=1, other_gains=DEFAULT_GAINS[0])]


@pytest.fixture(scope="module")
def text(episodes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    write_set(folder, {}, episodes, [])
    return (folder / FILE_NAME).read_text()


def edited(text, path, value):
    document = json.loads(text)
    place = document
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return json.dumps(document)


def paths(value, path=()):
    """The path of keys and indices to every value inside a JSON document."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return []

    inner_paths = []
    for key, part in value.items():
        inner_paths.append((*path, key))
        inner_paths += paths(part, (*path, key))
    return inner_paths


def protocol(folder, text):
    (folder / FILE_NAME).write_text(text, encoding="utf-8", newline="")
    return make_plan(RunConfig(episode_set=folder, policy="zero", num_episodes=1)).protocol["episodes"]


def test_a_set_gives_back_its_episodes(episodes, text, tmp_path):
    (tmp_path / "renamed.json").write_text(text)
    source = EpisodeSet(tmp_path / "renamed.json")
    assert [source.load(index) for index in source.indices] == episodes


def test_the_protocol_hashes_the_content_and_not_the_spelling(text, tmp_path):
    clean = protocol(tmp_path, text)
    assert protocol(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == clean
    assert protocol(tmp_path, edited(text, ("states", 0, "reason"), "other")) == clean
    assert (
        protocol(tmp_path, edited(text, ("states", 1, "episode", "finger"), 0.1))["set_sha256"] != clean["set_sha256"]
    )


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("format_version",), 2, "from a newer robotrial"),
        (("format",), "other", "is not an episode set"),
        (("states",), [], "must be a list of 1 to"),
        (("states", 1, "episode", "index"), 0, "used twice"),
        (("states", 1, "episode", "edge"), 4, "edge is 4. It must be between"),
        (("states", 0, "episode", "joints"), [0, 1], "a list of 7 numbers"),
        (("states", 0, "episode", "finger"), np.nan, "finger is nan"),
        (("states", 0, "episode", "fingre"), 0, "Did you mean 'finger'"),
        (("states", 0, "episode", "blocks", 0, "quaternion"), [0, 0, 0, 0], "a unit quaternion"),
        (("states", 0, "episode", "pddl_goal"), "(clear block_nowhere)", "block_nowhere"),
    ],
)
def test_a_bad_set_is_refused(text, tmp_path, path, value, message):
    (tmp_path / FILE_NAME).write_text(edited(text, path, value))
    ended = call(f"run --episode-set {tmp_path} --policy zero --output-dir {tmp_path}/out")
    assert ended.status == 2
    assert message in ended.err
    assert FILE_NAME in ended.err


@pytest.mark.parametrize("content", ["", '{"format": ', "[" * 100_000], ids=["empty", "cut", "deep"])
def test_a_broken_file_is_refused(tmp_path, content):
    (tmp_path / FILE_NAME).write_text(content)
    with pytest.raises(InputError, match="is not valid JSON"):
        EpisodeSet(tmp_path)


@settings(max_examples=150)
@given(st.data(), st.sampled_from([None, True, -1, 10**400, 0.5, np.inf, "", "text", [], [[]], {}, {"a": 1}]))
def test_any_edit_is_read_or_explained(text, tmp_path_factory, data, value):
    path = tmp_path_factory.getbasetemp() / "edited.json"
    path.write_text(edited(text, data.draw(st.sampled_from(paths(json.loads(text)))), value))
    try:
        outcome = EpisodeSet(path).fingerprint()
    except InputError as error:
        outcome = str(error)
    assert len(outcome) == 64 or str(path) in outcome

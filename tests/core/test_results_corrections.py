"""A corrected rule locks no older run out, and hides no other difference."""

import pytest

from robotrial.core.protocol import corrected_since, corrections, protocol_changes
from robotrial.core.rules import SCORING_VERSION


def protocol_at(correction, version):
    scoring = {"version": SCORING_VERSION, "collision": "end", "episode_length_s": 10, "control_hz": 20}
    protocol = {"scoring": scoring, "world": {"name": correction.world}}
    protocol[correction.part]["version"] = version
    return protocol


@pytest.mark.parametrize("correction", corrections(), ids=lambda correction: f"{correction.world}-{correction.version}")
def test_only_the_corrected_version_is_let_through(correction):
    before = protocol_at(correction, correction.version - 1)
    after = protocol_at(correction, correction.version)
    assert protocol_changes(before, after) == protocol_changes(after, before) == []
    assert correction.rule in corrected_since(before)
    assert correction.rule not in corrected_since(after)

    assert protocol_changes(before, protocol_at(correction, 99))
    after["scoring"]["collision"] = "off"
    assert protocol_changes(before, after) == ["scoring.collision was end and is now off"]

import runpy

from support.environments import ROOT


def test_the_reference_of_flags_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs/generate_flags.py"))
    assert generator["PAGE"].read_text() == generator["page"](), "Write it again with: ./dev docs"

"""Writing a file whole or not at all."""

from robotrial.helpers.files import replacing


def test_two_writers_of_one_file_do_not_mix_their_texts(tmp_path):
    path = tmp_path / "report.html"
    with replacing(path) as slow:
        slow.write("slow")
        slow.flush()
        with replacing(path) as quick:
            quick.write("the quick one")
        assert path.read_text() == "the quick one"
    assert path.read_text() == "slow"
    assert list(tmp_path.iterdir()) == [path]

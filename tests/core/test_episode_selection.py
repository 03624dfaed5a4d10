import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial.core.selection import parse_indices, select
from robotrial.helpers.errors import InputError


@given(st.sets(st.integers(0, 10**6), min_size=1), st.sampled_from([",", ", ", ";", "\t", "\r\n"]))
def test_any_separator(indices, separator):
    assert parse_indices(separator.join(map(str, indices))) == sorted(indices)


@pytest.mark.parametrize(
    "text", ["10-12,3,0,3", "[0, 3, 10, 11, 12]", '\ufeff# not 7\r\n"0"\r\n\r\n3;\r\n10 - 12 # hard\r\n']
)
def test_a_file_of_indices(tmp_path, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert parse_indices("@list.txt") == [0, 3, 10, 11, 12]


@pytest.mark.parametrize("text", ["", "-1", "5-3", "1.5", "1-", "one", "0-999999999"])
def test_bad_indices(text):
    with pytest.raises(InputError, match=r"--episode-indices .*0,3,10-19"):
        parse_indices(text)


def test_a_missing_file():
    with pytest.raises(InputError, match=r"Cannot read nothing\.txt"):
        parse_indices("@nothing.txt")


def test_the_count_applies_after_the_list():
    assert select(None, None, None) == list(range(100))
    assert select([2, 4, 6], None, None) == select([2, 4, 6], None, 9) == [2, 4, 6]
    assert select([2, 4, 6], "6,4", 1) == [4]
    assert select(None, "1000", None) == [1000]


def test_an_index_out_of_range():
    with pytest.raises(InputError, match="index 3 is out of range: there are 3 episodes, numbered from 0 to 2"):
        select([0, 1, 2], "1-5", None)

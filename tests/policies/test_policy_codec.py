import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support.policy_servers import stock_pack, stock_unpack

from robotrial.policies import codec

dtypes = st.one_of(
    hnp.boolean_dtypes(),
    hnp.integer_dtypes(),
    hnp.unsigned_integer_dtypes(),
    hnp.floating_dtypes(),
    hnp.unicode_string_dtypes(endianness="=", max_len=4),
)
arrays = hnp.arrays(dtypes, hnp.array_shapes(min_dims=0, min_side=0, max_dims=4, max_side=3))
plain = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(arrays, st.booleans())
def test_arrays_come_back_bit_for_bit_also_through_another_codec(array, transposed):
    array = array.T if transposed else array
    for pack, unpack in [(codec.encode, codec.decode), (codec.encode, stock_unpack), (stock_pack, codec.decode)]:
        back = unpack(pack({"nested": [{"array": array}]}))["nested"][0]["array"]
        assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


@given(plain)
def test_plain_values_come_back(value):
    assert codec.decode(codec.encode({"value": value})) == {"value": value}


@pytest.mark.parametrize("scalar", [np.int64(-7), np.uint8(255), np.float32(0.1), np.bool_(True)])
def test_scalars_keep_their_type(scalar):
    back = codec.decode(codec.encode({"value": scalar}))["value"]
    assert (type(back), back) == (type(scalar), scalar)


@pytest.mark.parametrize("dtype", ["O", "c8", "V8", "i4,i4"])
def test_object_complex_and_void_are_refused_both_ways(dtype):
    with pytest.raises(TypeError, match="Use numbers or text"):
        codec.encode({"value": np.zeros(1, dtype)})
    frame = msgpack.packb({"value": {b"__ndarray__": True, b"data": bytes(8), b"dtype": dtype, b"shape": [1]}})
    with pytest.raises(ValueError, match="are refused"):
        codec.decode(frame)


@pytest.mark.parametrize(
    "value",
    [
        {b"__ndarray__": True},
        {b"__ndarray__": True, b"data": bytes(4), b"dtype": "<f4", b"shape": [10**12]},
        {b"__ndarray__": True, b"data": bytes(4), b"dtype": "(,)f4", b"shape": [1]},
        {b"__npgeneric__": True, b"data": float("inf"), b"dtype": "<i8"},
    ],
)
def test_a_damaged_array_is_a_value_error(value):
    with pytest.raises(ValueError, match="not openpi's msgpack"):
        codec.decode(msgpack.packb({"value": value}))


@pytest.mark.parametrize("frame", [b"", b"\xc1", b"\x01", b"<html>", b"\x91" * 100_000], ids=lambda frame: frame[:6])
def test_what_is_not_a_map_is_a_value_error(frame):
    with pytest.raises(ValueError, match="the message is"):
        codec.decode(frame)

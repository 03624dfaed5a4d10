"""The converter and the policy of examples/dapg, on pickles that are assembled here in the shape of the real ones."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.environments import ROOT

from robotrial import InputError

sys.path.append(str(ROOT))

from examples.dapg.convert import convert
from examples.dapg.policy import Expert

_RANDOM = np.random.default_rng(0)


def random_array(*shape):
    return _RANDOM.normal(size=shape).astype(np.float32)


W1 = random_array(4, 3)
B1 = random_array(4)
W2 = random_array(2, 4)
B2 = random_array(2)
IN_SHIFT = random_array(3)
OUT_SHIFT = random_array(2)
LOG_STD = random_array(2)
IN_SCALE = np.float32([1, 2, 4])
OUT_SCALE = np.float32([0.5, 3])


class Opcodes(bytes):
    """A part of a pickle that leaves one value on the stack."""


def encode(value):
    """Return the opcodes that build a value, which may hold `Opcodes` at any depth."""
    if isinstance(value, Opcodes):
        return value
    if isinstance(value, tuple):
        return pickle.MARK + b"".join(map(encode, value)) + pickle.TUPLE
    if isinstance(value, dict):
        items = b"".join(encode(key) + encode(item) for key, item in value.items())
        return pickle.EMPTY_DICT + pickle.MARK + items + pickle.SETITEMS
    return pickle.dumps(value, protocol=3)[2:-1]


def named(name):
    """Return the opcodes that look up a dotted name."""
    return Opcodes(pickle.GLOBAL + "{}\n{}\n".format(*name.rsplit(".", 1)).encode())


def called(name, *arguments):
    """Return the opcodes that call a function."""
    return Opcodes(named(name) + encode(arguments) + pickle.REDUCE)


def instance(name, **state):
    """Return the opcodes that make an object with this state."""
    return Opcodes(named(name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ + encode(state) + pickle.BUILD)


def whole(value):
    """Return a complete pickle of a value."""
    return pickle.PROTO + b"\x03" + encode(value) + pickle.STOP


def tensor(array, offset=0, first_pickle=1):
    """Return the opcodes of a tensor. It is stored column by column, so that a reader has to heed the strides."""
    header = b"".join(map(whole, [first_pickle, 1001, {"little_endian": True}, None, ["key"]]))
    content = header + array.size.to_bytes(8, "little") + array.tobytes("F")
    strides = (1, len(array))[: array.ndim]
    storage = called("torch.storage._load_from_bytes", content)
    return called("torch._utils._rebuild_tensor_v2", storage, offset, array.shape, strides, False, {})


def linear(weight, bias):
    """Return the opcodes of a linear layer."""
    parameters = {"weight": weight, "bias": bias}
    wrapped = {
        key: called("torch._utils._rebuild_parameter", tensor(item), True, {}) for key, item in parameters.items()
    }
    return instance("torch.nn.modules.linear.Linear", _parameters=wrapped)


def policy(log_std=None, activation="tanh"):
    """Return the pickle of a policy with two layers."""
    layers = instance("torch.nn.modules.container.ModuleList", _modules={"0": linear(W1, B1), "1": linear(W2, B2)})
    model = instance(
        "mjrl.utils.fc_network.FCNetwork",
        _modules={"fc_layers": layers},
        nonlinearity=called("builtins.getattr", named("torch._C._VariableFunctions"), activation),
        in_shift=tensor(IN_SHIFT),
        in_scale=tensor(IN_SCALE),
        out_shift=tensor(OUT_SHIFT),
        out_scale=tensor(OUT_SCALE),
    )
    return whole(instance("mjrl.policies.gaussian_mlp.MLP", model=model, log_std=log_std or tensor(LOG_STD)))


def converted(content):
    """Write a pickle, convert its folder, and return the path of its weights."""
    Path("toy-v0.pickle").write_bytes(content)
    convert(Path(), Path("weights"))
    return "weights/toy-v0.npz"


def act(expert, observations, seeds):
    return expert.infer({"observation": observations, "__seed__": np.array(seeds)})["actions"]


def test_the_mean_action_is_that_of_the_pickled_network():
    observations = np.random.default_rng(1).normal(size=(5, 3))
    hidden = np.tanh((observations - IN_SHIFT) / IN_SCALE @ W1.T + B1)
    expected = (hidden @ W2.T + B2) * OUT_SCALE + OUT_SHIFT
    assert act(Expert(converted(policy()), "mean"), observations, range(5)) == pytest.approx(expected, abs=1e-5)


def test_a_sampled_action_has_the_pickled_spread_and_follows_from_its_seed():
    weights = converted(policy())
    observations = np.ones((2000, 3))
    sampled = act(Expert(weights), observations, range(2000))
    noise = (sampled - act(Expert(weights, "mean"), observations[:1], [0])) / np.exp(LOG_STD)
    assert noise.mean(axis=0) == pytest.approx([0, 0], abs=0.1)
    assert noise.std(axis=0) == pytest.approx([1, 1], abs=0.1)
    assert act(Expert(weights), observations[:1], [7]).tolist() == [sampled[7].tolist()]


MAKES_A_FOLDER = called("os.mkdir", "planted")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(whole(MAKES_A_FOLDER), "asks for os.mkdir", id="hostile"),
        pytest.param(policy(MAKES_A_FOLDER), "asks for os.mkdir", id="hostile inside a policy"),
        pytest.param(policy(tensor(LOG_STD, first_pickle=MAKES_A_FOLDER)), "os.mkdir", id="hostile inside a storage"),
        pytest.param(policy(tensor(LOG_STD, offset=1)), "ValueError", id="outside its storage"),
        pytest.param(policy(tensor(IN_SHIFT)), "do not fit together", id="other shapes"),
        pytest.param(policy(activation="relu"), "its activation is relu", id="other activation"),
        pytest.param(policy()[:-200], "cannot be read", id="cut"),
        pytest.param(pickle.dumps([1, 2]), "cannot be read", id="no policy"),
    ],
)
def test_a_bad_pickle_is_refused_and_leaves_nothing_behind(content, cause):
    Path("a-good-one.pickle").write_bytes(policy())
    with pytest.raises(InputError, match=f"toy-v0.pickle.*{cause}"):
        converted(content)
    assert sorted(path.name for path in Path().iterdir()) == ["a-good-one.pickle", "toy-v0.pickle"]


def test_the_command_explains_a_wrong_path():
    command = [sys.executable, "-m", "examples.dapg.convert", ".", "--output-dir", "weights"]
    ended = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr.startswith("Error: . holds no .pickle file.")


def test_the_policy_explains_wrong_arguments_and_a_wrong_task():
    weights = converted(policy())
    with pytest.raises(InputError, match="Convert a pickle"):
        Expert("toy-v0.pickle")
    with pytest.raises(InputError, match='Write "sampled" or "mean"'):
        Expert(weights, "best")
    with pytest.raises(ValueError, match="reads 3 numbers"):
        act(Expert(weights), np.ones((1, 5)), [0])

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.environments import python_of
from support.policy_servers import PATIENCE_S, client_of, seeded

from robotrial.cli import serve
from robotrial.helpers.errors import InputError

MY_POLICY = """
import numpy as np
from robotrial import BasePolicy

class Constant(BasePolicy):
    def __init__(self, value):
        self.value = value

    def infer(self, obs):
        return {"actions": np.full((len(obs["__seed__"]), 8), self.value)}
"""

OPENPI_CLIENT = """
import json, sys
import numpy as np
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.websocket_client_policy import WebsocketClientPolicy

client = WebsocketClientPolicy(sys.argv[1], api_key="ignored")
obs = {
    "observation/exterior_image_1_left": np.zeros((224, 224, 3), np.uint8),
    "observation/joint_position": np.arange(7.0),
    "observation/gripper_position": np.float32(0),
    "prompt": "stack the blocks",
}
said = {
    "policy": client.get_server_metadata()["policy_class"],
    "shape": client.infer(obs)["actions"].shape,
    "step": ActionChunkBroker(client, 5).infer(obs)["actions"].tolist(),
}
try:
    client.infer({})
except RuntimeError as error:
    said["error"] = str(error)
print(json.dumps(said))
"""


@contextmanager
def served(*arguments):
    command = [sys.executable, "-m", "robotrial", "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_user_s_class_is_served_until_a_signal_stops_it(stop):
    Path("my_policy.py").write_text(MY_POLICY)
    with served("my_policy:Constant", "--policy-args", '{"value": 3}') as (process, url), client_of(url) as client:
        assert url.startswith("ws://127.0.0.1:")
        assert client.infer(seeded(1, 2))["actions"].tolist() == [[3] * 8] * 2
        process.send_signal(stop)
        assert process.wait(PATIENCE_S) == 0


def test_the_real_openpi_client_gets_actions_and_errors():
    python = python_of("openpi-client")
    with served("zero") as (_, url):
        said = json.loads(subprocess.check_output([python, "-c", OPENPI_CLIENT, url], timeout=PATIENCE_S))
    assert "Send the joints as" in said.pop("error")
    assert said == {"policy": "ZeroPolicy", "shape": [25, 8], "step": [0, 1, 2, 3, 4, 5, 6, 0]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["zeor"], "Did you mean 'zero'"),
        (["json:Missing"], "Cannot load the policy"),
        (["collections:Counter"], "subclass of robotrial.BasePolicy"),
        (["zero", "--policy-args", "[1]"], "Write a JSON object"),
        (["zero", "--policy-args", '{"speed": 1}'], "Building the policy zero failed with TypeError"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        serve.main([*arguments, "--port", "0"])

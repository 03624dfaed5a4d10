"""check-policy passes each type of checkpoint, and a run refuses lerobot's `select_action` in the obvious adapter."""

import pytest
import torch
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors
from tiny_checkpoints import AGENT, IMAGE, KEYPOINTS, save_checkpoint

import robotrial
from robotrial.policies.lerobot import load

INPUTS = {
    "act": IMAGE | AGENT,
    "ensembling": KEYPOINTS | AGENT,
    "diffusion": IMAGE | AGENT,
    "vqbet": IMAGE | AGENT,
    "smolvla": IMAGE | AGENT,
    "tdmpc": KEYPOINTS | AGENT,
}
OPTIONS = {"task": "pusht", "num_episodes": 4, "episode_length_s": 2, "num_workers": 1}


class Adapter(robotrial.BasePolicy):
    """ACT as a user would first wrap it: nothing empties its queue between trials."""

    def __init__(self, folder):
        self.model = ACTPolicy.from_pretrained(folder)
        self.preprocess, self.postprocess = make_pre_post_processors(self.model.config, pretrained_path=folder)

    @property
    def metadata(self):
        return {"obs_mode": "rgb"}

    def infer(self, obs):
        images = torch.tensor(obs["observation"]["pixels"]).permute(0, 3, 1, 2) / 255
        state = torch.tensor(obs["observation"]["agent_pos"]).float()
        batch = self.preprocess({"observation.image": images, "observation.state": state})
        return {"actions": self.postprocess(self.model.select_action(batch)).numpy()}


@pytest.mark.parametrize("kind", INPUTS)
def test_a_checkpoint_passes(kind, tmp_path):
    folder = save_checkpoint(tmp_path / "checkpoint", kind, INPUTS[kind])
    result = robotrial.check_policy(policy=load(str(folder)), budget_s=1000, **OPTIONS)
    assert result.faults == {}
    assert result.warnings.keys() <= {"ranges"}  # Random weights may aim beside the table.
    assert result.findings["memory"].status == "passed"


@pytest.mark.parametrize("steps", [7, 100])
def test_the_obvious_adapter_is_refused_before_any_score(steps, tmp_path):
    folder = save_checkpoint(tmp_path / "checkpoint", "act", INPUTS["act"], chunk_size=steps, n_action_steps=steps)
    with pytest.raises(robotrial.InputError, match="lerobot:PATH"):
        robotrial.run(policy=Adapter(folder), num_envs=1, videos="none", output_dir=tmp_path / "run", **OPTIONS)
    assert robotrial.load(tmp_path / "run").success.n == 0

    result = robotrial.check_policy(policy=Adapter(folder), num_envs=1, **OPTIONS)
    assert "lerobot:PATH" in result.faults["memory"]

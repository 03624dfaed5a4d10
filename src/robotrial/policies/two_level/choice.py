"""From `--high-level` and the flags beside it to a two-level actor."""

from typing import Any

from robotrial.config.text import flag
from robotrial.core.levels import HighLevel, LowLevel
from robotrial.core.task import Task
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.policies.clients import Client, LocalClient, Wrap, build_policy
from robotrial.policies.connecting import check_address, connect, is_server
from robotrial.policies.model import ModelActor
from robotrial.policies.toyblocks import has_high_level, is_maniflow, takes_commands
from robotrial.policies.two_level.actor import TwoLevelActor
from robotrial.policies.two_level.latency import is_delayed
from robotrial.policies.two_level.learned import LearnedHighLevel, LearnedLowLevel
from robotrial.policies.two_level.options import HighLevelOptions

ORACLE, SERVER, NONE = BUILT_IN = ("oracle", "server", "none")
HUGGING_FACE = "hf:"
_NEED_A_HIGH_LEVEL = (
    *("async_hl", "oracle_comparison", "hl_prompt"),
    *("hl_update_interval_ms", "estimated_hl_inference_time_ms"),
)
_NO_HIGH_LEVEL = "The policy's metadata has no hl_policy_class, so it has no high level. Name a --high-level."


def check_high_level(config: HighLevelOptions, task: Task) -> None:
    """Refuse what is wrong with the flags, without loading a model or reaching a server."""
    name = config.high_level
    if name not in (None, NONE) or config.ll_oracle:
        task.make_high_oracle()
    if name is None or name in BUILT_IN:
        return
    if name == config.policy and is_server(name):
        raise InputError("--high-level and --policy name the same server. Use --high-level server.")
    if is_server(name):
        check_address(name)
    elif not name.startswith(HUGGING_FACE):
        plugins.locate("policy", name, dict.fromkeys(BUILT_IN, ""))


def refuse_without_high_level(config: HighLevelOptions) -> None:
    if name := next((name for name in _NEED_A_HIGH_LEVEL if getattr(config, name)), None):
        raise InputError(f"{flag(name)} is about a high level, and this policy has none. Name one with --high-level.")


def high_level_of(config: HighLevelOptions, metadata: dict[str, Any]) -> str:
    """The flag, or else what suits the policy that says this about itself."""
    if config.high_level is not None:
        return config.high_level
    if has_high_level(metadata):
        return SERVER
    return ORACLE if takes_commands(metadata) else NONE


def over_scripted(
    low: LowLevel, config: HighLevelOptions, task: Task, client: Client | None = None, wrap: Wrap | None = None
) -> TwoLevelActor:
    """`client` reaches the policy that `low` takes the place of."""
    name = config.high_level or (ORACLE if client is None else SERVER)
    if name == NONE or (name == SERVER and client is None):
        raise InputError(f"This low level needs commands, and --high-level {name} gives none. Name another.")
    if client and name == SERVER and is_maniflow(client.metadata) and not has_high_level(client.metadata):
        raise InputError(_NO_HIGH_LEVEL)
    if is_delayed(config) and low.paces:
        raise InputError("This low level asks for each command when it needs it. Leave out the flags for latency.")
    high = LearnedHighLevel(client, config, task.control_hz) if client and name == SERVER else None
    return _combine(high or _load(name, config, task, wrap, mid_skill=not low.paces), low, config, task)


def over_model(client: Client, config: HighLevelOptions, task: Task, wrap: Wrap | None = None) -> TwoLevelActor:
    name, model = high_level_of(config, client.metadata), ModelActor(client, config, task)
    if config.async_hl and not model.ends_skills:
        raise InputError("--async-hl needs a low level that ends its skills: one whose action_dim8 is play_mode.")
    high: HighLevel | None = None
    if name != SERVER:
        high = _load(name, config, task, wrap, mid_skill=not config.async_hl)
    elif not has_high_level(client.metadata):
        raise InputError(_NO_HIGH_LEVEL)
    elif is_delayed(config):  # Commands can be delayed only if they pass through here.
        high = LearnedHighLevel(client, config, task.control_hz)
    return _combine(high, LearnedLowLevel(model, config, task.control_hz), config, task)


def _combine(high: HighLevel | None, low: LowLevel, config: HighLevelOptions, task: Task) -> TwoLevelActor:
    referee = task.make_high_oracle(mid_skill=not (low.paces or config.async_hl), obeyed=False)
    return TwoLevelActor(high, low, config, task.control_hz, referee)


def _load(name: str, config: HighLevelOptions, task: Task, wrap: Wrap | None, mid_skill: bool) -> HighLevel:
    if name == ORACLE:
        return task.make_high_oracle(mid_skill)
    if is_server(name):
        client = connect(name, config.policy_timeout_s)
    elif name.startswith(HUGGING_FACE):
        model = name.removeprefix(HUGGING_FACE)
        client = LocalClient(build_policy("robotrial.policies.vlm:VisionLanguageModel", model=model))
    else:
        policy = build_policy(name, None, HighLevel)
        if isinstance(policy, HighLevel):
            return policy
        client = LocalClient(policy)
    return LearnedHighLevel(wrap(client) if wrap else client, config, task.control_hz)

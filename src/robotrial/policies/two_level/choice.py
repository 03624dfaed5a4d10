"""Choosing the two levels of an actor, from `--high-level` and the flags beside it."""

from typing import Any

from robotrial.config.text import flag
from robotrial.core.capabilities import HasLevels, MovesArmAside
from robotrial.core.levels import HighLevel, LowLevel
from robotrial.core.task import Task
from robotrial.helpers.errors import InputError
from robotrial.policies import loaders
from robotrial.policies.clients import Client, LocalClient, Wrap, build_policy
from robotrial.policies.connecting import check_address, connect, is_server
from robotrial.policies.model.actor import ModelActor
from robotrial.policies.toyblocks import has_high_level, is_maniflow, takes_commands
from robotrial.policies.two_level.actor import TwoLevelActor
from robotrial.policies.two_level.latency import is_delayed
from robotrial.policies.two_level.learned import LearnedHighLevel, LearnedLowLevel
from robotrial.policies.two_level.options import BUILT_IN_HIGH_LEVELS, NONE, ORACLE, SERVER, HighLevelOptions
from robotrial.policies.two_level.retreats import Retreats

_OPTIONS_NEEDING_A_HIGH_LEVEL = (
    "async_hl",
    "oracle_comparison",
    "post_place_lift",
    "hl_prompt",
    "hl_update_interval_ms",
    "estimated_hl_inference_time_ms",
)
_NO_HIGH_LEVEL = "The policy's metadata has no hl_policy_class, so it has no high level. Name a --high-level."


def check_high_level(config: HighLevelOptions, task: Task) -> None:
    """Raise `InputError` for what is wrong with the levels' flags, without loading a model or reaching a server."""
    name = config.high_level
    if name not in (None, NONE) or config.ll_oracle:
        HasLevels.of(task).make_high_oracle()
    if name is None or name in BUILT_IN_HIGH_LEVELS:
        return

    if not is_server(name):
        loaders.check_name(name, BUILT_IN_HIGH_LEVELS)
    elif name == config.policy:
        raise InputError("--high-level and --policy name the same server. Use --high-level server.")
    else:
        check_address(name)


def refuse_without_high_level(config: HighLevelOptions) -> None:
    """For a policy that has no high level: raise `InputError` if an option needs one."""
    for name in _OPTIONS_NEEDING_A_HIGH_LEVEL:
        if getattr(config, name):
            raise InputError(
                f"{flag(name)} is about a high level, and this policy has none. Name one with --high-level."
            )


def high_level_of(config: HighLevelOptions, metadata: dict[str, Any]) -> str:
    """The name of the high level: that of `--high-level`, or else the one that suits a policy with this metadata."""
    if config.high_level is not None:
        return config.high_level
    if has_high_level(metadata):
        return SERVER
    if takes_commands(metadata):
        return ORACLE
    return NONE


def over_scripted(
    low: LowLevel, config: HighLevelOptions, task: Task, client: Client | None = None, wrap: Wrap | None = None
) -> TwoLevelActor:
    """Put the high level that the options name over a scripted low level.

    Args:
        low: The low level, such as the task's oracle.
        config: The run's options.
        task: The task, which supplies the high-level oracle.
        client: The client of the policy whose low level `low` replaces. That policy may give the commands.
        wrap: Applied to the client of a separate high level.
    """
    default_name = ORACLE if client is None else SERVER
    name = config.high_level or default_name
    if name == NONE or (name == SERVER and client is None):
        raise InputError(f"This low level needs commands, and --high-level {name} gives none. Name another.")

    commanding_client = client if name == SERVER else None
    if commanding_client is not None:
        metadata = commanding_client.metadata
        if is_maniflow(metadata) and not has_high_level(metadata):
            raise InputError(_NO_HIGH_LEVEL)
    for option in ("post_place_lift", "depth_aug"):
        if config.is_given(option):
            raise InputError(f"{flag(option)} is for a learned low level, and this one is scripted. Leave it out.")
    if is_delayed(config) and low.paces:
        raise InputError("This low level asks for each command when it needs it. Leave out the flags for latency.")

    if commanding_client is None:
        high = _load_high_level(name, config, task, wrap, mid_skill=not low.paces)
    else:
        high = LearnedHighLevel(commanding_client, config, task.control_hz)
    return _combine(high, low, config, task)


def over_model(client: Client, config: HighLevelOptions, task: Task, wrap: Wrap | None = None) -> TwoLevelActor:
    """Put the high level that the options name over a learned low level.

    Args:
        client: The client of the low level, whose server may also have a high level.
        config: The run's options.
        task: The task, which supplies the high-level oracle.
        wrap: Applied to the client of a separate high level.
    """
    name = high_level_of(config, client.metadata)
    model = ModelActor(client, config, task)
    if model.watched_steps:
        raise InputError("A policy that sees several steps at once cannot take commands. Use --high-level none.")
    for option in ("async_hl", "post_place_lift"):
        if config.is_given(option) and not model.ends_skills:
            raise InputError(
                f"{flag(option)} needs a low level that ends its skills: one whose action_dim8 is play_mode."
            )

    high: HighLevel | None = None
    if name != SERVER:
        high = _load_high_level(name, config, task, wrap, mid_skill=not config.async_hl)
    elif not has_high_level(client.metadata):
        raise InputError(_NO_HIGH_LEVEL)
    elif is_delayed(config):  # Commands can be delayed only if they pass through here.
        high = LearnedHighLevel(client, config, task.control_hz)

    low = LearnedLowLevel(model, config, task.control_hz)
    return _combine(high, low, config, task, _retreats(model, config, task, has_high_oracle=name == ORACLE))


def _retreats(model: ModelActor, config: HighLevelOptions, task: Task, has_high_oracle: bool) -> Retreats | None:
    """What moves the arm after a model's skills, if the options ask for that."""
    goes_home = config.go_home and config.async_hl
    if not (goes_home or config.post_place_lift):
        return None
    if model.control_mode not in (None, "arm_joint_gripper_binary"):
        option = "go_home" if goes_home else "post_place_lift"
        raise InputError(f"{flag(option)} needs absolute joint targets, not {model.control_mode}. Leave it out.")
    return Retreats(MovesArmAside.of(task), config, has_high_oracle)


def _combine(
    high: HighLevel | None, low: LowLevel, config: HighLevelOptions, task: Task, retreats: Retreats | None = None
) -> TwoLevelActor:
    is_asked_between_skills = low.paces or config.async_hl
    reference_oracle = HasLevels.of(task).make_high_oracle(mid_skill=not is_asked_between_skills, obeyed=False)
    return TwoLevelActor(high, low, config, task.control_hz, reference_oracle, retreats)


def _load_high_level(name: str, config: HighLevelOptions, task: Task, wrap: Wrap | None, mid_skill: bool) -> HighLevel:
    """The task's oracle, a served model or a model in this process, as a high level."""
    if name == ORACLE:
        return HasLevels.of(task).make_high_oracle(mid_skill)

    if is_server(name):
        client = connect(name, config.policy_timeout_s)
    else:
        built = build_policy(name, None, HighLevel)
        if isinstance(built, HighLevel):
            return built
        client = LocalClient(built)

    if wrap is not None:
        client = wrap(client)
    return LearnedHighLevel(client, config, task.control_hz)

"""Running all checks on a policy, which is what `robotrial.check_policy` does."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from robotrial.core.actor import Actor
from robotrial.core.world import WorldOptions
from robotrial.helpers.errors import InputError, PolicyCallError, RobotrialError
from robotrial.policies.choice import is_replaced, make_actor
from robotrial.policies.first_call import FirstCallRecorder
from robotrial.policies.model.shapes import AxesError
from robotrial.policies.probes.memory import MemoryLeakError
from robotrial.policies.probes.prober import model_of
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import make_folder
from robotrial.runner.plan import Plan, make_plan, replicas
from robotrial.runner.pool import asks_alone, choose_size, is_served, overlaps
from robotrial.runner.resume_checks import check_replicas
from robotrial.runner.servers import check_memory, replica_metadata, serving_policy_object, started_servers
from robotrial.runner.varying import with_variation
from robotrial.workflows.check_policy import inputs, leaks
from robotrial.workflows.check_policy.bench import Bench, OutOfTimeError
from robotrial.workflows.check_policy.findings import Finding, PolicyCheck
from robotrial.workflows.check_policy.latency import Layout, check_latency
from robotrial.workflows.check_policy.ranges import check_ranges, check_shapes
from robotrial.workflows.check_policy.rehearsal import Rehearsal

logger = logging.getLogger(__name__)

BUDGET_S = 50.0
_TRIALS = 3
_REHEARSAL_SHARE = 0.12
"""The share of the time in which trials are played."""
_LEAST_SHARE = 0.5
"""The share of the time that is left for the checks, however long the start has taken."""

_PROBES: dict[str, Callable[[Bench], Finding]] = {
    "axes": leaks.check_axes,
    "memory": leaks.check_memory,
    "seed": leaks.check_seed,
    "rows": leaks.check_rows,
    "batch size": leaks.check_batch_size,
    "cameras": inputs.check_cameras,
    "prompt": inputs.check_prompt,
}
CHECKS = ("shapes", "ranges", *_PROBES, "latency")
_BASIC_CHECKS = ("shapes", "axes", "memory")
"""After a fault in one of these, the replies to further probes would mean nothing."""


def check_policy(
    config: RunConfig | None = None,
    /,
    *,
    budget_s: float = BUDGET_S,
    pictures_dir: str | Path | None = None,
    **options: Any,
) -> PolicyCheck:
    """Find what would spoil a run with these options, as `robotrial check-policy` does.

    Args:
        config: The options to start from. Unset: the defaults.
        budget_s: How long it may take. After a slow start of the policy or the world, the checks still get half.
        pictures_dir: The folder for the pictures that the model is sent. Unset: a new one under `runs/`.
        options: As for `robotrial.run`. Nothing is written to its `output_dir`.

    Raises:
        InputError: For bad input that has nothing to do with the policy's replies.

    Example:
        assert robotrial.check_policy(problem="stack2", policy=MyPolicy()).faults == {}
    """
    if not 0 < budget_s < float("inf"):
        raise InputError(f"--budget-s is {budget_s}. Give a number of seconds above 0.")

    deadline = time.monotonic() + budget_s
    with ExitStack() as stack:
        options = stack.enter_context(serving_policy_object(options))
        config = (config or RunConfig()).updated(options).overriding(options)
        plan = _of_one_task(make_plan(config))
        check_memory(plan.config, choose_size(plan.config, plan.num_trials)[0])

        folder = make_folder(Path(pictures_dir) if pictures_dir else None, f"check {plan.name}", "--pictures-dir")
        if pictures_dir is None:
            stack.callback(_remove_if_empty, folder)
        on_this_machine = replace(plan.config, ray_address=None)
        served, _ = stack.enter_context(started_servers(on_this_machine, 1, folder, Path.cwd()))

        recorders = {"": FirstCallRecorder(max_calls=1), "high_level_": FirstCallRecorder(max_calls=1)}
        wrap, wrap_high = [recorder.wrap for recorder in recorders.values()]
        actor = stack.enter_context(closing(make_actor(_one_policy(served), served, plan.task, wrap, wrap_high)))
        return _Session(plan, actor, recorders, budget_s).run(folder, deadline)


def _of_one_task(plan: Plan) -> Plan:
    """The plan that is checked. Of several tasks it has the first, and a note says so."""
    first = plan.of_first_task()
    if len(plan.parts) < 2:
        return replace(first, notes=plan.notes)
    name = next(iter(plan.protocol["tasks"]))
    note = f"Of the run's tasks only the first, {name}, was checked. Name another alone to check that."
    return replace(first, notes=[*plan.notes, note])


def _one_policy(config: RunConfig) -> str:
    """The name of the policy that is checked. Of several replicas, which must serve one model, it is the first."""
    urls = replicas(config)
    if len(urls) > 1 and not is_replaced(config):
        first, *others = replica_metadata(config)
        check_replicas(first, others)
    return urls[0] if urls else str(config.policy)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


class _Session:
    """The checks of one actor, in their order and within their time.

    Args:
        plan: The run that is meant.
        actor: Its policy.
        recorders: Those of the levels' first calls, by how the names of their pictures begin.
        budget_s: How long the whole command may take.
    """

    def __init__(self, plan: Plan, actor: Actor, recorders: dict[str, FirstCallRecorder], budget_s: float) -> None:
        self._plan = plan
        self._actor = actor
        self._model = model_of(actor)
        self._recorders = recorders
        self._budget_s = budget_s
        self._layout = _layout(plan, actor)
        self._findings: dict[str, Finding] = {}

    def run(self, folder: Path, deadline: float) -> PolicyCheck:
        """Rehearse, save the pictures into `folder`, and probe the model. `deadline` is by `time.monotonic`."""
        plan = self._plan
        num_envs = min(_TRIALS, self._layout.num_envs)
        if self._model is not None and self._model.unpacks_replies:
            num_envs = 1  # What the transform keeps of a larger batch would not fit the replies to probes.
        if self._model is not None and overlaps(plan.config, self._model.metadata):
            if asks_alone(plan.task, self._model.metadata):
                num_envs = 1
            elif not self._model.is_batched:
                num_envs = min(num_envs, math.ceil(self._layout.num_envs / 2))  # The run shows it one of two groups.
        world = plan.task.make_world(WorldOptions(num_envs, control_mode=self._actor.control_mode))
        rehearsal = Rehearsal(plan, world, self._actor)
        self._rehearse(rehearsal)

        pictures = []
        for prefix, recorder in self._recorders.items():
            if recorder.calls:
                pictures += inputs.save_pictures(recorder.calls[0].sent, folder, prefix)
        if not self._findings:
            self._judge(rehearsal, max(deadline, rehearsal.began + _LEAST_SHARE * self._budget_s))

        after_fault = Finding("skipped", "Mend the fault first.")
        findings = {name: self._findings.get(name, after_fault) for name in CHECKS}
        return PolicyCheck(findings, self._notes(rehearsal), pictures)

    def _rehearse(self, rehearsal: Rehearsal) -> None:
        """Play the first trials. What stops them once a model has been asked is a finding."""
        plan = self._plan
        first_trial_ids = range(0, plan.num_trials, len(plan.config.policy_seed))
        trial_ids = first_trial_ids if len(first_trial_ids) >= _TRIALS else range(plan.num_trials)
        jobs = [with_variation(plan.job(trial_id), plan.task) for trial_id in trial_ids[:_TRIALS]]
        try:
            rehearsal.play(jobs, _REHEARSAL_SHARE * self._budget_s)
        except AxesError as error:
            self._findings["axes"] = Finding("fault", str(error))
        except (InputError, PolicyCallError) as error:
            if not any(recorder.calls for recorder in self._recorders.values()):
                raise
            self._findings["shapes"] = Finding("fault", str(error))

        if not self._findings and not rehearsal.played:
            raise RobotrialError(f"No trial could start. {rehearsal.ended[0].record['error']}")

    def _judge(self, rehearsal: Rehearsal, deadline: float) -> None:
        model = self._model
        self._findings["shapes"] = check_shapes(rehearsal, self._first_raw_actions())
        self._findings["ranges"] = check_ranges(rehearsal, is_scripted=model is None)

        bench = None
        if model is None:
            self._findings |= dict.fromkeys(_PROBES, Finding("skipped", "The actions come from no model."))
        else:
            layout = self._layout
            is_shared = layout.num_envs > 1 or layout.num_workers > layout.num_models
            bench = Bench(rehearsal, model, layout.num_envs, is_shared)
            for name, probe in _PROBES.items():
                if self._has_basic_fault():
                    return
                bench.allow((deadline - time.monotonic()) / 2)  # No check may leave the later ones without time.
                self._probe(name, probe, bench)
            bench.allow(deadline - time.monotonic())
        self._findings["latency"] = check_latency(self._plan, self._layout, rehearsal, bench)

    def _probe(self, name: str, probe: Callable[[Bench], Finding], bench: Bench) -> None:
        try:
            self._findings[name] = probe(bench)
        except OutOfTimeError:
            self._findings[name] = Finding("cut", "The time did not suffice. Raise --budget-s.")
        except MemoryLeakError as error:
            self._findings["memory"] = Finding("fault", str(error))
        except (InputError, PolicyCallError) as error:
            self._findings[name] = Finding("fault", f"A request of the kind that a run sends has failed. {error}")

    def _has_basic_fault(self) -> bool:
        return any(name in _BASIC_CHECKS and finding.status == "fault" for name, finding in self._findings.items())

    def _first_raw_actions(self) -> Any:
        """The actions of the policy's first reply as they came, or `None` if no one key held them."""
        calls = self._recorders[""].calls
        if not calls or not isinstance(calls[0].received, dict):
            return None
        return calls[0].received.get(self._plan.config.action_key)

    def _notes(self, rehearsal: Rehearsal) -> list[str]:
        notes = list(self._plan.notes)
        for metadata in (self._actor.metadata, self._actor.high_level_metadata):
            notes += (metadata or {}).get("notes") or ()
        notes += rehearsal.notes
        notes += [f"A trial ended as an error. {trial.record.error}" for trial in rehearsal.ended if trial.record.error]
        return list(dict.fromkeys(map(str, notes)))


def _layout(plan: Plan, actor: Actor) -> Layout:
    config = plan.config
    served_metadata = actor.metadata if is_served(config) else None
    num_workers, num_envs = choose_size(
        config, plan.num_trials, served_metadata, actor.high_level_metadata, tasks=plan.tasks
    )

    num_models = num_workers
    if is_served(config) and not config.server_per_worker:
        num_models = max(1, len(replicas(config)))
    return Layout(num_workers, num_envs, num_models)

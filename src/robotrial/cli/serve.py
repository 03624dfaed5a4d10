"""`robotrial serve`, which serves a policy to the workers of a run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from robotrial.cli.parsing import parse
from robotrial.config.text import parse_object

BUILT_IN = {
    "zero": "robotrial.policies.baselines:ZeroPolicy",
    "random": "robotrial.policies.baselines:RandomPolicy",
}


@dataclass(frozen=True)
class Arguments:
    """Serve a policy over openpi's WebSocket protocol. If ROBOTRIAL_API_KEY is set, clients must send that key."""

    policy: str
    """package.module:Class, lerobot:PATH, hf:MODEL, or zero, random or demo."""
    policy_args: str = "{}"
    """The arguments of the class or loader, as in '{"checkpoint": "step_1000.pt"}'."""
    host: str = "127.0.0.1"
    """0.0.0.0 lets other machines connect."""
    port: int = 8000
    """0 picks a free one."""
    max_batch_size: int = 256
    """Requests of several workers are merged up to this many environments."""
    batch_wait_ms: float = 2.0
    """How long a request waits for those of the other workers."""
    max_request_mb: float = 2048
    """A larger request, in MiB, is refused."""
    pad_batches: int | None = None
    """Give the model batches of exactly this many rows, so that its trials repeat under any number of workers and
    environments. 0 turns it off. By default the policy's metadata decides."""


def main(arguments: Sequence[str]) -> int:
    """Serve the policy that the arguments name until the process is stopped. Returns the exit status."""
    if arguments and not arguments[0].startswith("-"):
        arguments = ["--policy", *arguments]
    parsed = parse("serve", Arguments, arguments)

    # These import NumPy, which --help does without.
    from robotrial.policies.clients import build_policy
    from robotrial.policies.padding import check_size
    from robotrial.policies.server import PolicyServer

    check_size(parsed.pad_batches)  # Before the model loads, which may take minutes.
    policy_args = parse_object("policy_args", parsed.policy_args, '{"checkpoint": "step_1000.pt"}')
    policy = build_policy(parsed.policy, BUILT_IN, **policy_args)
    server = PolicyServer(
        policy,
        host=parsed.host,
        port=parsed.port,
        max_batch_size=parsed.max_batch_size,
        batch_wait_ms=parsed.batch_wait_ms,
        max_request_mb=parsed.max_request_mb,
        pad_batches=parsed.pad_batches,
    )

    with suppress(KeyboardInterrupt):
        print(f"Serving {parsed.policy} at {server.url}", flush=True)
        server.serve_forever()
    return 0

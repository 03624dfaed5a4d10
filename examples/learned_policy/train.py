"""Train the network on the output of `robotrial generate` and `robotrial recover`.

python -m examples.learned_policy.train demos --output policy.pt
"""

import time
from pathlib import Path

import torch
import tyro
from torch import Tensor

from examples.learned_policy.data import read_images, read_rows
from examples.learned_policy.network import (
    ARM_JOINTS,
    JOINT_VELOCITIES,
    PROPOSALS,
    TARGET_POSITION,
    Network,
    heatmaps,
)

Rows = dict[str, Tensor]

_PERCEPT_NOISE = (0.002, 0.002, 0.002, 0.002, 0.15, 0.15, 0.002, 0.002)
"""About what the encoder gets wrong. The action head trains on the true percept, with this noise."""
_VELOCITY_NOISE_RAD_S = 0.05
_ACTION_WEIGHTS = (10, 10, 10, 10, 10, 10, 3, 1)
"""How much an error counts in each joint target, and in the gripper's command."""
_ALL_PROPOSALS_WEIGHT = 0.2 / PROPOSALS
_CHOICE_WEIGHT = 0.02
_ACTION_HEAD_BATCH_FACTOR = 16
"""The action head sees no images, so it can afford a batch this many times the encoder's."""
_STEPS_PER_REPORT = 1000


def encoder_errors(network: Network, rows: Rows, batch: Tensor) -> Tensor:
    """Return the encoder's mean absolute error in each column of the percept, on the rows that `batch` lists."""
    front = rows["front"][batch]
    wrist = rows["wrist"][batch]
    heatmap = heatmaps(rows["point"][batch])
    recorded_state = rows["states"][batch, 0]

    percept = network.eyes(front, wrist, heatmap, recorded_state, rows["skill"][batch])
    return (percept - rows["percept"][batch]).abs().mean(dim=0)


def action_head_loss(network: Network, rows: Rows, batch: Tensor) -> Tensor:
    """Return the action head's loss on the rows that `batch` lists.

    The nearest proposal learns from each demonstration, and the logits learn which that is. The other proposals
    learn a little, so that none falls out of use.
    """
    noisy_copy = torch.randint_like(batch, rows["states"].shape[1])
    state = rows["states"][batch, noisy_copy]
    state[:, JOINT_VELOCITIES] += _VELOCITY_NOISE_RAD_S * torch.randn_like(state[:, JOINT_VELOCITIES])
    percept = rows["percept"][batch]
    percept += torch.randn_like(percept) * percept.new_tensor(_PERCEPT_NOISE)
    logits, proposals = network.hand(percept, state, rows["skill"][batch])

    demonstrated = rows["chunk"][batch]
    demonstrated[..., :ARM_JOINTS] -= state[:, None, :ARM_JOINTS]
    weighted_errors = (proposals - demonstrated[:, None]).abs() * state.new_tensor(_ACTION_WEIGHTS)
    errors = weighted_errors.mean(dim=(2, 3))

    nearest_errors, nearest = errors.min(dim=1)
    imitation_loss = nearest_errors.mean() + _ALL_PROPOSALS_WEIGHT * errors.mean()
    choice_loss = torch.nn.functional.cross_entropy(logits, nearest)
    return imitation_loss + _CHOICE_WEIGHT * choice_loss


def train(
    datasets: tuple[Path, ...],
    /,
    output: Path,
    steps: int = 2500,
    batch_size: int = 256,
    learning_rate: float = 2e-3,
    start_from: Path | None = None,
    seed: int = 0,
) -> None:
    """Train on the rows of all the datasets, and write the weights to `output`."""
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    start = time.monotonic()

    rows = read_rows(datasets, device)
    rows |= read_images(datasets, len(rows["valid"]), device)
    valid_rows = rows["valid"].nonzero()[:, 0]

    network = Network().to(device)
    if start_from:
        network.load_state_dict(torch.load(start_from, map_location=device, weights_only=True))
    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, total_steps=steps, pct_start=0.05)

    for step in range(steps):
        draws = torch.randint(len(valid_rows), (_ACTION_HEAD_BATCH_FACTOR * batch_size,), device=device)
        batch = valid_rows[draws]
        percept_errors = encoder_errors(network, rows, batch[:batch_size])
        action_loss = action_head_loss(network, rows, batch)
        encoder_loss = (percept_errors / network.eyes.percept.scale).mean()

        optimizer.zero_grad()
        (encoder_loss + action_loss).backward()
        optimizer.step()
        schedule.step()

        if step % _STEPS_PER_REPORT == 0 or step == steps - 1:
            _print_progress(step, time.monotonic() - start, percept_errors, action_loss)

    weights = {name: values.cpu() for name, values in network.state_dict().items()}
    torch.save(weights, output)


def _print_progress(step: int, seconds: float, percept_errors: Tensor, action_loss: Tensor) -> None:
    errors_mm = 1000 * percept_errors[TARGET_POSITION].detach()
    errors = ", ".join(f"{error:.1f}" for error in errors_mm)
    print(f"Step {step}, {seconds:.0f} s: target off by {errors} mm, hand's loss {action_loss:.3f}")


if __name__ == "__main__":
    tyro.cli(train)

"""Train the network on the output of `robotrial generate` and `robotrial recover`.

python -m examples.learned_policy.train demos --output policy.pt
"""

import time
from pathlib import Path

import torch
import tyro
from torch import Tensor

from examples.learned_policy.data import read_images, read_rows
from examples.learned_policy.network import PROPOSALS, Network, heatmaps

Rows = dict[str, Tensor]

_PERCEPT_NOISE = (0.002, 0.002, 0.002, 0.002, 0.15, 0.15, 0.002, 0.002)
"""About what the eyes get wrong. The hand trains on the true percept, with this noise."""


def eyes_loss(network: Network, rows: Rows, batch: Tensor) -> Tensor:
    front, wrist, heatmap = rows["front"][batch], rows["wrist"][batch], heatmaps(rows["point"][batch])
    percept = network.eyes(front, wrist, heatmap, rows["states"][batch, 0], rows["skill"][batch])
    return (percept - rows["percept"][batch]).abs().mean(dim=0)


def hand_loss(network: Network, rows: Rows, batch: Tensor) -> Tensor:
    """The nearest proposal learns from each demonstration, and the logits learn which that is."""
    state, percept = rows["states"][batch, torch.randint_like(batch, rows["states"].shape[1])], rows["percept"][batch]
    state[:, 7:14] += 0.05 * torch.randn_like(state[:, 7:14])
    percept += torch.randn_like(percept) * percept.new_tensor(_PERCEPT_NOISE)
    logits, chunks = network.hand(percept, state, rows["skill"][batch])
    wanted = rows["chunk"][batch]
    wanted[..., :7] -= state[:, None, :7]
    errors = ((chunks - wanted[:, None]).abs() * state.new_tensor([10, 10, 10, 10, 10, 10, 3, 1])).mean(dim=(2, 3))
    best, nearest = errors.min(dim=1)
    return best.mean() + 0.2 / PROPOSALS * errors.mean() + 0.02 * torch.nn.functional.cross_entropy(logits, nearest)


def train(
    datasets: tuple[Path, ...],
    /,
    output: Path,
    steps: int = 2500,
    batch_size: int = 256,
    learning_rate: float = 2e-3,
    start_from: Path | None = None,
) -> None:
    """Train on the rows of all the datasets, and write the weights to `output`."""
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    device, began = torch.device("cuda" if torch.cuda.is_available() else "cpu"), time.monotonic()
    rows = read_rows(datasets, device)
    rows |= read_images(datasets, len(rows["valid"]), device)
    usable, network = rows["valid"].nonzero()[:, 0], Network().to(device)
    if start_from:
        network.load_state_dict(torch.load(start_from, map_location=device, weights_only=True))
    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, total_steps=steps, pct_start=0.05)
    for step in range(steps):
        batch = usable[torch.randint(len(usable), (16 * batch_size,), device=device)]
        eyes, hand = eyes_loss(network, rows, batch[:batch_size]), hand_loss(network, rows, batch)
        optimizer.zero_grad()
        ((eyes / network.eyes.percept.scale).mean() + hand).backward()
        optimizer.step()
        schedule.step()
        if step % 1000 == 0 or step == steps - 1:
            errors = ", ".join(f"{error:.1f}" for error in 1000 * eyes[:3].detach())
            print(f"Step {step}, {time.monotonic() - began:.0f} s: target off by {errors} mm, hand's loss {hand:.3f}")
    torch.save({name: values.cpu() for name, values in network.state_dict().items()}, output)


if __name__ == "__main__":
    tyro.cli(train)

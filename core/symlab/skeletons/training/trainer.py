"""The training loop. Step n is a function of (seed, n) alone, so a resumed run equals an unbroken one."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from symlab.errors import InputError
from symlab.skeletons.training.generator import Generator
from symlab.skeletons.transformer import features
from symlab.skeletons.transformer.network import START, WIDTH, Backend, Network, weight_shapes
from symlab.skeletons.transformer.tokens import TOKENS

TORCH = Backend(
    normalize=lambda a: functional.layer_norm(a, (WIDTH,)),
    relu=torch.relu,
    # PyTorch's softmax is several times slower along a short last axis than along the first.
    softmax=lambda a: a.movedim(-1, 0).softmax(0).movedim(0, -1),
    concatenate=torch.cat,
    array=torch.from_numpy,
)
_SET_COUNTS = (1, 2, 4, 3, 2, 4, 1, 3, 2, 8)
_PADDING = -100


@dataclass(frozen=True)
class Schedule:
    """Muon moves the matrices inside blocks, and Adam the embeddings and the output."""

    steps: int = 18000
    seed: int = 0
    batch: int = 128
    muon_rate: float = 0.01
    adam_rate: float = 0.003
    decay: float = 0.02

    def share(self, step: int) -> float:
        """Return the share of the full rates: a short rise, a plateau, and a fall over the last 70%."""
        return min((step + 1) / 50, 1.0, (self.steps - step) / (0.7 * self.steps))


class Trainer:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.step = 0
        rng = np.random.default_rng(schedule.seed)
        self.weights = {
            name: torch.tensor(
                rng.normal(0, _initial_size(name), shape), dtype=torch.float32
            ).requires_grad_()
            for name, shape in weight_shapes().items()
        }
        self.momenta = {
            name: torch.zeros_like(weight) for name, weight in self.weights.items() if "." in name
        }
        others = [weight for name, weight in self.weights.items() if name not in self.momenta]
        self.adam = torch.optim.Adam(others, betas=(0.9, 0.98))

    def run(self) -> Iterator[float]:
        """Take the remaining steps, and yield the loss of each in nats a form."""
        while self.step < self.schedule.steps:
            loss = self._loss()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.weights.values(), 5.0)
            self._update(self.schedule.share(self.step))
            self.step += 1
            yield loss.item()

    def save(self, path: Path) -> None:
        state = {"schedule": asdict(self.schedule), "step": self.step, "adam": self.adam.state_dict()}
        partial = path.with_suffix(".partial")
        torch.save(state | {"weights": self.weights, "momenta": self.momenta}, partial)
        partial.replace(path)

    def resume(self, path: Path) -> None:
        state = torch.load(path, weights_only=True)
        if state["schedule"] != asdict(self.schedule):
            raise InputError(f"{path} was made with other options: {state['schedule']}.")
        self.step, self.momenta = state["step"], state["momenta"]
        self.adam.load_state_dict(state["adam"])
        for name, weight in self.weights.items():
            weight.data.copy_(state["weights"][name].data)

    def export(self, path: Path) -> None:
        """Write the weights as the half-precision arrays that NumPy predicts with."""
        arrays = {name: weight.detach().half().numpy() for name, weight in self.weights.items()}
        np.savez(path, allow_pickle=False, **arrays)

    def _loss(self) -> torch.Tensor:
        generator = Generator(self.schedule.seed, self.step)
        sets = _SET_COUNTS[self.step % len(_SET_COUNTS)]
        examples = [generator.example(sets) for _ in range(self.schedule.batch)]
        examples.sort(key=lambda example: len(example.form.prefix()))
        ends = np.array([[example.ends] * sets for example in examples])
        network = Network(self.weights, TORCH)
        memory = network.encode(features.of_curves(ends, np.array([e.curves for e in examples])))
        labels = [torch.tensor([TOKENS.index(token) for token in e.form.prefix()]) for e in examples]
        # Short forms and long ones are decoded apart, which halves the padding.
        cut = len(labels) * 3 // 5
        total = _surprise(network, memory[:cut], labels[:cut]) + _surprise(
            network, memory[cut:], labels[cut:]
        )
        return total / len(labels)

    @torch.no_grad()
    def _update(self, share: float) -> None:
        self.adam.param_groups[0]["lr"] = self.schedule.adam_rate * share
        self.adam.step()
        rate = self.schedule.muon_rate * share
        for name, momentum in self.momenta.items():
            weight = self.weights[name]
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 0.07)
            direction = _orthogonalize(weight.grad.lerp(momentum, 0.93))
            weight.mul_(1 - rate * self.schedule.decay).sub_(direction, alpha=rate)
        for weight in self.weights.values():
            weight.grad = None


def _surprise(network: Network, memory: torch.Tensor, labels: list[torch.Tensor]) -> torch.Tensor:
    wanted = torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=_PADDING)
    written = functional.pad(wanted[:, :-1].clamp(min=0), (1, 0), value=START)
    logits = network.decode(memory, written)
    return functional.cross_entropy(logits.flatten(0, 1), wanted.flatten(), reduction="sum")


def _initial_size(name: str) -> float:
    if name.endswith((".mix", ".down")) or name == "output":
        return 0.3 / math.sqrt(WIDTH)
    return 1 / math.sqrt(WIDTH) if "." in name or name in features.WIDTHS else 0.7


def _orthogonalize(matrix: torch.Tensor) -> torch.Tensor:
    """Bring the singular values near 1 by Newton-Schulz steps. PyTorch's own Muon does so in bfloat16, which
    most CPUs only emulate."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix

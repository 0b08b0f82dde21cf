"""Train the Multi-Set Transformer on one thread, resuming from the checkpoint if there is one."""

import time
from pathlib import Path
from statistics import fmean

import torch
import typer
from threadpoolctl import threadpool_limits

from symlab.skeletons.training.trainer import Schedule, Trainer

_STEPS_BETWEEN_CHECKPOINTS = 100


def main(
    out: Path = Path("skeleton-model.npz"),
    checkpoint: Path = Path("skeleton-checkpoint.pt"),
    steps: int = Schedule.steps,
    seed: int = Schedule.seed,
) -> None:
    """Train the skeleton model. The defaults are the recipe of the shipped weights."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    threadpool_limits(1)
    trainer = Trainer(Schedule(steps, seed))
    if checkpoint.exists():
        trainer.resume(checkpoint)
    losses = []
    for loss in trainer.run():
        losses.append(loss)
        if trainer.step % _STEPS_BETWEEN_CHECKPOINTS == 0 or trainer.step == steps:
            trainer.save(checkpoint)
            trainer.export(out)
            print(
                f"step {trainer.step}: {fmean(losses):.3f} nats a form, {time.process_time():.0f} s",
                flush=True,
            )
            losses.clear()


if __name__ == "__main__":
    typer.run(main)

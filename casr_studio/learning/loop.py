"""The one training loop.

Each step draws its randomness from the seed and its own position alone. A resumed run therefore
matches an unbroken one, and runs with and without CASR see the same batches and dropout.
"""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import Monitor, Progress
from casr_studio.learning.batches import Batches, Piece
from casr_studio.learning.network import Network, read_tensors, write_tensors
from casr_studio.learning.plans import Plan
from casr_studio.learning.runs import RESUME, Run

CURVES = ("loss", "CASR loss")
SAVE_EVERY_SECONDS = 10.0
_WARM_UP = 0.15


class Loop:
    """A network in training. It starts from the run's last save, if there is one."""

    def __init__(self, run: Run, network: Network, batches: Batches) -> None:
        self.run, self.network, self.batches = run, network.train(), batches
        self.device = network.mean.device
        self.weights = list(network.parameters())
        # Adam's state is held here, since torch's optimiser classes take seconds to import.
        self.momenta = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.counts = [torch.zeros(()) for _ in self.weights]
        self.position = torch.zeros(2, dtype=torch.int64)
        """The epoch, and the batch within it."""
        self.losses = torch.zeros(run.plan.epochs, len(CURVES), device=self.device)
        if (run.folder / RESUME).exists():
            self._restore(run.folder / RESUME)

    def finish(self, monitor: Monitor) -> tuple[dict[str, float], ...]:
        """Train to the last epoch, and return each epoch's mean losses."""
        plan, seed = self.run.plan, self.run.recipe.seed
        first_epoch, first_batch = self.position.tolist()
        log = [self._curves(epoch) for epoch in range(first_epoch)]
        for epoch, curves in enumerate(log):
            monitor.report(Progress("Training", epoch + 1, plan.epochs, curves))
        saved_at = time.monotonic()
        for epoch in range(first_epoch, plan.epochs):
            batches = self.batches.epoch(np.random.default_rng([seed, epoch]))
            for index in range(first_batch if epoch == first_epoch else 0, len(batches)):
                rate = learning_rate(plan, epoch + index / len(batches), log)
                random = np.random.default_rng([seed, epoch, index + 1])
                self.losses[epoch] += self._step(batches[index], rate, random) / len(batches)
                ended = index + 1 == len(batches)
                self.position.copy_(torch.tensor((epoch + 1, 0) if ended else (epoch, index + 1)))
                if ended:
                    log.append(self._curves(epoch))
                done = epoch + (index + 1) / len(batches)
                try:
                    monitor.report(
                        Progress("Training", done, plan.epochs, log[-1] if ended else {})
                    )
                except BaseException:
                    self._save()
                    raise
                if time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
        return tuple(log)

    def _step(self, pieces: Sequence[Piece], rate: float, random: np.random.Generator) -> Tensor:
        """Take one step, without waiting for the device, and return its losses."""
        network, plan = self.network, self.run.plan
        dropout_seed, casr_seed = random.integers(2**62, size=2).tolist()
        _seed(self.device, dropout_seed)
        drawn = [self.batches.draw(piece, network, random) for piece in pieces]
        outputs = network.backbone([features for features, _ in drawn])
        loss = network.backbone.loss(outputs, [classes for _, classes in drawn])
        casr = torch.zeros_like(loss)
        if self.run.has_casr_loss:
            shuffler = torch.Generator().manual_seed(casr_seed)
            for output in outputs:
                casr = casr + network.head(output.hidden, output.first_logits, shuffler)
            casr = casr / len(outputs)
        gradients = torch.autograd.grad(
            loss + plan.casr_weight * casr, self.weights, allow_unused=True
        )
        used = [index for index, gradient in enumerate(gradients) if gradient is not None]
        with torch.no_grad():
            adam(
                [self.weights[index] for index in used],
                [gradients[index].contiguous() for index in used],
                [self.momenta[index] for index in used],
                [self.squares[index] for index in used],
                [],
                [self.counts[index] for index in used],
                fused=True if self.device.type == "cpu" else None,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=plan.weight_decay,
                eps=1e-8,
                maximize=False,
            )
            return torch.stack([loss, casr])

    def _curves(self, epoch: int) -> dict[str, float]:
        losses = self.losses[epoch, : 1 + self.run.has_casr_loss].tolist()
        if not all(map(math.isfinite, losses)):
            raise CasrError(
                f"Training {self.run.folder} diverged in epoch {epoch + 1}. Lower the learning "
                "rate or the CASR weight, or use the default recipe, which scales the features."
            )
        return dict(zip(CURVES, losses, strict=False))

    def _state(self) -> dict[str, Tensor]:
        moments = {"momentum": self.momenta, "square": self.squares, "count": self.counts}
        return {
            **self.network.state_dict(prefix="network."),
            **{
                f"{kind}.{i}": t for kind, tensors in moments.items() for i, t in enumerate(tensors)
            },
            "position": self.position,
            "losses": self.losses,
        }

    def _restore(self, path: Path) -> None:
        try:
            saved = read_tensors(path)
            for name, tensor in self._state().items():
                tensor.copy_(saved[name])
        except (InputError, KeyError) as error:
            raise InputError(f"{path} is damaged. Delete it to train from the start.") from error

    def _save(self) -> None:
        write_tensors(self.run.folder / RESUME, self._state())


def learning_rate(plan: Plan, epochs_done: float, log: Sequence[dict[str, float]]) -> float:
    """Return the rate from the position and the losses so far, so that it needs no state."""
    rate = plan.learning_rate
    if plan.one_cycle:
        done = epochs_done / plan.epochs
        if done < _WARM_UP:
            return rate * (0.04 + 0.96 * done / _WARM_UP)
        return rate * (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
    if plan.plateau_patience is not None:
        best, stalled = math.inf, 0
        for loss in (curves["loss"] for curves in log):
            best, stalled = (loss, 0) if loss < best * (1 - 1e-4) else (best, stalled + 1)
            if stalled > plan.plateau_patience:
                rate, stalled = rate / 2, 0
    return rate


def _seed(device: torch.device, seed: int) -> None:
    """Seed only the device in use; `torch.manual_seed` is too slow to call at every step."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)

"""The one training loop, for any module with a loss over a batch.

Each step draws its randomness from the seed and its own position alone. A resumed run therefore
matches an unbroken one, and runs with and without CASR see the same batches and dropout.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.learning.batches import Batches
from casr_studio.learning.devices import (
    StepStyle,
    is_out_of_memory,
    own_generators,
    seed_generators,
)
from casr_studio.learning.feeding import Feeder
from casr_studio.learning.graphs import GraphedStep, Inputs, side_stream
from casr_studio.learning.network import read_tensors, write_tensors
from casr_studio.learning.optimiser import Optimiser
from casr_studio.nets.batch import Batch, fixed_length

SAVE_EVERY_SECONDS = 10.0
STEPS_PER_UPLOAD, BYTES_PER_UPLOAD = 32, 64 * 2**20

Log = tuple[dict[str, float], ...]


@dataclass(frozen=True)
class Objective:
    """A module on its device, and the losses whose weighted sum it learns to lower."""

    module: nn.Module
    losses: Callable[[Batch], Sequence[Tensor]]
    """One scalar for each of `weights`. With fixed shapes it must ignore the padding, read no
    value from the device, make no tensor on the host, and branch on nothing but shapes."""
    standardised: Callable[[Tensor], Tensor]
    """Scales the pooled features, before they are distorted."""
    weights: Mapping[str, float] = field(default_factory=lambda: {"loss": 1.0})
    """By the name of each loss's curve. A plateau schedule watches the first."""
    padded_length: Callable[[int], int] = fixed_length


def fit(
    objective: Objective,
    batches: Batches,
    style: StepStyle,
    seed: int,
    monitor: Monitor = SILENT,
    *,
    resume: Path | None = None,
    stage: str = "Training",
) -> Log:
    """Train by `batches.plan` to its last epoch, and return each epoch's mean losses.

    The file `resume` is continued from where it exists. It is written every few seconds, on
    cancelling and on running out of memory. Torch's generators are left as they were.
    """
    with own_generators(style.device), side_stream(style.device) if style.graphs else nullcontext():
        return _Loop(objective, batches, style, seed, monitor, resume, stage).finish()


class _Loop:
    def __init__(
        self,
        objective: Objective,
        batches: Batches,
        style: StepStyle,
        seed: int,
        monitor: Monitor,
        resume: Path | None,
        stage: str,
    ) -> None:
        self.objective, self.batches, self.style, self.seed = objective, batches, style, seed
        self.monitor, self.resume, self.stage = monitor, resume, stage
        self.epochs, self.epoch_steps = batches.plan.epochs, batches.steps_per_epoch
        module = objective.module.train()
        self.optimiser = Optimiser(module, batches.plan, self.epochs * self.epoch_steps, style)
        self.buffers = list(module.buffers())
        self.taken = 0
        self.unread: list[Tensor] = []
        """The latest steps' losses. Reading them waits for the device."""
        self.losses = torch.zeros(self.epochs, len(objective.weights))
        self.log: list[dict[str, float]] = []
        if resume and resume.exists():
            self._restore(resume)
        self.saved_at = time.monotonic()

    def finish(self) -> Log:
        self._log_epochs()
        try:
            self._train()
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                self._save()
            raise
        finally:
            self.optimiser.adam.zero_grad()
        return tuple(self.log)

    def _train(self) -> None:
        scaling, padding = self.objective.standardised, self.objective.padded_length
        feeder = Feeder(self.batches, self.style, scaling, padding)

        def eager(inputs: Inputs) -> Tensor:
            return self._step(feeder.batch(inputs))

        step = GraphedStep(eager) if self.style.graphs else eager
        for seeds, planned in self._uploads(feeder):
            # The device was still at work on the steps before while these were planned.
            self._read_losses()
            self._log_epochs()
            for seed, inputs in zip(seeds, feeder.upload(planned), strict=True):
                seed_generators(self.style.device, seed)
                self.unread.append(step(inputs))
                self._end_step()
        self._read_losses()
        self._log_epochs()

    def _uploads(self, feeder: Feeder) -> Iterator[tuple[list[int], list[Inputs]]]:
        """Plan the remaining steps, and yield the seeds and inputs of an upload's worth of them."""
        most = STEPS_PER_UPLOAD if self.style.fixed_shapes else 1
        seeds: list[int] = []
        planned: list[Inputs] = []
        size, first = 0, self.taken
        for epoch in range(first // self.epoch_steps, self.epochs):
            dealt = self.batches.epoch(np.random.default_rng([self.seed, epoch]), self.style.pieces)
            for index in range(max(0, first - epoch * self.epoch_steps), self.epoch_steps):
                random = np.random.default_rng([self.seed, epoch, index + 1])
                seeds.append(int(random.integers(2**62)))
                planned.append(feeder.inputs([self.batches.draw(p, random) for p in dealt[index]]))
                size += sum(tensor.nbytes for tensor in planned[-1].values())
                if len(planned) == most or size > BYTES_PER_UPLOAD:
                    yield seeds, planned
                    seeds, planned, size = [], [], 0
        if planned:
            yield seeds, planned

    def _step(self, batch: Batch) -> Tensor:
        """Take one step, without waiting for the device, and return its losses."""
        objective, adam = self.objective, self.optimiser.adam
        adam.zero_grad()
        before = [buffer.clone() for buffer in self.buffers]
        try:
            with self.style.precision():
                losses = objective.losses(batch)
            terms = zip(objective.weights.values(), losses, strict=True)
            torch.stack([weight * loss for weight, loss in terms]).sum().backward()
            result = torch.stack([loss.detach().float() for loss in losses])
        except (RuntimeError, MemoryError):
            # Batch normalisation has seen this batch, and would count it twice on resuming.
            for buffer, earlier in zip(self.buffers, before, strict=True):
                buffer.copy_(earlier)
            raise
        adam.step()
        return result

    def _end_step(self) -> None:
        self.taken += 1
        self.optimiser.end_step()
        epoch_ended = self.taken % self.epoch_steps == 0
        if not self.style.fixed_shapes or (epoch_ended and self.optimiser.watches_loss):
            self._read_losses()
        if not self._log_epochs():
            # Progress does not pass an epoch whose losses are still to be reported.
            self._report(min(self.taken / self.epoch_steps, len(self.log) + 1), {})
        if time.monotonic() - self.saved_at > SAVE_EVERY_SECONDS:
            self._save()

    def _read_losses(self) -> None:
        if self.unread:
            rows = torch.stack(self.unread).cpu()
            for step, losses in enumerate(rows, self.taken - len(rows)):
                self.losses[step // self.epoch_steps] += losses / self.epoch_steps
            self.unread = []

    def _log_epochs(self) -> bool:
        """Report each further epoch whose losses are all read, and say whether there was one."""
        epochs = range(len(self.log), (self.taken - len(self.unread)) // self.epoch_steps)
        for epoch in epochs:
            losses = self.losses[epoch].tolist()
            if not all(map(math.isfinite, losses)):
                raise CasrError(
                    f"{self.stage} diverged in epoch {epoch + 1}. Lower the learning rate or the "
                    "CASR weight, or use the default recipe, which scales the features."
                )
            self.log.append(dict(zip(self.objective.weights, losses, strict=True)))
            self.optimiser.end_epoch(losses[0])
            self._report(epoch + 1, self.log[-1])
        return bool(epochs)

    def _report(self, done: float, curves: Mapping[str, float]) -> None:
        try:
            self.monitor.report(Progress(self.stage, done, self.epochs, curves))
        except BaseException:
            self._save()
            raise

    def _tensors(self) -> dict[str, Tensor]:
        return self.objective.module.state_dict(prefix="network.") | self.optimiser.tensors()

    def _save(self) -> None:
        if self.resume:
            self._read_losses()
            position = torch.tensor(divmod(self.taken, self.epoch_steps))
            progress = {"position": position, "losses": self.losses}
            write_tensors(self.resume, self._tensors() | progress)
        self.saved_at = time.monotonic()

    def _restore(self, path: Path) -> None:
        try:
            saved = read_tensors(path)
            for name, tensor in self._tensors().items():
                tensor.copy_(saved[name])
            self.losses.copy_(saved["losses"][:, : self.losses.shape[1]])
            epoch, index = saved["position"].tolist()
        except (InputError, KeyError) as error:
            raise InputError(f"{path} is damaged. Delete it to train from the start.") from error
        self.taken = epoch * self.epoch_steps + index
        for _ in range(self.taken):
            self.optimiser.end_step()

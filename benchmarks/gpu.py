"""Check training on a GPU against the CPU, and time it against plain eager torch.

    python -m benchmarks.gpu [--device cuda] [--backbone mstcn2 asrf] [--small]

It makes its own data, and needs neither Qt nor PyAV. It exits with 1 if a check fails.
With `--device cpu --small` it runs a GPU's kind of step on the CPU, which only shows that it works.
"""

import argparse
import copy
import logging.handlers
import math
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.steps import CLASSES, clock, plain_loss
from casr_studio.core.errors import Cancelled
from casr_studio.core.segmentation import Segmentation
from casr_studio.formats.streams.features import open_features, write_features
from casr_studio.learning import graphs
from casr_studio.learning.batches import Batches
from casr_studio.learning.devices import (
    GPU_PIECES,
    StepStyle,
    choose_device,
    device_sentence,
    step_style,
)
from casr_studio.learning.examples import Example, TrainingSet
from casr_studio.learning.feeding import Feeder
from casr_studio.learning.loop import Objective, fit
from casr_studio.learning.model import Model
from casr_studio.learning.plans import make_plan
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import train
from casr_studio.nets.backbone import Size
from casr_studio.nets.batch import Batch, fixed_length, stack_padded
from casr_studio.nets.casr import CasrHead
from casr_studio.nets.catalogue import CATALOGUE
from casr_studio.nets.registry import build

LABELS = tuple(f"action {number}" for number in range(CLASSES))
CPU = torch.device("cpu")
# CUDA convolves 32-bit floats with 10 bits of mantissa, and bfloat16 has 7.
TOLERANCE, BFLOAT16_TOLERANCE = 0.02, 0.15


def synthetic_examples(folder, count, segments, width):
    """Recordings of actions about 35 rows long, in a loose order, whose features hint at them."""
    random = np.random.default_rng(0)
    looks, examples = random.normal(size=(CLASSES, width)) * 2 / math.sqrt(width), []
    for index in range(count):
        order = random.choice([1, 2], random.integers(segments // 2, 2 * segments), p=[0.8, 0.2])
        classes = (order.cumsum() % CLASSES).repeat(random.integers(15, 55, len(order)))
        path = folder / f"{index}.npy"
        rows = looks[classes] + random.normal(size=(len(classes), width))
        write_features(path, rows.astype(np.float32))
        features = open_features(path, steps_hint=len(classes))
        examples.append(Example(path.stem, features, Segmentation.from_classes(classes, LABELS)))
    return tuple(examples)


def fresh_objective(name, batches, device):
    """The backbone at the default recipe's size, with the same weights each time."""
    torch.manual_seed(0)
    layout, width = batches.plan.layout, batches.recordings[0].source.width
    size = Size(width, CLASSES, layers=layout.layers, refinements=layout.refinements)
    network = build(name, size).to(device)
    return Objective(
        network,
        lambda batch: [network.assess(batch).loss],
        lambda rows: rows,
        padded_length=network.padded_length,
    )


def host_batches(batches):
    """Yield an epoch's batches as the CPU makes them."""
    random = np.random.default_rng(0)
    feeder = Feeder(batches, StepStyle(CPU), lambda rows: rows, fixed_length)
    for pieces in batches.epoch(random, 1):
        yield feeder.batch(feeder.inputs([batches.draw(piece, random) for piece in pieces]))


def step_error(name, batches, style):
    """Compare a padded step's loss and gradients, with CASR, with those of the CPU's kernels."""
    network, batch = fresh_objective(name, batches, CPU).module, next(host_batches(batches))
    # Without dropout, and with one sub-batch, nothing depends on a device's random numbers.
    both = nn.ModuleList([network, CasrHead(network.hidden_width, sub_batch_size=8192)]).eval()

    def descent(batch):
        loss, hidden, _ = network.assess(batch)
        # The truth stands in for the logits, whose arg-max a rounding error could turn.
        truth = nn.functional.one_hot(batch.classes.clamp(min=0), CLASSES).float()
        return loss + 0.01 * both[1].batch_loss(batch, hidden, truth)

    def flat(loss):
        gradients = torch.autograd.grad(loss, list(both.parameters()))
        return loss.item(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()

    expected_loss, expected = flat(descent(batch))
    length = network.padded_length(max(batch.lengths))
    parts = zip(batch[:3], (0, -1, 0), strict=True)
    padded = Batch(*(stack_padded(part, length, fill).to(style.device) for part, fill in parts))
    both.to(style.device)
    with style.precision():
        loss = descent(padded)
    loss, found = flat(loss)
    return max(abs(loss / expected_loss - 1), float((found - expected).norm() / expected.norm()))


def graph_error(name, batches, style, waits=False):
    """Compare an epoch's loss with graphs and without; a loss that `waits` cannot be captured."""
    batches = copy.copy(batches)
    batches.plan = batches.plan.model_copy(update={"epochs": 1})
    losses = []
    for graphed in (False, True):
        objective = fresh_objective(name, batches, style.device)
        if waits:
            objective = replace(objective, losses=partial(_waiting, objective.losses))
        losses.append(fit(objective, batches, replace(style, graphs=graphed), 0)[0]["loss"])
    return abs(losses[1] / losses[0] - 1)


def _waiting(losses, batch):
    batch.inside.sum().item()
    return losses(batch)


def plain_milliseconds(name, batches, device, seconds):
    """Time the usual loop: each piece at its own length, in 32 bits, and already on the device."""
    network = fresh_objective(name, batches, device).module
    adam = torch.optim.Adam(network.parameters(), 1e-3)
    ready = [
        [[piece.to(device) for piece in batch.pieces(part)] for part in batch[:2]]
        for batch in host_batches(batches)
    ]

    def step(number):
        adam.zero_grad()
        plain_loss(network, *ready[number % len(ready)]).backward()
        adam.step()

    step(0)
    steps, started, deadline = 0, clock(device), time.monotonic() + seconds
    while not steps or time.monotonic() < deadline:
        steps += 1
        step(steps)
    return 1000 * (clock(device) - started) / steps


class Deadline:
    """A monitor that counts steps, and stops them after some seconds."""

    def __init__(self, seconds):
        self.steps, self.end = 0, time.monotonic() + seconds

    def report(self, progress):
        self.steps += not progress.curves
        if time.monotonic() > self.end:
            raise Cancelled


def our_milliseconds(name, batches, style, seconds):
    """Time `fit`, with its uploads, augmentation and captures."""
    objective = fresh_objective(name, batches, style.device)
    started, deadline = clock(style.device), Deadline(seconds)
    with suppress(Cancelled):
        fit(objective, batches, style, 0, deadline)
    return 1000 * (clock(style.device) - started) / deadline.steps


def whole_run(examples, device, folder, epochs):
    """Train as a user does. Return the seconds, a new recording's error, and the CPU's distance."""
    *labelled, new = examples
    data, started = TrainingSet(tuple(labelled), LABELS), clock(device)
    run = train(data, make_recipe(epochs=epochs), folder / "run", device=str(device))
    seconds = clock(device) - started
    found, on_cpu = (
        Model.load(run.folder, on).predict(new.features) for on in (str(device), "cpu")
    )
    wrong = np.mean(found.segmentation.to_classes(LABELS) != new.labels.to_classes(LABELS))
    return seconds, wrong, np.abs(found.probabilities - on_cpu.probabilities).mean()


def measure(options, folder):
    """Print the timings, and yield each check: its title, its error and the most allowed."""
    device = choose_device(options.device)
    sizes, seconds, epochs = ((9, 10, 16), 0.5, 16) if options.small else ((22, 30, 512), 6, None)
    examples, style = synthetic_examples(folder, *sizes), step_style(device)
    if device.type == "cpu":
        style = replace(style, fixed_shapes=True, pieces=GPU_PIECES)
    exact = replace(style, pieces=1, bfloat16=False)
    refusals = logging.handlers.BufferingHandler(capacity=1000)
    logging.getLogger(graphs.__name__).addHandler(refusals)

    print(f"{device_sentence(options.device)} torch {torch.__version__}. {style}\n")
    print("| Backbone | Plain, ms | Same work, ms | Speed-up | Default, ms | Speed-up per piece |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in options.backbone:
        title, plan = CATALOGUE[name].title, make_plan(make_recipe(backbone=name), examples)
        batches = Batches(examples, LABELS, plan)
        yield f"{title}: a step against the CPU's", step_error(name, batches, exact), TOLERANCE
        if style.bfloat16:
            yield (
                f"{title}: the same in 16 bits",
                step_error(name, batches, style),
                BFLOAT16_TOLERANCE,
            )
        if style.graphs:
            yield f"{title}: graphs against none", graph_error(name, batches, style), TOLERANCE
        plain = plain_milliseconds(name, batches, device, seconds / 2)
        same, default = (our_milliseconds(name, batches, one, seconds) for one in (exact, style))
        more = max(1, style.pieces // plan.pieces_per_step)
        print(
            f"| {title} | {plain:.1f} | {same:.1f} | {plain / same:.1f}× | {default:.1f} "
            f"| {more * plain / default:.1f}× |",
            flush=True,
        )
    seconds, wrong, apart = whole_run(examples, device, folder, epochs)
    print(f"\nA whole run by the default recipe took {seconds:.1f} s.")
    yield "A whole run: wrong rows of a new recording", wrong, 0.25
    yield "A whole run: probabilities against the CPU's", apart, TOLERANCE / CLASSES
    if style.graphs:
        for record in refusals.buffer:
            print(record.getMessage())
        yield "Captures that failed", len(refusals.buffer), 0
        yield "After a failed capture", graph_error(name, batches, style, waits=True), TOLERANCE


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", help="by default the best one present")
    parser.add_argument("--backbone", nargs="+", choices=list(CATALOGUE), default=list(CATALOGUE))
    parser.add_argument("--small", action="store_true", help="little data, and brief timings")
    options, checks = parser.parse_args(), []
    try:
        with tempfile.TemporaryDirectory() as folder:
            checks.extend(measure(options, Path(folder)))
    finally:  # What was checked before a crash says where to look.
        print("\n| Check | Error | At most | Result |\n|---|--:|--:|---|")
        for title, error, most in checks:
            print(f"| {title} | {error:.2g} | {most:.2g} | {'ok' if error <= most else 'FAILED'} |")
    sys.exit(not all(error <= most for _, error, most in checks))


if __name__ == "__main__":
    main()

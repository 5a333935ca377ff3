"""Time one training step of each backbone with its CPU kernels, and as its plain definition.

    python -m benchmarks.steps [--backbone mstcn2 asrf] [--shape 1100x2048]

A step is the forward pass, the loss, the backward pass and Adam, in float32, on random features
with 11 classes. The two take turns, and the table gives each one's median.
"""

import argparse
import statistics
import time
from itertools import pairwise

import torch

from casr_studio.nets.backbone import Size
from casr_studio.nets.backbones.c2f import C2fTcn
from casr_studio.nets.casr import CasrHead
from casr_studio.nets.catalogue import CATALOGUE
from casr_studio.nets.registry import build

CLASSES = 11
SEGMENT_STEPS = 35
SHAPES = ("200x128", "1100x2048", "6000x2048")
WARM_UP = 2


def clock(device):
    """CPU time on a CPU, since the machine may be shared; elsewhere the time once work is done."""
    if device.type == "cpu":
        return time.process_time()
    torch.accelerator.synchronize(device)
    return time.perf_counter()


def plain_loss(network, pieces, classes):
    """Return the loss by the plain definitions, with no padding but what C2F-TCN needs."""
    if isinstance(network, C2fTcn):  # On a CPU its one kernel, a matrix product, stays on.
        return network.loss(network(pieces), classes)
    # The kernels take no axis of pieces.
    outputs = [network.run(features[None]) for features in pieces]
    return network.loss(outputs, [one[None] for one in classes])


def steps_for(name, steps, width):
    """Return functions for the plain step, our step, and what CASR adds to ours."""
    plain, ours = (build(name, Size(width, CLASSES)) for _ in range(2))
    head = CasrHead(ours.hidden_width)
    plain_adam = torch.optim.Adam(plain.parameters(), 5e-4)
    our_adam = torch.optim.Adam(ours.parameters(), 5e-4, fused=True)
    features = torch.rand(steps, width)
    classes = torch.arange(steps) // SEGMENT_STEPS % CLASSES
    with torch.no_grad():
        (output,) = ours([features])
    hidden = output.hidden.clone().requires_grad_()

    def descend(loss, adam):
        loss.backward()
        adam.step()
        adam.zero_grad()

    return (
        lambda: descend(plain_loss(plain, [features], [classes]), plain_adam),
        lambda: descend(ours.loss(ours([features]), [classes]), our_adam),
        lambda: head(hidden, output.first_logits).backward(),
    )


def median_milliseconds(functions, seconds):
    rounds = []
    while len(rounds) < WARM_UP + 3 or sum(map(sum, rounds[WARM_UP:])) < seconds:
        times = [time.process_time()]
        for function in functions:
            function()
            times.append(time.process_time())
        rounds.append([stop - start for start, stop in pairwise(times)])
    return [1000 * statistics.median(column) for column in zip(*rounds[WARM_UP:], strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backbone", nargs="+", choices=list(CATALOGUE), default=list(CATALOGUE))
    parser.add_argument("--shape", nargs="+", default=SHAPES, help="steps x feature width")
    parser.add_argument("--seconds", type=float, default=3, help="least time for each row")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    print(
        "| Backbone | Steps × width | Plain, ms | Ours, ms | Speed-up | CASR, ms | CASR's share |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in options.backbone:
        for shape in options.shape:
            torch.manual_seed(0)
            steps, width = map(int, shape.split("x"))
            functions = steps_for(name, steps, width)
            plain, ours, casr = median_milliseconds(functions, options.seconds)
            print(
                f"| {CATALOGUE[name].title} | {steps:,} × {width} | {plain:,.0f} | {ours:,.0f} "
                f"| {plain / ours:.1f}× | {casr:.1f} | {casr / (ours + casr):.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

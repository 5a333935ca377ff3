"""Time one training step of each backbone against its plain twin.

    python -m benchmarks.steps [--backbone mstcn2 asrf] [--shape 1100x2048] [--device cuda]

A step is the forward pass, the loss, the backward pass and Adam, in float32, on random features
with 11 classes. The two networks take turns, and the table gives each one's median.
"""

import argparse
import statistics
import time
from itertools import pairwise

import torch

from casr_studio.nets.backbone import Size
from casr_studio.nets.casr import CasrHead
from casr_studio.nets.catalogue import CATALOGUE
from casr_studio.nets.registry import build
from tests.nets.oracle.networks import PLAIN

CLASSES = 11
SEGMENT_STEPS = 35
SHAPES = ("200x128", "1100x2048", "6000x2048")
C2F_SHORTEST = 384
WARM_UP = 2


def clock(device):
    """CPU time on a CPU, since the machine may be shared; elsewhere the time once work is done."""
    if device.type == "cpu":
        return time.process_time()
    torch.accelerator.synchronize(device)
    return time.perf_counter()


def steps_for(name, steps, width, device):
    """Return functions for the plain step, our step, and what CASR adds to ours."""
    plain = PLAIN[name](width, CLASSES).to(device)
    ours = build(name, Size(width, CLASSES)).to(device)
    head = CasrHead(ours.hidden_width).to(device)
    plain_adam = torch.optim.Adam(plain.parameters(), 5e-4)
    our_adam = torch.optim.Adam(ours.parameters(), 5e-4, fused=True)
    features = torch.rand(steps, width, device=device)
    classes = torch.arange(steps, device=device) // SEGMENT_STEPS % CLASSES
    padding = (0, max(C2F_SHORTEST - steps, 0) if name == "c2f-tcn" else 0)
    plain_features = torch.nn.functional.pad(features.T, padding)[None].contiguous()
    plain_classes = torch.nn.functional.pad(classes, padding, value=-1)[None]
    with torch.no_grad():
        (output,) = ours([features])
    hidden = output.hidden.clone().requires_grad_()

    def descend(loss, adam):
        loss.backward()
        adam.step()
        adam.zero_grad()

    return (
        lambda: descend(plain.loss(plain_features, plain_classes), plain_adam),
        lambda: descend(ours.loss(ours([features]), [classes]), our_adam),
        lambda: head(hidden, output.first_logits).backward(),
    )


def median_milliseconds(functions, device, seconds):
    rounds = []
    while len(rounds) < WARM_UP + 3 or sum(map(sum, rounds[WARM_UP:])) < seconds:
        times = [clock(device)]
        for function in functions:
            function()
            times.append(clock(device))
        rounds.append([stop - start for start, stop in pairwise(times)])
    return [1000 * statistics.median(column) for column in zip(*rounds[WARM_UP:], strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backbone", nargs="+", choices=list(PLAIN), default=list(PLAIN))
    parser.add_argument("--shape", nargs="+", default=SHAPES, help="steps x feature width")
    parser.add_argument("--device", type=torch.device, default="cpu")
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
            functions = steps_for(name, steps, width, options.device)
            plain, ours, casr = median_milliseconds(functions, options.device, options.seconds)
            print(
                f"| {CATALOGUE[name].title} | {steps:,} × {width} | {plain:,.0f} | {ours:,.0f} "
                f"| {plain / ours:.1f}× | {casr:.1f} | {casr / (ours + casr):.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

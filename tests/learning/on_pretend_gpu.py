"""Train on a pretend GPU, and print what was counted as JSON. It needs a process of its own.

python -m tests.learning.on_pretend_gpu PRETEND_GPU_FILE FOLDER
"""

import json
import runpy
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from casr_studio.learning import devices
from casr_studio.learning.adapting import adapt
from casr_studio.learning.examples import Example
from casr_studio.learning.loop import fit
from casr_studio.learning.model import Model
from casr_studio.learning.recipes import BACKBONES, make_recipe
from casr_studio.learning.training import train
from tests.learning.objectives import learned, refiner_objective, toy_batches, toy_objective
from tests.learning.toys import stretched, toy, toy_set

TOOL, FOLDER = runpy.run_path(sys.argv[1]), Path(sys.argv[2])
GPU, CPU = TOOL["GPU"], torch.device("cpu")
COUNTERS = {"uploads": TOOL["UPLOADS"], "waits": TOOL["WAITS"], "strided writes": TOOL["ODD"]}


def complete_the_backend():
    """The pretend GPU draws from the CPU's generator."""
    module = torch.get_device_module(GPU)
    module.manual_seed = torch.default_generator.manual_seed
    module.get_rng_state = lambda device: torch.get_rng_state()
    module.set_rng_state = lambda state, device: torch.set_rng_state(state)


class Tally:
    """A monitor that takes the counts after each step."""

    def __init__(self):
        self.counts = []
        for counter in COUNTERS.values():
            counter.clear()

    def report(self, progress):
        if not progress.curves:
            self.counts.append({name: counter.total() for name, counter in COUNTERS.items()})


def against_the_cpu(name):
    # Only the long recording needs the second shape.
    batches = toy_batches(FOLDER, (12, 12, 12, 12, 140), epochs=1, learning_rate=1e-4)
    style = replace(devices.step_style(GPU), pieces=2)
    make = refiner_objective if name == "refiner" else partial(toy_objective, name)
    on_cpu = make()
    start = learned(on_cpu)
    # Adam magnifies rounding, so the CPU runs the definitions too. tests/nets checks its kernels.
    with patch("casr_studio.nets.backbones.layers.is_plain_cpu", lambda x: False):
        expected = fit(on_cpu, batches, replace(style, device=CPU), 0)
    with TOOL["Pretend"]():
        objective, shapes = make(GPU), set()

        def losses(batch):
            shapes.add(batch.features.shape)
            return objective.losses(batch)

        tally = Tally()
        log = fit(replace(objective, losses=losses), batches, style, 0, tally)
        totals = {name: counter.total() for name, counter in COUNTERS.items()}
        apart = (learned(objective) - learned(on_cpu)).norm() / (learned(on_cpu) - start).norm()
    return {
        "log": log,
        "the CPU's log": expected,
        "weights apart": apart.item(),
        "shapes": len(shapes),
        "after each step": tally.counts,
        "in all": totals,
        "places": {name: dict(counter) for name, counter in COUNTERS.items()},
    }


def whole_run():
    """Train, adapt and predict as a user does, with the pretend GPU as the best device present."""
    data, real = toy_set(FOLDER), devices.choose_device
    for path, module in list(sys.modules.items()):
        if path.startswith("casr_studio") and vars(module).get("choose_device") is real:
            module.choose_device = lambda name=None: CPU if name == "cpu" else GPU
    unseen = Example.unlabelled("unseen", toy(FOLDER, "unseen", stretched("bacbc")).features)
    Tally()
    with TOOL["Pretend"]():
        run = train(data, make_recipe(epochs=2), FOLDER / "run")
        adapted = adapt(Model.load(run.folder), [unseen], FOLDER / "adapted")
        found = [
            Model.load(r.folder).predict(unseen.features).probabilities for r in (run, adapted)
        ]
    expected = [
        Model.load(r.folder, "cpu").predict(unseen.features).probabilities for r in (run, adapted)
    ]
    return {
        "probabilities apart": float(abs(np.subtract(found, expected)).max()),
        "uploads": TOOL["UPLOADS"].total(),
        "strided writes": dict(TOOL["ODD"]),
    }


if __name__ == "__main__":
    complete_the_backend()
    found = {name: against_the_cpu(name) for name in (*BACKBONES, "refiner")}
    print(json.dumps(found | {"whole run": whole_run()}))

"""Measure time and memory on one long, synthetic recording.

    python -m benchmarks.long_recordings [--steps 135000 540000] [--width 2048] [--folder DIR]

Each row is a fresh process. Memory is its peak, torch included, without the pages of the mapped
feature file. At 540,000 × 2048 that file takes 4.4 GB of disk in `--folder`.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from casr_studio.core.segmentation import Segmentation
from casr_studio.formats.streams.features import open_features

LABELS = tuple(f"action {number}" for number in range(20))


def truth_of(steps):
    random = np.random.default_rng(0)
    lengths = random.integers(30, 150, steps // 30 + 1)
    return np.repeat(random.integers(len(LABELS), size=len(lengths)), lengths)[:steps]


def write_recording(path, steps, width):
    random, classes = np.random.default_rng(1), truth_of(steps)
    noise = 4 * random.standard_normal(2 * steps, np.float32)
    stored = np.lib.format.open_memmap(path, "w+", np.float32, (width, steps))
    for row in stored:
        row[:] = random.normal(size=len(LABELS))[classes] + noise[random.integers(steps) :][:steps]
    stored.flush()


def job(action, recipe, path, steps, out, seconds):
    import torch

    from casr_studio.learning.examples import Example, TrainingSet
    from casr_studio.learning.model import Model
    from casr_studio.learning.recipes import make_recipe
    from casr_studio.learning.training import train

    torch.set_num_threads(1)
    features, started = open_features(path, steps_hint=steps), time.process_time()
    if action == "Predict and decode":
        model = Model.load(out, "cpu")
        len(model.predict(features).segmentation)
    else:
        example = Example("long", features, Segmentation.from_classes(truth_of(steps), LABELS))
        train(TrainingSet((example,), LABELS), make_recipe(recipe, epochs=1), out, device="cpu")
    seconds.value = time.process_time() - started


def measure(*arguments):
    context = multiprocessing.get_context("spawn")
    seconds = context.Value("d")
    child = context.Process(target=job, args=(*arguments, seconds))
    child.start()
    watched, peak = psutil.Process(child.pid), 0
    while child.is_alive():
        try:
            memory = watched.memory_info()
        except psutil.NoSuchProcess:
            break
        peak = max(peak, getattr(memory, "private", memory.rss - getattr(memory, "shared", 0)))
        child.join(0.01)
    child.join()
    if child.exitcode:
        raise SystemExit(child.exitcode)
    return seconds.value, peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, nargs="+", default=[135_000, 540_000])
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--recipe", nargs="+", default=["default", "paper"])
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    print("| Features | Recipe | Job | CPU seconds | Peak memory, GB |\n|---|---|---|--:|--:|")
    for steps in options.steps:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            path = Path(folder, "long.npy")
            write_recording(path, steps, options.width)
            for recipe in options.recipe:
                for action in ("Train one epoch", "Predict and decode"):
                    seconds, peak = measure(action, recipe, path, steps, Path(folder, recipe))
                    print(
                        f"| {steps:,} × {options.width} | {recipe} | {action} "
                        f"| {seconds:.1f} | {peak:.2f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()

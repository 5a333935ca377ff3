"""Time the default recipe against the plain MS-TCN++ under the paper's recipe.

    python -m benchmarks.training DATASET [--split 1] [--baseline-epochs 100] [--device cuda]

Every baseline epoch does the same work, so with fewer than the paper's 100 the time is scaled up.
The last rows add the training recordings one by one up to 12, retraining as the window does, and
compare that with training afresh.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.steps import clock, plain_loss
from casr_studio.analysis.scores import Counts, count
from casr_studio.learning.examples import TrainingSet
from casr_studio.learning.model import Model
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import retrain, train
from casr_studio.nets.backbone import Size
from casr_studio.nets.catalogue import paper_settings
from casr_studio.nets.registry import build
from casr_studio.workflows.datasets import load_dataset

PAPER = paper_settings("mstcn2")


def baseline_epoch_seconds(dataset, epochs, device):
    network = build("mstcn2", Size(dataset.train[0].features.width, len(dataset.labels))).to(device)
    adam = torch.optim.Adam(network.parameters(), PAPER.learning_rate)
    videos = [
        (
            torch.from_numpy(np.array(example.features.load()[:], np.float32)),
            torch.from_numpy(example.labels.to_classes(dataset.labels)),
        )
        for example in dataset.train
    ]
    times = []
    for _ in range(1 + epochs):
        for features, classes in videos:
            adam.zero_grad()
            plain_loss(network, [features.to(device)], [classes.to(device)]).backward()
            adam.step()
        times.append(clock(device))
    return (times[-1] - times[0]) / epochs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split", type=int)
    parser.add_argument("--baseline-epochs", type=int, default=5)
    parser.add_argument("--device", type=torch.device, default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    dataset, device = load_dataset(options.dataset, options.split), options.device

    epoch = baseline_epoch_seconds(dataset, options.baseline_epochs, device)
    baseline = epoch * PAPER.epochs
    print("| Training | Epochs | Seconds | An epoch | Times faster | F1@50 |")
    print("|---|--:|--:|--:|--:|--:|")
    print(f"| Plain MS-TCN++, paper's recipe | {PAPER.epochs} | {baseline:.0f} | {epoch:.2f} | | |")

    def row(title, examples, out, earlier=None):
        started, data = clock(device), TrainingSet(examples, dataset.labels)
        if earlier:
            run = retrain(data, earlier, out, device=str(device))
        else:
            run = train(data, make_recipe(), out, device=str(device))
        seconds, epochs = clock(device) - started, run.plan.epochs
        model = Model.load(out, str(device))
        scores = Counts.total(
            count(model.predict(example.features).segmentation, example.labels)
            for example in dataset.test
        ).scores()
        print(
            f"| {title} | {epochs} | {seconds:.1f} | {seconds / epochs:.2f} "
            f"| {baseline / seconds:.1f} | {scores.f1_50:.1f} |",
            flush=True,
        )
        return run

    with tempfile.TemporaryDirectory() as name:
        folder, earlier = Path(name), None
        row("Default recipe, with CASR", dataset.train, folder / "whole")
        shuffled = np.random.default_rng(0).permutation(len(dataset.train))[:12]
        for size in range(1, len(shuffled) + 1):
            examples = tuple(dataset.train[index] for index in shuffled[:size])
            run = row(f"Retraining on {size}", examples, folder / str(size), earlier)
            earlier = run.folder
            if run.fresh_segments < sum(len(example.labels) for example in examples):
                row(f"Afresh on {size}", examples, folder / f"afresh {size}")


if __name__ == "__main__":
    main()

"""The cold start against simple rivals: python -m benchmarks.grouping [DATASET...]

Each group takes the true label that most of its frames have, as if a user had named it. The demo
is always measured; of a dataset, the test recordings of its first split. Sibling folds are pooled.
"""

import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.ndimage import uniform_filter1d

from casr_studio.analysis.agreement import confusion
from casr_studio.analysis.grouping import propose_groups
from casr_studio.analysis.scores import Counts, count
from casr_studio.analysis.typesetting import as_markdown
from casr_studio.core.progress import SILENT
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Grid
from casr_studio.demo.videos import render_demo
from casr_studio.features.extraction import Extractor, extract
from casr_studio.media.video.reader import open_video
from casr_studio.workflows.datasets import load_dataset

GROUPS = [f"group {number}" for number in range(12)]


def k_means(features):
    """Twelve clusters of standardised features, smoothed over nine steps."""
    rows = np.asarray(features, np.float64)
    rows = uniform_filter1d((rows - rows.mean(0)) / (rows.std(0) + 1e-9), 9, axis=0)
    with warnings.catch_warnings(action="ignore"):
        return Segmentation.from_classes(kmeans2(rows, len(GROUPS), minit="++", seed=0)[1], GROUPS)


def equal_parts(features):
    return Segmentation.from_classes(
        np.arange(len(features)) * len(GROUPS) // len(features), GROUPS
    )


def named(groups, truth):
    found = confusion([(groups, truth)])
    best = found.frames[:-1, :-1].argmax(axis=0)
    return groups.renamed({name: found.labels[best[i]] for i, name in enumerate(found.labels)})


def demo_recordings():
    with TemporaryDirectory() as folder:
        for demo in render_demo(Path(folder), SILENT):
            found = extract(demo.path, Extractor(), SILENT)
            grid = Grid(len(found.features), steps_per_second=found.steps_per_second)
            with open_video(demo.path) as video:
                yield np.array(found.features), video.timebase.to_steps(demo.truth, grid)


def main(folders):
    datasets = defaultdict(list, demo=list(demo_recordings()))
    for folder in folders:
        name = folder.parent.name if folder.name.startswith("fold") else folder.name
        datasets[name] += [(e.features.load(), e.labels) for e in load_dataset(folder).test]
    methods = {"ours": propose_groups, "k-means": k_means, "equal parts": equal_parts}
    rows = [["Dataset", "Method", "Groups", "Segments per true one", "Accuracy", "F1@50", "CPU ms"]]
    for name, recordings in datasets.items():
        for title, method in methods.items():
            start = time.process_time()
            pairs = [(method(features), truth) for features, truth in recordings]
            ms = 1000 * (time.process_time() - start) / len(pairs)
            scores = Counts.total(count(named(*pair), pair[1]) for pair in pairs).scores()
            groups, ratio = np.mean([(len(g.names), len(g) / len(t)) for g, t in pairs], axis=0)
            values = (groups, ratio, scores.accuracy, scores.f1_50, ms)
            rows.append([name, title, *(f"{value:.1f}" for value in values)])
    print(as_markdown(rows, text_columns=2))

    features, _ = datasets["demo"][0]
    for steps in (54_000, 540_000):
        long = np.resize(features, (steps, features.shape[1]))
        start = time.process_time()
        propose_groups(long)
        print(f"{steps:,} × {long.shape[1]}: {time.process_time() - start:.2f} CPU s")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])

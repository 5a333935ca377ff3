"""Scoring against per-frame scorers, in CPU milliseconds: python -m benchmarks.scores"""

import time
from dataclasses import astuple
from functools import partial
from itertools import groupby

import numpy as np
from rapidfuzz.distance import Levenshtein

from casr_studio.analysis.scores import count
from casr_studio.analysis.typesetting import as_markdown
from casr_studio.core.segmentation import Segmentation

NAMES = [f"label {index}" for index in range(50)]
SIZES = [(1_100, 35), (12_000, 20), (60_000, 500), (600_000, 5_000)]


def cpu_ms(function, seconds=0.3):
    """Return the median of the calls that fit in `seconds`."""
    times = []
    while sum(times) < seconds:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def random_pair(frames, segments):
    """A truth, and a prediction with shifted boundaries and a fifth of its labels wrong."""
    random = np.random.default_rng(0)
    cuts = random.choice(frames, segments - 1, replace=False)
    labels = random.integers(0, len(NAMES), segments)
    shifted = (cuts + random.normal(0, frames / segments / 8, len(cuts))).clip(0, frames)
    wrong = np.where(random.random(segments) < 0.2, random.permutation(labels), labels)
    return [
        Segmentation.from_classes(
            np.repeat(classes, np.diff([0, *np.sort(edges).astype(int), frames])), NAMES
        )
        for classes, edges in ((wrong, shifted), (labels, cuts))
    ]


def f1_scores(said, true):
    """Match each predicted segment against all true ones, as MS-TCN's script does."""
    starts, stops, labels = true
    claimed = {0.1: set(), 0.25: set(), 0.5: set()}
    for start, stop, label in zip(*said, strict=True):
        shared = np.minimum(stop, stops) - np.maximum(start, starts)
        overlap = shared / (np.maximum(stop, stops) - np.minimum(start, starts)) * (labels == label)
        best = overlap.argmax()
        for least, found in claimed.items():
            if overlap[best] >= least:
                found.add(best)
    return [200 * len(found) / (len(starts) + len(said[0])) for found in claimed.values()]


def plain_scores(said, true):
    """F1, Edit and accuracy from lists, with Python loops over frames and the edit matrix."""
    sides = []
    for frames in (said, true):
        labels, sizes = zip(
            *((label, len(list(run))) for label, run in groupby(frames)), strict=True
        )
        sides.append((np.cumsum(sizes) - sizes, np.cumsum(sizes), np.array(labels)))
    first, second = (side[2].tolist() for side in sides)
    row = list(range(len(second) + 1))
    for i, label in enumerate(first, 1):
        above, row = row, [i]
        for j, name in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (label != name)))
    right = sum(a == b for a, b in zip(said, true, strict=True))
    edit = 1 - row[-1] / max(len(first), len(second))
    return [*f1_scores(*sides), 100 * edit, 100 * right / len(true)]


def numpy_scores(said, true):
    """The same from arrays of class ids, with NumPy and rapidfuzz."""
    sides = []
    for frames in (said, true):
        edges = np.concatenate([[0], np.flatnonzero(frames[1:] != frames[:-1]) + 1, [len(frames)]])
        sides.append((edges[:-1], edges[1:], frames[edges[:-1]]))
    edit = Levenshtein.normalized_similarity(*(side[2].tolist() for side in sides))
    return [*f1_scores(*sides), 100 * edit, 100 * np.mean(said == true)]


def main():
    rows = [["Frames", "Segments", "Ours, with both CEDs", "NumPy and rapidfuzz", "Python loops"]]
    for frames, segments in SIZES:
        pair = random_pair(frames, segments)
        arrays = [side.to_classes(NAMES) for side in pair]
        others = (
            partial(numpy_scores, *arrays),
            partial(plain_scores, *(a.tolist() for a in arrays)),
        )
        for other in others:
            np.testing.assert_allclose(other(), astuple(count(*pair).scores())[:5])
        times = map(cpu_ms, (partial(count, *pair), *others))
        rows.append([f"{frames:,}", f"{segments:,}", *(f"{ms:,.2f}" for ms in times)])
    print(as_markdown(rows, text_columns=0))


if __name__ == "__main__":
    main()

"""Measure suggestions: their speed or, given runs, the work that they save.

    python -m benchmarks.suggestions [--runs RUN... --datasets DATASET...]

Speed is the CPU time to decode around 20 locked spans and to compute the doubt, on synthetic
probabilities. With runs, each is simulated on the test recordings of the split that it trained on,
and the table gives the mean over runs.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from casr_studio.analysis.decoding import learn_priors
from casr_studio.analysis.doubt import doubt
from casr_studio.analysis.prediction import Prediction
from casr_studio.core.segmentation import Segmentation
from casr_studio.learning.model import Model
from casr_studio.workflows.datasets import dataset_splits, load_dataset
from casr_studio.workflows.simulate import simulate

CASES = [
    (20_000, 50, 20),
    (20_000, 50, 100),
    (20_000, 50, 1000),
    (2000, 11, 20),
    (540_000, 50, 100),
]


def milliseconds(steps, label_count, usual_length):
    random = np.random.default_rng(0)
    labels = tuple(map(str, range(label_count)))
    lengths = np.ceil(usual_length * random.lognormal(0, 0.6, 2 * steps // usual_length))
    classes = np.repeat(random.integers(label_count, size=len(lengths)), lengths.astype(int))[
        :steps
    ]
    logits = 6 * np.eye(label_count)[classes] + 4 * random.normal(size=(steps, label_count))
    probabilities = softmax(gaussian_filter1d(logits, 2, axis=0), 1).astype(np.float32)
    raw, truth = (Segmentation.from_classes(c, labels) for c in (probabilities.argmax(1), classes))
    prediction = Prediction(labels, probabilities, raw, priors=learn_priors([truth], labels))
    locked = truth.take(slice(1, None, max(2, len(truth) // 20)))
    times = []
    for _ in range(5):
        started = time.process_time()
        doubt(prediction, prediction.around(locked))
        times.append(time.process_time() - started)
    return 1000 * statistics.median(times)


def errors_in_doubtful_fifth(model, examples):
    doubts, wrong = [], []
    for example in examples:
        prediction = model.predict(example.features)
        suggestion = prediction.segmentation
        doubts.append(doubt(prediction, suggestion))
        wrong.append(np.array(suggestion.to_labels()) != np.array(example.labels.to_labels()))
    ranked = np.concatenate(wrong)[np.argsort(-np.concatenate(doubts))]
    return 100 * ranked[: len(ranked) // 5].sum() / ranked.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=Path, nargs="+", default=[])
    parser.add_argument("--datasets", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    if not options.runs:
        print("| Frames | Labels | Median segment | ms |\n|--:|--:|--:|--:|")
        for case in CASES:
            print(f"| {case[0]:,} | {case[1]} | {case[2]:,} | {milliseconds(*case):,.0f} |")
        return

    splits = [load_dataset(path, k) for path in options.datasets for k in dataset_splits(path)]
    by_training = {frozenset(example.name for example in split.train): split for split in splits}
    rows = []
    for folder in options.runs:
        model = Model.load(folder)
        split = by_training[frozenset(model.run.trained_on)]
        result = simulate(model, split.test, split.background)
        share = errors_in_doubtful_fifth(model, split.test)
        rows.append((result.from_scratch_per_video, result.corrections_per_video, share))
    print("| Runs | Corrections from scratch | With suggestions | Errors in the doubtful 20% |")
    print("|--:|--:|--:|--:|")
    print("| {} | {:.1f} | {:.1f} | {:.1f}% |".format(len(rows), *np.mean(rows, 0)))


if __name__ == "__main__":
    main()

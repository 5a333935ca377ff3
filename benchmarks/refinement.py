"""Score the backbone, each part of CASR and a random forest, with few labels and with all.

    python -m benchmarks.refinement DATASET... --results FOLDER [--labelled 1 2 4 all] [--runs 3]

Run k has the seed k and the dataset's k-th split, or its only one. A folder of fold1, fold2 and so
on is one dataset. The labelled recordings are spread evenly over the training list. Each case is
kept in `--results`, so the command resumes, and several can share the work. Times are CPU seconds.
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from sklearn.ensemble import RandomForestClassifier

from casr_studio.analysis.doubt import doubt
from casr_studio.analysis.prediction import Prediction
from casr_studio.analysis.refining import on_rows
from casr_studio.analysis.scores import Counts, count
from casr_studio.core.segmentation import Segmentation
from casr_studio.learning.adapting import adapt
from casr_studio.learning.examples import Example, TrainingSet
from casr_studio.learning.model import Model
from casr_studio.learning.pooling import PooledFeatures
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import train, train_longer
from casr_studio.workflows.datasets import dataset_splits, load_dataset

ARMS = {
    "forest": "Forest",
    "backbone": "Backbone",
    "longer": "Trained longer",
    "adjacency": "+ adjacency",
    "voters": "+ voters",
    "casr": "CASR",
    "adapted": "CASR adapted",
}
MEASURES = {
    "f1_50": "F1@50",
    "accuracy": "Accuracy",
    "ced": "CED",
    "frame_f1": "Per-label frame F1",
    "onsets": "Onsets within half a second",
    "wrong_at_ten": "Wrong, of the frames that are 5 to 15% doubtful",
    "rare": "Share watched to meet 90% of the rarest label's segments",
    "seconds": "CPU seconds",
}


def labelled_subset(examples, wanted, run):
    if wanted == "all" or int(wanted) >= len(examples):
        return examples
    places = (np.arange(int(wanted)) + (run - 0.5) / 3) * len(examples) / int(wanted)
    return tuple(examples[int(place) % len(examples)] for place in places)


def split_of(folder, run):
    if (folder / f"fold{run}").is_dir():
        return load_dataset(folder / f"fold{run}", run)
    splits = dataset_splits(folder)
    return load_dataset(folder, splits[(run - 1) % len(splits)])


def forest_predictions(examples, tests, model):
    """Stand in for SimBA and A-SOiD: trees on window statistics, decoded as our models are."""
    layout, labels = model.run.plan.layout, model.run.labels

    def statistics(example):
        recording = PooledFeatures(example.features, layout, torch.device("cpu"))
        edges = recording.edges(0, example.features.steps, layout.window)
        steps = recording.pooled(edges).numpy()
        columns = [steps]
        for length in (3, 7, 21):
            mean, square = (uniform_filter1d(x, length, 0) for x in (steps, steps**2))
            columns += [mean, np.sqrt(np.maximum(square - mean**2, 0))]
        return np.concatenate(columns, 1), edges

    rows, classes = [], []
    for example in examples:
        steps, edges = statistics(example)
        rows.append(steps)
        classes.append(example.labels.to_classes(labels)[(edges[:-1] + edges[1:]) // 2])
    rows, classes = np.concatenate(rows), np.concatenate(classes)
    forest = RandomForestClassifier(60, random_state=model.run.recipe.seed)
    forest.fit(rows[classes >= 0], classes[classes >= 0])
    for example in tests:
        steps, edges = statistics(example)
        votes = np.zeros((len(steps), len(labels)), np.float32)
        votes[:, forest.classes_] = forest.predict_proba(steps)
        probabilities = on_rows(votes, edges)
        raw = Segmentation.from_classes(probabilities.argmax(1), labels)
        yield Prediction(labels, probabilities, raw, priors=model.run.priors)


def onsets_met(predictions, tests):
    """Return the share of true onsets that one of the same label lies within half a second of."""
    met = []
    for prediction, example in zip(predictions, tests, strict=True):
        found, rate = prediction.segmentation, example.features.steps_per_second
        if not rate:
            return None
        for start, _, label, _ in list(example.labels)[1:]:
            near = np.abs(found.starts - start) <= rate / 2
            met.append(label in found.labels[near])
    return 100 * np.mean(met)


def watched_for_the_rarest(predictions, tests, classes):
    """Watch rows by falling probability of the rarest label, until 90% of its segments are met."""
    counts = np.bincount(classes[classes >= 0])
    rarest = int(np.where(counts, counts, np.inf).argmin())
    name, peaks = predictions[0].labels[rarest], []
    for prediction, example in zip(predictions, tests, strict=True):
        spans = (segment for segment in example.labels if segment.label == name)
        peaks += [prediction.probabilities[start:stop, rarest].max() for start, stop, *_ in spans]
    chances = np.concatenate([prediction.probabilities[:, rarest] for prediction in predictions])
    return 100 * np.mean(chances >= np.quantile(peaks, 0.1, method="lower"))


def measured(predictions, tests, background):
    labels, answers = predictions[0].labels, [own.segmentation for own in predictions]
    pairs = zip(answers, tests, strict=True)
    scores = Counts.total(count(said, own.labels, background) for said, own in pairs).scores()
    said = np.concatenate([answer.to_classes(labels) for answer in answers])
    true = np.concatenate([example.labels.to_classes(labels) for example in tests])
    frame_f1 = [
        200 * np.sum((said == c) & (true == c)) / (np.sum(said == c) + np.sum(true == c))
        for c in np.unique(true[true >= 0])
    ]
    doubts = np.concatenate([doubt(own, own.segmentation) for own in predictions])
    at_ten = (doubts > 0.05) & (doubts < 0.15) & (true >= 0)
    return asdict(scores) | {
        "frame_f1": np.mean(frame_f1),
        "onsets": onsets_met(predictions, tests),
        # Fewer frames than a hundredth of all say little.
        "wrong_at_ten": 100 * np.mean((said != true)[at_ten]) if at_ten.mean() > 0.01 else None,
        "rare": watched_for_the_rarest(predictions, tests, true),
    }


def run_case(dataset, wanted, seed, folder):
    data = TrainingSet(labelled_subset(dataset.train, wanted, seed), dataset.labels)
    tests, found, seconds = dataset.test, {}, {}

    def timed(arm, work):
        started = time.process_time()
        result = work()
        seconds[arm] = time.process_time() - started
        return result

    def note_backbone(_):
        seconds["backbone"] = time.process_time() - started

    def predicted(run):
        loaded = Model.load(run.folder, "cpu")
        return [loaded.predict(example.features) for example in tests]

    started, recipe = time.process_time(), make_recipe(seed=seed)
    run = train(data, recipe, folder / "run", device="cpu", on_backbone=note_backbone)
    seconds["casr"] = time.process_time() - started
    model = Model.load(run.folder, "cpu")
    both = [model.predict_both(example.features) for example in tests]
    found["backbone"], found["casr"] = map(list, zip(*both, strict=True))
    found["adjacency"] = [replace(plain, cut_bonus=casr.cut_bonus) for plain, casr in both]
    found["voters"] = [replace(casr, cut_bonus=None) for _, casr in both]

    unlabelled = [Example.unlabelled(example.name, example.features) for example in tests]
    found["adapted"] = predicted(timed("adapted", lambda: adapt(model, unlabelled, folder / "new")))
    found["longer"] = predicted(
        timed("longer", lambda: train_longer(data, run.folder, folder / "longer", device="cpu"))
    )
    found["forest"] = timed("forest", lambda: list(forest_predictions(data.examples, tests, model)))
    return {
        arm: measured(predictions, tests, dataset.background) | {"seconds": seconds.get(arm)}
        for arm, predictions in found.items()
    }


def print_tables(cases):
    """Print each measure by dataset and labels, by dataset, and over all. Runs are averaged."""
    for measure, title in MEASURES.items():
        groups = defaultdict(list)
        for (name, wanted, _), case in cases.items():
            row = np.array([case[arm][measure] for arm in ARMS], float)
            for key in ((name, wanted), (name, "mean"), ("all", wanted), ("all", "mean")):
                groups[key].append(row)
        print(f"\n| {title} | Labelled | {' | '.join(ARMS.values())} |")
        print("|---|---|" + "--:|" * len(ARMS))
        for (name, wanted), rows in sorted(groups.items(), key=lambda g: (g[0][0] == "all", g[0])):
            means = np.ma.masked_invalid(rows).mean(0)
            if means.count():
                cells = ("" if mean is np.ma.masked else f"{mean:.1f}" for mean in means)
                print(f"| {name} | {wanted} | {' | '.join(cells)} |")
    print("\n| Gain in F1@50 | Mean ± standard error | Wins |\n|---|--:|--:|")
    for arm, other in [*((arm, "backbone") for arm in ARMS), ("adapted", "longer")]:
        gains = np.array([case[arm]["f1_50"] - case[other]["f1_50"] for case in cases.values()])
        if arm != other:
            print(
                f"| {ARMS[arm]} over {ARMS[other].lower()} | {gains.mean():+.1f} ± "
                f"{gains.std() / len(gains) ** 0.5:.1f} | {(gains > 0).sum()} of {len(gains)} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--labelled", nargs="+", default=["1", "2", "4", "all"])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    options.results.mkdir(parents=True, exist_ok=True)
    cases = {}
    for folder, run in product(options.datasets, range(1, options.runs + 1)):
        dataset = None
        for wanted in options.labelled:
            path = options.results / f"{folder.name}-{wanted}-{run}.json"
            if not path.exists():
                dataset = dataset or split_of(folder, run)
                with tempfile.TemporaryDirectory() as scratch:
                    path.write_text(json.dumps(run_case(dataset, wanted, run, Path(scratch))))
            cases[folder.name, wanted, run] = json.loads(path.read_text())
    print_tables(cases)


if __name__ == "__main__":
    main()

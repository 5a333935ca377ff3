"""Small recordings whose features show their labels."""

import numpy as np

from casr_studio.core.errors import Cancelled
from casr_studio.core.segmentation import Segmentation
from casr_studio.formats.streams.features import open_features, write_features
from casr_studio.learning.examples import Example, TrainingSet
from casr_studio.learning.runs import WEIGHTS
from tests.timelines import timeline

LABELS = ("a", "b", "c")
ORDERS = ("abcab", "cbaca", "bacbc")


def toy(folder, name, truth, *, shown=None, width=8, origin="", noise=0.3):
    """Make an example of the drawn `truth`, of which only `shown` is labelled."""
    classes = timeline(truth).to_classes("abcd")
    random = np.random.default_rng(list(name.encode()))
    features = 2 * np.eye(4, width)[classes] + noise * random.normal(size=(len(truth), width))
    path = folder / f"{name}.npy"
    write_features(path, features.astype(np.float32), origin=origin)
    return Example(name, open_features(path, steps_hint=len(truth)), timeline(shown or truth))


def stretched(order, length=12):
    return "".join(letter * (length + 2 * index) for index, letter in enumerate(order))


def toy_set(folder, count=2, length=12, **options):
    truths = [stretched(order, length) for order in ORDERS[:count]]
    return TrainingSet(
        tuple(toy(folder, f"r{i}", t, **options) for i, t in enumerate(truths)), LABELS
    )


def write_toy_dataset(folder):
    """Write an MS-TCN folder that trains on r0 and r1, and tests on r2."""
    for part in ("features", "groundTruth", "splits"):
        (folder / part).mkdir(parents=True)
    for example in toy_set(folder / "features", 3).examples:
        lines = "".join(f"{label}\n" for label in example.labels.to_labels())
        (folder / "groundTruth" / f"{example.name}.txt").write_text(lines)
    (folder / "mapping.txt").write_text("0 a\n1 b\n2 c\n")
    (folder / "splits" / "train.split1.bundle").write_text("r0.txt\nr1.txt\n")
    (folder / "splits" / "test.split1.bundle").write_text("r2.txt\n")
    return folder


def accuracy(prediction: Segmentation, truth: Segmentation):
    return np.mean(np.array(prediction.to_labels()) == np.array(truth.to_labels()))


def weights(run):
    return (run.folder / WEIGHTS).read_bytes()


class Watcher:
    """A monitor that keeps the reports, and cancels once training has come so far."""

    def __init__(self, cancel_at_epoch=None):
        self.reports, self.cancel_at_epoch = [], cancel_at_epoch

    def report(self, progress):
        self.reports.append(progress)
        if self.cancel_at_epoch is not None and progress.done >= self.cancel_at_epoch:
            raise Cancelled

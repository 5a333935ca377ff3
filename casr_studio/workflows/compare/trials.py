"""One arm of a comparison, and its scores on the test recordings."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from casr_studio.analysis.scores import Counts, count
from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor, Part, Progress
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Track
from casr_studio.formats.labels import write_labels
from casr_studio.formats.names import file_names
from casr_studio.formats.parsing.text import write_text
from casr_studio.learning.examples import Example
from casr_studio.learning.recipes import Recipe
from casr_studio.workflows.datasets import Dataset

_VERSION = 1
_SCORES = "scores.json"
_TRAINING_SHARE = 0.95

Outcome = dict[str, Counts]
"""The test recordings' counts for the 'raw' and the 'decoded' output."""


class Arm(StrEnum):
    BACKBONE = "backbone"
    LONGER = "longer"
    """The backbone, after as much further training as the refiner and adapting cost."""
    CASR = "casr"
    ADAPTED = "adapted"


@dataclass(frozen=True, eq=False)
class Trial:
    """`folder` is named for the recipe and the training data; `test_digest` covers the rest."""

    title: str
    arm: Arm
    dataset: Dataset
    recipe: Recipe
    folder: Path
    test_digest: str
    parent: Trial | None = None
    """The trial whose run this one goes on from."""

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def stored(self) -> Outcome | None:
        """Return an earlier outcome, unless it is damaged or for other test recordings."""
        path = self.folder / _SCORES
        try:
            record = json.loads(path.read_bytes())
            if record["version"] > _VERSION:
                raise InputError(f"{path} comes from a newer CASR Studio. Update it to continue.")
            if record["test_digest"] != self.test_digest:
                return None
            return {output: Counts(**record[output]) for output in ("raw", "decoded")}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None


def run_trial(trial: Trial, device: str | None, monitor: Monitor) -> Outcome:
    """Train, or resume, then write result files and scores into the run's folder."""
    from casr_studio.learning.model import Model

    dataset, folder = trial.dataset, trial.folder
    _make_run(trial, device, Part(monitor, 0, _TRAINING_SHARE))
    model, scoring = Model.load(folder, device), Part(monitor, _TRAINING_SHARE, 1)
    (folder / _SCORES).unlink(missing_ok=True)
    for stale in folder.glob("results/*/*"):
        stale.unlink()
    stems = file_names(example.name for example in dataset.test)
    counts: dict[str, list[Counts]] = {"raw": [], "decoded": []}
    for done, example in enumerate(dataset.test):
        scoring.report(Progress("Scoring", done, len(dataset.test)))
        prediction = model.predict(example.features)
        outputs = {"raw": prediction.raw, "decoded": prediction.segmentation}
        for output, labels in outputs.items():
            counts[output].append(count(labels, example.labels, dataset.background))
            path = folder / "results" / output / stems[example.name]
            write_labels(path, [Track("", labels)], Timebase(labels.length), format="result")
    outcome = {output: Counts.total(found) for output, found in counts.items()}
    record = {"version": _VERSION, "test_digest": trial.test_digest}
    record |= {output: asdict(total) for output, total in outcome.items()}
    write_text(folder / _SCORES, json.dumps(record, indent=1) + "\n")
    return outcome


def _make_run(trial: Trial, device: str | None, monitor: Monitor) -> None:
    from casr_studio.learning.adapting import adapt
    from casr_studio.learning.model import Model
    from casr_studio.learning.training import add_refiner, train, train_longer

    examples, folder = trial.dataset.training_set(), trial.folder
    if trial.parent is None:
        train(examples, trial.recipe, folder, monitor, device)
    elif trial.arm is Arm.LONGER:
        train_longer(examples, trial.parent.folder, folder, monitor, device)
    elif trial.arm is Arm.CASR:
        add_refiner(examples, trial.parent.folder, folder, monitor, device)
    else:
        unlabelled = [Example.unlabelled(each.name, each.features) for each in trial.dataset.test]
        adapt(Model.load(trial.parent.folder, device), unlabelled, folder, monitor)

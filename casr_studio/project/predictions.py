"""A project's runs, and the arrays behind its prediction tracks."""

import json
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.decoding import Priors
from casr_studio.analysis.prediction import Prediction
from casr_studio.core.errors import InputError, StoreError
from casr_studio.core.files import replacing
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Role, Track
from casr_studio.project.history import Origin
from casr_studio.project.labels import LabelSet
from casr_studio.project.recording import Recording
from casr_studio.project.store import Store

_ARRAYS_FILE = re.compile(r"[0-9a-f]{32}\.npz")

Adjacency = tuple[NDArray[np.floating[Any]], NDArray[np.floating[Any]]]
"""The CASR head's learned P̂ and its target C, for one batch."""


class ProjectRun(NamedTuple):
    """A run's folder under `runs/`, the track that it fills, and its labels' ids."""

    name: str
    track: str
    label_ids: dict[str, int]


@dataclass(frozen=True)
class Arrays:
    """The file behind a prediction track. It reads without the project, on any thread.

    The file keeps the label names that the model knows; `names` gives today's, by label id.
    """

    path: Path
    names: dict[int, str]

    def _read(self, *keys: str) -> list[Any]:
        try:
            with np.load(self.path) as file:
                return [file[key] if key in file else None for key in keys]  # noqa: SIM401
        except Exception as error:
            raise StoreError(f"{self.path} could not be read ({error}). Predict again.") from error

    def load(self) -> tuple[Prediction, Priors | None, dict[str, str]]:
        """Return the prediction, its priors, and each of its labels' present name."""
        probabilities, classes, text = self._read("probabilities", "classes", "details")
        details = json.loads(str(text))
        labels = tuple(details["labels"])
        raw = Segmentation.from_classes(classes, labels)
        prediction = Prediction(labels, probabilities, raw)
        priors = Priors.from_json(details["priors"]) if details["priors"] else None
        present = {name: self.names.get(id_, name) for name, id_ in details["labels"].items()}
        return prediction, priors, present

    def hidden(self) -> NDArray[np.float16] | None:
        return self._read("hidden")[0]

    def adjacency(self) -> Adjacency | None:
        learned, target = self._read("learned", "target")
        return None if learned is None else (learned, target)


class Predictions:
    def __init__(self, store: Store, labels: LabelSet) -> None:
        self._store, self._labels = store, labels
        self.runs_folder = store.folder / "runs"
        self._arrays_folder = store.folder / "predictions"

    def runs(self) -> list[ProjectRun]:
        """List the finished runs, oldest first."""
        rows = self._store.rows("SELECT name, track, labels FROM runs ORDER BY rowid")
        return [ProjectRun(name, track, json.loads(labels)) for name, track, labels in rows]

    def latest(self) -> list[ProjectRun]:
        """Return each track's last run, Backbone before CASR."""
        last = {run.track: run for run in self.runs()}
        return [last[track] for track in sorted(last)]

    def run(self, name: str) -> ProjectRun:
        for run in self.runs():
            if run.name == name:
                return run
        raise InputError(f"The project no longer has the run {name}. Choose another.")

    def run_folder(self, name: str) -> Path:
        if not re.fullmatch(r"[\w-]+", name):
            raise StoreError(f"{self._store.folder} is damaged: {name!r} is no run's name.")
        return self.runs_folder / name

    def add_run(self, run: ProjectRun) -> None:
        values = (run.name, run.track, json.dumps(run.label_ids))
        self._store.write("INSERT OR REPLACE INTO runs VALUES (?, ?, ?)", *values)

    def unpredicted(self) -> list[str]:
        """List the recordings that a run could be applied to, and none has been."""
        rows = self._store.rows(
            "SELECT name FROM recordings WHERE coalesce(video, features) IS NOT NULL "
            "AND id NOT IN "
            "(SELECT recording FROM tracks WHERE json_extract(origin, '$.arrays') != '')"
        )
        return [name for (name,) in rows]

    def forget_run(self, name: str) -> None:
        self._store.write("DELETE FROM runs WHERE name = ?", name)

    def add(
        self,
        recording: Recording,
        run: ProjectRun,
        prediction: Prediction,
        segmentation: Segmentation,
        origin: Origin,
        priors: Priors | None = None,
        adjacency: Adjacency | None = None,
        how: str | None = None,
    ) -> str:
        """Store a prediction as the recording's suggesting track, and return the track's name."""
        path = self._arrays_folder / f"{uuid.uuid4().hex}.npz"
        label_ids = {name: run.label_ids[name] for name in prediction.labels}
        _write_arrays(path, prediction, label_ids, priors, adjacency)
        replaced = path.name
        try:
            with self._store.transaction():
                names, before = self._labels.names_by_id(), recording.history.origins()
                present = {name: names.get(id_, name) for name, id_ in label_ids.items()}
                name = recording.add_track(
                    Track(run.track, segmentation.renamed(present), role=Role.PREDICTION),
                    replace(origin, arrays=path.name),
                    how=how,
                )
            in_use = [own.arrays for own in recording.history.origins().values()]
            old = before[name].arrays if name in before else ""
            replaced = "" if old in in_use else old
        finally:
            self.discard([replaced])
        return name

    def discard(self, files: Sequence[str]) -> None:
        for name in filter(_ARRAYS_FILE.fullmatch, files):
            # Windows refuses while a window reads the file; it is then merely left behind.
            with suppress(OSError):
                (self._arrays_folder / name).unlink()

    def arrays(self, recording: Recording, track: str) -> Arrays | None:
        """Return a track's arrays, or None where it has none, or they were deleted."""
        origin = recording.history.origins().get(track)
        if origin is None or not _ARRAYS_FILE.fullmatch(origin.arrays):
            return None
        path = self._arrays_folder / origin.arrays
        return Arrays(path, self._labels.names_by_id()) if path.is_file() else None


def _write_arrays(
    path: Path,
    prediction: Prediction,
    label_ids: dict[str, int],
    priors: Priors | None,
    adjacency: Adjacency | None,
) -> None:
    details = {"labels": label_ids, "priors": priors.to_json() if priors else None}
    arrays: dict[str, Any] = {
        "probabilities": prediction.probabilities,
        "classes": prediction.raw.to_classes(prediction.labels).astype(np.int16),
        "details": json.dumps(details),
    }
    if prediction.hidden is not None:
        arrays["hidden"] = prediction.hidden
    if adjacency is not None:
        arrays["learned"], arrays["target"] = (part.astype(np.float16) for part in adjacency)
    with replacing(path) as draft:
        np.savez(draft, **arrays)

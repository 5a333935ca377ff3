"""A project's runs, and what they predicted."""

import json
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.errors import InputError, StoreError
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import Origin, Role, Track
from casr_studio.project import track_list
from casr_studio.project.arrays import FILE_NAME, Adjacency, Arrays, find_arrays, write_arrays
from casr_studio.project.history import History
from casr_studio.project.labels import LabelSet
from casr_studio.project.recording import Recording
from casr_studio.project.store import Store

_RUNS_KEPT = 4
_OUR_RUN = re.compile(r"(trained|retrained|refined|adapted)-[\w-]*[0-9a-f]{10}")
_SECONDS_IN_USE = 600
"""A file this young may belong to a job that has yet to record it."""


class ProjectRun(NamedTuple):
    """A run's folder under `runs/`, and what it is to this project."""

    name: str
    tracks: tuple[str, ...]
    """Which of Backbone and CASR it fills."""
    label_ids: dict[str, int]
    """The project's id for each of the run's labels."""
    tier: int = MAIN_TIER
    imported: bool = False
    kept: bool = False
    """Whether tidying spares it, as it does what format 1 promised to keep."""


class FirstSuggestion(NamedTuple):
    """What a model that had learned from so many `examples` suggested before anyone looked."""

    segmentation: Segmentation
    examples: int


class Predictions:
    def __init__(self, store: Store, history: History, labels: LabelSet) -> None:
        self._store, self._history, self._labels = store, history, labels
        self.runs_folder = store.folder / "runs"
        self._arrays_folder = store.folder / "predictions"

    def runs(self) -> list[ProjectRun]:
        """List the finished runs of the project's tiers, oldest first."""
        rows = self._store.rows(
            "SELECT name, tracks, labels, tier, imported, kept FROM runs "
            "WHERE tier IN (SELECT id FROM tiers) ORDER BY rowid"
        )
        return [
            ProjectRun(name, tuple(json.loads(tracks)), json.loads(labels), tier, *map(bool, marks))
            for name, tracks, labels, tier, *marks in rows
        ]

    def latest(self) -> list[ProjectRun]:
        """Return the last run for each track of each tier, with just the tracks that it fills."""
        runs = self.runs()
        last = {(run.tier, track): run.name for run in runs for track in run.tracks}
        kept = (
            run._replace(tracks=tuple(t for t in run.tracks if last[run.tier, t] == run.name))
            for run in runs
        )
        return sorted((run for run in kept if run.tracks), key=lambda run: (run.tier, run.tracks))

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
        self._store.write(
            "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)",
            *(run.name, run.tier, json.dumps(run.tracks), json.dumps(run.label_ids)),
            *(run.imported, run.kept),
        )

    def remove_run(self, name: str) -> None:
        self._store.write("DELETE FROM runs WHERE name = ?", name)
        shutil.rmtree(self.run_folder(name), ignore_errors=True)

    def unpredicted(self) -> list[str]:
        """List the recordings that a run could be applied to, and none has been."""
        rows = self._store.rows(
            "SELECT name FROM recordings WHERE id IN (SELECT recording FROM streams) AND id NOT IN "
            "(SELECT recording FROM tracks WHERE json_extract(origin, '$.arrays') != '')"
        )
        return [name for (name,) in rows]

    def track_for(
        self,
        name: str,
        prediction: Prediction,
        label_ids: dict[str, int],
        origin: Origin,
        head: Adjacency | None = None,
    ) -> Track:
        """Write a prediction's arrays, and return its track under today's label names."""
        origin = write_arrays(self._arrays_folder, prediction, label_ids, origin, head)
        names = self._labels.names_by_id()
        present = {label: names.get(label_ids[label], BLANK) for label in prediction.labels}
        answer = prediction.segmentation.renamed(present)
        return Track(name, answer, role=Role.PREDICTION, origin=origin).holding(answer)

    def add(self, recording: Recording, track: Track, *, leads: bool = True) -> None:
        """Store a run's track in place of the last one of its name."""
        old = track_list.add_predicted(recording, track, leads=leads)
        if old and FILE_NAME.fullmatch(old.arrays):
            # Windows refuses while a window reads the file, which `tidy` then takes.
            with suppress(OSError):
                (self._arrays_folder / old.arrays).unlink()

    def arrays(self, track: Track) -> Arrays | None:
        return find_arrays(self._arrays_folder, track.origin)

    def keep_first(self, recording: Recording, track: Track, examples: int) -> None:
        """Keep a suggestion to judge the model by. Once people have begun, the kept one stays."""
        with self._store.transaction():
            is_begun = len(recording.people(track.tier)) > 0
            if recording.was_trained_on(track) or (is_begun and self.first(recording, track.tier)):
                return
            ids = self._labels.ids(track.seen.names)
            segments = [(start, stop, ids[label]) for start, stop, label, _ in track.seen]
            self._store.write(
                "REPLACE INTO first_suggestions (recording, tier, examples, length, segments) "
                "VALUES (?, ?, ?, ?, ?)",
                *(recording.id, track.tier, examples, track.seen.length, json.dumps(segments)),
            )

    def first_suggested(self, tier: int) -> list[str]:
        """List the begun recordings that have a first suggestion, the latest model's first."""
        rows = self._store.rows(
            "SELECT name FROM first_suggestions AS first "
            "JOIN recordings ON recordings.id = first.recording "
            "JOIN summaries ON summaries.recording = first.recording "
            "WHERE tier = ?1 AND (progress > 0 OR done OR ?1 != ?2) "
            "ORDER BY examples DESC, first.id DESC",
            *(tier, MAIN_TIER),
        )
        return [name for (name,) in rows]

    def first(self, recording: Recording, tier: int) -> FirstSuggestion | None:
        sql = "SELECT examples, length, segments FROM first_suggestions"
        rows = self._store.rows(f"{sql} WHERE recording = ? AND tier = ?", recording.id, tier)
        if not rows or not recording.media.holds(rows[0]["length"]):
            return None
        (examples, length, text), names = rows[0], self._labels.names_by_id()
        segments = [(a, b, names.get(label, BLANK), "") for a, b, label in json.loads(text)]
        on_steps = Segmentation.from_segments(length, segments)
        return FirstSuggestion(recording.media.on_frames(on_steps), examples)

    def tidy(self) -> None:
        """Delete the files that nothing uses, and each tier's trained runs but the last few."""
        runs = [run for run in self.runs() if not (run.imported or run.kept)]
        in_use = {run.name for run in self.latest()}
        for tier in {run.tier for run in runs}:
            trained = [run.name for run in runs if run.tier == tier]
            for name in set(trained[:-_RUNS_KEPT]) - in_use:
                self.remove_run(name)
        # A training that was cancelled, and never resumed, leaves a folder that no run names.
        listed = {row[0] for row in self._store.rows("SELECT name FROM runs")}
        for path in self.runs_folder.glob("*"):
            if _OUR_RUN.fullmatch(path.name) and path.name not in listed and _is_old(path):
                shutil.rmtree(path, ignore_errors=True)
        origins = [row[0] for row in self._store.rows("SELECT origin FROM tracks")]
        origins += self._history.mentioned("tracks", "origin")
        wanted = {own.get(key) for own in map(json.loads, origins) for key in ("arrays", "priors")}
        for path in self._arrays_folder.glob("*"):
            with suppress(OSError):
                if FILE_NAME.fullmatch(path.name) and path.name not in wanted and _is_old(path):
                    path.unlink()


def _is_old(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _SECONDS_IN_USE

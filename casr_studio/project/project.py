"""A project: a folder with its store, runs, predictions and backups."""

from __future__ import annotations

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from casr_studio.core.errors import CasrError, DamagedError, InputError, StoreError, did_you_mean
from casr_studio.core.files import data_folder
from casr_studio.core.words import counted
from casr_studio.formats.names import file_names, natural_order
from casr_studio.project import store
from casr_studio.project.history import History
from casr_studio.project.labels import LabelSet
from casr_studio.project.media import Media
from casr_studio.project.migration import migrate, upgrade
from casr_studio.project.places import move_places, path_at, place_of
from casr_studio.project.predictions import Predictions
from casr_studio.project.recording import Recording
from casr_studio.project.steps import Step
from casr_studio.project.tiers import TierSet
from casr_studio.project.verdicts import Verdicts

_RECORDINGS_KEPT_IN_MEMORY = 16


class Summary(NamedTuple):
    """A recording's line in the list. `progress` is the share of frames that people decided."""

    name: str
    frames: int
    has_video: bool
    has_features: bool
    test: bool
    done: bool
    progress: float
    doubt: float | None


class Project:
    """An open project, for one thread. Several threads and programs may each open their own."""

    def __init__(self, folder: Path, opened: store.Store | None = None) -> None:
        """Connect without checking the file; `open` and `create` are the usual ways in."""
        self.folder = folder
        self._store = opened or store.Store(folder)
        self._history = History(self._store, self._follow_undo)
        self.labels, self.tiers = LabelSet(self._store, self._history), TierSet(self._store)
        self.predictions = Predictions(self._store, self._history, self.labels)
        self.verdicts = Verdicts(self._store)
        self._recordings: dict[int, Recording] = {}

    @staticmethod
    def folder_of(path: Path) -> Path:
        """Return the project's folder where `path` is its store, and otherwise `path`."""
        return path.parent if path.name == store.FILE_NAME else path

    @staticmethod
    def exists(folder: Path) -> bool:
        """Tell whether a folder holds a project, even a damaged one."""
        return store.is_project(folder)

    @classmethod
    def create(cls, folder: str | PathLike[str]) -> Self:
        """Make a project in a new or empty folder."""
        folder = Path(folder).resolve()
        if folder.is_file() or any(not own.name.startswith(".") for own in folder.glob("*")):
            raise StoreError(f"{folder} already exists. Open it, or choose another name.")
        store.create_store(folder)
        return cls(folder)

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> Self:
        folder = cls.folder_of(Path(folder).resolve())
        store.check_store(folder)
        migrate(folder)
        return cls(folder)

    @classmethod
    def borrow(cls, folder: Path) -> Self:
        """Open a copy of someone else's project in memory, so that theirs is not even upgraded."""
        folder = cls.folder_of(folder.resolve())
        store.check_store(folder)
        upgrade(copy := store.Store(folder, in_memory=True))
        return cls(folder, copy)

    @classmethod
    def restore(cls, folder: str | PathLike[str]) -> Self:
        """Open a project, first going back to its last sound backup if it is damaged."""
        try:
            return cls.open(folder)
        except DamagedError as error:
            if error.backup is None:
                raise
            store.restore_store(error.backup.parent.parent, error.backup)
        return cls.open(folder)

    def copy_to(self, folder: Path) -> None:
        """Copy the project to a new folder, from where it still finds its videos and features."""
        folder = folder.resolve()
        if folder.exists() or folder.is_relative_to(self.folder):
            raise StoreError(f"{folder} exists, or lies inside this project. Choose another name.")
        # Until it is whole, the copy has a name that blocks nothing.
        draft = folder.with_name(f".{uuid.uuid4().hex[:12]}.part")
        skipped = shutil.ignore_patterns(f"*{store.FILE_NAME}*", "backups")
        try:
            shutil.copytree(self.folder, draft, ignore=skipped)
            self._store.copy_to(draft / store.FILE_NAME)
            with closing(store.Store(draft)) as copy, copy.transaction():
                move_places(copy, self.folder, folder)
            draft.rename(folder)
        except (OSError, CasrError) as error:
            shutil.rmtree(draft, ignore_errors=True)
            raise StoreError(
                f"The project could not be copied to {folder}. Check that the disk has room and "
                f"the folder is writable. You are still working in {self.folder}."
            ) from error

    def back_up(self, *, now: bool = False) -> None:
        """Copy the store into `backups/`. Unless `now`, a copy of the last few minutes will do."""
        self._store.back_up(now=now)

    @property
    def has_written(self) -> bool:
        return self._store.has_written

    @property
    def outside_version(self) -> int:
        """A number that changes whenever another thread or program writes to the project."""
        return self._store.outside_version

    def close(self) -> None:
        """Back the project up if this connection changed it. Edits never wait for this."""
        try:
            if self.has_written:
                self.back_up()
        finally:
            self._store.close()

    def step(self, description: str, extends: int | None = None) -> AbstractContextManager[int]:
        """Make a block's changes one step of the history, applied whole or not at all.

        It yields the step's number. With `extends`, it joins that step if that is still the last.
        """
        return self._history.step(description, extends=extends)

    def transaction(self) -> AbstractContextManager[None]:
        """Apply a job's writes whole or not at all, without making them a step."""
        return self._store.transaction()

    def snapshot(self) -> AbstractContextManager[None]:
        """Let a block read one state of the project, whatever others write meanwhile."""
        return self._store.transaction(reading=True)

    def undo(self) -> Step | None:
        """Take back the last thing that was done, of whatever kind, and return its step."""
        return self._history.undo()

    def redo(self) -> Step | None:
        return self._history.redo()

    def go_to(self, step: int) -> None:
        """Undo or redo until `step` is the last one applied; 0 is before the first."""
        self._history.go_to(step)

    def last_step(self) -> Step | None:
        """Return the step that `undo` would take back."""
        return self._history.last_applied()

    def steps(self, count: int = -1, skipped: int = 0) -> list[Step]:
        """List the steps, undone ones included, newest first."""
        return self._history.newest(count, skipped)

    def count_steps(self) -> int:
        return self._history.count()

    def _follow_undo(self, recordings: set[int], touches_labels: bool) -> None:
        if touches_labels:
            self.labels.outdate()
        for key in recordings:
            if name := self._store.value("SELECT name FROM recordings WHERE id = ?", key):
                self[name].note_progress()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def name(self) -> str:
        return self.folder.name.removesuffix(".casr")

    @property
    def names(self) -> list[str]:
        return sorted(
            (row[0] for row in self._store.rows("SELECT name FROM recordings")), key=natural_order
        )

    def __len__(self) -> int:
        return int(self._store.value("SELECT count(*) FROM recordings"))

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Recording]:
        return map(self.__getitem__, self.names)

    def __contains__(self, name: object) -> bool:
        return self._store.value("SELECT 1 FROM recordings WHERE name = ?", name) is not None

    def __getitem__(self, name: str) -> Recording:
        key = self._store.value("SELECT id FROM recordings WHERE name = ?", name)
        if key is None:
            hint = did_you_mean(name, self.names)
            raise InputError(f"{self.folder.name} has no recording {name!r}.{hint}")
        recording = self._recordings.pop(key, None)
        if recording is None or recording.name != name:
            recording = Recording(self._store, self._history, self.labels, key, name)
        self._recordings[key] = recording
        if len(self._recordings) > _RECORDINGS_KEPT_IN_MEMORY:
            del self._recordings[next(iter(self._recordings))]
        return recording

    def summaries(self, name: str | None = None) -> list[Summary]:
        """Describe every recording, or the one named."""
        has = "EXISTS (SELECT 1 FROM streams WHERE streams.recording = recordings.id AND kind"
        rows = self._store.rows(
            f"SELECT name, frames, {has} = 'video'), {has} = 'features'), test, done, progress, "
            "doubt FROM recordings JOIN summaries ON summaries.recording = recordings.id "
            f"WHERE {'? IS NULL' if name is None else 'name = ?'}",
            name,
        )
        return sorted((Summary(*row) for row in rows), key=lambda own: natural_order(own.name))

    def new_recording(self, name: str, media: Media) -> Recording:
        with self.step(f"Add {name}"):
            sql = "INSERT INTO recordings (name, frames) VALUES (?, ?)"
            self._store.write(sql, name, media.timebase.frames)
            recording = self[name]
            recording.set_media(media, name)
        return recording

    def remove(self, *names: str) -> None:
        """Remove recordings with their tracks, in a step that can be undone. Their files stay."""
        which = names[0] if len(names) == 1 else counted(len(names), "recording")
        with self.step(f"Remove {which}"):
            for recording in [self[name] for name in names]:
                self._store.write("DELETE FROM recordings WHERE id = ?", recording.id)

    def track_names(self) -> list[str]:
        """List the names that tracks have in any recording."""
        return [
            row[0]
            for row in self._store.rows("SELECT name FROM tracks GROUP BY name ORDER BY min(id)")
        ]

    def set_doubt(self, recording: Recording, doubt: float | None) -> None:
        sql = "SELECT doubt FROM summaries WHERE recording = ?"
        if doubt != self._store.value(sql, recording.id):
            sql = "UPDATE summaries SET doubt = ? WHERE recording = ?"
            self._store.write(sql, doubt, recording.id)

    def setting(self, key: str, default: Any = None) -> Any:
        text = self._store.value("SELECT value FROM settings WHERE key = ?", key)
        return default if text is None else json.loads(text)

    def set_setting(self, key: str, value: object) -> None:
        if value != self.setting(key):
            self._store.write("REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))

    def note_import(self, path: Path, *, waiting: bool = False) -> None:
        """Remember an imported file. A `waiting` one is read again as recordings arrive."""
        self._store.write(
            "INSERT INTO imports (place, waiting) VALUES (?1, ?2) "
            "ON CONFLICT (place) DO UPDATE SET waiting = ?2",
            *(place_of(path, self.folder), waiting),
        )

    def imported_files(self, *, waiting: bool = False) -> list[Path]:
        rows = self._store.rows("SELECT place FROM imports WHERE waiting >= ?", waiting)
        return [path_at(row[0], self.folder) for row in rows]


def new_project_folder(name: str) -> Path:
    """Return an unused folder in the user's data folder, for work that has no project yet."""
    stem = file_names([name])[name]
    folders = (f"{stem}{f' {number}' if number > 1 else ''}.casr" for number in count(1))
    return next(path for f in folders if not (path := data_folder() / "projects" / f).exists())


def stream_paths(folder: Path) -> list[Path]:
    """List a project's videos and features without opening it, so that nothing is migrated."""
    with suppress(CasrError, ValueError), closing(store.Store(folder)) as own:
        sql = "SELECT place FROM streams"
        if own.format_version == 1:
            sql = "SELECT coalesce(video, json_extract(features, '$.place')) FROM recordings"
        return [path_at(place, folder) for (place,) in own.rows(sql) if place]
    return []

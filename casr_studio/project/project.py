"""A project: a folder with its store, runs, predictions and backups."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from casr_studio.core.errors import InputError, StoreError, did_you_mean
from casr_studio.core.files import data_folder
from casr_studio.formats.names import file_names, natural_order
from casr_studio.project import store
from casr_studio.project.labels import LabelSet
from casr_studio.project.media import Media, write_media
from casr_studio.project.places import path_at, place_of
from casr_studio.project.predictions import Predictions
from casr_studio.project.recording import Recording

_RECORDINGS_KEPT_IN_MEMORY = 16


class Summary(NamedTuple):
    """A recording's line in the list. `progress` is the share of frames that people settled."""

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

    def __init__(self, folder: Path) -> None:
        """Connect without checking the file; `open` and `create` are the usual ways in."""
        self.folder = folder
        self.store = store.Store(folder)
        self.labels = LabelSet(self.store)
        self.predictions = Predictions(self.store, self.labels)
        self._recordings: dict[int, Recording] = {}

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
        folder = Path(folder).resolve()
        folder = folder.parent if folder.name == store.FILE_NAME else folder
        store.check_store(folder)
        return cls(folder)

    @classmethod
    def restore(cls, folder: str | PathLike[str]) -> Self:
        """Open a project, first going back to its last sound backup if it is damaged."""
        try:
            return cls.open(folder)
        except store.DamagedError as error:
            if error.backup is None:
                raise
            store.restore_store(error.backup.parent.parent, error.backup)
        return cls.open(folder)

    def copy_to(self, folder: Path) -> None:
        """Copy the project to a new folder, from where it still finds its videos and features."""
        folder = folder.resolve()
        if folder.exists() or folder.is_relative_to(self.folder):
            raise StoreError(f"{folder} exists, or lies inside this project. Choose another name.")
        skipped = shutil.ignore_patterns(f"*{store.FILE_NAME}*", "backups")
        shutil.copytree(self.folder, folder, ignore=skipped)
        self.store.copy_to(folder / store.FILE_NAME)

        def moved(path: Path) -> Path:
            inside = path.is_relative_to(self.folder)
            return folder / path.relative_to(self.folder) if inside else path

        with Project(folder) as copy, copy.store.transaction():
            for recording in self:
                media = recording.media
                features = media.features and replace(
                    media.features, path=moved(media.features.path)
                )
                media = replace(media, video=media.video and moved(media.video), features=features)
                write_media(copy.store, recording.id, media)

    def close(self) -> None:
        """Back the project up if this connection changed it. Edits never wait for this."""
        try:
            if self.store.has_written:
                self.store.back_up()
        finally:
            self.store.close()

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
            (row[0] for row in self.store.rows("SELECT name FROM recordings")), key=natural_order
        )

    def __len__(self) -> int:
        return int(self.store.value("SELECT count(*) FROM recordings"))

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Recording]:
        return map(self.__getitem__, self.names)

    def __contains__(self, name: object) -> bool:
        return self.store.value("SELECT 1 FROM recordings WHERE name = ?", name) is not None

    def __getitem__(self, name: str) -> Recording:
        key = self.store.value("SELECT id FROM recordings WHERE name = ?", name)
        if key is None:
            hint = did_you_mean(name, self.names)
            raise InputError(f"{self.folder.name} has no recording {name!r}.{hint}")
        recording = self._recordings.pop(key, None)
        if recording is None or recording.name != name:
            recording = Recording(self.store, self.labels, key, name)
        self._recordings[key] = recording
        if len(self._recordings) > _RECORDINGS_KEPT_IN_MEMORY:
            del self._recordings[next(iter(self._recordings))]
        return recording

    def summaries(self, name: str | None = None) -> list[Summary]:
        """Describe every recording, or the one named."""
        rows = self.store.rows(
            "SELECT name, frames, video IS NOT NULL, features IS NOT NULL, test, done, progress, "
            f"doubt FROM recordings WHERE {'? IS NULL' if name is None else 'name = ?'}",
            name,
        )
        return sorted((Summary(*row) for row in rows), key=lambda own: natural_order(own.name))

    def new_recording(self, name: str, media: Media) -> Recording:
        with self.store.transaction():
            sql = "INSERT INTO recordings (name, frames) VALUES (?, ?)"
            self.store.write(sql, name, media.timebase.frames)
            recording = self[name]
            recording.set_media(media, name)
        return recording

    def remove(self, *names: str) -> None:
        """Remove recordings with their tracks and history, after a backup. Their files stay."""
        self.store.back_up(now=True)
        arrays: list[str] = []
        with self.store.transaction():
            for recording in map(self.__getitem__, names):
                arrays += [origin.arrays for origin in recording.history.origins().values()]
                self.store.write("DELETE FROM recordings WHERE id = ?", recording.id)
        self.predictions.discard(arrays)

    def track_names(self) -> list[str]:
        """List the names that tracks have, or had, in any recording."""
        return [
            row[0]
            for row in self.store.rows("SELECT name FROM tracks GROUP BY name ORDER BY min(id)")
        ]

    def set_doubt(self, name: str, doubt: float | None) -> None:
        if doubt != self.store.value("SELECT doubt FROM recordings WHERE name = ?", name):
            self.store.write("UPDATE recordings SET doubt = ? WHERE name = ?", doubt, name)

    def setting(self, key: str, default: Any = None) -> Any:
        text = self.store.value("SELECT value FROM settings WHERE key = ?", key)
        return default if text is None else json.loads(text)

    def set_setting(self, key: str, value: object) -> None:
        if value != self.setting(key):
            self.store.write("REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))

    def note_import(self, path: Path, *, waiting: bool = False) -> None:
        """Remember an imported file. A `waiting` one is read again as recordings arrive."""
        self.store.write("REPLACE INTO imports VALUES (?, ?)", place_of(path, self.folder), waiting)

    def imported_files(self, *, waiting: bool = False) -> list[Path]:
        rows = self.store.rows("SELECT place FROM imports WHERE waiting >= ?", waiting)
        return [path_at(row[0], self.folder) for row in rows]


def new_project_folder(name: str) -> Path:
    """Return an unused folder in the user's data folder, for work that has no project yet."""
    stem = file_names([name])[name]
    folders = (f"{stem}{f' {number}' if number > 1 else ''}.casr" for number in count(1))
    return next(path for f in folders if not (path := data_folder() / "projects" / f).exists())

"""A recording's tracks through time.

Each segment, point and reviewed span is a row that lives from the step that made it (`born`) until
the step that changed it (`died`). A step therefore costs only what it changed, and undo and redo
only move the recording's `head`.
"""

import json
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from casr_studio.core.edits import mask_of
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Point, Role, Track
from casr_studio.project.labels import LabelSet
from casr_studio.project.store import Store

_HEADER, _SEGMENT, _POINT, _REVIEWED = range(4)
_ALIVE = "born <= ?2 AND (died IS NULL OR died > ?2)"

_Row = tuple[int, int, int, str | None, str]
"""Kind, start, stop, label and note."""


class Step(NamedTuple):
    """One entry of the history. `frame` is where it happened."""

    number: int
    description: str
    frame: int | None

    def __str__(self) -> str:
        return self.description + ("" if self.frame is None else f", at frame {self.frame:,}")


@dataclass(frozen=True)
class Origin:
    """Where a track came from.

    `file` is an imported file's place. A prediction has its `run`, whether that run has `seen`
    the recording in training, the file name of its `arrays`, and words for its `model`, which are
    the same for both runs of a pair.
    """

    file: str = ""
    run: str = ""
    seen: bool = False
    arrays: str = ""
    model: str = ""


def _spans(kind: int, segmentation: Segmentation, labelled: bool = True) -> Iterator[_Row]:
    labels = segmentation.labels.tolist() if labelled else repeat(None)
    starts, stops = segmentation.starts.tolist(), segmentation.stops.tolist()
    return zip(repeat(kind), starts, stops, labels, segmentation.notes.tolist())


def _differing(old: Segmentation, new: Segmentation) -> tuple[Segmentation, Segmentation]:
    """Leave out the segments that both have, so that an edit costs little in a long track."""
    if not len(old) or not len(new):
        return old, new
    twin = np.minimum(np.searchsorted(new.starts, old.starts), len(new) - 1)
    same = (new.starts[twin] == old.starts) & (new.stops[twin] == old.stops)
    same &= (new.labels[twin] == old.labels) & (new.notes[twin] == old.notes)
    fresh = np.ones(len(new), bool)
    fresh[twin[same]] = False
    return old.take(~same), new.take(fresh)


def _changed_rows(old: Track | None, new: Track | None) -> tuple[list[_Row], list[_Row]]:
    """Return the rows that end, and those that begin."""
    nothing = Segmentation.from_segments(0)
    sides: tuple[list[_Row], list[_Row]] = ([], [])
    segments = _differing(*(t.segmentation if t else nothing for t in (old, new)))
    reviewed = _differing(*(t.reviewed if t and t.reviewed else nothing for t in (old, new)))
    headers = [(t.segmentation.length, t.role, t.source, t.rank) if t else None for t in (old, new)]
    points = [set(t.points if t else ()) for t in (old, new)]
    # Points can share a frame, and all the rows at one place end together.
    frames = {point.frame for point in points[0] ^ points[1]}
    for side, rows in enumerate(sides):
        if (header := headers[side]) and header != headers[1 - side]:
            details = json.dumps(dict(zip(("role", "source", "rank"), header[1:], strict=True)))
            rows.append((_HEADER, 0, header[0], None, details))
        rows += _spans(_SEGMENT, segments[side])
        rows += [
            (_POINT, p.frame, p.frame, *p[1:]) for p in sorted(points[side]) if p.frame in frames
        ]
        rows += _spans(_REVIEWED, reviewed[side], labelled=False)
    return sides


class History:
    """Reads and writes one recording's tracks, each on the grid that it was made on."""

    def __init__(self, store: Store, labels: LabelSet, recording_id: int) -> None:
        self._store, self._labels, self._id = store, labels, recording_id
        # A version is random, so that one from a rolled-back write never comes round again.
        self._cache: dict[int, tuple[int, Track | None]] = {}

    @property
    def head(self) -> int:
        """The number of the last step that is applied."""
        return int(self._store.value("SELECT head FROM recordings WHERE id = ?", self._id) or 0)

    @property
    def last(self) -> int:
        """The number of the last step that can be redone."""
        sql = "SELECT max(number) FROM steps WHERE recording = ?"
        return int(self._store.value(sql, self._id) or 0)

    def tracks(self) -> dict[str, Track]:
        tracks = {}
        with self._store.transaction(reading=True):
            sql = "SELECT id, name, version FROM tracks WHERE recording = ? ORDER BY id"
            for track_id, name, version in self._store.rows(sql, self._id):
                if self._cache.get(track_id, (None,))[0] != version:
                    self._cache[track_id] = (version, self._read(track_id, name))
                if (track := self._cache[track_id][1]) is not None:
                    tracks[name] = track
        return tracks

    def origins(self) -> dict[str, Origin]:
        rows = self._store.rows("SELECT name, origin FROM tracks WHERE recording = ?", self._id)
        return {name: Origin(**json.loads(origin)) for name, origin in rows}

    def was_only_predicted(self, name: str) -> bool:
        """Tell whether a track has never been anything but a prediction."""
        return not self._store.value(
            "SELECT 1 FROM items JOIN tracks ON track = id WHERE recording = ? AND name = ? "
            "AND kind = ? AND json_extract(note, '$.role') != ?",
            *(self._id, name, _HEADER, Role.PREDICTION),
        )

    def set_origin(self, name: str, origin: Origin) -> None:
        self._store.write(
            "UPDATE tracks SET origin = ? WHERE recording = ? AND name = ?",
            *(json.dumps(asdict(origin)), self._id, name),
        )

    def lengths(self) -> set[int]:
        """Return the length of every grid that any revision is on."""
        rows = self._store.rows(
            "SELECT DISTINCT stop FROM items JOIN tracks ON track = id "
            "WHERE recording = ? AND kind = ?",
            *(self._id, _HEADER),
        )
        return {row[0] for row in rows}

    def commit(
        self, description: str, changes: Mapping[str, Track | None], frame: int | None = None
    ) -> None:
        """Write tracks as one step that can be undone. None removes a track."""
        with self._store.transaction():
            before = self.tracks()
            changes = {name: new for name, new in changes.items() if new != before.get(name)}
            if not changes:
                return
            number = self.head + 1
            self._forget_steps_from(number)
            ids = [
                self._write(name, before.get(name), new, number) for name, new in changes.items()
            ]
            self._store.write(
                "INSERT INTO steps VALUES (?, ?, ?, ?, ?)",
                *(self._id, number, description, frame, json.dumps(ids)),
            )
            self._store.write("UPDATE recordings SET head = ? WHERE id = ?", number, self._id)

    def put(self, track: Track, *, hidden_labels: bool = False) -> None:
        """Write a track beneath the history, where undo does not reach, replacing its past."""
        with self._store.transaction():
            self._store.write("DELETE FROM items WHERE track = ?", self._track_id(track.name))
            self._write(track.name, None, track, 0, hidden_labels)

    def go_to(self, number: int) -> None:
        """Undo or redo until step `number` is the last one applied."""
        with self._store.transaction():
            first, last = sorted([self.head, number])
            self._store.write(
                "UPDATE tracks SET version = random() WHERE id IN (SELECT value FROM steps, "
                "json_each(steps.tracks) WHERE steps.recording = ? AND number > ? AND number <= ?)",
                *(self._id, first, last),
            )
            self._store.write("UPDATE recordings SET head = ? WHERE id = ?", number, self._id)

    def step(self, number: int) -> Step | None:
        sql = "SELECT number, description, frame FROM steps WHERE recording = ? AND number = ?"
        return next((Step(*row) for row in self._store.rows(sql, self._id, number)), None)

    def _forget_steps_from(self, number: int) -> None:
        if self.step(number) is None:
            return
        own = "track IN (SELECT id FROM tracks WHERE recording = ?)"
        for sql in (
            f"DELETE FROM items WHERE {own} AND born >= ?",
            f"UPDATE items SET died = NULL WHERE {own} AND died >= ?",
            "DELETE FROM steps WHERE recording = ? AND number >= ?",
        ):
            self._store.write(sql, self._id, number)

    def _track_id(self, name: str) -> int:
        sql = "SELECT id FROM tracks WHERE recording = ? AND name = ?"
        return self._store.value(sql, self._id, name) or self._store.write(
            "INSERT INTO tracks (recording, name) VALUES (?, ?)", self._id, name
        )

    def _write(
        self, name: str, old: Track | None, new: Track | None, number: int, hidden: bool = False
    ) -> int:
        track_id = self._track_id(name)
        ended, added = _changed_rows(old, new)
        ids = self._labels.ids((row[3] for row in added if row[3] is not None), hidden=hidden)
        kept_ids = self._merged_away(track_id, ended, added)
        self._store.write_many(
            "UPDATE items SET died = ? WHERE track = ? AND kind = ? AND start = ? AND died IS NULL",
            ((number, track_id, *row[:2]) for row in ended),
        )
        self._store.write_many(
            "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
            (
                (
                    track_id,
                    kind,
                    start,
                    stop,
                    kept_ids.get(index) or ids.get(label or ""),
                    note,
                    number,
                )
                for index, (kind, start, stop, label, note) in enumerate(added)
            ),
        )
        self._store.write("UPDATE tracks SET version = random() WHERE id = ?", track_id)
        names = self._labels.names_by_id()
        if all(names[label_id] == label for label, label_id in ids.items()):
            version = self._store.value("SELECT version FROM tracks WHERE id = ?", track_id)
            tidy = new and replace(new, points=tuple(sorted(set(new.points))))
            self._cache[track_id] = (version, tidy)
        return track_id

    def _merged_away(self, track_id: int, ended: list[_Row], added: list[_Row]) -> dict[int, int]:
        """Find the added rows that are remnants of a segment whose label was merged.

        They keep that label's id, so that undoing the merge reaches them too.
        """
        if not ended or not self._store.value("SELECT 1 FROM labels WHERE merged_into"):
            return {}
        merged = self._store.rows(
            "SELECT start, stop, label, target.name FROM items JOIN labels own ON own.id = label "
            "JOIN labels target ON target.id = own.merged_into "
            "WHERE track = ? AND kind = ? AND died IS NULL ORDER BY start",
            *(track_id, _SEGMENT),
        )
        starts, kept = [row[0] for row in merged], {}
        for index, (kind, start, stop, label, _) in enumerate(added):
            if kind == _SEGMENT and (at := bisect_right(starts, start)):
                _, old_stop, label_id, name = merged[at - 1]
                if stop <= old_stop and label == name:
                    kept[index] = label_id
        return kept

    def _read(self, track_id: int, name: str) -> Track | None:
        head, names = self.head, self._labels.names_by_id()

        def alive(kind: int) -> list[tuple[int, int, str, str]]:
            rows = self._store.rows(
                f"SELECT start, stop, label, note FROM items WHERE track = ?1 AND {_ALIVE} "
                "AND kind = ?3 ORDER BY start",
                *(track_id, head, kind),
            )
            return [(start, stop, names.get(label, ""), note) for start, stop, label, note in rows]

        headers = alive(_HEADER)
        if not headers:
            return None
        length, header = headers[0][1], json.loads(headers[0][3])
        role = Role(header["role"])
        segmentation = Segmentation.from_segments(length, alive(_SEGMENT))
        points = sorted({Point(frame, label, note) for frame, _, label, note in alive(_POINT)})
        reviewed = None
        if role is Role.CORRECTIONS:
            reviewed = mask_of(Segmentation.from_segments(length, alive(_REVIEWED)))
        return Track(
            name, segmentation, tuple(points), role, reviewed, header["source"], header["rank"]
        )

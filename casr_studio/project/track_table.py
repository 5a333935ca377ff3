"""One recording's tracks in the store, each on the grid that it was made on.

Each segment, point and reviewed span is a row, so an edit writes only what it changed.
"""

import json
import secrets
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from sqlite3 import Row

import numpy as np

from casr_studio.core.edits import mask_of
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Exposure, Filling, Origin, Point, Role, Track
from casr_studio.project.history import History
from casr_studio.project.labels import BLANK_ID, LabelSet
from casr_studio.project.schema import POINT, REVIEWED, SEGMENT, UNSEEN
from casr_studio.project.store import Store

_Item = tuple[int, int, int, str | None, str]
"""Kind, start, stop, label and note."""

_HEADER = "tier, role, length, rank, gaps_blank, origin, filling, version"
_NOTHING = Segmentation.from_segments(0)


class TrackTable:
    def __init__(self, store: Store, history: History, labels: LabelSet, recording: int) -> None:
        self._store, self._history, self._labels = store, history, labels
        self._recording = recording
        # A version is random, so that one from a rolled-back write never comes round again.
        self._cache: dict[int, tuple[object, Track]] = {}

    def read(self) -> dict[str, Track]:
        cache = {}
        with self._store.transaction(reading=True):
            labels_version = self._labels.version
            sql = "SELECT * FROM tracks WHERE recording = ? ORDER BY id"
            for row in self._store.rows(sql, self._recording):
                version, known = (row["version"], labels_version), self._cache.get(row["id"])
                is_current = known is not None and known[0] == version
                cache[row["id"]] = known if known and is_current else (version, self._read(row))
        self._cache = cache
        return {track.name: track for _, track in cache.values()}

    def write(self, track: Track, *, hidden_labels: bool = False) -> None:
        """Store a track in place of the one of its name."""
        with self._store.transaction():
            old = self.read().get(track.name)
            if track == old:
                return
            ended, added = _changed_items(old, track)
            names = (item[3] for item in added if item[3] is not None)
            ids = self._labels.ids(names, hidden=hidden_labels)
            version = secrets.randbits(63)
            header = (
                *(track.tier, track.role, track.segmentation.length, track.rank, track.gaps_blank),
                *(json.dumps(vars(track.origin)), json.dumps(vars(track.filling)), version),
            )
            marks = ", ".join("?" * len(header))
            if old is None:
                key = self._store.write(
                    f"INSERT INTO tracks (recording, name, {_HEADER}) VALUES (?, ?, {marks})",
                    *(self._recording, track.name, *header),
                )
                with self._history.unnoted():
                    self._write_items(key, ended, added, ids)
            else:
                key = next(key for key, (_, own) in self._cache.items() if own is old)
                sql = f"UPDATE tracks SET ({_HEADER}) = ({marks}) WHERE id = ?"
                self._store.write(sql, *header, key)
                self._write_items(key, ended, added, ids)
            stored_names = self._labels.names_by_id()
            if all(stored_names[label_id] == name for name, label_id in ids.items()):
                tidy = replace(track, points=tuple(sorted(set(track.points))))
                self._cache[key] = ((version, self._labels.version), tidy)

    def rename(self, name: str, new_name: str) -> None:
        self._store.write(
            "UPDATE tracks SET name = ?, version = random() WHERE recording = ? AND name = ?",
            *(new_name, self._recording, name),
        )

    def remove(self, name: str) -> None:
        sql = "DELETE FROM tracks WHERE recording = ? AND name = ?"
        self._store.write(sql, self._recording, name)

    def _write_items(
        self, track: int, ended: list[_Item], added: list[_Item], ids: dict[str, int]
    ) -> None:
        labels = [None if item[3] is None else ids[item[3]] for item in added]
        if ended:
            self._keep_merged_ids(track, added, labels)
        self._store.write_many(
            "DELETE FROM items WHERE track = ? AND kind = ? AND start = ?",
            ((track, kind, start) for kind, start, *_ in ended),
        )
        self._store.write_many(
            "INSERT INTO items (track, kind, start, stop, label, note) VALUES (?, ?, ?, ?, ?, ?)",
            (
                (track, kind, start, stop, label, note)
                for (kind, start, stop, _, note), label in zip(added, labels, strict=True)
            ),
        )

    def _keep_merged_ids(self, track: int, added: list[_Item], labels: list[int | None]) -> None:
        """Let a segment that is moved or cut keep its merged label, for undoing the merge."""
        if not self._store.value("SELECT 1 FROM labels WHERE merged_into"):
            return
        merged = self._store.rows(
            "SELECT start, stop, label, merged_into FROM items JOIN labels ON labels.id = label "
            "WHERE track = ? AND kind = ? AND merged_into ORDER BY start",
            *(track, SEGMENT),
        )
        starts = [row["start"] for row in merged]
        for index, (kind, start, stop, *_) in enumerate(added):
            if kind == SEGMENT and (at := bisect_left(starts, stop)):
                old = merged[at - 1]
                shared = min(stop, old["stop"]) - max(start, old["start"])
                if old["merged_into"] == labels[index] and 2 * shared > stop - start:
                    labels[index] = old["label"]

    def _read(self, header: Row) -> Track:
        # A prediction may outlive one of its labels, and then has a gap there.
        names = self._labels.names_by_id()

        def items(kind: int) -> list[tuple[int, int, str, str]]:
            sql = f"SELECT start, stop, coalesce(label, {BLANK_ID}), note FROM items"
            sql += " WHERE track = ? AND kind = ?"
            return [
                (start, stop, names[label], note)
                for start, stop, label, note in self._store.rows(sql, header["id"], kind)
                if label in names
            ]

        length, role = header["length"], Role(header["role"])
        reviewed = mask_of(Segmentation.from_segments(length, items(REVIEWED)))
        origin = json.loads(header["origin"])
        return Track(
            header["name"],
            Segmentation.from_segments(length, items(SEGMENT)),
            tuple(sorted({Point(frame, label, note) for frame, _, label, note in items(POINT)})),
            role,
            reviewed if role.editable else None,
            rank=header["rank"],
            gaps_blank=bool(header["gaps_blank"]),
            unseen=Segmentation.from_segments(length, items(UNSEEN)) or None,
            tier=header["tier"],
            origin=Origin(**origin | {"exposure": Exposure(origin["exposure"])}),
            filling=Filling(**json.loads(header["filling"])),
        )


def _changed_items(old: Track | None, new: Track) -> tuple[list[_Item], list[_Item]]:
    """Return the items that end, and those that begin."""
    segments = _differing(old.segmentation if old else _NOTHING, new.segmentation)
    reviewed = _differing((old.reviewed if old else None) or _NOTHING, new.reviewed or _NOTHING)
    unseen = _differing((old.unseen if old else None) or _NOTHING, new.unseen or _NOTHING)
    points = set(old.points if old else ()), set(new.points)
    # Points can share a frame, and all the items at one place end together.
    frames = {point.frame for point in points[0] ^ points[1]}
    ended, added = (
        [
            *_spans(SEGMENT, segments[side]),
            *((POINT, p.frame, *p) for p in sorted(points[side]) if p.frame in frames),
            *_spans(REVIEWED, reviewed[side]),
            *_spans(UNSEEN, unseen[side]),
        ]
        for side in (0, 1)
    )
    return ended, added


def _spans(kind: int, segmentation: Segmentation) -> Iterator[_Item]:
    labels = segmentation.labels.tolist() if kind == SEGMENT else repeat(None)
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

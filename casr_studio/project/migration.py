"""Bringing a project of format 1 to format 2.

It happens in one transaction, after a backup, so a kill leaves the one format or the other.
Format 1 kept every revision of a track as rows that live from step `born` to step `died`, with a
history per recording and another for the labels. Here they become one history.
"""

import base64
import json
import secrets
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from sqlite3 import Row
from typing import Any

from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import CORRECTIONS, Exposure, Filling, Origin, Role
from casr_studio.project.history import DELETE, INSERT, UPDATE, History
from casr_studio.project.labels import LabelSet
from casr_studio.project.recording import Recording
from casr_studio.project.schema import FORMAT_VERSION, STATEMENTS
from casr_studio.project.steps import StepKind
from casr_studio.project.store import Store
from casr_studio.project.tiers import TierSet

BACKUP = Path("backups", "format-1.sqlite")

_OLD_TABLES = (
    *("items", "steps", "tracks", "frame_times", "recordings", "label_steps", "labels"),
    *("runs", "imports", "settings"),
)
_HEADER = 0
_LABEL_COLUMNS = ("name", "colour", "key", "background", "hidden", "merged_into")

_Cells = dict[str, Any]


def migrate(folder: Path) -> None:
    """Do nothing to a project that is already in the present format."""
    with closing(Store(folder)) as store:
        if store.format_version == FORMAT_VERSION:
            return
        store.copy_to(folder / BACKUP)
        upgrade(store)


def upgrade(store: Store) -> None:
    store.rows("PRAGMA foreign_keys = OFF")
    with store.transaction():
        if store.format_version != FORMAT_VERSION:  # Another program may have been quicker.
            _convert(store)


def _convert(store: Store) -> None:
    for index in ("label_names", "items_in_order"):
        store.write(f"DROP INDEX {index}")
    for table in _OLD_TABLES:
        store.write(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in STATEMENTS:
        store.write(statement)
    # Undo may bring back a row under its old id, so new ids start past all of those.
    store.write(
        "INSERT INTO sqlite_sequence SELECT substr(name, 5), seq FROM sqlite_sequence "
        "WHERE name GLOB 'old_*' "
        "UNION ALL SELECT 'items', coalesce(max(rowid), 0) FROM old_items"
    )
    columns = ", ".join(("id", *_LABEL_COLUMNS))
    for statement in (
        f"INSERT INTO labels ({columns}) SELECT {columns} FROM old_labels",
        "INSERT INTO settings SELECT * FROM old_settings WHERE key != 'exports'",
        "INSERT INTO imports (place, waiting) SELECT place, waiting FROM old_imports",
        "INSERT INTO summaries SELECT id, progress, doubt FROM old_recordings",
        f"INSERT INTO runs SELECT name, {MAIN_TIER}, json_array(track), labels, "
        "name GLOB 'imported-*', name NOT GLOB 'retrained-*' FROM old_runs ORDER BY rowid",
    ):
        store.write(statement)
    _convert_label_steps(store)
    numbers = _convert_steps(store)
    recordings = store.rows("SELECT * FROM old_recordings ORDER BY id")
    for recording in recordings:
        _convert_media(store, recording)
        _convert_tracks(store, recording, numbers)
    for table in _OLD_TABLES:
        store.write(f"DROP TABLE old_{table}")
    history = History(store, lambda *_: None)
    for row in recordings:
        _finish(store, Recording(store, history, LabelSet(store, history), row["id"], row["name"]))


def _finish(store: Store, recording: Recording) -> None:
    """A done recording's gaps are blank, unless they showed suggestions that nobody reviewed."""
    if recording.done and not len(recording.corrections().unreviewed):
        tiers = json.dumps(sorted({MAIN_TIER, *recording.coded_tiers()}))
        store.write("UPDATE recordings SET blank_tiers = ? WHERE id = ?", tiers, recording.id)
    recording.note_progress()


def _insert(store: Store, table: str, cells: _Cells) -> int:
    marks = ", ".join("?" * len(cells))
    return store.write(
        f"INSERT INTO {table} ({', '.join(cells)}) VALUES ({marks})", *cells.values()
    )


def _note(store: Store, step: int, table: str, row: int, now: Any, then: _Cells | None) -> None:
    """Note the change that takes a row from its cells `now` to those `then`; None is absent."""
    action = DELETE if then is None else INSERT if now is None else UPDATE
    cells = {"step": step, "action": action, "table_name": table, "row": row}
    _insert(store, "changes", cells | {"cells": then and json.dumps(then)})


def _convert_label_steps(store: Store) -> None:
    used = {row[0] for row in store.rows("SELECT DISTINCT label FROM old_items")}
    for step in store.rows("SELECT * FROM old_label_steps ORDER BY number"):
        now, then = json.loads(step["after"]), json.loads(step["before"])
        if step["undone"]:
            now, then = then, now
            if any(row is None and int(key) in used for key, row in then.items()):
                continue  # The label was used after its removal was undone.
        cells = {"description": step["description"], "undone": step["undone"]}
        number = _insert(store, "steps", cells | {"kind": StepKind.LABELS})
        for key, row in then.items():
            kept = row and {column: row[column] for column in _LABEL_COLUMNS}
            _note(store, number, "labels", int(key), now[key], kept)


def _convert_steps(store: Store) -> dict[tuple[int, int], int]:
    """Number the recordings' steps in the order in which they were made, the undone ones last."""
    rows = store.rows(
        "SELECT recording, number, description, frame, number > head AS undone FROM old_steps "
        "JOIN old_recordings ON id = recording ORDER BY undone, old_steps.rowid"
    )
    columns = ("recording", "description", "frame", "undone")
    return {
        (row["recording"], row["number"]): _insert(
            store, "steps", {column: row[column] for column in columns} | {"kind": StepKind.EDIT}
        )
        for row in rows
    }


def _convert_media(store: Store, recording: Row) -> None:
    columns, key = ("id", "name", "frames", "grids", "test", "done"), recording["id"]
    _insert(store, "recordings", {column: recording[column] for column in columns})
    if times := store.value("SELECT times FROM old_frame_times WHERE recording = ?", key):
        _insert(store, "frame_times", {"recording": key, "times": base64.b64encode(times).decode()})
    video = None
    if place := recording["video"]:
        video = _insert(store, "streams", {"recording": key, "kind": "video", "place": place})
    if recording["features"]:
        details = json.loads(recording["features"])
        place = details.pop("place")
        extracted = json.loads(place)[0].startswith("features/")
        cells = {"recording": key, "kind": "features", "place": place}
        cells |= {"details": json.dumps(details), "made_from": video if extracted else None}
        _insert(store, "streams", cells)


def _convert_tracks(store: Store, recording: Row, numbers: dict[tuple[int, int], int]) -> None:
    key, head = recording["id"], recording["head"]
    tracks = store.rows("SELECT * FROM old_tracks WHERE recording = ? ORDER BY id", key)
    sql = "SELECT rowid, * FROM old_items WHERE track = ? ORDER BY born, rowid"
    items = {track["id"]: store.rows(sql, track["id"]) for track in tracks}
    headers = {
        track: [item for item in own if item["kind"] == _HEADER] for track, own in items.items()
    }
    old = _OldTracks(TierSet(store), tracks, headers, head)
    for track in tracks:
        revisions = old.revisions(track)
        present = _at(revisions, head)
        if present:
            _insert(store, "tracks", {"id": track["id"], **present})
        changed: defaultdict[int, list[Row]] = defaultdict(list)
        for item in items[track["id"]]:
            if item["kind"] != _HEADER and _is_alive(item, head):
                _insert(store, "items", {"id": item["rowid"], **_item_cells(item)})
            for number in filter(None, {item["born"], item["died"]}):
                changed[number].append(item)
        for number, touched in changed.items():
            step = numbers[key, number]
            now, then = (number, number - 1) if number <= head else (number - 1, number)
            # The track's row changes in every step, since its version tells readers so.
            cells = _at(revisions, then)
            cells = cells and cells | {"version": secrets.randbits(63)}
            if cells or _at(revisions, now):
                _note(store, step, "tracks", track["id"], _at(revisions, now), cells)
            for item in touched:
                if item["kind"] != _HEADER and item["born"] != item["died"]:
                    sides = [_item_cells(item) if _is_alive(item, n) else None for n in (now, then)]
                    _note(store, step, "items", item["rowid"], *sides)


def _is_alive(item: Row, number: int) -> bool:
    return bool(item["born"] <= number and (item["died"] is None or item["died"] > number))


def _at(revisions: list[tuple[Row, _Cells]], number: int) -> _Cells | None:
    return next((cells for header, cells in revisions if _is_alive(header, number)), None)


def _item_cells(item: Row) -> _Cells:
    return {column: item[column] for column in ("track", "kind", "start", "stop", "label", "note")}


class _OldTracks:
    """What one recording's format 1 tracks mean in terms of tiers.

    The truth that was trained on stays in the main tier. The other tracks of its file, and
    editable tracks that were made empty, were further subjects, and become tiers.
    """

    def __init__(
        self, tiers: TierSet, tracks: list[Row], headers: dict[int, list[Row]], head: int
    ) -> None:
        self._tiers, self._headers = tiers, headers
        self._origins = {track["name"]: json.loads(track["origin"]) for track in tracks}
        self._details = {
            track["name"]: json.loads(header["note"])
            for track in tracks
            for header in sorted(headers[track["id"]], key=lambda own: _is_alive(own, head))
        }
        truths = [
            (details["rank"], track["id"], track["name"])
            for track in tracks
            for header in headers[track["id"]]
            if _is_alive(header, head)
            and (details := json.loads(header["note"]))["role"] == "truth"
        ]
        self._truth = min(truths)[2] if truths else ""
        source = self._details.get(CORRECTIONS, {}).get("source")
        self._main = {self._truth, source}

    def revisions(self, track: Row) -> list[tuple[Row, _Cells]]:
        return [(header, self._cells(track, header)) for header in self._headers[track["id"]]]

    def _cells(self, track: Row, header: Row) -> _Cells:
        name, details, old = track["name"], json.loads(header["note"]), self._origins[track["name"]]
        role, source, tier = Role(details["role"]), details["source"], MAIN_TIER
        subjects = [n for n, own in self._origins.items() if own.get("file") == old.get("file")]
        is_subject = role is Role.TRUTH and bool(old.get("file")) and len(subjects) > 1
        if role is Role.CORRECTIONS and name != CORRECTIONS:
            if old.get("file") or source:
                role = Role.OPINION
            else:
                tier = self._tiers.add(name)
        elif is_subject and self._truth in subjects and name not in self._main:
            tier = self._tiers.add(name)
        exposure = Exposure.TRAINED if old.get("seen") else Exposure.UNSEEN
        origin = Origin(
            **{key: old.get(key, "") for key in ("file", "run", "model", "arrays")},
            exposure=exposure if old.get("run") else Exposure.UNKNOWN,
            named=is_subject and name != "Truth",
        )
        filling = Filling(
            source if source not in ("", name) else None,
            hides_truth=self._details.get(source, {}).get("role") == Role.PREDICTION,
            hides_suggestions=source == name,
        )
        return {
            **{"recording": track["recording"], "tier": tier, "name": name, "role": role},
            **{"length": header["stop"], "rank": details["rank"], "gaps_blank": False},
            **{"origin": json.dumps(vars(origin)), "filling": json.dumps(vars(filling))},
            "version": secrets.randbits(63),
        }

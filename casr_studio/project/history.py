"""The one undo. A step holds the changes that would reverse it, whatever it did.

While a step is open, triggers note the reverse of every change to an undoable table. Undoing
applies those with the step open again, which leaves the changes that redo it. What is written
outside a step, such as a prediction, is not undone by itself, but goes and returns with its
recording.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from sqlite3 import Row
from typing import Any

from casr_studio.core.errors import InputError, StoreError
from casr_studio.core.tracks import Role
from casr_studio.project.schema import UNDOABLE_TABLES
from casr_studio.project.steps import Scope, Step, StepKind
from casr_studio.project.store import Store

INSERT, UPDATE, DELETE = "insert", "update", "delete"


class History:
    def __init__(self, store: Store, moved: Callable[[set[int], bool], None]) -> None:
        """`moved` learns which recordings an undo or redo changed, and whether any label."""
        self._store, self._moved = store, moved
        self._open: int | None = None

    @contextmanager
    def step(
        self,
        description: str,
        kind: StepKind = StepKind.OTHER,
        recording: int | None = None,
        frame: int | None = None,
        extends: int | None = None,
    ) -> Iterator[int]:
        """Make a block one step, and yield its number. Steps within it become part of it.

        The block joins the step `extends` instead, if that is still the last.
        """
        store = self._store
        with store.transaction():
            if self._open is not None:
                if kind is StepKind.EDIT:
                    store.write(
                        "UPDATE steps SET (kind, recording, frame) = (?, ?, ?) "
                        "WHERE number = ? AND recording IS NULL",
                        *(kind, recording, frame, self._open),
                    )
                yield self._open
                return
            last = self.last_applied() if extends is not None else None
            number = last.number if last and last.number == extends else None
            number = number or store.write(
                "INSERT INTO steps (description, kind, recording, frame) VALUES (?, ?, ?, ?)",
                *(description, kind, recording, frame),
            )
            with self._noting(number):
                yield number
            if store.value("SELECT 1 FROM changes WHERE step = ?", number):
                undone = "SELECT number FROM steps WHERE undone"
                store.write(f"DELETE FROM changes WHERE step IN ({undone})")
                store.write("DELETE FROM steps WHERE undone")
            else:
                store.write("DELETE FROM steps WHERE number = ?", number)

    @contextmanager
    def unnoted(self) -> Iterator[None]:
        """Spare the history the children of a new row, since deleting that row deletes them."""
        if self._open is None:
            yield
        else:
            with self._noting(None):
                yield

    def count(self) -> int:
        return int(self._store.value("SELECT count(*) FROM steps"))

    def newest(self, count: int, skipped: int = 0) -> list[Step]:
        return self._steps("ORDER BY number DESC LIMIT ? OFFSET ?", count, skipped)

    def last_applied(self) -> Step | None:
        return self._next(undone=False, scope=None)

    def undo(self, scope: Scope | None = None) -> Step | None:
        """Take back the last step, or the last of a scope, and return it."""
        return self._travel(undone=False, scope=scope)

    def redo(self, scope: Scope | None = None) -> Step | None:
        return self._travel(undone=True, scope=scope)

    def go_to(self, number: int) -> None:
        """Undo or redo until step `number` is the last one applied; 0 is before the first."""
        with self._store.transaction():
            while (step := self._next(undone=False, scope=None)) and step.number > number:
                self.undo()
            while (step := self._next(undone=True, scope=None)) and step.number <= number:
                self.redo()

    def mentioned(self, table: str, column: str) -> list[Any]:
        """List the values that undoing or redoing could put back into a column."""
        sql = "SELECT json_extract(cells, ?) FROM changes WHERE table_name = ?"
        return [row[0] for row in self._store.rows(sql, f"$.{column}", table) if row[0]]

    def _steps(self, rest: str, *values: object) -> list[Step]:
        rows = self._store.rows(
            "SELECT number, description, frame, name, undone FROM steps "
            f"LEFT JOIN recordings ON id = recording {rest}",
            *values,
        )
        return [Step(n, text, frame, name, bool(undone)) for n, text, frame, name, undone in rows]

    def _next(self, *, undone: bool, scope: Scope | None) -> Step | None:
        which, order = ("undone", "ASC") if undone else ("NOT undone", "DESC")
        within = "AND kind = ? AND recording IS ?" if scope else ""
        steps = self._steps(f"WHERE {which} {within} ORDER BY number {order} LIMIT 1", *scope or ())
        return steps[0] if steps else None

    def _travel(self, *, undone: bool, scope: Scope | None) -> Step | None:
        store = self._store
        with store.transaction():
            step = self._next(undone=undone, scope=scope)
            if step is None:
                return None
            if scope:
                self._check_independent(step)
            sql = "SELECT action, table_name, row, cells FROM changes WHERE step = ?"
            changes = store.rows(f"{sql} ORDER BY id DESC", step.number)
            store.write("DELETE FROM changes WHERE step = ?", step.number)
            store.write("PRAGMA defer_foreign_keys = ON")
            recordings = self._recordings_of(changes)
            with self._noting(step.number):
                for action, table, row, cells in changes:
                    # Other recordings may use a label or a tier that this one's edit made.
                    if not (scope and action == DELETE and table in self._shared(scope)):
                        self._apply(action, table, row, json.loads(cells or "{}"))
            store.write("UPDATE steps SET undone = NOT undone WHERE number = ?", step.number)
            touches_labels = any(change["table_name"] == "labels" for change in changes)
            self._moved(recordings | self._recordings_of(changes), touches_labels)
        return step

    @staticmethod
    def _shared(scope: Scope) -> tuple[str, ...]:
        return ("labels", "tiers") if scope.kind is StepKind.EDIT else ()

    def _check_independent(self, step: Step) -> None:
        """Refuse to take a step out of turn where one that it passes over builds on it."""
        passed = "undone AND number < ?1" if step.undone else "NOT undone AND number > ?1"
        blocking = self._store.value(
            "SELECT description FROM steps JOIN changes ON step = number "
            f"WHERE {passed} AND ((table_name = 'labels' AND action = ?2) OR (table_name, row) IN "
            "(SELECT table_name, row FROM changes WHERE step = ?1 AND table_name != 'items' "
            "AND NOT (table_name = 'labels' AND action = ?3)))",
            *(step.number, INSERT, DELETE),
        )
        if blocking is not None:
            verb = "redo" if step.undone else "undo"
            raise InputError(f"“{blocking}” is in the way. Use the project's {verb} for it first.")

    def _recordings_of(self, changes: list[Row]) -> set[int]:
        ids = {row for _, table, row, _ in changes if table == "recordings"}
        tracks = json.dumps([row for _, table, row, _ in changes if table == "tracks"])
        sql = "SELECT recording FROM tracks WHERE id IN (SELECT value FROM json_each(?))"
        return ids | {row[0] for row in self._store.rows(sql, tracks)}

    def _apply(self, action: str, table: str, row: int, cells: dict[str, Any]) -> None:
        if table not in self._columns or not cells.keys() <= set(self._columns[table]):
            raise StoreError(f"The history of {self._store.folder} is damaged.")
        if "name" in cells or "merged_into" in cells:
            self._free_the_name(table, row, cells)
        names, marks = ", ".join(cells), ", ".join("?" * len(cells))
        if action == DELETE:
            self._store.write(f"DELETE FROM {table} WHERE id = ?", row)
        elif action == INSERT:
            # A job may have written a newer row in its place since.
            conflict = "OR IGNORE" if table in ("imports", "first_suggestions") else ""
            sql = f"INSERT {conflict} INTO {table} (id, {names}) VALUES (?, {marks})"
            self._store.write(sql, row, *cells.values())
        elif cells:
            sql = f"UPDATE {table} SET ({names}) = ({marks}) WHERE id = ?"
            self._store.write(sql, *cells.values(), row)

    def _free_the_name(self, table: str, row: int, cells: dict[str, Any]) -> None:
        """Make way for a returning row, whose name was taken outside the history."""
        present = self._store.rows(f"SELECT * FROM {table} WHERE id = ?", row)
        cells = (dict(present[0]) if present else {}) | cells
        if table == "tracks" and "recording" in cells:
            self._store.write(
                "DELETE FROM tracks WHERE recording = ? AND name = ? AND id != ? AND role = ?",
                *(cells["recording"], cells["name"], row, Role.PREDICTION),
            )
        elif table == "labels" and "name" in cells and cells.get("merged_into") is None:
            self._store.write(
                "UPDATE labels SET merged_into = ?1 WHERE id != ?1 AND coalesce(merged_into, id) = "
                "(SELECT id FROM labels WHERE name = ?2 AND merged_into IS NULL AND id != ?1)",
                *(row, cells["name"]),
            )

    @contextmanager
    def _noting(self, number: int | None) -> Iterator[None]:
        """Note changes under a step. A failure rolls `open_step` back with its transaction."""
        self._install_triggers()
        outer, self._open = self._open, number
        try:
            self._store.write("UPDATE open_step SET number = ?", number)
            yield
            self._store.write("UPDATE open_step SET number = ?", outer)
        finally:
            self._open = outer

    @cached_property
    def _columns(self) -> dict[str, list[str]]:
        # The names go into SQL, so any that the schema would not hold is passed over.
        sql = "SELECT name FROM pragma_table_info(?) WHERE pk = 0 AND name NOT GLOB '*[^a-z_]*'"
        return {name: [row[0] for row in self._store.rows(sql, name)] for name in UNDOABLE_TABLES}

    def _install_triggers(self) -> None:
        """They belong to this connection alone, and a reader never needs them."""
        store = self._store
        if store.value("SELECT 1 FROM temp.sqlite_master WHERE name = 'open_step'"):
            return
        store.write("CREATE TEMP TABLE open_step AS SELECT NULL AS number")
        for table, columns in self._columns.items():
            whole = "json_object({})".format(", ".join(f"'{c}', old.{c}" for c in columns))
            same = ", ".join(f"iif(old.{c} IS new.{c}, '$.{c}', '$.id')" for c in columns)
            differs = " OR ".join(f"old.{c} IS NOT new.{c}" for c in columns)
            for event, when, reverse in (
                (INSERT, "1", f"'{DELETE}', new.id, NULL"),
                (DELETE, "1", f"'{INSERT}', old.id, {whole}"),
                (UPDATE, differs, f"'{UPDATE}', old.id, json_remove({whole}, {same})"),
            ):
                store.write(
                    f"CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON main.{table} "
                    f"WHEN (SELECT number FROM open_step) AND ({when}) BEGIN "
                    "INSERT INTO changes (step, table_name, action, row, cells) "
                    f"SELECT number, '{table}', {reverse} FROM open_step; END"
                )

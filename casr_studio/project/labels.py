"""A project's labels. Tracks hold label ids, so a rename or merge touches no segment."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND_COLOUR, BACKGROUND_NAMES, Label, label_colour
from casr_studio.formats.parsing.text import composed
from casr_studio.project.store import Store

_AUTOMATIC_KEYS = "123456789"
_BACKGROUND_KEY = "0"
_LONGEST_NAME = 10_000
_HIDDEN_HUES = 40  # Far enough along the colours that a group looks like no listed label.
_MOST_LABELS = 20_000
_COLUMNS = ("name", "colour", "key", "background", "hidden", "merged_into")

_Rows = dict[str, dict[str, Any] | None]


def _checked(name: str) -> str:
    """Spell accents as imported files do, so that a typed name meets its own."""
    if not isinstance(name, str) or not name.strip() or len(name) > _LONGEST_NAME:
        raise InputError(f"A label needs a name of 1 to {_LONGEST_NAME:,} characters.")
    return composed(name)


class LabelSet:
    """The labels, in the order they were made. Changes to them have their own undo."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __iter__(self) -> Iterator[Label]:
        rows = self._store.rows("SELECT * FROM labels WHERE merged_into IS NULL AND NOT hidden")
        for row in sorted(rows, key=lambda row: row["id"]):
            yield Label(row["id"], row["name"], row["colour"], row["key"], bool(row["background"]))

    def __getitem__(self, name: str) -> Label:
        for label in self:
            if label.name == name:
                return label
        raise InputError(f"There is no label {name!r}.{did_you_mean(name, self.names)}")

    @property
    def names(self) -> list[str]:
        return [label.name for label in self]

    @property
    def background(self) -> frozenset[str]:
        return frozenset(label.name for label in self if label.background)

    @property
    def colours(self) -> dict[str, str]:
        rows = self._store.rows("SELECT name, colour FROM labels WHERE merged_into IS NULL")
        return {row[0]: row[1] for row in rows}

    def names_by_id(self) -> dict[int, str]:
        """Map every id, a merged label's too, to the name that it now goes by."""
        rows = self._store.rows(
            "SELECT own.id, coalesce(target.name, own.name) FROM labels own "
            "LEFT JOIN labels target ON target.id = own.merged_into"
        )
        return {row[0]: row[1] for row in rows}

    def ids(self, names: Iterable[str], *, hidden: bool = False) -> dict[str, int]:
        """Return each name's id, making the labels that are new.

        A `hidden` label, such as a proposed group, is listed only once it is asked for unhidden.
        """
        ids = {}
        with self._store.transaction():
            rows = self._store.rows("SELECT * FROM labels WHERE merged_into IS NULL")
            known = {row["name"]: row for row in rows}
            wanted = dict.fromkeys(names)
            if len(known.keys() | wanted.keys()) > _MOST_LABELS:
                raise InputError(f"A project holds at most {_MOST_LABELS:,} labels.")
            keys = [key for key in _AUTOMATIC_KEYS if key not in {row["key"] for row in rows}]
            coloured = sum(row["colour"] != BACKGROUND_COLOUR and not row["hidden"] for row in rows)
            for name in wanted:
                row = known.get(_checked(name))
                if row is not None:
                    ids[name] = row["id"]
                    if row["hidden"] and not hidden:
                        self._store.write("UPDATE labels SET hidden = 0 WHERE id = ?", row["id"])
                    continue
                background = name.casefold() in BACKGROUND_NAMES
                if background:
                    taken = any(row["key"] == _BACKGROUND_KEY for row in rows)
                    colour, key = BACKGROUND_COLOUR, "" if taken else _BACKGROUND_KEY
                else:
                    colour, key = (
                        label_colour(coloured + _HIDDEN_HUES * hidden),
                        keys.pop(0) if keys and not hidden else "",
                    )
                    coloured += 1
                ids[name] = self._store.write(
                    "INSERT INTO labels (name, colour, key, background, hidden) "
                    "VALUES (?, ?, ?, ?, ?)",
                    *(_checked(name), colour, key, background, hidden),
                )
        return ids

    def add(self, name: str) -> Label:
        """Return the label of this name, making it if it is new."""
        label_id = self.ids([name])[name]
        return self[self.names_by_id()[label_id]]

    def rename(self, name: str, new_name: str) -> None:
        with self._step(f"Rename {name} to {new_name}"):
            if new_name != name and new_name in self.colours:
                raise InputError(f"There is already a label {new_name!r}. Merge the two instead.")
            self._set(name, "name", _checked(new_name))

    def recolour(self, name: str, colour: str) -> None:
        with self._step(f"Recolour {name}"):
            self._set(name, "colour", colour)

    def set_key(self, name: str, key: str) -> None:
        """Give a label a key, taking it from any other."""
        with self._step(f"Change the key of {name}"):
            self._store.write("UPDATE labels SET key = '' WHERE key = ?", key)
            self._set(name, "key", key)

    def set_background(self, name: str, background: bool) -> None:
        """Choose whether Edit and F1 leave this label out."""
        with self._step(f"Mark {name} as {'background' if background else 'an action'}"):
            self._set(name, "background", background)

    def merge(self, name: str, into: str) -> None:
        if name == into:
            raise InputError("A label cannot be merged into itself.")
        with self._step(f"Merge {name} into {into}"):
            self._store.write(
                "UPDATE labels SET merged_into = ?1, key = '' WHERE ?2 IN (id, merged_into)",
                *(self[into].id, self[name].id),
            )

    def remove(self, name: str) -> None:
        """Remove a label that no track uses, now or in its history."""
        with self._step(f"Remove {name}"):
            label_id = self[name].id
            in_use = "SELECT 1 FROM items WHERE label = ?1 UNION ALL "
            if self._store.value(f"{in_use} SELECT 1 FROM labels WHERE merged_into = ?1", label_id):
                raise InputError(f"{name!r} is in use. Merge it into another label instead.")
            self._store.write("DELETE FROM labels WHERE id = ?", label_id)

    def undo(self) -> str | None:
        """Take back the last change to the labels, and return its description."""
        return self._replay("NOT undone ORDER BY number DESC", "before")

    def redo(self) -> str | None:
        return self._replay("undone ORDER BY number", "after")

    def _set(self, name: str, column: str, value: object) -> None:
        self._store.write(f"UPDATE labels SET {column} = ? WHERE id = ?", value, self[name].id)

    def _snapshot(self) -> _Rows:
        return {str(row["id"]): dict(row) for row in self._store.rows("SELECT * FROM labels")}

    @contextmanager
    def _step(self, description: str) -> Iterator[None]:
        with self._store.transaction():
            before = self._snapshot()
            yield
            after = self._snapshot()
            changed = [key for key, row in before.items() if row != after.get(key)]
            if changed:
                self._store.write("DELETE FROM label_steps WHERE undone")
                self._store.write(
                    "INSERT INTO label_steps (description, before, after) VALUES (?, ?, ?)",
                    description,
                    *(
                        json.dumps({key: rows.get(key) for key in changed})
                        for rows in (before, after)
                    ),
                )
                self._outdate_tracks()

    def _replay(self, which: str, state: str) -> str | None:
        with self._store.transaction():
            steps = self._store.rows(f"SELECT * FROM label_steps WHERE {which} LIMIT 1")
            if not steps:
                return None
            rows: _Rows = json.loads(steps[0][state])
            for label_id, row in rows.items():
                if row is None:
                    self._store.write("DELETE FROM labels WHERE id = ?", label_id)
                    continue
                holder = "SELECT id FROM labels WHERE name = ? AND merged_into IS NULL AND id != ?"
                if not row["merged_into"] and self._store.value(holder, row["name"], row["id"]):
                    raise InputError(f"Another label is now called {row['name']!r}: rename it.")
                self._store.write(
                    f"INSERT INTO labels (id, {', '.join(_COLUMNS)}) VALUES (?, ?, ?, ?, ?, ?, ?) "
                    f"ON CONFLICT (id) DO UPDATE SET ({', '.join(_COLUMNS)}) = (?2,?3,?4,?5,?6,?7)",
                    *(row[column] for column in ("id", *_COLUMNS)),
                )
            self._store.write(
                "UPDATE label_steps SET undone = NOT undone WHERE number = ?", steps[0]["number"]
            )
            self._outdate_tracks()
            return str(steps[0]["description"])

    def _outdate_tracks(self) -> None:
        self._store.write("UPDATE tracks SET version = random()")

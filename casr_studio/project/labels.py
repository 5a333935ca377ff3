"""A project's labels. Tracks hold label ids, so a rename or merge touches no segment."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND_COLOUR, BACKGROUND_NAMES, BLANK, Label, label_colour
from casr_studio.core.tracks import Role
from casr_studio.core.words import listed
from casr_studio.formats.names import composed
from casr_studio.project.history import History
from casr_studio.project.steps import Scope, StepKind
from casr_studio.project.store import Store

_AUTOMATIC_KEYS = "123456789"
_BACKGROUND_KEY = "0"
_LONGEST_NAME = 10_000
_HIDDEN_HUES = 40  # Far enough along the colours that a group looks like no listed label.
_MOST_LABELS = 20_000

BLANK_ID = 0


def _checked(name: str) -> str:
    """Spell accents as imported files do, so that a typed name meets its own."""
    if not isinstance(name, str) or not name.strip() or len(name) > _LONGEST_NAME:
        raise InputError(f"A label needs a name of 1 to {_LONGEST_NAME:,} characters.")
    return composed(name)


class LabelSet:
    """The labels, in the order they were made."""

    def __init__(self, store: Store, history: History) -> None:
        self._store, self._history = store, history

    def __iter__(self) -> Iterator[Label]:
        rows = self._store.rows("SELECT * FROM labels WHERE merged_into IS NULL AND NOT hidden")
        for row in sorted(rows, key=lambda row: row["id"]):
            yield Label(
                *(row["id"], row["name"], row["colour"], row["key"]),
                background=bool(row["background"]),
                definition=row["definition"],
                category=row["category"],
            )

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
        return {BLANK_ID: BLANK} | {row[0]: row[1] for row in rows}

    @property
    def version(self) -> object:
        """A value that changes whenever an id may have come to mean another name."""
        return self._store.value("SELECT value FROM settings WHERE key = 'labels_version'")

    def outdate(self) -> None:
        self._store.write("REPLACE INTO settings VALUES ('labels_version', random())")

    def ids(self, names: Iterable[str], *, hidden: bool = False) -> dict[str, int]:
        """Return each name's id, making the labels that are new.

        A `hidden` label, such as a proposed group, is listed only once it is asked for unhidden.
        """
        wanted = dict.fromkeys(names)
        ids = {BLANK: BLANK_ID} if BLANK in wanted else {}
        wanted.pop(BLANK, None)
        if not wanted:
            return ids
        with self._store.transaction():
            rows = self._store.rows("SELECT * FROM labels WHERE merged_into IS NULL")
            known = {row["name"]: row for row in rows}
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

    def add(self, name: str, *more: str) -> Label:
        """Make the labels that are new, and return the first."""
        names = [_checked(own) for own in (name, *more)]
        with self._history.step(f"Add {listed(names)}"):
            self.ids(names)
        return self[names[0]]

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
            self._store.write("UPDATE labels SET key = '' WHERE key = ? AND name != ?", key, name)
            self._set(name, "key", key)

    def set_background(self, name: str, background: bool) -> None:
        """Choose whether Edit and F1 leave this label out."""
        with self._step(f"Mark {name} as {'background' if background else 'an action'}"):
            self._set(name, "background", background)

    def define(self, name: str, definition: str) -> None:
        """Say when a label applies."""
        with self._step(f"Define {name}"):
            self._set(name, "definition", definition)

    def merge(self, name: str, into: str) -> None:
        if name == into:
            raise InputError("A label cannot be merged into itself.")
        with self._step(f"Merge {name} into {into}"):
            self._store.write(
                "UPDATE labels SET merged_into = ?1, key = '' WHERE ?2 IN (id, merged_into)",
                *(self[into].id, self[name].id),
            )

    def remove(self, name: str) -> None:
        """Remove a label that people's tracks do not use."""
        with self._step(f"Remove {name}"):
            alike = "SELECT id FROM labels WHERE ?1 IN (id, merged_into)"
            if self._store.value(
                f"SELECT 1 FROM items JOIN tracks ON tracks.id = track WHERE label IN ({alike}) "
                "AND role != ?2",
                *(self[name].id, Role.PREDICTION),
            ):
                raise InputError(f"{name!r} is in use. Merge it into another label instead.")
            self._store.write(f"DELETE FROM labels WHERE id IN ({alike})", self[name].id)

    def undo(self) -> str | None:
        """Take back the last change to the labels, and return its description."""
        step = self._history.undo(Scope(StepKind.LABELS))
        return step.description if step else None

    def redo(self) -> str | None:
        step = self._history.redo(Scope(StepKind.LABELS))
        return step.description if step else None

    def _set(self, name: str, column: str, value: object) -> None:
        self._store.write(f"UPDATE labels SET {column} = ? WHERE id = ?", value, self[name].id)

    @contextmanager
    def _step(self, description: str) -> Iterator[None]:
        with self._history.step(description, StepKind.LABELS):
            yield
            self.outdate()

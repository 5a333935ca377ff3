"""The entries of a project's history."""

from enum import StrEnum
from typing import NamedTuple


class StepKind(StrEnum):
    EDIT = "edit"
    """Of one recording's tracks."""
    LABELS = "labels"
    OTHER = "other"


class Step(NamedTuple):
    """One entry of the history. `recording` and `frame` say where it happened."""

    number: int
    description: str
    frame: int | None
    recording: str | None
    undone: bool

    def __str__(self) -> str:
        return self.description + ("" if self.frame is None else f", at frame {self.frame:,}")


class Scope(NamedTuple):
    """Some of the steps: those of a kind and, for edits, of a recording's id."""

    kind: StepKind
    recording: int | None = None

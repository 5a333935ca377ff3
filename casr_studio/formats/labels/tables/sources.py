"""The columns that say who chose a row's label, and which frames nobody has seen.

Unseen frames are listed in a cell and get no row, since other programs count rows as behaviours.
"""

import re
from dataclasses import replace

import numpy as np

from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Track
from casr_studio.formats.events import UNLABELLED_WORD, Event, Events
from casr_studio.formats.parsing.table import Table

SOURCE, UNSEEN = "source", "unlabelled"
PERSON, MODEL = "person", "model"
_RANGE = re.compile(r"\[(\d{1,15}) to (\d{1,15})\)")


def source_column(table: Table) -> int | None:
    """Find a column of sources. Other tools use that heading for other things."""
    column = table.find(SOURCE)
    if column is None or not {text.lower() for text in table.texts(column)} & {PERSON, MODEL}:
        return None
    return column


def model_rows(table: Table, column: int) -> list[bool]:
    return [text.lower() == MODEL for text in table.texts(column)]


def unseen_events(table: Table, tracks: list[str]) -> tuple[Events, list[int]]:
    """Return the unseen spans in frames, and the row that lists each."""
    events, rows = [], []
    for row, cell in enumerate(table.texts(table.find(UNSEEN))):
        if not cell:
            continue
        if _RANGE.sub("", cell).strip():
            raise table.error(
                row, f"{cell[:40]!r} under {UNSEEN!r} is not a span of frames such as '[30 to 45)'."
            )
        for start, stop in _RANGE.findall(cell):
            events.append(Event(int(start), int(stop), UNLABELLED_WORD, tracks[row]))
            rows.append(row)
    return Events.of(events), rows


def rows_of(track: Track) -> tuple[Events, list[str]]:
    """Return a track's events, and for each the unseen spans that follow it."""
    nothing = Segmentation.from_segments(track.segmentation.length)
    suggested = track.suggested or nothing
    people, guesses = track.segmentation, nothing
    if suggested:
        people, guesses = people.overlaid(nothing, suggested), people.restricted(suggested)
    points = [Event(at, at, label, track.name, note) for at, label, note in track.points]
    guessed = Events.of_segments(guesses, track.name)
    guessed = replace(guessed, by_model=np.ones(len(guessed), bool))
    rows = Events.joined([Events.of_segments(people, track.name), guessed, Events.of(points)])
    rows = rows.take(np.argsort(rows.edges[0], kind="stable"))

    seen = track.seen.overlaid(track.segmentation, suggested) if suggested else track.seen
    unseen = seen.gaps()
    if not rows and len(seen) and len(unseen):
        rows = Events.of([Event(*seen[0][:2], "", track.name)])  # Only blank frames were seen.
    cells = [""] * len(rows)
    before = np.searchsorted(rows.edges[0], unseen.starts, side="right") - 1
    for index, (start, stop, *_) in zip(
        before.clip(0).tolist(), unseen if rows else (), strict=False
    ):
        cells[index] = f"{cells[index]} [{start} to {stop})".strip()
    return rows, cells

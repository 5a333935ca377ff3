"""The columns that say who chose a row's label, and which frames nobody has seen.

Unseen frames are listed in a cell and get no row, since other programs count rows as behaviours.
"""

import re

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


def rows_of(track: Track) -> list[tuple[Event, str, str]]:
    """Return each event with its source, and the unseen spans that follow it."""
    nothing = Segmentation.from_segments(track.segmentation.length)
    suggested = track.suggested or nothing
    people = track.segmentation.overlaid(nothing, suggested) if suggested else track.segmentation
    rows = [(event, PERSON) for event in Events.of_segments(people, track.name)]
    if suggested:
        guesses = track.segmentation.restricted(suggested)
        rows += [(event, MODEL) for event in Events.of_segments(guesses, track.name)]
    rows += [(Event(at, at, label, track.name, note), PERSON) for at, label, note in track.points]
    rows.sort(key=lambda row: row[0].start)

    seen = track.seen.overlaid(track.segmentation, suggested) if suggested else track.seen
    unseen = seen.gaps()
    if not rows and len(seen) and len(unseen):
        rows = [(Event(*seen[0][:2], "", track.name), PERSON)]  # Only blank frames were seen.
    cells = [""] * len(rows)
    before = np.searchsorted([event.start for event, _ in rows], unseen.starts, side="right") - 1
    for index, (start, stop, *_) in zip(
        before.clip(0).tolist(), unseen if rows else (), strict=False
    ):
        cells[index] = f"{cells[index]} [{start} to {stop})".strip()
    return [(event, source, cell) for (event, source), cell in zip(rows, cells, strict=True)]

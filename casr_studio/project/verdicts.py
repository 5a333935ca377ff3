"""What people said of clips in the gallery. A verdict by itself labels nothing."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from casr_studio.project.recording import Recording
from casr_studio.project.store import Store


class Said(StrEnum):
    REJECTED = "rejected"
    """It is not this label, whatever else it may be."""
    ACCEPTED = "accepted"
    CHECKED = "checked"
    """It already had this label, and a person has looked again."""


class Verdict(NamedTuple):
    number: int
    """Later verdicts have higher ones."""
    start: int
    stop: int
    said: Said


class Verdicts:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self, recording: Recording, tier: int, label_id: int, spans: Iterable[tuple[int, int, Said]]
    ) -> None:
        frames = len(recording)
        self._store.write_many(
            "INSERT INTO verdicts (recording, tier, label, length, start, stop, said) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((recording.id, tier, label_id, frames, *span) for span in spans),
        )

    def of(self, recording: Recording, tier: int, label_id: int) -> list[Verdict]:
        """List a label's verdicts on today's frames, which a later video may have changed."""
        rows = self._store.rows(
            "SELECT id, length, start, stop, said FROM verdicts "
            "WHERE recording = ? AND tier = ? AND label = ? ORDER BY id",
            *(recording.id, tier, label_id),
        )
        media, verdicts = recording.media, []
        lengths = filter(media.holds, {row["length"] for row in rows})
        edges = {length: media.timebase.step_edges(media.grid(length)) for length in lengths}
        for number, length, start, stop, said in rows:
            if length in edges:
                first, last = edges[length].take([start, stop], mode="clip").tolist()
                verdicts.append(Verdict(number, first, last, Said(said)))
        return verdicts

    def stamps(self) -> dict[str, tuple[object, ...]]:
        """Give each recording a value that changes with its verdicts, tracks or streams."""
        own = "WHERE recording = recordings.id)"
        rows = self._store.rows(
            f"SELECT name, id, frames, grids, blank_tiers, (SELECT sum(id) FROM verdicts {own}, "
            f"(SELECT group_concat(version) FROM tracks {own}, "
            f"(SELECT group_concat(place || details) FROM streams {own} FROM recordings"
        )
        return {row[0]: tuple(row[1:]) for row in rows}

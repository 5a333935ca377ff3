"""What figures are drawn from. Whatever is slow to get is a function, called when needed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from casr_studio.analysis.similarity import Loader
from casr_studio.core.errors import CasrError, InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND_NAMES
from casr_studio.core.progress import SILENT, Monitor
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase


class MissingError(CasrError):
    """A figure lacks something. The message says how to get it."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """A recording's tracks, on its frames. None of them is empty.

    `truth` names people's labels, or is ''. `seen` names the `predictions` whose run trained on
    this recording.
    """

    name: str
    timebase: Timebase
    tracks: Mapping[str, Segmentation]
    truth: str = ""
    predictions: tuple[str, ...] = ()
    seen: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class FigureData:
    """One recording, and the `collection` (a project or dataset) that it belongs to.

    `colours` gives the labels' order too. `adjacency` returns P̂ and C, and `usual` the
    transition counts of the training labels.
    """

    recording: Labelled
    colours: Mapping[str, str]
    collection: str
    recordings: Callable[[Monitor], Sequence[Labelled]]
    background: Collection[str] = BACKGROUND_NAMES
    features: Mapping[str, Loader] = field(default_factory=dict)
    adjacency: Callable[[], tuple[NDArray[Any], NDArray[Any]] | None] = lambda: None
    usual: Callable[[Monitor], Mapping[tuple[str, str], int]] = lambda _: {}


@dataclass(frozen=True, eq=False)
class Subject:
    """The data and a user's choices. An empty `track` lets each figure choose."""

    data: FigureData
    track: str = ""
    frames: tuple[int, int] | None = None
    whole_collection: bool = False
    monitor: Monitor = SILENT

    @property
    def title(self) -> str:
        return self.data.collection if self.whole_collection else self.data.recording.name

    @property
    def span(self) -> tuple[int, int]:
        recording = self.data.recording
        start, stop = self.frames or (0, recording.timebase.frames)
        if not 0 <= start < stop <= recording.timebase.frames:
            raise InputError(
                f"Frames {start:,} to {stop:,} are not a span of {recording.name}, "
                f"which has {recording.timebase.frames:,}."
            )
        return start, stop

    def recordings(self) -> Sequence[Labelled]:
        data = self.data
        recordings = data.recordings(self.monitor) if self.whole_collection else [data.recording]
        known = {name for recording in recordings for name in recording.tracks}
        if self.track and self.track not in known:
            hint = did_you_mean(self.track, known) or f" It has: {', '.join(sorted(known))}."
            raise InputError(f"{self.title} has no track {self.track!r}.{hint}")
        return recordings

    def labelled(self) -> list[tuple[Labelled, str]]:
        """Pair each recording with the chosen track, else what people labelled in it."""
        found = []
        for recording in self.recordings():
            name = self.track or recording.truth
            # Totals never mix a model's labels with people's unasked.
            if not name and not self.whole_collection:
                name = next(iter(recording.tracks), "")
            if name in recording.tracks:
                found.append((recording, name))
        if not found:
            raise MissingError(f"{self.title} has no labels yet. Label a span or import some.")
        return found

    def in_order(self, labels: Collection[str]) -> list[str]:
        return [name for name in dict.fromkeys([*self.data.colours, *labels]) if name in labels]

"""One video's labels as a file gives them, and how they land on a recording's frames."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.segmentation import Ints, Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role, Track
from casr_studio.core.words import counted
from casr_studio.formats.events import Events
from casr_studio.formats.lanes import Sorter
from casr_studio.formats.names import bare_name
from casr_studio.formats.options import ReadOptions

MOST_FRAMES = 20_000_000
_MOST_FRAMES_OFF = 32
_MOST_LEAD_SECONDS = 0.5
_LONGEST_SECONDS = 1e6


class Clock(Enum):
    """Where times start: with the file, as in any player, or with its first frame."""

    USUAL = auto()
    """Seconds count from the file's start, and frames from the first."""
    PLAYER = auto()
    FIRST_FRAME = auto()


class Placed(NamedTuple):
    """Tracks, and a sentence for each thing that was changed to make them."""

    tracks: tuple[Track, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Sheet:
    """The events of one video, in seconds or in frames counted from 0.

    Only per-frame formats have a `length`. `fps`, `duration_seconds` and `least_frames` are what
    the file says of its video, and serve only where the recording itself cannot.
    """

    file: str
    options: ReadOptions
    events: Events = field(repr=False)
    in_seconds: bool
    video_path: str = ""
    """The video as the file names it, with any folders."""
    length: int | None = None
    fps: float | None = None
    duration_seconds: float | None = None
    least_frames: int = 1
    notes: tuple[str, ...] = ()
    role: Role = Role.TRUTH
    gaps_blank: bool = True
    """Whether nothing happened between events, except in those labelled `UNLABELLED_WORD`."""
    observation: str = ""
    camera: int = 0
    """The sheets of an `observation`'s further cameras repeat its events, on their own clocks."""
    camera_seconds: float = 0
    """When this camera's clock starts, on the first camera's."""
    is_part: bool = False
    """Whether the files beside it give the same videos' other classes."""
    labels_may_be_videos: bool = False
    """Whether its labels stand where THUMOS names the videos, under no heading."""
    clock: Clock = Clock.USUAL
    counted_at: float | None = None
    """The rate at which the file says that it counts frames."""
    first_row_seconds: float | None = None
    """Where a log starts, whose clock may tell the time of day."""
    problem: str = ""
    """Why this video's labels cannot be read, though the file's others may."""

    @property
    def video(self) -> str | None:
        """The recording's name, where the file gives one."""
        return bare_name(self.video_path) or None

    @property
    def subject(self) -> str:
        """What messages call the sheet."""
        return f"{self.file} ({self.video})" if self.video else self.file

    @property
    def rate(self) -> float | None:
        """The frame rate of what `place` makes when it is given no timebase."""
        return self.options.fps or self.fps or (None if self.in_seconds else self.options.label_fps)

    def by_time(self) -> Sheet:
        """Return a per-frame sheet that lands on a timebase as its `label_fps` says."""
        if self.length is None or not self.options.label_fps:
            return self
        return replace(self, length=None, duration_seconds=self.length / self.options.label_fps)

    def place(self, timebase: Timebase | None) -> Placed:
        """Make tracks of the sheet's own `length` or, where it has none, of the timebase's."""
        return self.place_edges(self.edges(), timebase)

    def place_edges(self, edges: NDArray[np.float64], timebase: Timebase | None) -> Placed:
        """Place the events as if they had these starts and stops."""
        if self.problem:
            raise InputError(self.problem)
        notes = list(self.notes)
        is_movable = timebase is not None and timebase.frames == self.length
        if self.length is not None and self.options.offset and not is_movable:
            raise InputError(
                f"{self.file} has a label per row, and an offset moves such labels only on a "
                "video with as many frames. Leave it out, or give the rate of the rows."
            )
        if self.length is not None and not self.options.offset:
            return self._tracks(edges.clip(0, self.length).astype(np.int64), self.length, notes)

        label_fps = None if self.in_seconds else self._label_fps(timebase)
        if self.in_seconds or label_fps:
            edges = edges / (label_fps or 1)
            edges += self._offset(edges, timebase, notes)
            timebase = self._timed(timebase, edges)
            end, slack = timebase.duration_seconds, 0.5 / timebase.fps
            # A time midway between two frames goes to the later, whatever its last binary digit.
            frames = timebase.nearest_frames(edges + 1e-9)
        else:
            timebase = timebase or Timebase(
                self._checked_length(max(_extent(edges, self.events.real, 1), self.least_frames))
            )
            end, slack = timebase.frames, 0
            self._check_frames_fit(edges, timebase)
            frames = edges.clip(0, end).astype(np.int64)

        outside = (edges[0] > end + slack) | (edges[1] < -slack)
        outside |= (edges[0] < edges[1]) & ((edges[0] >= end) | (edges[1] <= 0))
        real = self.events.real
        if real.any() and outside[real].all():
            raise InputError(
                f"Every label in {self.subject} lies outside the recording's {timebase.frames:,} "
                "frames. Check that the files belong together, the unit of the times, and when "
                "their clock starts."
            )
        cut = ~outside & ((np.nan_to_num(edges[1], posinf=0) > end + slack) | (edges[0] < -slack))
        short = ~outside & (frames[0] == frames[1]) & (edges[0] < edges[1])
        for which, what in (
            (outside & real, f"outside the recording's {timebase.frames:,} frames, left out"),
            (cut & real, "partly outside the recording, cut to fit"),
            (short & real, "shorter than a frame, kept as point events"),
        ):
            if which.any():
                first = self.events[int(which.argmax())].label
                notes.append(
                    f"{self.subject}: {counted(which.sum(), 'label')} {what} ({first!r} first)."
                )
        frames[:, outside] = -1
        return self._tracks(frames, timebase.frames, notes)

    def edges(self) -> NDArray[np.float64]:
        """Return the starts and the stops, as two rows."""
        edges = self.events.edges
        wrong = ~((abs(edges[0]) < 1e15) & (edges[1] >= edges[0]))
        wrong |= (edges[1] >= 1e15) & np.isfinite(edges[1])
        if wrong.any():
            start, stop, label, *_ = self.events[int(wrong.argmax())]
            raise InputError(
                f"{self.subject}: {label!r} starts at {start:g} and stops at {stop:g}. Correct it."
            )
        return edges

    def _label_fps(self, timebase: Timebase | None) -> float | None:
        """Return the rate at which frames are counted, if they have to be placed by time."""
        if self.options.label_fps:
            return self.options.label_fps
        fps = self.rate if timebase is None or timebase.times is None else timebase.fps
        if self.counted_at and fps and abs(self.counted_at / fps - 1) > 0.02:
            return self.counted_at
        if self.options.offset and not fps:
            raise AmbiguousError(
                f"An offset in seconds needs the frame rate of {self.subject}.", "fps"
            )
        return fps if self.options.offset else None

    def _offset(
        self, seconds: NDArray[np.float64], timebase: Timebase | None, notes: list[str]
    ) -> float:
        """Return what to add to the file's times, so that they count from the first frame."""
        if self.options.offset is not None:
            return self.options.offset
        start, end = 0.0, _LONGEST_SECONDS
        if timebase is not None and timebase.times is not None:
            start, end = timebase.start_seconds, timebase.start_seconds + timebase.duration_seconds
        if self.first_row_seconds is not None:
            return -(self.first_row_seconds if self.first_row_seconds >= end else start)
        usual = Clock.PLAYER if self.in_seconds else Clock.FIRST_FRAME
        if not start or (usual if self.clock is Clock.USUAL else self.clock) is Clock.FIRST_FRAME:
            return 0
        starts, stops = seconds[:, self.events.real]
        early = stops < start - _MOST_LEAD_SECONDS
        # A log's clock may start anywhere, and its labels may count from its first row.
        if early.any() and early.all():
            notes.append(f"{self.subject}: its times were counted from the recording's start.")
            return 0
        if early.any() and starts.max() < end - start:
            raise AmbiguousError(
                f"The recording's clock starts at {start:g} s, and {self.subject} has labels both "
                "before and after that.",
                "offset",
                {f"{-start:.15g}": "They are on that clock", "0": "They count from its start"},
            )
        return -start

    def _timed(self, timebase: Timebase | None, seconds: NDArray[np.float64]) -> Timebase:
        if timebase is not None and timebase.times is not None:
            return timebase
        fps = self.rate if timebase is None else self.options.fps or self.fps
        if fps is None:
            raise AmbiguousError(
                f"{self.file} gives times, and the frame rate of {self.video or 'the recording'} "
                "is unknown. Add its video, or give the rate.",
                "fps",
            )
        if timebase is not None:
            return Timebase.uniform(timebase.frames, fps)
        frames = max(
            _extent(seconds, self.events.real, fps), (self.duration_seconds or 0) * fps + 0.5
        )
        return Timebase.uniform(self._checked_length(frames), fps)

    def _checked_length(self, frames: float) -> int:
        if not frames <= MOST_FRAMES:
            raise InputError(
                f"{self.file} runs to frame {frames:.3g}, past the limit of {MOST_FRAMES:,}. "
                "Check its last time and its unit."
            )
        return max(1, math.floor(frames))

    def _check_frames_fit(self, edges: NDArray[np.float64], timebase: Timebase) -> None:
        last = edges[np.isfinite(edges)].max(initial=0)
        if last > frames_allowed(timebase.frames):
            raise AmbiguousError(
                f"{self.subject} runs to frame {last:,.0f}, but the recording has "
                f"{timebase.frames:,}. Check that they belong together, or give the rate at "
                "which the file counts frames.",
                "label_fps",
            )

    def _tracks(self, frames: Ints, length: int, notes: list[str]) -> Placed:
        nothing = Segmentation.from_segments(length)
        empty = Track("", nothing, role=self.role, gaps_blank=self.gaps_blank)
        tracks = Sorter(self.file, empty, notes).tracks(self.events.at(frames.astype(float)))
        return Placed(tracks, tuple(notes))


def frames_allowed(frames: float) -> float:
    """Return how far labels may run on a recording whose features lost a few frames."""
    return frames + max(_MOST_FRAMES_OFF, frames / 50)


def _extent(edges: NDArray[np.float64], real: NDArray[np.bool_], fps: float) -> float:
    """Return the frames needed to hold every event, a last point included."""
    frames = edges * fps + 0.5
    return float(
        np.max(np.maximum(frames[0] + real, np.nan_to_num(frames[1], posinf=0)), initial=0)
    )

"""The one place where seconds, frames and feature steps convert."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Ints, Segmentation

# Windowed extractors such as I3D lose up to a window of frames at the end of a video.
_MOST_STEPS_LOST = 16
_LARGEST_OBVIOUS_STRIDE = 32

UNTIMED_FPS = 15
"""The rate at which a recording without times is played."""


def obvious_stride(steps: int, frames: int) -> float | None:
    """Return the frames per step if the lengths are equal, or whole multiples, but for a few."""
    if abs(frames - steps) <= min(_MOST_STEPS_LOST, max(1, frames // 10)):
        return 1
    longer, shorter = max(steps, frames), min(steps, frames)
    stride = round(longer / shorter)
    slack = max(stride - 1, min(_MOST_STEPS_LOST, longer // 50))
    # With few rows nearly any length is within a step of a multiple, which then tells nothing.
    fits = abs(longer - stride * shorter) <= (slack if shorter >= 4 * stride else 0)
    if fits and 1 < stride <= min(_LARGEST_OBVIOUS_STRIDE, shorter):
        return stride if frames > steps else 1 / stride
    return None


@dataclass(frozen=True)
class Grid:
    """How `steps` rows of features or labels lie on a recording's frames.

    A row lasts `frames_per_step` frames or, where it is set, 1 / `steps_per_second` seconds.
    """

    steps: int
    frames_per_step: float = 1.0
    steps_per_second: float | None = None
    start_seconds: float | None = None
    """When timed rows start, after the first frame. Without it they span the whole recording."""


@dataclass(frozen=True, eq=False)
class Timebase:
    """A recording's frames and, where known, their times.

    `times` has `frames + 1` entries: each frame's start in seconds from the first, then the end.
    """

    frames: int
    times: NDArray[np.float64] | None = None
    start_seconds: float = 0.0
    """When the first frame is shown, on the clock that players and other tools' files use."""

    @classmethod
    def uniform(cls, frames: int, fps: float) -> Timebase:
        return cls(frames, np.arange(frames + 1) / float(fps))

    @property
    def _known_times(self) -> NDArray[np.float64]:
        if self.times is None:
            raise AmbiguousError("The frame rate is unknown: add the video or give it.", "fps")
        return self.times

    @property
    def duration_seconds(self) -> float:
        return float(self._known_times[-1])

    @property
    def fps(self) -> float:
        """The mean frame rate."""
        return self.frames / self.duration_seconds

    def has_frames_of(self, other: Timebase) -> bool:
        """Tell whether two videos have the same frames, in number and in timing."""
        if self.frames != other.frames or self.times is None or other.times is None:
            return self.frames == other.frames
        # Another container rounds the same times to milliseconds.
        return bool(np.allclose(self.times[:-1], other.times[:-1], rtol=0, atol=0.002))

    def frames_in(self, seconds: float) -> int:
        """Return about how many frames are played in some time."""
        return round(seconds * (UNTIMED_FPS if self.times is None else self.fps))

    def seconds_in(self, frames: Any) -> Any:
        """Return about how long a number of frames, or each of an array of them, plays."""
        return frames / (UNTIMED_FPS if self.times is None else self.fps)

    def seconds(self, frames: ArrayLike) -> NDArray[np.float64]:
        """Return when each frame starts; `frames` itself gives the end."""
        return self._known_times[np.asarray(frames, np.int64)]

    def nearest_frames(self, seconds: ArrayLike) -> Ints:
        """Return the nearest frame starts, from 0 to `frames`. Saved times are rounded."""
        times = self._known_times
        return np.searchsorted((times[:-1] + times[1:]) / 2, seconds, side="right")

    def frame_shown_at(self, seconds: float) -> int:
        index = int(np.searchsorted(self._known_times, seconds + 1e-9, side="right")) - 1
        return min(max(index, 0), self.frames - 1)

    def step_edges(self, grid: Grid) -> Ints:
        """Return the frame at which each step starts, then the frame at which the last stops."""
        steps = np.arange(grid.steps + 1)
        if grid.steps_per_second is not None:
            edges = self.nearest_frames(steps / grid.steps_per_second + (grid.start_seconds or 0))
            if grid.start_seconds is None:
                edges[-1] = self.frames
            return edges
        frames = np.floor(steps * grid.frames_per_step + 0.5).astype(np.int64)
        return np.minimum(frames, self.frames)

    def steps_at(self, frames: ArrayLike, grid: Grid) -> Ints:
        """Return the step that holds each frame, or the nearest beyond the grid's ends."""
        index = np.searchsorted(self.step_edges(grid), frames, side="right") - 1
        return np.clip(index, 0, grid.steps - 1)

    def to_frames(
        self, segmentation: Segmentation, grid: Grid, exact: Ints | None = None
    ) -> Segmentation:
        """Move a segmentation of `grid`'s steps to the frames. Frames past it are unlabelled.

        A boundary that `to_steps` would have taken from one of the `exact` frames returns to it.
        """
        if grid == Grid(self.frames):
            return segmentation
        edges = self.step_edges(grid)
        if exact is not None:
            first = edges[0]
            inner = exact[(exact > first) & (exact < edges[-1])]
            steps = np.searchsorted(self._middle_frames(grid), inner)
            edges[steps[steps < grid.steps]] = inner[steps < grid.steps]
            edges = np.maximum.accumulate(np.append(first, edges[1:]))
        return segmentation.moved(
            self.frames, edges[segmentation.starts], edges[segmentation.stops]
        )

    def to_steps(self, segmentation: Segmentation, grid: Grid) -> Segmentation:
        """Give each step the label of its middle frame.

        An action that lies between two middles still gets a step, unless that is another's last.
        """
        if grid == Grid(self.frames):
            return segmentation
        edges, middles = self.step_edges(grid), self._middle_frames(grid)
        # Features that were made from the video may overhang its end by a few rows.
        if grid.start_seconds is None and (middles >= self.frames).sum() <= _MOST_STEPS_LOST:
            middles = np.minimum(middles, self.frames - 1)
        starts, stops = np.searchsorted(middles, [segmentation.starts, segmentation.stops])
        sampled = segmentation.moved(grid.steps, starts, stops)
        is_lost = (
            (starts == stops) & (segmentation.starts < edges[-1]) & (segmentation.stops > edges[0])
        )
        lost = segmentation.take(is_lost).without_blank()
        if not len(lost):
            return sampled
        steps = self.steps_at((lost.starts + lost.stops - 1) // 2, grid)
        room, rescued = np.append(sampled.stops - sampled.starts, grid.steps + 1), {}
        for step, owner, segment in zip(steps, sampled.indices_at(steps), lost, strict=True):
            if step not in rescued and (room[owner] > 1 or sampled.labels[owner] == BLANK):
                room[owner] -= 1
                rescued[step] = segment._replace(start=step, stop=step + 1)
        return sampled.overlaid(Segmentation.from_segments(grid.steps, rescued.values()))

    def _middle_frames(self, grid: Grid) -> Ints:
        """Return the frame in the middle of each step, which may lie outside the recording."""
        edges = self.step_edges(grid)
        middles = np.maximum(edges[:-1], (edges[:-1] + edges[1:] - 1) // 2)
        centres = np.arange(grid.steps) + 0.5
        if grid.steps_per_second is None:
            is_finer = grid.frames_per_step < 1
            return (centres * grid.frames_per_step).astype(np.int64) if is_finer else middles
        seconds = centres / grid.steps_per_second + (grid.start_seconds or 0)
        shown = np.searchsorted(self._known_times, seconds, side="right") - 1
        # A step's edges are rounded to frames, so they say little of one shorter than a frame.
        if grid.steps_per_second > 1.01 * self.fps:
            return shown
        return np.where((edges[1:] == 0) & (shown < 0), -1, middles)

    def align(self, steps: int, subject: str, how: str | None = None) -> Grid:
        """Lay `steps` rows on the frames, as the lengths suggest or as `how` says.

        `how` is 'stretch' or 'start'. `subject` names the rows' file in the question.
        """
        if how == "stretch":
            return Grid(steps, self.frames / steps)
        if how == "start":
            return Grid(steps)
        if how is not None:
            raise InputError(f"Unknown alignment {how!r}: use 'stretch' or 'start'.")
        if stride := obvious_stride(steps, self.frames):
            return Grid(steps, stride)
        raise AmbiguousError(
            f"{subject} has {steps:,} rows, which do not fit the recording's {self.frames:,} "
            "frames. Check that the files belong together, or choose how to align them.",
            "align",
            {
                "stretch": f"Spread the rows evenly, {self.frames / steps:.3g} frames each",
                "start": "One row per frame from the start",
            },
        )

    def describe(self, grid: Grid) -> str:
        """Say how a grid lies on the frames, and what it leaves uncovered."""
        if grid.steps_per_second is not None:
            start = f", from {grid.start_seconds:g} s" if grid.start_seconds else ""
            return f"{grid.steps:,} rows, {grid.steps_per_second:g} a second{start}"
        stride = grid.frames_per_step
        text = f"{grid.steps:,} rows, one per {'frame' if stride == 1 else f'{stride:.4g} frames'}"
        spare = self.frames - round(grid.steps * stride)
        if spare > 0:
            return f"{text}; the last {spare:,} of {self.frames:,} frames have none"
        if -spare >= stride:
            return f"{text}; {round(-spare / stride):,} lie past the {self.frames:,} frames"
        return text

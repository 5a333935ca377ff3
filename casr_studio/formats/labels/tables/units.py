"""Tables that do not say how they count: what their numbers show, and the questions left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError
from casr_studio.core.timebase import Timebase
from casr_studio.formats.events import Events
from casr_studio.formats.lanes import indices_by_text
from casr_studio.formats.sheet import Clock, Placed, Sheet, frames_allowed

SECONDS_PER = {"seconds": 1.0, "milliseconds": 0.001, "minutes": 60.0}
_LONGEST_OBVIOUS_SECONDS = 4 * 3600
_ROUNDED_SECONDS = 0.051


class Numbering(NamedTuple):
    """The number of the first frame, and whether an end is its segment's last frame."""

    base: int | None = None
    inclusive: bool | None = None


def shown_ends(videos: Sequence[Events]) -> bool | None:
    """Tell from how neighbours meet whether ends are inclusive: 1-30, 31-60 or 0-30, 30-60."""
    steps: list[float] = []
    for events in videos:
        for own in indices_by_text(events.tracks).values():
            starts, stops = events.edges[:, own[np.lexsort(events.edges[::-1, own])]]
            steps += (starts[1:] - stops[:-1]).tolist()
    inclusive, exclusive = steps.count(1), steps.count(0)
    if 3 * max(inclusive, exclusive) < len(steps):
        return None
    return True if inclusive > 3 * exclusive else False if exclusive > 3 * inclusive else None


@dataclass(frozen=True)
class TypedSheet(Sheet):
    """Events as a table spells them, in one of `units`. `first` is the file's smallest start."""

    units: tuple[str, ...] = ("frames", "seconds", "milliseconds")
    numbering: Numbering = field(default_factory=Numbering)
    first: float = 0
    is_ours: bool = False

    def place(self, timebase: Timebase | None) -> Placed:
        unit = self.units[0] if len(self.units) == 1 else self.options.unit
        notes = self.notes
        counts_frames = self.options.label_fps or {self.options.base, self.numbering.base} != {None}
        if unit is None and "frames" in self.units and counts_frames:
            unit = "frames"
        elif unit is None:
            unit = self._evident_unit(timebase)
            if "frames" in self.units or unit != "seconds":
                notes += (f"{self.file} does not give its unit, and was read in {unit}.",)
        if unit == "frames":
            base, inclusive = self._numbering(timebase)
            edges = self.edges() - [[base], [base - inclusive]]
            self._check_rate(edges, timebase)
            if base or inclusive:
                ends = "inclusive" if inclusive else "exclusive"
                notes += (f"{self.file} counts frames from {base}, with {ends} ends.",)
        else:
            edges = self.edges() * SECONDS_PER[unit]
        return _plain(self, in_seconds=unit != "frames", notes=notes).place_edges(edges, timebase)

    def _check_rate(self, edges: NDArray[np.float64], timebase: Timebase | None) -> None:
        """Ask where unbroken labels stop as they would if counted at a fraction of the rate."""
        if self.options.label_fps or self.is_ours or timebase is None or timebase.times is None:
            return
        starts, stops = edges[:, self.events.real]
        if self.length or len(starts) < 2 or not 0 < stops.max() < np.inf:
            return
        is_unbroken = (stops - starts).sum() >= 0.8 * (stops.max() - starts.min())
        fraction = int(timebase.frames // stops.max())
        if is_unbroken and 2 <= fraction <= 4 and fraction * stops.max() >= 0.94 * timebase.frames:
            raise AmbiguousError(
                f"{self.subject} stops at frame {stops.max():,.0f} of {timebase.frames:,}, so it "
                "may count frames at a lower rate than the video's.",
                "label_fps",
                {
                    f"{rate:.7g}": f"The labels end at {stops.max() / rate:.1f} s"
                    for rate in (timebase.fps / fraction, timebase.fps)
                },
            )

    def _evident_unit(self, timebase: Timebase | None) -> str:
        edges = self.edges()
        last = edges[np.isfinite(edges)].max()
        fps = self.options.fps
        ends: dict[str, float] = {}
        if timebase is not None:
            ends["frames"] = timebase.frames
            if timebase.times is not None or fps:
                ends["seconds"] = (
                    timebase.frames / fps
                    if timebase.times is None and fps
                    else timebase.duration_seconds
                )
                ends["milliseconds"] = 1000 * ends["seconds"]
        room = {
            unit: frames_allowed(end) if unit == "frames" else 1.02 * end + 1
            for unit, end in ends.items()
        }
        if timebase is not None and timebase.start_seconds and "seconds" in room:
            room["seconds"] += timebase.start_seconds
            room["milliseconds"] += 1000 * timebase.start_seconds
        possible = [unit for unit in self.units if last <= room.get(unit, np.inf)]
        reaching = [unit for unit in possible if unit in ends and last >= 0.9 * ends[unit] - 1]
        if "frames" not in self.units:
            limit = _LONGEST_OBVIOUS_SECONDS if timebase is None else room.get("seconds", np.inf)
            if np.median(edges[0]) <= limit and last <= 10 * limit:
                return "seconds"
        elif "seconds" not in possible:
            if "frames" in possible or (self.numbering.inclusive and not reaching):
                return "frames"
        elif "seconds" not in ends and self.numbering.inclusive and self.first >= 1:
            return "frames"  # Datasets write 1-30, 31-60; people who count seconds start at 0.
        if len(reaching) == 1:
            return reaching[0]
        start, stop, label, *_ = self.events[int(np.where(self.events.real, edges[1], 0).argmax())]
        raise AmbiguousError(
            f"{self.file} does not say what unit its numbers are in.",
            "unit",
            {
                unit: f"The last label, {label!r}, runs from {start:,.0f} to {stop:,.0f} {unit}"
                + (f" of {ends[unit]:,.0f}" if unit in ends else "")
                for unit in self.units
            },
        )

    def _numbering(self, timebase: Timebase | None) -> tuple[int, bool]:
        base, inclusive = self.numbering
        start, stop, label, *_ = self.events[0]
        if self.options.ends is not None:
            inclusive = self.options.ends == "inclusive"
        if inclusive is None:
            raise AmbiguousError(
                f"{self.file} does not show whether a segment includes the frame that ends it.",
                "ends",
                {
                    ends: f"{label!r}, {start:.0f} to {stop:.0f}, lasts {frames:.0f} frames"
                    for ends, frames in (
                        ("exclusive", stop - start),
                        ("inclusive", stop - start + 1),
                    )
                },
            )
        if self.options.base is not None:
            return self.options.base, inclusive
        if base is not None:
            return base, inclusive
        if self.first <= 0 or (not inclusive and self.first > 1):
            return 0, inclusive
        if inclusive and (self.first == 1 or (timebase and self.edges().max() == timebase.frames)):
            return 1, inclusive
        raise AmbiguousError(
            f"{self.file} does not show whether it counts frames from 0 or from 1.",
            "base",
            {str(n): f"{label!r} starts after {start - n:,.0f} frames" for n in (0, 1)},
        )


@dataclass(frozen=True)
class TwiceTimedSheet(Sheet):
    """Events in frames, with their `seconds` (two rows, NaN where unknown) to check them by.

    Unseen spans come last, and have no seconds.
    """

    seconds: NDArray[np.float64] = field(
        default_factory=lambda: np.zeros((2, 0)), repr=False, compare=False
    )

    def place(self, timebase: Timebase | None) -> Placed:
        frames, unseen = np.split(self.edges(), [self.seconds.shape[1]], axis=1)
        unit = self.options.unit
        if unit == "seconds":
            in_seconds = _plain(self, in_seconds=True, clock=Clock.FIRST_FRAME)
            if np.isnan(self.seconds).any():
                raise AmbiguousError(
                    f"{self.file} has rows without seconds.",
                    "unit",
                    {"frames": "Use the frame columns"},
                )
            seconds_each = self.seconds.max(initial=0) / frames.max(initial=1)
            return in_seconds.place_edges(
                np.hstack([self.seconds, unseen * seconds_each]), timebase
            )
        if unit is None and not self.options.label_fps:
            if timebase is not None and timebase.times is not None:
                beyond = np.maximum(frames - timebase.frames, 0) / timebase.fps
                self._check(frames, timebase.seconds(frames.clip(0, timebase.frames)) + beyond)
            elif self.options.fps:
                self._check(frames, frames / self.options.fps)
        return super().place(timebase)

    def _check(self, frames: NDArray[np.float64], times: NDArray[np.float64]) -> None:
        differing = (abs(times - self.seconds) > _ROUNDED_SECONDS).any(axis=0)
        if differing.any():
            row = int(differing.argmax())
            label = self.events[row].label
            raise AmbiguousError(
                f"The frames and seconds in {self.file} disagree on this recording: the table was "
                "made at another frame rate, or only one of the two was edited.",
                "unit",
                {
                    unit: f"{label!r} runs from {edges[0, row]:.2f} s to {edges[1, row]:.2f} s"
                    for unit, edges in (("frames", times), ("seconds", self.seconds))
                },
            )


def steady_rate(frames: NDArray[np.float64], seconds: NDArray[np.float64]) -> float | None:
    """Return the one frame rate that explains these times, if there is one."""
    if not frames.size or not seconds.min() >= 0 or seconds.max() <= 0 or frames.max() <= 0:
        return None
    measured = float(frames.max() / seconds.max())
    for rate in (round(measured), round(measured * 1.001) / 1.001, measured):
        if rate and np.allclose(frames / rate, seconds, rtol=0, atol=2e-6):
            return float(rate)
    return None


def _plain(sheet: Sheet, **changes: Any) -> Sheet:
    return replace(Sheet(*(getattr(sheet, part.name) for part in fields(Sheet))), **changes)

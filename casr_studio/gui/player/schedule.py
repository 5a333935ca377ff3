"""Which frame to show when."""

from collections.abc import Iterator
from typing import NamedTuple

from casr_studio.core.timebase import Timebase


class Cue(NamedTuple):
    """A frame is due `seconds` after playing starts. The sound `jumps` at the start of a loop."""

    seconds: float
    frame: int
    jumps: bool = False


def cues(
    timebase: Timebase, frame: int, speed: float, loop: tuple[int, int] | None
) -> Iterator[Cue]:
    """Play from a frame to either end or, once inside it, round a half-open loop.

    Frames that come faster than a screen can show them are left out.
    """
    least_seconds = 1 / 64 if abs(speed) <= 2 else 1 / 30
    due, jumps = 0.0, False
    while True:
        yield Cue(due, frame, jumps)
        looping = loop is not None and loop[0] <= frame < loop[1]
        first, stop = loop if loop and looping else (0, timebase.frames)
        start, end = timebase.seconds([frame, frame + 1]).tolist()
        jumps = frame == (stop - 1 if speed > 0 else first)
        if jumps and not looping:
            return
        if jumps:
            frame, lasts = first if speed > 0 else stop - 1, end - start
        else:
            aim = timebase.frame_shown_at((start + end) / 2 + speed * least_seconds)
            if speed > 0:
                frame = min(max(aim, frame + 1), stop - 1)
                lasts = float(timebase.seconds(frame)) - start
            else:
                frame = max(min(aim, frame - 1), first)
                lasts = end - float(timebase.seconds(frame + 1))
        due += lasts / abs(speed)

"""Where a table's rows lie, by the frame numbers or times that it gives them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.layout import CLOCKS, NAMED_CLOCKS, Layout
from casr_studio.formats.parsing.table import key_of

Floats = NDArray[np.float64]

_PER_SECOND = {"s": 1.0, "m": 1e3, "u": 1e6, "μ": 1e6, "n": 1e9}
_UNITS_PER_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "minutes": 1 / 60}
_MOST_DRIFT_SECONDS = 0.25


class Clock(NamedTuple):
    """Each row's time and, where it is known, how many of its units make a second."""

    times: Floats
    per_second: float | None


def clock_of(layout: Layout, column: int, times: Floats, *, extend: bool) -> Clock | None:
    """Fill a column's empty cells. At its ends they repeat, or with `extend` keep its pace."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < 2 or np.ptp(times[known]) == 0:
        return None
    rows = np.arange(len(times))
    pace = np.median(np.diff(times[known]) / np.diff(known)) if extend else 0
    times = np.interp(rows, known, times[known]) + pace * (rows - rows.clip(known[0], known[-1]))
    key, per_second = key_of(layout.header[column]), None
    if clock := CLOCKS.fullmatch(key) or NAMED_CLOCKS.fullmatch(key):
        unit = clock["unit"] or ("m" if "millis" in key else "s" if "seconds" in key else "")
        if unit:
            per_second = _PER_SECOND[unit[0]]
        elif times.min() > 1e9:  # Since 1970, in seconds or a thousandth of the last unit.
            per_second = 1000.0 ** math.floor(math.log10(times.min()) / 3 - 3)
        elif np.median(abs(np.diff(times))) < 1 or (extend and ":" in layout.sample[-1][column]):
            per_second = 1.0
    elif extend:
        per_second = _UNITS_PER_SECOND.get(columns.moment_unit(key) or "")
    return Clock(times, per_second)


def counted_positions(times: Floats, *, fill: bool) -> Floats:
    """Give rising times a step each and, with `fill`, leave room for those that are missing."""
    steps = np.diff(times)
    step = float(np.median(steps))
    if step <= 0 or not fill:
        return np.arange(len(times), dtype=float)
    return np.append(0, np.cumsum(np.where(steps > 1.75 * step, np.round(steps / step), 1)))


def without_drift(positions: Floats, seconds: Floats, rate: float) -> Floats:
    """Place rows by their times where a changing pace would put them far from these."""
    exact = (seconds - seconds[0]) * rate
    drifts = abs(exact - positions).max() > max(2, _MOST_DRIFT_SECONDS * rate)
    return exact if drifts and (np.diff(seconds) > 0).all() else positions


def from_zero(heading: str, frames: Floats) -> Floats:
    """Count frames from 0. Trackers do so already; any other count that starts at 1 does not."""
    is_trackers = key_of(heading) in ("frameidx", "coords", "scorer")
    return frames - 1 if not is_trackers and len(frames) and frames.min() == 1 else frames


def filled(values: NDArray[np.floating], positions: Floats, steps: int) -> NDArray[np.float32]:
    """Return `steps` rows from rows at rising `positions`, interpolating over NaN and gaps."""
    rows = np.zeros((steps, values.shape[1]), np.float32)
    with np.errstate(over="ignore"):
        for column, known in enumerate(~np.isnan(values.T)):
            if known.any():
                rows[:, column] = np.interp(
                    np.arange(steps), positions[known], values[known, column]
                )
    return rows

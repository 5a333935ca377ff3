"""When the rows of a table are: which columns give their times, and in what unit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import AmbiguousError
from casr_studio.formats.labels.tables.units import SECONDS_PER
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Table
from casr_studio.formats.parsing.times import grouping_mark, is_timecode, names_its_unit

_PREFERRED = ("seconds", "milliseconds", "time", "minutes", "frames", "")
_NOT_SECONDS = ("milliseconds", "minutes", "frames")


class Span(NamedTuple):
    """The columns that give each row's extent. `unit` is 'time' or '' if the headings omit it."""

    start: int
    end: int
    unit: str
    is_duration: bool = False
    end_unit: str = ""
    """The unit of a duration whose heading gives another than the start's."""


def span_of(keys: list[str]) -> Span | None:
    starts = columns.edge_columns(keys, "start")
    if (
        not starts
        and any("duration" in key for key in keys)
        and set(keys) & set(columns.SURE_LABEL)
    ):
        moment = columns.moment_column(keys)
        starts = {moment[1]: moment[0]} if moment and keys[moment[0]] else {}
    for edge in ("stop", "duration") if starts else ():
        ends = columns.edge_columns(keys, edge)
        pairs = [(unit, unit) for unit in _PREFERRED]
        pairs += [
            pair
            for unit in _PREFERRED
            for vague in ("time", "")
            for pair in ((unit, vague), (vague, unit))
        ]
        for start, end in pairs:
            if start in starts and end in ends:
                if edge == "duration" and start in ("time", "") and end in _NOT_SECONDS:
                    return Span(starts[start], ends[end], start, True, end)
                unit = min(start, end, key=lambda unit: unit in ("time", ""))
                return Span(starts[start], ends[end], unit, edge == "duration")
    if starts and (ends := columns.edge_columns(keys, "duration")):
        start, end = (min(found, key=_PREFERRED.index) for found in (starts, ends))
        return Span(starts[start], ends[end], start, True, end)
    return None


def read_edges(
    source: Source, table: Table, span: Span
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """Return the starts and stops as two rows, and the units that they could be in."""
    # Only the spelling of a number shows a clock time, or a mark that may group thousands.
    known = [table.plain_numbers(column) for column in (span.start, span.end)]
    is_clear = all(v is not None and (v.dtype.kind == "i" or span.unit == "seconds") for v in known)
    cells = ["0"] if is_clear else table.cells(span.start) + table.cells(span.end)
    fps, unit = source.options.label_fps, span.unit
    if is_timecode(cells[0]) and not fps:
        raise AmbiguousError(
            f"{table.file} has timecodes such as {cells[0].strip()}, which count frames at a "
            "rate that it does not give.",
            "label_fps",
        )
    scale = 1.0
    if span.end_unit and not names_its_unit(table.cells(span.end)):
        unit = _start_unit(source, table, span)
        scale = _duration_scale(source, table, unit, span.end_unit)
    elif names_its_unit(cells):
        unit = "seconds"
    elif unit in ("time", ""):
        unit = source.options.unit or unit

    def read_with(grouping: str) -> NDArray[np.float64]:
        starts = table.numbers(span.start, grouping=grouping, fps=fps)
        ends = table.numbers(span.end, blanks=True, grouping=grouping, fps=fps)
        with np.errstate(over="ignore"):
            if scale != 1:
                ends = np.round(ends * scale) if unit == "frames" else ends * scale
            return np.stack(
                [starts, np.where(np.isnan(ends), starts, ends + starts * span.is_duration)]
            )

    mark, sure = grouping_mark(cells)
    edges = read_with(mark if sure else "")
    if mark and not sure:
        unmarked = [cell for cell in cells if mark not in cell and cell.strip(" 0")]
        counts = unit in ("frames", "milliseconds") and (unmarked or (edges % 1).any())
        if counts or (edges[1] < edges[0]).any():
            edges = read_with(mark)
        elif unit in ("time", "") and (mark == "," or unmarked):
            example = next(cell.strip() for cell in cells if mark in cell)
            whole = example.replace(mark, "")
            raise AmbiguousError(
                f"{table.file} has numbers such as {example}, whose mark may be a decimal mark or "
                "may group thousands.",
                "unit",
                {
                    "seconds": f"{example.replace(mark, '.')} s",
                    "frames": f"Frame {whole}",
                    "milliseconds": f"{whole} ms",
                },
            )

    with np.errstate(invalid="ignore"):
        fractional = (edges % 1 != 0).any(axis=0)
    for wrong, cause in (
        (edges[1] < edges[0], "ends before it starts"),
        (fractional & (unit == "frames"), "has a frame number that is not whole"),
    ):
        if wrong.any():
            row = table.rows[index := int(wrong.argmax())]
            spelled = f"{row[span.start].strip()} to {row[span.end].strip()}"
            raise table.error(index, f"the segment {spelled} {cause}. Correct it.")
    if unit not in ("time", ""):
        return edges, (unit,)
    if fractional.any():
        return edges, ("seconds", "milliseconds")
    return edges, ("frames", "seconds", "milliseconds")[bool(unit) :]


def _start_unit(source: Source, table: Table, span: Span) -> str:
    """Tell the unit of starts, beside durations whose heading gives theirs."""
    cells = table.cells(span.start)
    if names_its_unit(cells):
        return "seconds"
    if span.unit not in ("time", ""):
        return span.unit
    if source.options.unit:
        return source.options.unit
    starts = table.numbers(span.start)
    if span.end_unit == "minutes" or not (starts % 1).any():
        return span.end_unit
    if span.end_unit == "frames":
        return "seconds"
    raise AmbiguousError(
        f"{table.file} gives its durations in milliseconds, and its starts in no unit.",
        "unit",
        {
            unit: f"The last starts at {starts.max():g} {unit}"
            for unit in ("seconds", span.end_unit)
        },
    )


def _duration_scale(source: Source, table: Table, unit: str, duration_unit: str) -> float:
    """Return how many of the starts' `unit` make one of the durations'."""
    if unit == duration_unit:
        return 1
    seconds_per = dict(SECONDS_PER)
    if source.options.label_fps:
        seconds_per["frames"] = 1 / source.options.label_fps
    elif "frames" in (unit, duration_unit):
        raise AmbiguousError(
            f"{table.file} has starts in {unit} and durations in {duration_unit}, and does not "
            "give its frame rate.",
            "label_fps",
        )
    return seconds_per[duration_unit] / seconds_per[unit]

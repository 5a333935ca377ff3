"""Edits to a segmentation, as pure functions."""

from typing import NamedTuple

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Segment, Segmentation

_MARKED = "marked"


class Edit(NamedTuple):
    """The result of an edit, and a mask of the frames that the person thereby settled."""

    segmentation: Segmentation
    touched: Segmentation


def mask(length: int, start: int, stop: int) -> Segmentation:
    """Return a mask: a segmentation whose labelled frames are `[start, stop)`."""
    if not 0 <= start < stop <= length:
        raise InputError(f"Frames [{start}, {stop}) are no span of the {length:,} frames.")
    return Segmentation.from_segments(length, [Segment(start, stop, _MARKED)])


def mask_of(segmentation: Segmentation) -> Segmentation:
    """Return the mask of a segmentation's labelled frames."""
    count = len(segmentation)
    labels, notes = np.full(count, _MARKED, object), np.full(count, "", object)
    length, starts, stops = segmentation.length, segmentation.starts, segmentation.stops
    return Segmentation(length, starts, stops, labels, notes).merged()


def union(first: Segmentation, second: Segmentation) -> Segmentation:
    """Return the mask of the frames that either labels."""
    return mask_of(first.overlaid(second))


def without(segmentation: Segmentation, where: Segmentation) -> Segmentation:
    """Unlabel the frames that `where` labels."""
    return segmentation.overlaid(Segmentation.from_segments(segmentation.length), where)


def layered(base: Segmentation, top: Segmentation, where: Segmentation) -> Segmentation:
    """Lay `top` over `base` on the mask `where`, joining equal labels that meet at its edges."""
    seams = np.setdiff1d(where.boundaries, base.cuts, assume_unique=True)
    return base.overlaid(top, where).merged(seams)


def span_at(segmentation: Segmentation, frame: int) -> tuple[int, int]:
    """Return the segment or gap that holds a frame."""
    mask(segmentation.length, frame, frame + 1)
    edges = segmentation.boundaries
    index = int(np.searchsorted(edges, frame, side="right"))
    return int(edges[index - 1]), int(edges[index])


def _segment_at(segmentation: Segmentation, frame: int) -> Segment:
    index = segmentation.index_at(frame)
    if index is None or segmentation.labels[index] == BLANK:
        raise InputError(f"There is no segment at frame {frame:,}.")
    return segmentation[index]


def _replace(segmentation: Segmentation, start: int, stop: int, *segments: Segment) -> Edit:
    span = mask(segmentation.length, start, stop)
    top = Segmentation.from_segments(segmentation.length, segments)
    return Edit(segmentation.overlaid(top, span), span)


def paint(segmentation: Segmentation, start: int, stop: int, label: str | None) -> Edit:
    """Label `[start, stop)`, merging with equal neighbours. None unlabels it.

    The notes of segments that are painted over whole carry over.
    """
    if label is None:
        return _replace(segmentation, start, stop)
    covered = (segmentation.starts >= start) & (segmentation.stops <= stop)
    note = "; ".join(dict.fromkeys(filter(None, segmentation.notes[covered])))
    painted, span = _replace(segmentation, start, stop, Segment(start, stop, label, note))
    return Edit(painted.merged([start, stop]), span)


def relabel(segmentation: Segmentation, where: Segmentation, label: str) -> Edit:
    """Give the frames of the mask `where` one label, merging with equal neighbours.

    Segments that lie within the mask keep their notes and the cuts between them.
    """
    inside = segmentation.gaps_blanked().restricted(where)
    relabelled = segmentation.overlaid(inside.renamed(dict.fromkeys(inside.names, label)))
    return Edit(relabelled.merged(np.setdiff1d(inside.boundaries, inside.cuts)), where)


def accept(segmentation: Segmentation, where: Segmentation) -> Edit:
    """Settle the frames of the mask `where` as they are. Those without a label become blank."""
    if len(gaps := without(where, segmentation)):
        segmentation = relabel(segmentation, gaps, BLANK).segmentation
    return Edit(segmentation, where)


def annotate(segmentation: Segmentation, frame: int, note: str) -> Edit:
    segment = _segment_at(segmentation, frame)
    return _replace(segmentation, segment.start, segment.stop, segment._replace(note=note))


def split(segmentation: Segmentation, frame: int) -> Edit:
    """Cut a segment in two, so that the second starts at `frame`."""
    whole = _segment_at(segmentation, frame)
    if frame == whole.start:
        raise InputError(f"A segment already starts at frame {frame:,}.")
    halves = whole._replace(stop=frame), Segment(frame, whole.stop, whole.label)
    return _replace(segmentation, whole.start, whole.stop, *halves)


def merge(segmentation: Segmentation, frame: int) -> Edit:
    """Extend the segment at `frame` over the next one, and any gap between them."""
    first = _segment_at(segmentation, frame)
    labelled = segmentation.without_blank()
    following = int(np.searchsorted(labelled.starts, first.stop))
    if following == len(labelled):
        raise InputError("There is no later segment to merge with.")
    return paint(segmentation, first.start, labelled[following].stop, first.label)


def move_boundary(segmentation: Segmentation, boundary: int, frame: int) -> Edit:
    """Move a boundary to `frame`, at most as far as the boundaries beside it.

    This settles the frames that change and one on each side of them, and no more: the person
    has not looked at the two segments' other ends.
    """
    edges, length = segmentation.boundaries, segmentation.length
    if boundary not in edges:
        raise InputError(f"There is no boundary at frame {boundary:,}.")
    index = int(np.searchsorted(edges, boundary))
    frame = int(np.clip(frame, edges[max(index - 1, 0)], edges[min(index + 1, len(edges) - 1)]))
    starts = np.where(segmentation.starts == boundary, frame, segmentation.starts)
    stops = np.where(segmentation.stops == boundary, frame, segmentation.stops)
    moved = segmentation.moved(length, starts, stops)
    if len(moved) < len(segmentation):
        moved = moved.merged([frame])
    start, stop = max(min(boundary, frame) - 1, 0), min(max(boundary, frame) + 1, length)
    return Edit(moved, mask(length, start, stop))

"""Labelling in time order, where a label's key means "this starts here"."""

from dataclasses import replace

from casr_studio.core import edits
from casr_studio.core.corrections import Corrections
from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Segmentation


def running_span(layers: Corrections, frame: int) -> tuple[int, int, str] | None:
    """Return the frames before `frame` that the running label has swept over, and that label.

    It runs over suggestions and blank frames, and stops at people's next segment.
    """
    if not layers.track.filling.running or layers.open_end is None:
        return None
    start, label = layers.open_end
    labelled = layers.locked.without_blank()
    if frame <= start or labelled.index_at(start) is not None:
        return None
    return start, min(frame, edits.span_at(labelled, start)[1]), label


def run_until(layers: Corrections, frame: int) -> Corrections:
    """Settle what the running label has swept over."""
    span = running_span(layers, frame)
    return layers.edited(edits.paint(layers.shown, *span)) if span else layers


def accept_until(layers: Corrections, frame: int, watched: Segmentation) -> Corrections:
    """Settle the frames before `frame` that the mask `watched` holds, as they were shown."""
    layers = run_until(layers, frame)
    passed = edits.without(watched.resized(frame).resized(watched.length), layers.settled)
    return layers.edited(edits.accept(layers.shown, passed)) if len(passed) else layers


def follow_suggestions(layers: Corrections) -> Corrections:
    """End the running label, if there are suggestions to take over from it."""
    running = layers.track.filling.running and not len(layers.suggestion)
    return _with_onset(layers, layers.track.filling.onset, running)


def start_label(
    layers: Corrections, frame: int, label: str, watched: Segmentation, playing: bool = False
) -> Corrections:
    """Start a label, or blank, at a frame: move its nearby boundary there, or make one.

    The running label ends there, and the `watched` frames before it are accepted. No frame after
    it becomes reviewed; one that already is takes the label, up to its segment's end.

    The label then runs, unless it only denies a suggestion: the label before that one goes on.
    """
    too_early = _boundary_too_early(layers, frame, label, watched, playing)
    runs = too_early is None or not _is_first_denial(layers, too_early, label)
    held = layers.locked.without_blank()
    stop = frame + 1 if held.index_at(frame) is None else edits.span_at(held, frame)[1]
    layers = accept_until(layers, frame, watched)
    if too_early is not None:
        earlier = layers.shown.label_at(too_early - 1)
        layers = layers.edited(edits.paint(layers.shown, too_early, frame, earlier))
    edit = edits.paint(layers.shown, frame, stop, label)
    if label != BLANK and too_early is None and layers.locked.label_at(frame - 1) == label:
        repeated = edits.split(edit.segmentation, frame).segmentation
        edit = edits.Edit(repeated, edits.mask(repeated.length, frame - 1, stop))
    return _with_onset(layers.edited(edit), frame, runs)


def start_label_late(
    layers: Corrections, frame: int, playhead: int, label: str, watched: Segmentation
) -> Corrections:
    """Start a label at `frame` by a key that came at `playhead`.

    It denies a suggestion that began about then, or hands back to one that agrees with it.
    """
    start = edits.span_at(layers.shown, playhead)[0]
    is_open = layers.settled.index_at(start) is None and not running_span(layers, playhead)
    if is_open and max(1, frame) <= start < playhead and layers.shown.label_at(start - 1) == label:
        return start_label(layers, start + 1, label, watched, playing=True)
    layers = start_label(layers, frame, label, watched, playing=True)
    return follow_suggestions(layers) if layers.suggestion.label_at(playhead) == label else layers


def relabel_so_far(layers: Corrections, start: int, frame: int, label: str) -> Corrections:
    """Relabel a suggested segment from its `start` through `frame`, and suggest so for the rest."""
    painted = layers.edited(edits.paint(layers.shown, start, frame + 1, label))
    return _with_onset(painted, start, running=False)


def place_boundary(layers: Corrections, boundary: int, frame: int) -> Corrections:
    """Move a boundary, and with it an onset that was keyed there."""
    edit = edits.move_boundary(layers.shown, boundary, frame)
    filling, placed = layers.track.filling, layers.edited(edit)
    if filling.onset == boundary and boundary < frame < edit.segmentation.length:
        return _with_onset(placed, frame, filling.running)
    return placed


def _is_first_denial(layers: Corrections, boundary: int, label: str) -> bool:
    """Tell whether the label before a boundary goes on. Twice in a row, the model is lost."""
    last = layers.track.filling.onset
    is_again = last is not None and edits.span_at(layers.shown, boundary - 1)[0] < last < boundary
    return layers.shown.label_at(boundary - 1) == label and not is_again


def _with_onset(layers: Corrections, onset: int | None, running: bool) -> Corrections:
    filling = replace(layers.track.filling, onset=onset, running=running)
    return replace(layers, track=replace(layers.track, filling=filling))


def _boundary_too_early(
    layers: Corrections, frame: int, label: str, watched: Segmentation, playing: bool
) -> int | None:
    """Return a boundary before `frame` that a key pressed there shows to be too early.

    That is the start of the same label, or of a suggestion that has barely begun. It is never
    one that was keyed, since an action may well follow itself.
    """
    index = layers.shown.index_at(frame - 1)
    if index is None or running_span(layers, frame):
        return None
    start, stop, earlier, _ = layers.shown[index]
    if start in (0, layers.track.filling.onset) or stop == frame:
        return None
    is_near = frame - start <= layers.near_frames
    if layers.settled.index_at(start) is not None:
        return start if is_near and earlier == label else None
    if earlier == label:
        has_played = (
            watched.index_at(start) is not None and edits.span_at(watched, start)[1] >= frame
        )
        return start if is_near or has_played else None
    # While the video plays, nobody sees an action begin, and end, and answers so soon.
    is_reaction = playing and 2 * (frame - start) <= layers.near_frames
    if is_reaction and layers.shown.label_at(start - 1) == label:
        return start
    return start if is_near and 2 * (frame - start) <= stop - start else None

"""The gallery's clips, and storing what a person says of them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial, reduce

from casr_studio.core import edits
from casr_studio.core.corrections import Corrections
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Track
from casr_studio.core.words import counted
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.verdicts import Said


class Listing(StrEnum):
    SUGGESTIONS = "suggestions"
    LABELS = "labels"
    ALIKE = "alike"


@dataclass(frozen=True)
class Clip:
    """The frames `[start, stop)` of a recording, short enough to be watched in a loop."""

    recording: str
    start: int
    stop: int
    media: Media = field(compare=False, repr=False)
    suggested: bool = field(default=False, compare=False)
    checked: bool = field(default=False, compare=False)
    needs_answer: bool = field(default=False, compare=False)
    """Whether its label can only be replaced: taking it away would bare a truth, or a blank."""

    @property
    def seconds(self) -> float:
        """About how long it plays."""
        return float(self.media.timebase.seconds_in(self.stop - self.start))


@dataclass(frozen=True)
class Query:
    """Which clips the gallery shows. `label` is an id, so that renaming changes nothing."""

    listing: Listing
    tier: int
    label: int
    example: Clip | None = None
    """What the clips should be like. Without one, it is one of the label's segments."""


Answers = Mapping[Clip, str | None]
"""Each clip's label, which may be `BLANK`, or None where it is only said not to be the query's."""


def side_by_side(clips: Sequence[Clip]) -> list[Clip]:
    """Keep the order, but let clips that follow each other in a recording stand together."""
    runs: list[list[Clip]] = []
    for clip in sorted(clips, key=lambda own: (own.recording, own.start)):
        if runs and (runs[-1][-1].recording, runs[-1][-1].stop) == (clip.recording, clip.start):
            runs[-1].append(clip)
        else:
            runs.append([clip])
    runs.sort(key=lambda run: min(map(clips.index, run)))
    return [clip for run in runs for clip in run]


def store_answers(
    project: Project,
    query: Query,
    answers: Answers,
    on_begun: Callable[[int], object] | None = None,
) -> None:
    """Store a page as one step. `on_begun` gets its number as soon as it holds the write lock.

    Only `Listing.LABELS` changes people's labels, and only frames that still have the query's.
    """
    label = project.labels.names_by_id()[query.label]
    by_recording: dict[str, dict[Clip, str | None]] = defaultdict(dict)
    for clip, answer in answers.items():
        by_recording[clip.recording][clip] = answer
    is_check = query.listing is Listing.LABELS
    agreed = Said.CHECKED if is_check else Said.ACCEPTED
    description = f"{'Check' if is_check else 'Judge'} {counted(len(answers), 'clip')} of {label}"
    with project.step(description) as step:
        if on_begun:
            on_begun(step)
        for name, own in by_recording.items():
            recording = project[name]
            change = partial(_corrected, label=label) if is_check else _filled
            changes = {
                clip: answer
                for clip, answer in own.items()
                if answer != (label if is_check else None)
            }
            if changes:
                track, frame = recording.own_track(query.tier), next(iter(changes)).start
                recording.edit(description, partial(change, answers=changes), track, frame=frame)
            spans = [
                (clip.start, clip.stop, agreed if answer == label else Said.REJECTED)
                for clip, answer in own.items()
            ]
            project.verdicts.add(recording, query.tier, query.label, spans)


def can_unlabel(layers: Corrections, start: int, stop: int) -> bool:
    """Tell whether frames would be unlabelled again without a person's own edits."""
    truth = layers.truth
    return not layers.gaps_blank and not ((truth.starts < stop) & (truth.stops > start)).any()


def _filled(layers: Corrections, answers: Answers) -> Track:
    """Label the frames of the clips that nobody has labelled meanwhile."""
    for answer, where in _masks(layers, answers).items():
        if answer is not None and len(where := edits.without(where, layers.settled)):
            layers = _labelled(layers, where, answer)
    return layers.track


def _corrected(layers: Corrections, answers: Answers, label: str) -> Track:
    holding = layers.locked.take(layers.locked.labels == label)
    for answer, where in _masks(layers, answers).items():
        where = where.restricted(holding)
        if answer is None:
            for start, stop, *_ in where:
                if can_unlabel(layers, start, stop):
                    layers = replace(layers, track=layers.released(start, stop))
        elif len(where):
            layers = _labelled(layers, where, answer)
    return layers.track


def _labelled(layers: Corrections, where: Segmentation, label: str) -> Corrections:
    return layers.edited(edits.relabel(layers.locked, where, label))


def _masks(layers: Corrections, answers: Answers) -> dict[str | None, Segmentation]:
    masks = defaultdict(list)
    for clip, answer in answers.items():
        masks[answer].append(edits.mask(layers.reviewed.length, clip.start, clip.stop))
    return {answer: reduce(edits.union, own) for answer, own in masks.items()}

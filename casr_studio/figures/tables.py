"""The numbers behind the statistical figures, and the same as rows under a header."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

from casr_studio.analysis.agreement import Agreement, Confusion, Pair, agreement, confusion
from casr_studio.analysis.statistics import Budget, time_budgets, transition_counts
from casr_studio.figures.data import Labelled, MissingError, Subject

Rows = list[list[object]]

ALL = "(all)"
UNLABELLED_TITLE = "(unlabelled)"
_MOST_TRACKS_COMPARED = 8


def _honest(subject: Subject, recording: Labelled) -> list[str]:
    """A prediction for a recording that its run trained on stays out of totals."""
    hidden = recording.seen if subject.whole_collection else ()
    return [name for name in recording.tracks if name not in hidden]


def confusions(subject: Subject) -> dict[str, Confusion]:
    """Compare the chosen track, else the predictions, else every track, with the truth."""
    recordings = [recording for recording in subject.recordings() if recording.truth]
    predicted = {name for recording in recordings for name in recording.predictions}
    wanted = {subject.track} if subject.track else predicted
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for recording in recordings:
        truth = recording.tracks[recording.truth]
        for name in _honest(subject, recording):
            if name != recording.truth and (name in wanted or not wanted):
                pairs[name].append((recording.tracks[name].restricted(truth), truth))
    if not pairs:
        raise MissingError(
            "A confusion matrix needs a truth and another track. Label a recording that the model "
            "does not train on, then train or predict."
        )
    return {name: confusion(found, subject.data.colours) for name, found in pairs.items()}


def confusion_rows(subject: Subject) -> Rows:
    rows: Rows = [["track", "true_label", "predicted_label", "frames"]]
    for track, matrix in confusions(subject).items():
        names = [*matrix.labels, UNLABELLED_TITLE]
        cells = zip(*matrix.frames[:-1].nonzero(), strict=True)
        rows += [[track, names[i], names[j], int(matrix.frames[i, j])] for i, j in cells]
    return rows


def agreements(subject: Subject) -> dict[tuple[str, str], Agreement]:
    pairs: dict[tuple[str, str], list[Pair]] = defaultdict(list)
    for recording in subject.recordings():
        names = _honest(subject, recording)
        everyone = combinations(names[:_MOST_TRACKS_COMPARED], 2)
        with_chosen = [
            (subject.track, n) for n in names if subject.track in names and n != subject.track
        ]
        for a, b in with_chosen if subject.track else everyone:
            key = (b, a) if (b, a) in pairs else (a, b)
            pairs[key].append((recording.tracks[key[0]], recording.tracks[key[1]]))
    if not pairs:
        raise MissingError(
            "Agreement needs two labelled tracks of one recording. Import a colleague's labels, "
            "or merge their project."
        )
    return {key: agreement(found, subject.data.background) for key, found in pairs.items()}


def agreement_rows(subject: Subject) -> Rows:
    header = "first second kappa kappa_with_gaps f1_50 accuracy ced shared_frames one_sided_frames"
    rows: Rows = [list(header.split())]
    for pair, found in agreements(subject).items():
        scores = found.scores
        values = (found.kappa, found.kappa_with_gaps, scores.f1_50, scores.accuracy, scores.ced)
        rows.append([*pair, *map(_number, values), found.shared_frames, found.one_sided_frames])
    return rows


def budgets(subject: Subject, tracks: Iterable[tuple[Labelled, str]]) -> dict[str, Budget]:
    found = time_budgets((recording.tracks[name], recording.timebase) for recording, name in tracks)
    return {label: found[label] for label in subject.in_order(found)}


def _groups(subject: Subject) -> list[tuple[str, list[tuple[Labelled, str]]]]:
    """The whole collection, where that was asked for, and then each recording."""
    tracks = subject.labelled()
    each = [(pair[0].name, [pair]) for pair in tracks]
    return [(ALL, tracks), *each] if subject.whole_collection else each


def budget_rows(subject: Subject) -> Rows:
    rows: Rows = [["recording", "label", "segments", "frames", "seconds", "percent_of_labelled"]]
    rows[0] += ["mean_frames", "mean_seconds"]
    for name, tracks in _groups(subject):
        found = budgets(subject, tracks)
        times = {label: budget.seconds for label, budget in found.items()}
        if any(map(math.isnan, times.values())):
            times = {label: budget.frames for label, budget in found.items()}
        total = sum(times.values())
        for label, budget in found.items():
            means = (budget.frames / budget.segments, budget.seconds / budget.segments)
            values = (budget.seconds, 100 * times[label] / total, *means)
            rows.append([name, label, budget.segments, budget.frames, *map(_number, values)])
    return rows


def transition_rows(subject: Subject) -> Rows:
    rows: Rows = [["recording", "from", "to", "count"]]
    for name, tracks in _groups(subject):
        counts = transition_counts(recording.tracks[track] for recording, track in tracks)
        rows += [[name, *pair, times] for pair, times in counts.most_common()]
    return rows


def _number(value: float) -> float | str:
    return "" if math.isnan(value) else round(value, 3)

"""Turning class probabilities into segments, with priors on durations and order.

The decoder is a semi-Markov Viterbi pass. It may cut only at *candidate* steps, which crowd where
the probabilities change, so its time is linear in the length. The span between two candidates is
a *cell*. Cuts then move to the best single step nearby.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.edits import layered
from casr_studio.core.errors import InputError
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.segmentation import UNLABELLED, Ints, Segmentation

if TYPE_CHECKING:
    from casr_studio.analysis.prediction import Prediction

Floats = NDArray[np.float64]

VERSION = 1
OBSERVATIONS_PER_SEGMENT = 6.0
"""Neighbouring steps are far from independent: a typical segment counts as this many."""
PROBABILITY_FLOOR = 0.01
SHORT_ACTION_LIFT = 0.5
"""A network underrates short actions: their probability is multiplied by this power of how much
shorter than the median they are, and by e at most."""
UNSEEN_ORDER_COUNT = 3.0
"""Imaginary transitions out of each label, shared among all the others."""
USUAL_SPREAD, USUAL_SPREAD_COUNT = 0.7, 2.0
"""A label's log-duration spread is shrunk towards this, as by so many imaginary segments."""
LEAST_BLANK_SPREAD = 1.5
"""A pause has no usual length, so a long one must not invite a false alarm."""
MOST_SURPRISE = 5.0
"""No duration costs more than this, so clear evidence wins over any prior."""
MOST_REMEMBERED_SEGMENTS = 128
DEPARTURE = 0.3
"""The chance that a recording leaves a training recording's sequence of labels at a boundary."""
EDIT_EDGE_BONUS = 3.0
"""Log-odds that a person's edit ends where the action does."""

_CELLS_PER_CHANGE = 8.0
_CELLS_PER_SEGMENT = 2.0
_AFFORDABLE_CELLS = 1500
_BLOCK, _BEAM = 12, 8
_FORBIDDEN = -1e6


@dataclass(frozen=True)
class Priors:
    """What the training labels say about durations, in feature steps, and about order."""

    labels: tuple[str, ...]
    median_steps: float
    log_means: tuple[float, ...]
    log_spreads: tuple[float, ...]
    transitions: tuple[tuple[int, ...], ...]
    """How often the row's label is directly followed by the column's."""
    sequences: tuple[tuple[int, ...], ...] = ()
    """The labels of each unbroken run of training segments, kept while those are few."""

    def __post_init__(self) -> None:
        columns = (self.log_means, self.log_spreads, self.transitions, *self.transitions)
        fits = all(len(column) == len(self.labels) for column in columns)
        fits &= all(0 <= label < len(self.labels) for run in self.sequences for label in run)
        if not fits or min((self.median_steps, *self.log_spreads)) <= 0:
            raise ValueError("The priors do not fit their labels.")

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Priors:
        stored = json.loads(text)
        if stored["version"] > VERSION:
            raise InputError("These priors come from a newer CASR Studio. Update it to use them.")
        return cls(
            tuple(stored["labels"]),
            stored["median_steps"],
            tuple(stored["log_means"]),
            tuple(stored["log_spreads"]),
            tuple(map(tuple, stored["transitions"])),
            tuple(map(tuple, stored.get("sequences", ()))),
        )


def learn_priors(
    segmentations: Iterable[Segmentation],
    labels: Sequence[str],
    blank_spread: float = LEAST_BLANK_SPREAD,
) -> Priors:
    """Count durations and transitions. Nothing is counted across an unlabelled gap."""
    count = len(labels)
    transitions = np.zeros((count, count), np.int64)
    seen, lengths = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    sequences: list[Ints] = []
    for segmentation in map(Segmentation.merged, segmentations):
        ids = segmentation.segment_classes(labels)
        touching = segmentation.starts[1:] == segmentation.stops[:-1]
        np.add.at(transitions, (ids[:-1][touching], ids[1:][touching]), 1)
        seen.append(ids)
        sequences += np.split(ids, np.flatnonzero(~touching) + 1)
        lengths.append(segmentation.stops - segmentation.starts)
    classes, logs = np.concatenate(seen), np.log(np.concatenate(lengths))
    middle = float(np.median(logs)) if len(logs) else 0.0
    segments = np.bincount(classes, minlength=count)
    sums = np.bincount(classes, logs, count)
    means = np.where(segments, sums / np.maximum(segments, 1), middle)
    squares = np.bincount(classes, (logs - means[classes]) ** 2, count)
    variances = (squares + USUAL_SPREAD_COUNT * USUAL_SPREAD**2) / (segments + USUAL_SPREAD_COUNT)
    least_spreads = [blank_spread if label in (BLANK, BACKGROUND) else 0 for label in labels]
    return Priors(
        tuple(labels),
        float(np.exp(middle)),
        tuple(means.tolist()),
        tuple(np.maximum(np.sqrt(variances), least_spreads).tolist()),
        tuple(map(tuple, transitions.tolist())),
        tuple(tuple(run.tolist()) for run in sequences if len(run) > 2)
        if len(classes) <= MOST_REMEMBERED_SEGMENTS
        else (),
    )


def decode(prediction: Prediction, locked: Segmentation) -> Segmentation:
    """Label every step of the prediction. Steps that `locked` labels keep that label.

    Without priors, the durations and order of the network's own output stand in for them.
    """
    length = len(prediction.probabilities)
    if locked.length != length:
        raise InputError(f"{locked.length:,} locked steps do not fit a prediction of {length:,}.")
    if locked.labelled_frames == length:
        return locked
    labels = list(dict.fromkeys([*prediction.labels, *locked.names]))
    raw = prediction.raw  # Its pauses are this recording's own.
    priors = prediction.priors or learn_priors([raw], raw.names, blank_spread=0)
    fixed = locked.to_classes(labels)
    order, durations = _tables(priors, labels)
    known = len(prediction.labels)
    scores = _step_scores(prediction.probabilities, durations.means[:known], priors.median_steps)

    edges = _candidates(prediction.probabilities, fixed, priors.median_steps)
    cells = np.full((len(edges) - 1, len(labels)), _FORBIDDEN)
    cells[:, :known] = np.add.reduceat(scores, edges[:-1])
    held = fixed[edges[:-1]]
    free = held == UNLABELLED
    cells[~free] = _FORBIDDEN
    cells[~free, held[~free]] = 0
    bonus = np.where(np.isin(edges, locked.boundaries), EDIT_EDGE_BONUS, 0.0)

    cuts = np.zeros(length, np.float32) if prediction.cut_bonus is None else prediction.cut_bonus
    bonus[:-1] += cuts[edges[:-1]]

    states, order = _states(priors, labels, order)
    durations = _Durations(durations.means[states], durations.spreads[states])
    path = states[_best_path(cells[:, states], edges, bonus, order, durations)]
    classes = _sharpened(path, edges, scores, free, cuts)
    return layered(Segmentation.from_classes(classes, labels), locked, locked)


@dataclass(frozen=True)
class _Durations:
    means: NDArray[np.float32]
    spreads: NDArray[np.float32]

    def score(self, steps: NDArray[Any]) -> NDArray[np.float32]:
        """Score lengths whose last axis is the labels. The training segments average zero."""
        squares = np.square((np.log(steps, dtype=np.float32) - self.means) / self.spreads)
        return 0.5 - np.minimum(squares / 2, MOST_SURPRISE)


def _tables(priors: Priors, labels: Sequence[str]) -> tuple[Floats, _Durations]:
    """Lay the priors out for `labels`, with neutral values for those they have not seen."""
    count, log_median = len(labels), float(np.log(priors.median_steps))
    here = [index for index, label in enumerate(labels) if label in priors.labels]
    there = [priors.labels.index(labels[index]) for index in here]
    means, spreads = np.full((2, count), [[log_median], [USUAL_SPREAD]], np.float32)
    counts = np.zeros((count, count))
    if here:
        means[here] = np.take(priors.log_means, there)
        spreads[here] = np.take(priors.log_spreads, there)
        counts[np.ix_(here, here)] = np.array(priors.transitions)[np.ix_(there, there)]
    counts += UNSEEN_ORDER_COUNT / count
    order = np.log(counts / counts.sum(1, keepdims=True))
    np.fill_diagonal(order, -np.inf)
    return order, _Durations(means, spreads)


def _states(priors: Priors, labels: Sequence[str], order: Floats) -> tuple[Ints, Floats]:
    """Return the label of each of the decoder's states, and the order among the states.

    With few training recordings, each of their segments is a state that mostly leads to the next
    one. The decoder then knows how far along a procedure is, which pairs of labels cannot say.
    """
    if not priors.sequences or not set(priors.labels) <= set(labels):
        return np.arange(len(labels)), order
    remembered = [labels.index(priors.labels[label]) for run in priors.sequences for label in run]
    states = np.array([*remembered, *sorted(set(range(len(labels))) - set(remembered))])
    chances = DEPARTURE * np.exp(order)[np.ix_(states, states)]
    chances /= np.sqrt(np.bincount(states)[states])
    ends = np.cumsum([len(run) for run in priors.sequences]) - 1
    inner = np.setdiff1d(np.arange(len(remembered)), ends)
    chances[inner, inner + 1] += 1 - DEPARTURE
    with np.errstate(divide="ignore"):
        return states, np.log(chances)


def _step_scores(
    probabilities: NDArray[np.float32], log_lengths: NDArray[np.float32], median_steps: float
) -> NDArray[np.float32]:
    """Return what each label costs at each step, against the best label there."""
    scores = np.log(probabilities + np.float32(PROBABILITY_FLOOR))
    scores += np.clip(SHORT_ACTION_LIFT * (float(np.log(median_steps)) - log_lengths), 0, 1)
    scores -= scores.max(1, keepdims=True)
    # A step of a short action is a larger share of its segment, so it counts for more. So does a
    # short label's claim on a long action's step, or such labels could be slipped in for nothing.
    typical = np.minimum(np.exp(probabilities @ log_lengths)[:, None], 3 * np.exp(log_lengths))
    scores *= OBSERVATIONS_PER_SEGMENT / typical
    return scores


def _candidates(probabilities: NDArray[np.float32], fixed: Ints, median_steps: float) -> Ints:
    """Return the steps at which a segment may start, then the length."""
    length = len(fixed)
    change = np.abs(np.diff(probabilities, axis=0)).sum(1, dtype=np.float64) / 2
    density = np.minimum(_CELLS_PER_CHANGE * change + _CELLS_PER_SEGMENT / median_steps, 1)
    density[fixed[1:] != UNLABELLED] = 0
    budget = max(_AFFORDABLE_CELLS, 1.5 * _CELLS_PER_SEGMENT * length / median_steps)
    passed = np.floor(density.cumsum() * budget / max(density.sum(), budget) + 1e-6)
    chosen = (np.diff(passed, prepend=0) > 0) | (fixed[1:] != fixed[:-1])
    return np.concatenate([[0], np.flatnonzero(chosen) + 1, [length]])


def _best_path(
    cells: Floats, edges: Ints, bonus: Floats, order: Floats, durations: _Durations
) -> Ints:
    """Return each cell's class. `bonus` rewards a cut at each edge.

    Cells are taken a block at a time. Every start inside the block is tried; of earlier starts,
    each class keeps its best few, so a segment may have any length.
    """
    count, width = cells.shape
    columns = np.arange(width)
    totals = np.vstack([np.zeros(width), cells.cumsum(0)])
    # The best score up to an edge if a class stops there, and, less `totals`, if it starts there.
    stopping, starting = np.zeros((2, count + 1, width))
    offsets = bonus[:, None] - totals
    earlier_start = np.zeros((count + 1, width), np.int64)
    beam = np.zeros((1, width), np.int64)
    for first in range(1, count + 1, _BLOCK):
        block = np.arange(first, min(first + _BLOCK, count + 1))
        at = edges[block, None, None]
        earlier = starting[beam, columns] + durations.score(at - edges[beam])
        earlier_start[block] = beam[earlier.argmax(1), columns]
        best = earlier.max(1) + totals[block]
        inside = durations.score(np.maximum(at - edges[block, None], 1)) + totals[block, None]
        for row, edge in enumerate(block.tolist()):
            stop = best[row]
            if row:
                stop = np.maximum(stop, (starting[first:edge] + inside[row, :row]).max(0))
            stopping[edge] = stop
            starting[edge] = (stop[:, None] + order).max(0) + offsets[edge]
        beam = np.vstack([beam, np.repeat(block[:, None], width, 1)])
        # A young segment is judged by the length that it may still reach.
        reached = np.maximum(edges[block[-1]] - edges[beam], np.exp(durations.means))
        promise = starting[beam, columns] + durations.score(reached)
        beam = np.take_along_axis(beam, np.argsort(-promise, 0)[:_BEAM], 0)

    path = np.empty(count, np.int64)
    edge, label = count, int(stopping[count].argmax())
    while edge:
        starts = np.append(earlier_start[edge, label], np.arange(edge - (edge - 1) % _BLOCK, edge))
        lengths = durations.score((edges[edge] - edges[starts])[:, None])[:, label]
        start = int(starts[(starting[starts, label] + lengths).argmax()])
        path[start:edge] = label
        edge, label = start, int((stopping[start] + order[:, label]).argmax())
    return path


def _sharpened(
    path: Ints,
    edges: Ints,
    scores: NDArray[np.float32],
    free: NDArray[np.bool_],
    cuts: NDArray[np.float32],
) -> Ints:
    """Return each step's class, with every cut at the best step of the two cells beside it."""
    classes = np.repeat(path, np.diff(edges))
    cut = 0
    for cell in np.flatnonzero((path[1:] != path[:-1]) & free[1:] & free[:-1]).tolist():
        before, after = path[cell : cell + 2]
        start, stop = max(edges[cell], cut), edges[cell + 2]
        lead = scores[start : stop - 1, before] - scores[start : stop - 1, after]
        cut = start + 1 + int((lead.cumsum() + cuts[start + 1 : stop]).argmax())
        classes[start:cut], classes[cut:stop] = before, after
    return classes

"""Putting moments in order for one label, from a model's odds and from people's answers.

All three orders use one small classifier: a Gaussian process over how moments look and when they
happen, which adds to whatever log-odds they already have. It is fitted in a tenth of a second.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.looks import LOOK_WIDTH
from casr_studio.core.segmentation import Ints

Floats = NDArray[np.float64]

_RARE = -2.0
"""The log-odds of a moment of which nothing is known."""
_TRUST_IN_MODEL, _TRUST_IN_LABELS, _TRUST_IN_EXAMPLE = 0.3, 0.5, 4.0
_SHARPNESS = 0.6
_VARIANCE_OF_ALL, _VARIANCE_BY_LOOK, _VARIANCE_BY_TIME = 0.5, 7.0, 2.0
_NEAR_SECONDS = 4.0
_NEWTON_STEPS = 5
_MOST_YES, _MOST_ANSWERS = 300, 800
_MOST_SCORED, _SAMPLE_SCORED = 6000, 1500
_FOLDS = 5


class Moments(NamedTuple):
    """One entry per moment in each array."""

    looks: NDArray[np.float16]
    seconds: Floats
    """When each happens, on a clock on which recordings lie far apart."""
    odds: Floats
    """A model's log-odds for the label, or 0."""
    yes: NDArray[np.bool_]
    """Whether it has the label: by a person's word where there is one, and else by a model's."""

    @property
    def size(self) -> int:
        return len(self.seconds)

    def take(self, which: NDArray[Any]) -> "Moments":
        return Moments(*(column[which] for column in self))


NO_MOMENTS = Moments(
    np.zeros((0, LOOK_WIDTH), np.float16), np.zeros(0), np.zeros(0), np.zeros(0, bool)
)

Odds = Callable[[Moments], Floats]


def joined(parts: Sequence[Moments]) -> Moments:
    return Moments(*map(np.concatenate, zip(NO_MOMENTS, *parts, strict=True)))


def evenly(indices: Ints, most: int) -> Ints:
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).astype(np.int64)]


def sampled(moments: Moments) -> Moments:
    """Keep as many as the classifier reads, without losing a rare answer."""
    yes = evenly(np.flatnonzero(moments.yes), _MOST_YES)
    return moments.take(
        np.append(yes, evenly(np.flatnonzero(~moments.yes), _MOST_ANSWERS - len(yes)))
    )


def likeliest_first(moments: Moments, labelled: Moments, answered: Moments) -> Ints:
    """Order moments by the model's odds, by their likeness to people's labels, and by answers.

    Those that the model suggests come first. `answered` is oldest first.
    """
    from_labels = _learned(lambda own: np.full(own.size, _RARE), sampled(labelled), timed=False)
    has_both = labelled.yes.any() and not labelled.yes.all()

    def odds(own: Moments) -> Floats:
        return _TRUST_IN_MODEL * own.odds + (_TRUST_IN_LABELS * from_labels(own) if has_both else 0)

    return _best_first(moments, _learned(odds, _latest(answered)), moments.yes)


def most_alike_first(moments: Moments, example: Moments, answered: Moments) -> Ints:
    """Order moments by their likeness to the nearest part of an example, and by answers."""

    def odds(own: Moments) -> Floats:
        return _RARE + _TRUST_IN_EXAMPLE * _likeness(own, example).max(1).astype(np.float64)

    return _best_first(moments, _learned(odds, _latest(answered)), np.zeros(moments.size, bool))


def least_fitting_first(
    moments: Moments,
    labelled: Moments,
    segments: Ints,
    groups: tuple[Ints, Ints],
    last: NDArray[np.bool_],
) -> Ints:
    """Order one label's moments by the model's odds, and by a classifier that is new to them.

    A model that was trained on a slip may repeat it. So `groups` numbers the moments, and the
    `labelled` ones of all labels, and each group is judged by the others. A moment shares its
    score with the rest of its segment. Those that the mask `last` holds come last.
    """
    fit = _TRUST_IN_MODEL * moments.odds
    folds, labelled_folds = (own % _FOLDS for own in groups)
    for fold in np.unique(folds):
        others = sampled(labelled.take(labelled_folds != fold))
        odds = _learned(lambda own: np.full(own.size, _RARE), others, timed=False)
        inside = folds == fold
        fit[inside] -= _scores(moments.take(inside), _negated(odds), ~last[inside])
    _, owners = np.unique(segments, return_inverse=True)
    shared = np.bincount(owners, fit) / np.bincount(owners)
    return np.lexsort((fit + shared[owners], last))


def _negated(odds: Odds) -> Odds:
    return lambda own: -odds(own)


def _latest(answered: Moments) -> Moments:
    """Keep the newest answers, and older yeses, which are rare."""
    yes = np.flatnonzero(answered.yes)[-_MOST_YES:]
    return answered.take(np.append(yes, np.flatnonzero(~answered.yes)[len(yes) - _MOST_ANSWERS :]))


def _likeness(first: Moments, second: Moments) -> NDArray[np.float32]:
    ours, theirs = first.looks.astype(np.float32), second.looks.astype(np.float32)
    apart = (ours**2).sum(1)[:, None] + (theirs**2).sum(1) - 2 * ours @ theirs.T
    return np.exp(-_SHARPNESS * np.minimum(apart, 50))


def _covariance(first: Moments, second: Moments, timed: bool) -> NDArray[np.float32]:
    covariance = _VARIANCE_OF_ALL + _VARIANCE_BY_LOOK * _likeness(first, second)
    if timed:
        apart = np.abs(first.seconds[:, None] - second.seconds).astype(np.float32)
        covariance += _VARIANCE_BY_TIME * np.exp(-np.minimum(apart / _NEAR_SECONDS, 30))
    return covariance


def _learned(odds: Odds, known: Moments, timed: bool = True) -> Odds:
    """Correct `odds` by moments whose answer is known, by Laplace's approximation."""
    if not known.size:
        return odds
    covariance, prior = _covariance(known, known, timed).astype(np.float64), odds(known)
    shift = np.zeros(known.size)
    for _ in range(_NEWTON_STEPS):
        chance = (1 + np.tanh((prior + shift) / 2)) / 2
        # The floor keeps a step from overshooting where the odds were sure, and wrong.
        noise = 1 / np.maximum(chance * (1 - chance), 0.05)
        weights = np.linalg.solve(covariance + np.diag(noise), shift + (known.yes - chance) * noise)
        shift = covariance @ weights
    return lambda own: odds(own) + _covariance(own, known, timed) @ weights.astype(np.float32)


def _best_first(moments: Moments, odds: Odds, ahead: NDArray[np.bool_]) -> Ints:
    return np.lexsort((-_scores(moments, odds, ahead), ~ahead))


def _scores(moments: Moments, odds: Odds, ahead: NDArray[np.bool_]) -> Floats:
    """Return the odds or, among very many moments, exact ones for the best and less for the rest.

    A linear stand-in, fitted to a sample, says which are the best. Those `ahead` are preferred.
    """
    if moments.size <= _MOST_SCORED + _SAMPLE_SCORED:
        return odds(moments)
    looks = moments.looks.astype(np.float32)
    extra = [np.einsum("ij,ij->i", looks, looks), moments.odds, np.ones(moments.size)]
    columns = np.column_stack(extra).astype(np.float32)
    sample = evenly(np.arange(moments.size), _SAMPLE_SCORED)
    inputs = np.hstack([looks[sample], columns[sample]], dtype=np.float64)
    weights = np.linalg.lstsq(inputs, odds(moments.take(sample)), rcond=1e-6)[0].astype(np.float32)
    scores = (looks @ weights[:LOOK_WIDTH] + columns @ weights[LOOK_WIDTH:]).astype(np.float64)
    best = np.lexsort((-scores, ~ahead))[:_MOST_SCORED]
    exact = odds(moments.take(best))
    scores = np.minimum(scores, exact.min())
    scores[best] = exact
    return scores

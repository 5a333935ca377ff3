"""An outside model's class probabilities."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segmentation
from casr_studio.formats.names import TABLE_SUFFIXES
from casr_studio.formats.parsing.layout import read_columns
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.streams.features import open_features
from casr_studio.formats.streams.readers import read_stream
from casr_studio.formats.streams.stream import Wanted

_CHANCE_OF = re.compile(r"(?:p|prob|probability|score|logit)[_. :-](.+)", re.IGNORECASE)


def sums_to_one(rows: NDArray[Any]) -> bool:
    """Tell whether each row is a distribution over several classes."""
    with np.errstate(all="ignore"):
        totals = rows.sum(axis=1, dtype=np.float64)
        return rows.shape[1] > 1 and bool((rows >= 0).all() and (abs(totals - 1) < 0.01).all())


def class_headings(path: Path) -> tuple[str, ...]:
    """Return the names over a table's columns, less any 'prob_' on all. An array has none."""
    is_table = path.suffix.lower() in TABLE_SUFFIXES
    headings = read_stream(path, Wanted(labelled=False)).columns if is_table else ()
    names = tuple(match[1] for match in map(_CHANCE_OF.fullmatch, headings) if match)
    return names if len(set(names)) == len(headings) else headings


def read_probabilities(
    path: Path, labels: Sequence[str], steps_hint: int | None = None
) -> Prediction:
    """Read probabilities, log-probabilities or logits, either way round, in `labels`' order."""
    source = open_features(path, steps_hint=steps_hint, width_hint=len(labels), labelled=False)
    scores = np.array(source.load(), np.float32, order="C")
    if sorted(headings := class_headings(path)) == sorted(labels):
        scores = scores[:, [headings.index(label) for label in labels]]
    elif headings and source.width == len(labels):
        # A table's named columns come sorted, and the mapping follows the file.
        layout = read_columns(Source(path))[0]
        scores = scores[:, np.argsort(layout.features)]
    if source.steps == source.width and sums_to_one(scores.T) and not sums_to_one(scores):
        scores = scores.T.copy()
    return prediction_from(scores, labels, source.path.name)


def prediction_from(scores: NDArray[np.float32], labels: Sequence[str], name: str) -> Prediction:
    """Take rows × labels of probabilities, log-probabilities or logits."""
    if scores.shape[1] != len(labels):
        raise InputError(
            f"{name} has {len(scores):,} × {scores.shape[1]:,} values, but there are "
            f"{len(labels)} labels. Add the mapping.txt that names the model's classes."
        )
    if scores.min() < 0 or scores.max() > 1.01:
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    scores = np.maximum(scores, np.finfo(np.float32).tiny)
    scores /= scores.sum(axis=1, keepdims=True)
    return Prediction(tuple(labels), scores, Segmentation.from_classes(scores.argmax(1), labels))

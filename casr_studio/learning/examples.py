"""What a model learns from. Imports no torch."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.segmentation import Segmentation
from casr_studio.formats.streams.features import FeatureSource

_ROWS_IN_FINGERPRINT = 32


@dataclass(frozen=True)
class Example:
    """A recording's features, and its labels on their grid. Gaps are unlabelled."""

    name: str
    features: FeatureSource
    labels: Segmentation


@dataclass(frozen=True)
class TrainingSet:
    examples: tuple[Example, ...]
    labels: tuple[str, ...]

    def usable(self) -> tuple[Example, ...]:
        """Return the examples that have labels, or refuse a set that one model cannot learn."""
        examples = tuple(example for example in self.examples if len(example.labels))
        if not examples:
            raise InputError("No training recording has labels. Label a few spans, then train.")
        first, origin = examples[0].features, shared_origin(examples)
        for example in examples:
            features = example.features
            check_features(features, first.width, origin, str(first.path))
            if example.labels.length != features.steps:
                raise InputError(
                    f"{features.path} has {features.steps:,} rows, but the labels of "
                    f"{example.name} have {example.labels.length:,}. Check that they match."
                )
            for label in example.labels.names:
                if label not in self.labels:
                    raise InputError(
                        f"{example.name} uses the label {label!r}, which is not in the label "
                        f"set. Add it there.{did_you_mean(label, self.labels)}"
                    )
        return examples


def shared_origin(examples: tuple[Example, ...]) -> str:
    """Return the extractor that made the features, or '' where no file names one."""
    return next((example.features.origin for example in examples if example.features.origin), "")


def check_features(features: FeatureSource, width: int, origin: str, other: str) -> None:
    """Refuse features unlike those of `other`. An unknown origin goes with any."""
    if origin and features.origin and features.origin != origin:
        raise InputError(
            f"{features.path} comes from the extractor {features.origin!r}, but {other} uses "
            f"{origin!r}. Extract the features again with one extractor."
        )
    if features.width != width:
        raise InputError(
            f"{features.path} has {features.width:,} features a step, but {other} uses "
            f"{width:,}. Use features of one kind, or train a model on these."
        )


def fingerprint(settings: str, examples: Sequence[Example]) -> str:
    """Digest the contents, not the paths, so that a moved dataset still resumes."""
    digest = hashlib.sha256(settings.encode())
    for example in examples:
        spans = [segment[:3] for segment in example.labels]
        digest.update(repr((example.name, example.labels.length, spans)).encode())
        rows = np.linspace(0, example.features.steps - 1, _ROWS_IN_FINGERPRINT).astype(np.int64)
        digest.update(example.features.load()[rows].tobytes())
    return digest.hexdigest()

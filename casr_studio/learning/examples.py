"""What a model learns from. Imports no torch."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.labels import BACKGROUND
from casr_studio.core.segmentation import Segmentation
from casr_studio.features.model_inputs import PoseFeatures, PoseView, model_input
from casr_studio.formats.streams.features import FeatureSource

_ROWS_IN_DIGEST = 64


class OneAnswerError(InputError):
    """All the labelled frames have the same label, so a model could only repeat it."""


@dataclass(frozen=True)
class Example:
    """A recording's features, and its labels on their grid. Gaps are unlabelled."""

    name: str
    features: FeatureSource
    labels: Segmentation

    @classmethod
    def unlabelled(cls, name: str, features: FeatureSource) -> Example:
        return cls(name, features, Segmentation.from_segments(features.steps))


@dataclass(frozen=True)
class TrainingSet:
    """`label_ids` are a project's, by which a later training follows labels that were renamed."""

    examples: tuple[Example, ...]
    labels: tuple[str, ...]
    label_ids: Mapping[str, int] | None = None
    tier: str = ""

    def usable(self) -> tuple[Example, ...]:
        """Return the examples that have labels, or refuse a set that one model cannot learn."""
        examples = tuple(example for example in self.examples if len(example.labels))
        if not examples:
            raise InputError("No training recording has labels. Label a few spans, then train.")
        first = FeatureKind.of(examples)
        for example in examples:
            features = example.features
            first.check(features, str(examples[0].features.path))
            if example.labels.length != features.steps:
                raise InputError(
                    f"{features.path} has {features.steps:,} rows, but the labels of "
                    f"{example.name} have {example.labels.length:,}. Check that they match."
                )
            for label in example.labels.names:
                if label not in self.labels:
                    raise InputError(
                        f"{example.name} uses the label {label or BACKGROUND!r}, which is not in "
                        f"the label set. Add it there.{did_you_mean(label, self.labels)}"
                    )
        (label, *others) = {label for example in examples for label in example.labels.names}
        if not others:
            raise OneAnswerError(
                f"Every labelled frame is {label or BACKGROUND!r}, so a model would give that to "
                "all frames. Label another action too, or mark some frames where nothing happens."
            )
        return examples

    def read_by(self, reader: Callable[[FeatureSource], FeatureSource] | None) -> TrainingSet:
        """Return the set as a run's `reader` reads it, or as a new run does: poses as features."""
        read = reader or model_input
        examples = (replace(e, features=read(e.features)) for e in self.examples if len(e.labels))
        return replace(self, examples=tuple(examples))


@dataclass(frozen=True)
class FeatureKind:
    """What the features of one model have in common. An unknown origin goes with any."""

    width: int
    origin: str = ""
    pose_view: PoseView | None = None
    pose_parts: tuple[str, ...] = ()

    @classmethod
    def of(cls, examples: Sequence[Example]) -> FeatureKind:
        first = examples[0].features
        if isinstance(first, PoseFeatures):
            return cls(first.width, "", first.view, first.parts)
        origins = (example.features.origin for example in examples)
        return cls(first.width, next(filter(None, origins), ""))

    def check(self, features: FeatureSource, other: str) -> None:
        """Refuse features unlike these, which belong to `other`."""
        if self.origin and features.origin and features.origin != self.origin:
            raise InputError(
                f"{features.path} comes from the extractor {features.origin!r}, but {other} uses "
                f"{self.origin!r}. Extract the features again with one extractor."
            )
        if self.pose_parts and isinstance(features, PoseFeatures):
            if odd := set(features.parts) ^ set(self.pose_parts):
                raise InputError(
                    f"{features.path} and {other} track different body parts: only one has "
                    f"{min(odd)!r}. Track them with one model, or train a model on these."
                )
            if features.width != self.width:
                raise InputError(
                    f"{features.path} and {other} differ in their poses: one has several "
                    "individuals and the other one, or one is 3D. Train a model on each kind."
                )
        if features.width != self.width:
            raise InputError(
                f"{features.path} has {features.width:,} features a step, but {other} uses "
                f"{self.width:,}. Use features of one kind, or train a model on these."
            )


def features_digest(features: FeatureSource) -> str:
    """Digest some rows, not the path, so that a moved or renamed file is still known."""
    if isinstance(features, PoseFeatures):
        return features.digest  # The file's own, since the features may round otherwise elsewhere.
    rows = np.linspace(0, features.steps - 1, _ROWS_IN_DIGEST).astype(np.int64)
    digest = hashlib.sha256(repr((features.steps, features.width)).encode())
    digest.update(np.ascontiguousarray(features.load()[rows], "<f4").tobytes())
    return digest.hexdigest()[:24]


def fingerprint(settings: str, examples: Sequence[Example]) -> str:
    """Digest the contents, not the paths, so that a moved dataset still resumes."""
    digest = hashlib.sha256(settings.encode())
    for example in examples:
        spans = [segment[:3] for segment in example.labels]
        features = example.features
        view = features.view if isinstance(features, PoseFeatures) else None
        digest.update(repr((example.name, spans, features_digest(features), view)).encode())
    return digest.hexdigest()

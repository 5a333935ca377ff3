"""The rows that a model reads: a file's own, or the features of the poses that it holds."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.cache import cache_path, mark_used, trim
from casr_studio.core.errors import CasrError, InputError, did_you_mean
from casr_studio.core.files import replacing
from casr_studio.core.poses import Poses
from casr_studio.features.poses import pose_features
from casr_studio.formats.parsing.versions import digest_of, stamp_of
from casr_studio.formats.streams.features import FeatureSource, open_features
from casr_studio.formats.streams.poses import holds_poses, read_poses

POSE_VERSION = 1

_CACHE_BYTES = 4 * 2**30
_LANDMARKS = "single"
"""DeepLabCut's name for the points that belong to no animal."""


@dataclass(frozen=True)
class PoseView:
    """How poses are described. A run keeps it, so that it reads new files in the same way."""

    subject: str = ""
    """The individual from whom the scene is seen. Without one, it does not matter who is who."""
    place: bool = True
    version: int = POSE_VERSION


@dataclass(frozen=True)
class PoseFeatures(FeatureSource):
    """The features of the pose file at `path`, a row for every frame from 0."""

    view: PoseView = PoseView()
    parts: tuple[str, ...] = ()

    def load(self) -> NDArray[np.floating]:
        self.check_unchanged()
        return _described(self.path, self.view)[0]


@dataclass(frozen=True, eq=False)
class HeldFeatures(FeatureSource):
    """Rows that are in memory. `path` only names them in messages."""

    rows: NDArray[np.floating] | None = None

    __eq__, __hash__ = object.__eq__, object.__hash__

    @classmethod
    def of(cls, name: str, rows: NDArray[np.floating]) -> "HeldFeatures":
        return cls(Path(name), len(rows), rows.shape[1], False, rows=rows)

    def load(self) -> NDArray[np.floating]:
        assert self.rows is not None
        return self.rows


def model_input(features: FeatureSource, view: PoseView | None = None) -> FeatureSource:
    """Return pose features in place of a pose file's columns, and any other features as they are.

    Without a `view`, pose features keep the one that they have.
    """
    if isinstance(features, PoseFeatures):
        return features if view in (None, features.view) else open_poses(features.path, view)
    if isinstance(features, HeldFeatures) or not holds_poses(features.path):
        return features
    features.check_unchanged()
    return open_poses(features.path, view)


def without_place(features: FeatureSource) -> FeatureSource:
    """Return `model_input`, with only those pose features that ignore position and heading."""
    view = features.view if isinstance(features, PoseFeatures) else PoseView()
    return model_input(features, replace(view, place=False))


def open_input(
    path: Path,
    view: PoseView | None = None,
    *,
    steps_hint: int | None = None,
    width_hint: int | None = None,
) -> FeatureSource:
    """Open a file of features or of poses for a model. The hints are `open_features`'."""
    if holds_poses(path):
        return open_poses(path, view)
    return open_features(path, steps_hint=steps_hint, width_hint=width_hint)


def open_poses(path: Path, view: PoseView | None = None) -> PoseFeatures:
    view = view or PoseView()
    if view.version != POSE_VERSION:
        raise InputError("This model reads poses as a newer CASR Studio does. Update to use it.")
    rows, parts = _described(path, view)
    return PoseFeatures(
        path,
        steps=len(rows),
        width=rows.shape[1],
        transposed=False,
        frames_per_step=1,
        digest=digest_of(path),
        stamp=stamp_of(path.stat()),
        view=view,
        parts=parts,
    )


def _described(path: Path, view: PoseView) -> tuple[NDArray[np.floating], tuple[str, ...]]:
    """Return the features and the parts' names, from the cache once the file has been read."""
    try:
        cached = cache_path("poses", path, repr(view), ".npy")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its path.") from error
    named = cached.with_suffix(".parts.npy")
    with suppress(OSError, ValueError, EOFError):
        found = np.load(cached, mmap_mode="r"), tuple(np.load(named).tolist())
        mark_used(cached)
        return found
    poses = _bodies(read_poses(path))
    if view.subject and view.subject not in poses.individuals:
        raise InputError(
            f"{path.name} has no individual {view.subject!r}."
            + (did_you_mean(view.subject, poses.individuals) or " Check that it is the right file.")
        )
    subject = poses.individuals.index(view.subject) if view.subject else None
    rows = pose_features(poses, subject, view.place)
    with suppress(CasrError):  # Without a cache, the file is merely read again.
        for target, array in ((named, np.array(poses.parts)), (cached, rows)):
            with replacing(target) as draft:
                np.save(draft, array)
        trim(cached.parent, _CACHE_BYTES, cached)
    return rows, poses.parts


def _bodies(poses: Poses) -> Poses:
    """Leave out an arena's landmarks, and sort the parts, which files may order differently."""
    who = [index for index, name in enumerate(poses.individuals) if name != _LANDMARKS]
    parts = np.argsort(poses.parts)
    if who and len(who) < len(poses.individuals):
        found = np.isfinite(poses.points[..., 0]).sum(0) > 0
        landmarks = found[poses.individuals.index(_LANDMARKS)] & ~found[who].any(0)
        parts = parts[~landmarks[parts]]
    who = who or [0]
    return Poses(
        poses.points[:, who][:, :, parts],
        None if poses.likelihoods is None else poses.likelihoods[:, who][:, :, parts],
        tuple(poses.individuals[index] for index in who),
        tuple(poses.parts[index] for index in parts),
    )

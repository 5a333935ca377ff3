"""Features from video: sampled by real time, in parallel, cached and resumable."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.cache import cache_path
from casr_studio.core.errors import InputError
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.core.segmentation import Ints
from casr_studio.features.parts import Floats, Job

if TYPE_CHECKING:
    from casr_studio.media.video.reader import Video

Embed = Callable[[NDArray[np.uint8]], Floats]
"""Turns pictures × `EMBEDDED_SIZE` × `EMBEDDED_SIZE` × RGB into pictures × width."""

DEFAULT_MODEL = "facebook/dinov2-small"
MODEL_FILES = ("config.json", "model.safetensors", "preprocessor_config.json")
EMBEDDED_SIZE = 224
STEPS_PER_SECOND = 10.0

# Raise a version whenever its features change, so that older runs refuse the new ones.
_MOTION, _MOTION_VERSION = "flow-", 2
_MODEL = "model-1:"
_STEPS_PER_EMBEDDING = 5
_MOST_HOURS = 48
# More threads than this would queue for the interpreter, so further cores go to their decoders.
_MOST_WORKERS = 8


@dataclass(frozen=True)
class Extractor:
    """Which features to make: `motion`, an image `model` (a hub name or a folder), or both."""

    motion: bool = True
    model: str = ""
    motion_version: int = _MOTION_VERSION

    def __post_init__(self) -> None:
        if not self.motion and not self.model:
            raise InputError("Features need motion, an image model, or both.")
        if self.model and Path(self.model).is_dir():
            object.__setattr__(self, "model", str(Path(self.model).resolve()))

    @property
    def origin(self) -> str:
        """The text by which a run knows the features that fed it."""
        motion = f"{_MOTION}{self.motion_version}"
        return "+".join([motion] * self.motion + [_MODEL + self.model] * bool(self.model))

    @classmethod
    def from_origin(cls, origin: str) -> Extractor:
        start, _, model = origin.partition(_MODEL)
        joint = "+" if model else ""
        versions = {f"{_MOTION}{own}{joint}": own for own in range(1, _MOTION_VERSION + 1)}
        if start not in versions and (start or not model):
            source = f"by {origin!r}, which this version lacks" if origin else "by another program"
            raise InputError(
                f"The model's features were made {source}, so they cannot be taken from a video. "
                "Give feature files made the same way, or train on videos."
            )
        return cls(bool(start), model, versions.get(start, _MOTION_VERSION))

    @property
    def model_folder(self) -> Path | None:
        """Where the image model lies on this computer, if it does."""
        if Path(self.model).is_absolute():
            return Path(self.model)
        with suppress(ImportError, ValueError):
            from huggingface_hub import try_to_load_from_cache

            files = [try_to_load_from_cache(self.model, name) for name in MODEL_FILES]
            if all(isinstance(file, str) for file in files):
                return Path(str(files[0])).parent
        return None

    @property
    def needs_download(self) -> bool:
        return bool(self.model) and self.model_folder is None


class Extracted(NamedTuple):
    """Steps × width. Images without times give one step each, and no rate."""

    features: Floats
    steps_per_second: float | None


def extract(
    video_path: Path, extractor: Extractor, monitor: Monitor = SILENT, embed: Embed | None = None
) -> Extracted:
    """Describe each tenth of a second. An extractor with an image model needs `embed`."""
    from casr_studio.features.motion import remove_the_scene
    from casr_studio.media.video.reader import open_video

    with open_video(video_path, Part(monitor, 0, 0)) as video:
        pairs = _frame_pairs(video)
        rate = None if video.timebase.times is None else STEPS_PER_SECOND
    columns = []
    motion_share = 1 if not extractor.model else 0.05 * extractor.motion
    if extractor.motion:
        version = extractor.motion_version
        describe = partial(_describe_motion, version=version)
        job = Job(video_path, f"{_MOTION}{version}", describe, _MOST_WORKERS)
        columns.append(job.rows_for(pairs, video.keyframes, Part(monitor, 0, motion_share)))
        remove_the_scene(columns[0])
    if extractor.model:
        if embed is None:
            raise TypeError("An extractor with an image model needs `embed`.")
        steps = np.arange(len(pairs))
        sampled = np.union1d(steps[::_STEPS_PER_EMBEDDING], steps[-1:])
        variant = _MODEL + cache_path("", extractor.model_folder or Path(), "").name
        job = Job(video_path, variant, _describer_with(embed), 1)
        rows = job.rows_for(pairs[sampled, :1], video.keyframes, Part(monitor, motion_share, 1))
        columns.append(_interpolated(rows, np.interp(steps, sampled, np.arange(len(sampled)))))
    return Extracted(columns[0] if len(columns) == 1 else np.hstack(columns), rate)


def _frame_pairs(video: Video) -> Ints:
    """Return steps × 2: the frames at which each step starts and ends, never the same one."""
    timebase, last = video.timebase, len(video) - 1
    if timebase.times is None:
        edges = np.arange(len(video) + 1)
    elif timebase.duration_seconds > _MOST_HOURS * 3600:
        raise InputError(f"{video.path} lasts over {_MOST_HOURS} hours. Cut it into parts.")
    else:
        steps = max(1, round(timebase.duration_seconds * STEPS_PER_SECOND))
        edges = timebase.nearest_frames(np.arange(steps + 1) / STEPS_PER_SECOND)
    starts = np.minimum(edges[:-1], max(last - 1, 0))
    return np.stack([starts, np.minimum(np.maximum(edges[1:], starts + 1), last)], 1)


def _interpolated(rows: Floats, places: NDArray[np.float64]) -> Floats:
    below = places.astype(np.int64)
    result = rows[np.minimum(below + 1, len(rows) - 1)]
    weight = (places - below).astype(np.float32)[:, None]
    result *= weight
    result += (1 - weight) * rows[below]
    return result


def _pictures(
    video: Video, samples: Ints, size: tuple[int, int], batch: int
) -> Iterator[tuple[Ints, dict[int, NDArray[np.uint8]]]]:
    """Yield batches of samples with their frames' pictures, decoding each frame once."""
    needed = np.unique(samples).tolist()
    decoded = zip(needed, video.frames(needed), strict=True)
    pictures: dict[int, NDArray[np.uint8]] = {}
    for start in range(0, len(samples), batch):
        some = samples[start : start + batch]
        pictures = {index: picture for index, picture in pictures.items() if index >= some[0, 0]}
        while some[-1, -1] not in pictures:
            index, frame = next(decoded)
            pictures[index] = video.pixels(frame, size)
        yield some, pictures


def _describe_motion(video: Video, pairs: Ints, version: int) -> Iterator[Floats]:
    from casr_studio.features import motion

    for some, pictures in _pictures(video, pairs, motion.PICTURE_SIZE, 20):
        times = video.timebase.times
        seconds = np.diff(some / STEPS_PER_SECOND if times is None else times[some])[:, 0]
        before, after = ([pictures[index] for index in side] for side in some.T.tolist())
        yield motion.describe(before, after, np.maximum(seconds, 1e-3).astype(np.float32), version)


def _describer_with(embed: Embed) -> Callable[[Video, Ints], Iterator[Floats]]:
    def describe(video: Video, frames: Ints) -> Iterator[Floats]:
        for some, pictures in _pictures(video, frames, (EMBEDDED_SIZE, EMBEDDED_SIZE), 8):
            yield embed(np.stack([pictures[index] for index in some[:, 0].tolist()]))

    return describe

"""From videos to feature files."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from casr_studio.core.cache import cache_path, mark_used, trim
from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.features.extraction import MODEL_FILES, Embed, Extractor, extract
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.names import file_names
from casr_studio.formats.pairing import recording_name
from casr_studio.formats.streams.features import (
    FeatureSource,
    open_features,
    sidecar_of,
    write_features,
)
from casr_studio.workflows.cluster import run_all

# Training reads these files, so the limit is above a whole dataset: 300 hours of motion features.
_CACHE_BYTES = 16 * 2**30


def extract_features(
    video: Path,
    out: Path | None,
    extractor: Extractor,
    monitor: Monitor = SILENT,
    *,
    download: bool = False,
    device: str | None = None,
) -> FeatureSource:
    """Write a video's features to `out`, or to the cache.

    An image model that is not on this computer is fetched only if the user agreed to `download`.
    """
    embed = _embedder(extractor, monitor, download, device) if extractor.model else None
    features, rate = extract(video, extractor, monitor, embed)
    if out is None:
        out = cache_path("features", video, extractor.origin, ".npy")
        with suppress(InputError, OSError):  # Windows cannot replace a file that is mapped.
            cached = open_features(out)
            if cached.origin and np.array_equal(cached.load(), features):
                mark_used(out)
                return cached
        with suppress(OSError):
            trim(out.parent, _CACHE_BYTES, out)
    write_features(out, features, origin=extractor.origin, steps_per_second=rate)
    return open_features(out)


def extract_all(
    inputs: Sequence[Path],
    folder: Path,
    extractor: Extractor,
    monitor: Monitor = SILENT,
    *,
    download: bool = False,
    device: str | None = None,
    scheduler: str | None = None,
) -> list[FeatureSource]:
    """Write <name>.npy for each video, or each in a folder. Every input is checked first."""
    from casr_studio.media.video.containers import open_container, picture_stream

    videos: dict[str, Path] = {}
    for video in (video for path in inputs for video in _videos_in(path)):
        if not video.is_dir():
            with open_container(video) as container:
                picture_stream(container, video)
        other = videos.setdefault(recording_name(video), video)
        if not other.samefile(video):
            raise InputError(
                f"{other} and {video} have the same name. Rename one, or use two output folders."
            )
    outs = [folder.absolute() / f"{stem}.npy" for stem in file_names(videos).values()]
    for out in outs:
        if out.exists() and not sidecar_of(out).exists():
            raise InputError(f"{out} holds another program's features. Choose another folder.")
    jobs = [
        (video, out, extractor, download, device)
        for video, out in zip(videos.values(), outs, strict=True)
    ]
    return run_all(_extract_one, jobs, scheduler, monitor, list(videos))


def _extract_one(
    video: Path,
    out: Path,
    extractor: Extractor,
    download: bool,
    device: str | None,
    monitor: Monitor,
) -> FeatureSource:
    return extract_features(video, out, extractor, monitor, download=download, device=device)


def _videos_in(path: Path) -> list[Path]:
    if not path.is_dir() or kind_of(path) == Kind.VIDEO:
        return [path.absolute()]
    videos = [file.absolute() for file in sorted(path.iterdir()) if kind_of(file) == Kind.VIDEO]
    if not videos:
        raise InputError(f"{path} holds no videos. Give video files, or the folder they are in.")
    return videos


def require_pretrained_extra() -> None:
    if find_spec("transformers") is None:
        raise CasrError(
            "An image model needs the pretrained extra. In CASR Studio's source folder run: "
            'pip install ".[pretrained]" (see docs/installing.md).'
        )


def _embedder(extractor: Extractor, monitor: Monitor, download: bool, device: str | None) -> Embed:
    require_pretrained_extra()
    if extractor.needs_download and download:
        _download(extractor.model, monitor)
    folder = extractor.model_folder
    if folder is None:
        raise InputError(
            f"The image model {extractor.model} is not on this computer. Give its folder, or let "
            f"it be downloaded: casr extract VIDEO --out DIR --model {extractor.model} --download"
        )
    if not folder.is_dir():
        raise InputError(f"The image model's folder {folder} was not found. Check its name.")

    @cache
    def load() -> Embed:  # Cached features need neither torch nor the model.
        from casr_studio.learning.embedding import ImageModel

        return ImageModel(folder, device).embed

    return lambda pictures: load()(pictures)


def _download(model: str, monitor: Monitor) -> None:
    from huggingface_hub import hf_hub_download

    for name in MODEL_FILES:
        monitor.report(Progress(f"Downloading {model}", 0, 1))
        try:
            hf_hub_download(model, name)
        except Exception as error:  # The hub passes on the errors of whichever client it uses.
            cause = str(error).partition("\n")[0].rstrip(".")
            raise CasrError(
                f"{name} of {model} could not be downloaded ({cause}). "
                "Check the name and the connection, or give a folder that holds the model."
            ) from error

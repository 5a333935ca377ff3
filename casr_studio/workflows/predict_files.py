"""Applying a run to loose files."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from casr_studio.core.errors import CasrError, InputError
from casr_studio.core.files import cache_folder, replacing
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.core.tracks import Role, Track
from casr_studio.formats.datasets.mstcn import read_dataset
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.labels import WRITERS, format_for, write_labels
from casr_studio.formats.names import file_names
from casr_studio.formats.pairing import recording_name
from casr_studio.formats.streams.features import open_features
from casr_studio.learning.model import Model
from casr_studio.media.video.reader import open_video
from casr_studio.project.media import Media
from casr_studio.workflows.project_features import media_of


def predict_files(
    run: Path,
    inputs: Sequence[Path],
    folder: Path,
    *,
    split: int | None = None,
    raw: bool = False,
    format: str = "frames",  # noqa: A002
    device: str | None = None,
    overwrite: bool = False,
    monitor: Monitor = SILENT,
) -> list[Path]:
    """Write a label per feature row, or per frame of a video, for each file or folder of them."""
    writer = WRITERS[format_for(folder, format)]
    files = _inputs(inputs, split)
    stems = file_names(files)
    targets = {name: folder / f"{stems[name]}{writer.suffix}" for name in files}
    given = {path.resolve() for path in files.values()}
    for target in filter(Path.exists, targets.values()):
        if target.resolve() in given:
            raise InputError(f"{target} is one of the inputs. Choose another folder.")
        if not overwrite and not _receipt(target).exists():
            raise InputError(
                f"{target} is there already, and is not an earlier prediction as it was written. "
                "Choose another folder, or replace it with --overwrite."
            )
    model = Model.load(run, device)
    media = {name: _open(path, model) for name, path in files.items()}
    for done, (name, path) in enumerate(files.items()):
        part = Part(monitor, done / len(files), (done + 1) / len(files), name)
        own = media[name] or media_of(path, None, part, model.run.feature_origin)
        assert own.features is not None
        prediction = model.predict(own.features, part)
        labels = prediction.raw if raw else prediction.segmentation
        track = Track("Prediction", own.on_frames(labels), role=Role.PREDICTION)
        write_labels(
            targets[name],
            [track],
            own.timebase,
            format=format,
            name=name,
            video=own.video,
            labels=model.run.labels,
        )
        with suppress(CasrError), replacing(_receipt(targets[name])) as draft:
            draft.touch()
    return list(targets.values())


def _receipt(path: Path) -> Path:
    """Name the note, in the cache, that a file with this content was written by predicting."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(bytes(path.resolve()))
    return cache_folder() / "predicted" / digest.hexdigest()[:32]


def _inputs(inputs: Sequence[Path], split: int | None) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given} does not exist. Check its path.")
        paths = [given]
        if split is not None or kind_of(given) is Kind.DATASET:
            paths = _of_dataset(given, split)
        elif given.is_dir() and kind_of(given) is not Kind.VIDEO:
            paths = [
                p for p in sorted(given.iterdir()) if kind_of(p) in (Kind.VIDEO, Kind.FEATURES)
            ]
        if not paths:
            raise InputError(f"{given} holds no videos or features. Name the folder that does.")
        for path in paths:
            if (other := files.setdefault(recording_name(path), path)) != path:
                raise InputError(f"{other} and {path} would be written to one file. Give only one.")
    return files


def _of_dataset(folder: Path, split: int | None) -> list[Path]:
    """List a dataset's inputs: those of a split's test recordings, or all."""
    dataset = read_dataset(folder)
    if split is not None and split not in dataset.splits:
        raise InputError(f"{folder} has no split {split}. Check its splits/ folder.")
    names = dataset.entries if split is None else dataset.splits[split].test
    entries = (dataset.entries[name] for name in names)
    return [path for entry in entries if (path := entry.features or entry.video)]


def _open(path: Path, model: Model) -> Media | None:
    """Check an input before anything is written. A video's features come later."""
    run = model.run
    if kind_of(path) is not Kind.VIDEO:
        features = run.input_from(open_features(path, width_hint=run.feature_width))
        return Media.of_features(features)
    if not run.feature_origin:
        raise InputError(
            f"{path.name} is a video, but {run.folder} was trained on features from another "
            "program. Extract those features, and give them instead."
        )
    open_video(path).close()
    return None

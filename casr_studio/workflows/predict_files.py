"""Applying a run to loose files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from casr_studio.core.errors import InputError
from casr_studio.core.progress import SILENT, Monitor, Part
from casr_studio.core.tracks import Exposure
from casr_studio.core.words import listed
from casr_studio.features.model_inputs import open_input
from casr_studio.formats.datasets.mstcn import read_dataset
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.pairing import recording_name
from casr_studio.formats.streams.features import FeatureSource, open_features
from casr_studio.learning.adapting import adapt, check_adaptable
from casr_studio.learning.examples import Example
from casr_studio.learning.model import Model
from casr_studio.learning.runs import Run
from casr_studio.media.video.reader import open_video
from casr_studio.project.media import Media
from casr_studio.workflows.prediction_files import Output, PredictionFiles, Written
from casr_studio.workflows.project_features import media_of


def predict_files(
    run: Path,
    inputs: Sequence[Path],
    output: Output,
    *,
    split: int | None = None,
    casr: bool = True,
    adapting: bool = False,
    device: str | None = None,
    monitor: Monitor = SILENT,
) -> Written:
    """Write a label per feature row, or per frame of a video, for each file or folder of them.

    Without `casr` the backbone answers alone. `adapting` first adapts the run to the inputs.
    """
    if adapting and not casr:
        raise InputError("Adapting is part of CASR. Leave out either --adapt or --no-casr.")
    files = _inputs(inputs, split)
    writer = PredictionFiles(output, files, files.values())
    model = Model.load(run, device)
    if adapting:
        check_adaptable(model.run)
    if not casr and model.run.has_casr_loss and model.refiner is None:
        raise InputError(
            f"{run} was trained with the CASR loss, so it holds no backbone without CASR. "
            "Train one with --no-casr."
        )
    opened = {name: _open(path, model.run) for name, path in files.items()}
    reading = 0.0 if all(opened.values()) else 0.5
    predicting = reading + (1 - reading) * (0.9 if adapting else 0)
    media = {
        name: own or open_media(files[name], model.run, _part(monitor, 0, reading, name, files))
        for name, own in opened.items()
    }
    features = {name: own.features for name, own in media.items() if own.features}
    notes = _notes(model.run, features, output.raw)
    if adapting:
        model = adapted(model, features, Part(monitor, reading, predicting))
    for name, own in media.items():
        part = _part(monitor, predicting, 1, name, files)
        writer.write(name, model.predict(features[name], part, casr), own)
    return Written(list(writer.labels.values()), notes)


def adapted(model: Model, features: Mapping[str, FeatureSource], monitor: Monitor) -> Model:
    """Return a model that is adapted to some recordings, and has no folder of its own."""
    recordings = [Example.unlabelled(name, own) for name, own in features.items()]
    with TemporaryDirectory() as folder:
        run = adapt(model, recordings, Path(folder), monitor)
        found = Model.load(run.folder, model.device)
    # The examples that it keeps are its parent's, so it can be adapted again from there.
    run = run.model_copy(update={"folder": model.run.folder})
    return Model(run, found.network, found.refiner)


def open_media(path: Path, run: Run, monitor: Monitor = SILENT) -> Media:
    """Open features, poses or a video as a run reads them."""
    return _open(path, run) or media_of(path, None, monitor, run.feature_origin)


def _part(
    monitor: Monitor, start: float, stop: float, name: str, names: Mapping[str, Path]
) -> Part:
    share, done = (stop - start) / len(names), list(names).index(name)
    return Part(monitor, start + done * share, start + (done + 1) * share, name)


def _notes(run: Run, features: Mapping[str, FeatureSource], raw: bool) -> list[str]:
    notes = []
    seen = [name for name, own in features.items() if run.exposure(name, own) is Exposure.TRAINED]
    if seen:
        notes.append(f"The run trained on {listed(seen)}, so a score there would flatter it.")
    if run.imported and not raw:
        options = "--raw --no-casr" if run.refiner else "--raw"
        notes.append(
            "The imported checkpoint's output was decoded, so it differs from what its authors' "
            f"code gives. {options} leaves it as it is."
        )
    return notes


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


def _open(path: Path, run: Run) -> Media | None:
    """Check an input before anything is written. A video's features come later."""
    if kind_of(path) is not Kind.VIDEO:
        if run.pose_view:
            features = open_input(path, run.pose_view, width_hint=run.feature_width)
        else:
            features = open_features(path, width_hint=run.feature_width)
        return Media.of_features(run.input_from(features))
    if not run.feature_origin:
        source = "poses" if run.pose_view else "features from another program"
        raise InputError(
            f"{path.name} is a video, but {run.folder} was trained on {source}. "
            "Extract those, and give them instead."
        )
    open_video(path).close()
    return None

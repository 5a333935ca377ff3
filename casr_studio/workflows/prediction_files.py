"""A folder of predictions: a label file for each recording and, if asked, its probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.edits import mask_of
from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.labels import BACKGROUND
from casr_studio.core.tracks import Role, Track
from casr_studio.formats.labels import WRITERS, format_for, write_labels
from casr_studio.formats.mapping import write_mapping
from casr_studio.formats.names import file_names
from casr_studio.project.media import Media
from casr_studio.workflows.overwriting import OutputFolder, Provenance


@dataclass(frozen=True)
class Output:
    """Where predictions go, and in what form. `raw` leaves the decoder out."""

    folder: Path
    format: str = "frames"
    raw: bool = False
    probabilities: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class Written:
    """The label files, and what the user should know of them."""

    files: list[Path]
    notes: list[str]


class PredictionFiles:
    """Refuses at once to replace an input, or a file that is not an earlier prediction."""

    def __init__(self, output: Output, names: Iterable[str], inputs: Iterable[Path]) -> None:
        self.output, folder = output, output.folder
        self._writer, stems = WRITERS[format_for(folder, output.format)], file_names(names)
        self.labels = {
            name: folder / f"{stem}{self._writer.suffix}" for name, stem in stems.items()
        }
        self._mapping = folder / "mapping.txt"
        targets = [file for path in self.labels.values() for file in self._writer.files(path)]
        if output.probabilities:
            targets += [self._mapping, *(folder / f"{stem}.npy" for stem in stems.values())]
            if len(set(targets)) < len(targets):
                raise InputError(
                    "The labels and the probabilities would be written to the same file in "
                    f"{folder}. Choose another format, or leave the probabilities out."
                )
        self._ledger = OutputFolder(folder, "predict")
        self._ledger.check(targets, inputs, output.overwrite)

    def write(self, name: str, prediction: Prediction, media: Media) -> None:
        output, target = self.output, self.labels[name]
        labels = prediction.raw if output.raw else prediction.segmentation
        labels = media.on_frames(labels)
        write_labels(
            target,
            [Track("Prediction", labels, role=Role.PREDICTION, suggested=mask_of(labels))],
            media.timebase,
            format=output.format,
            name=name,
            video=media.video,
            labels=prediction.labels,
        )
        written = self._writer.files(target)
        if output.probabilities:
            words, rows = _by_word(prediction.labels, prediction.probabilities)
            written += [target.with_suffix(".npy"), self._mapping]
            with replacing(target.with_suffix(".npy")) as draft:
                np.save(draft, rows)
            write_mapping(self._mapping, words)
        self._ledger.remember(written, provenances={target: Provenance(by_model=True)})


def _by_word(labels: Sequence[str], probabilities: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the labels as a file names them, and labels × rows. Blank counts as background."""
    spelled = [label or BACKGROUND for label in labels]
    words = list(dict.fromkeys(spelled))
    return words, np.equal.outer(words, spelled).astype(np.float32) @ probabilities.T

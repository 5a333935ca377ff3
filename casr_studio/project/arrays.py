"""The files behind prediction tracks. They read without the project, on any thread."""

import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.analysis.decoding import Priors
from casr_studio.analysis.prediction import Prediction
from casr_studio.core.errors import StoreError
from casr_studio.core.files import replacing
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Origin

FILE_NAME = re.compile(r"[0-9a-f]{32}\.(npz|json)")
_SETTINGS = ("uses_decoder", "temperature")

Adjacency = tuple[NDArray[np.floating[Any]], NDArray[np.floating[Any]]]
"""The learned P̂ of the paper's head and its target C, for one batch."""


@dataclass(frozen=True)
class Arrays:
    path: Path
    priors_path: Path | None

    def load(self) -> Prediction:
        """Return the prediction with each label's id as its name, which no renaming outdates."""
        keys = ("probabilities", "classes", "cut_bonus", "details")
        probabilities, classes, cut_bonus, text = self._read(*keys)
        details = json.loads(str(text))
        ids = {name: str(label_id) for name, label_id in details["labels"].items()}
        # Format 1 kept the priors in every file.
        priors_text = details.get("priors")
        try:
            if self.priors_path is not None:
                priors_text = self.priors_path.read_text(encoding="utf-8")
            priors = Priors.from_json(priors_text) if priors_text else None
        except (OSError, ValueError, KeyError) as error:
            raise _unreadable(self.priors_path, error) from error
        labels = tuple(ids.values())
        return Prediction(
            labels,
            probabilities,
            Segmentation.from_classes(classes, labels),
            priors=priors and replace(priors, labels=tuple(map(ids.__getitem__, priors.labels))),
            cut_bonus=cut_bonus,
            **{key: details[key] for key in _SETTINGS if key in details},
        )

    def hidden(self) -> NDArray[np.float16] | None:
        return self._read("hidden")[0]

    def refiner_adjacency(self) -> NDArray[np.float16] | None:
        """See `Prediction.adjacency`."""
        return self._read("adjacency")[0]

    def head_adjacency(self) -> Adjacency | None:
        learned, target = self._read("learned", "target")
        return None if learned is None else (learned, target)

    def _read(self, *keys: str) -> list[Any]:
        try:
            with self.path.open("rb") as stream, np.load(stream) as file:
                return [file[key] if key in file else None for key in keys]  # noqa: SIM401
        except Exception as error:  # Damaged bytes can raise nearly anything.
            raise _unreadable(self.path, error) from error


def _unreadable(path: Path | None, error: Exception) -> StoreError:
    return StoreError(f"{path} could not be read ({error}). Predict again.")


def find_arrays(folder: Path, origin: Origin) -> Arrays | None:
    """Return a track's arrays, or None where it has none, or they were deleted."""
    if not FILE_NAME.fullmatch(origin.arrays) or not (folder / origin.arrays).is_file():
        return None
    priors = folder / origin.priors if FILE_NAME.fullmatch(origin.priors) else None
    return Arrays(folder / origin.arrays, priors)


def write_arrays(
    folder: Path,
    prediction: Prediction,
    label_ids: Mapping[str, int],
    origin: Origin,
    head: Adjacency | None = None,
) -> Origin:
    """Write a prediction, and return `origin` with its files. Equal priors share one."""
    ids = {name: label_ids[name] for name in prediction.labels}
    arrays: dict[str, Any] = {
        "probabilities": prediction.probabilities,
        "classes": prediction.raw.to_classes(prediction.labels).astype(np.int16),
        "details": json.dumps({"labels": ids} | {k: getattr(prediction, k) for k in _SETTINGS}),
        "hidden": prediction.hidden,
        "cut_bonus": prediction.cut_bonus,
        "adjacency": prediction.adjacency,
    }
    if head is not None:
        arrays["learned"], arrays["target"] = (part.astype(np.float16) for part in head)
    origin = replace(origin, arrays=f"{uuid.uuid4().hex}.npz")
    with replacing(folder / origin.arrays) as draft:
        np.savez(draft, **{key: value for key, value in arrays.items() if value is not None})
    if prediction.priors is None:
        return origin
    text = prediction.priors.to_json().encode()
    path = folder / f"{hashlib.sha256(text).hexdigest()[:32]}.json"
    if not path.is_file() or path.read_bytes() != text:
        with replacing(path) as draft:
            draft.write_bytes(text)
    path.touch()
    return replace(origin, priors=path.name)

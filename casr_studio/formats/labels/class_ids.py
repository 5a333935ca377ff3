"""Class ids in a .npy file, one per frame, and tables that mark each class as 0 or 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing
from casr_studio.core.segmentation import Segmentation
from casr_studio.formats.events import UNLABELLED_WORD, Events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.labels.per_frame import as_line, frame_sheet, named_classes, role_by_name
from casr_studio.formats.mapping import (
    MOST_NAME_CHARACTERS,
    find_mapping,
    own_mapping,
    write_mapping,
)
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.sheet import Sheet
from casr_studio.formats.streams.arrays import read_arrays


def multi_hot_events(hot: NDArray[Any], names: Sequence[str]) -> Events:
    """Read frames × classes, where 1 marks a class as present and -1 as not yet labelled."""
    unseen = (hot == -1).any(axis=1) & (hot != 1).all(axis=1)
    marks = zip([*(hot == 1).T, unseen], [*names, UNLABELLED_WORD], strict=True)
    runs = (Segmentation.from_classes(np.where(marked, 0, -1), [name]) for marked, name in marks)
    return Events.joined([Events.of_segments(run) for run in runs])


def holds_class_ids(array: NDArray[Any]) -> bool:
    if not array.ndim or array.size != max(array.shape):
        return False
    with np.errstate(invalid="ignore"):
        return array.dtype.kind != "f" or bool((array % 1 == 0).all())


def read(source: Source) -> list[Sheet] | None:
    if source.path.suffix.lower() != ".npy":
        return None
    (array,) = read_arrays(source.path).values()
    if not isinstance(array, np.ndarray) or not holds_class_ids(array):
        raise InputError(
            f"{source.name} holds {array.dtype} values of shape {array.shape}, not one whole class "
            "id per frame. If these are features or class probabilities, open them as such."
        )
    names = source.options.mapping
    if not names or own_mapping(source.path).is_file():
        names = find_mapping(source.path)
    notes = (
        () if names else (f"{source.name} has no mapping.txt, so its labels are its class ids.",)
    )
    segmentation = named_classes(source, array.ravel(), names)
    return [frame_sheet(source, segmentation, role=role_by_name(source), notes=notes)]


def write(export: Export) -> None:
    export.respell(lambda label: as_line(label[:MOST_NAME_CHARACTERS]), labels_only=True)
    flat = export.flattened()
    with replacing(export.path) as draft, draft.open("wb") as file:
        np.save(file, flat.to_classes(export.labels))
    write_mapping(own_mapping(export.path), export.labels or [UNLABELLED_WORD])

"""The labelled examples that a run keeps, so that it can adapt after its dataset has gone.

They are pooled, centred and in 16 bits, and are cut down to a sample where they are many.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segmentation
from casr_studio.learning.batches import Batches, Piece
from casr_studio.learning.examples import Example
from casr_studio.learning.network import read_tensors, write_tensors
from casr_studio.learning.plans import piece_spans
from casr_studio.learning.pooling import PooledFeatures
from casr_studio.learning.scaling import Scaled

MOST_BYTES = 24 * 2**20

_STEPS_OF_A_PART = 1280


def keep_examples(
    path: Path, examples: Sequence[Example], batches: Batches, scaling: Scaled
) -> None:
    """Store `batches`' features and classes: first parts that show every class, then others."""
    longest = _STEPS_OF_A_PART * batches.plan.layout.window
    parts = [Piece(i, *span) for i, e in enumerate(examples) for span in piece_spans(e, longest)]
    parts = [parts[index] for index in np.random.default_rng(0).permutation(len(parts))]
    shown: set[int] = set()
    tensors, size = {}, 0
    for needed in (True, False):
        for number, (index, start, stop) in enumerate(parts):
            classes, recording = batches.classes[index], batches.recordings[index]
            found = set(np.unique(classes[start:stop]).tolist())
            if f"cells.{number}" in tensors or (found <= shown if needed else size > MOST_BYTES):
                continue
            first, last = start // recording.cell, -(-stop // recording.cell)
            cells = scaling.standardised(recording.read(first, last).to(scaling.mean.device))
            tensors[f"cells.{number}"] = cells.half()
            rows = classes[first * recording.cell : last * recording.cell]
            tensors[f"classes.{number}"] = torch.from_numpy(rows.astype(np.int16))
            shown |= found
            size += 2 * (cells.numel() + len(rows))
    write_tensors(path, tensors)


def kept_examples(
    path: Path, labels: Sequence[str], scaling: Scaled
) -> list[tuple[Example, PooledFeatures]]:
    """Return each kept part, with its features as they were after centring."""
    tensors, kept = read_tensors(path), []
    mean, gain = scaling.mean.cpu(), scaling.gain.cpu()
    try:
        for name in sorted(name for name in tensors if name.startswith("cells.")):
            classes = tensors[name.replace("cells.", "classes.")].numpy()
            cells = mean + torch.where(gain > 0, tensors[name].float() / gain, 0)
            recording = PooledFeatures.of_cells(path, cells, len(classes), scaling.layout)
            truth = Segmentation.from_classes(classes, labels)
            kept.append((Example(name, recording.source, truth), recording))
    except (KeyError, IndexError, RuntimeError) as error:
        raise InputError(f"{path} does not fit its run. Restore it, or train again.") from error
    return kept

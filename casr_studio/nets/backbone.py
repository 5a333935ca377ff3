"""What the training loop and the predictor know about a network.

Tensors are time-major: features are steps × width, logits steps × classes. A *piece* is a
recording, or a part of one, as the network reads it: pooled, augmented and on its device.
A `MaskedBackbone` also takes several pieces at once, on an axis before the steps.
Initial weights and dropout come from torch's global generator, and from nothing else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from casr_studio.core.segmentation import Ints
from casr_studio.nets.batch import Batch, fixed_length, full_precision, stack_padded, widened
from casr_studio.nets.losses import standard_loss


@dataclass(frozen=True)
class Size:
    """How large a network is. The defaults are the authors'; a fixed design ignores them."""

    features: int
    classes: int
    channels: int = 64
    layers: int = 10
    refinements: int = 3
    padded_length: int = 0
    """The length that a network which pads its input pads it to; 0 leaves the choice to it."""


class Output(NamedTuple):
    """A network's answer for one piece."""

    logits: Tensor
    """Stages × steps × classes, from the first prediction to the last."""
    hidden: Tensor
    """Steps × `hidden_width`: the feature that feeds the first prediction."""
    extras: tuple[Tensor, ...] = ()
    """Whatever else the backbone's own loss and inference need."""

    @property
    def first_logits(self) -> Tensor:
        return self.logits[0]


class Assessment(NamedTuple):
    """A batch's loss, and what CASR reads of it, as pieces × steps × width."""

    loss: Tensor
    hidden: Tensor
    first_logits: Tensor


class Backbone(nn.Module):
    """A segmentation network with its own loss and inference.

    A subclass sets `hidden_width` and `reach`, and writes `run`. The rest suits any chain of
    stages that is trained like MS-TCN.
    """

    hidden_width: int
    reach: int
    """The steps of context that a chunk of a long recording needs on either side."""
    unused_names: tuple[str, ...] = ()
    """Prefixes of the entries in the authors' checkpoints that never reach the output."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size

    def run(self, features: Tensor) -> Output:
        """Answer one piece."""
        raise NotImplementedError

    def forward(self, pieces: Sequence[Tensor]) -> list[Output]:
        """Answer a batch of pieces, whose lengths may differ."""
        return [self.run(features) for features in pieces]

    def assess(self, batch: Batch) -> Assessment:
        """Answer a training step's pieces, and return their loss."""
        outputs, length = self(batch.pieces(batch.features)), batch.classes.shape[1]
        return Assessment(
            self.loss(outputs, batch.pieces(batch.classes)),
            stack_padded([output.hidden for output in outputs], length),
            stack_padded([output.first_logits for output in outputs], length),
        )

    def learn_statistics(self, classes: Sequence[Ints]) -> None:
        """See every training recording's classes once, before training, to weight the loss."""

    def loss(self, outputs: Sequence[Output], classes: Sequence[Tensor]) -> Tensor:
        """Return the batch's loss, given one class per step of each piece; -1 is unlabelled."""
        losses = [self.piece_loss(*piece) for piece in zip(outputs, classes, strict=True)]
        return torch.stack(losses).mean()

    def piece_loss(self, output: Output, classes: Tensor) -> Tensor:
        return standard_loss(output.logits, classes)

    def evidence(self, output: Output) -> Tensor:
        """Return steps × columns for `decide`, the class probabilities first.

        Evidence may be averaged, interpolated in time and joined across chunks.
        """
        return output.logits[-1].softmax(-1)

    def decide(self, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """Return a whole recording's probabilities, and the network's own class for each step."""
        return evidence, evidence.argmax(-1)

    def authors_names(self) -> dict[str, str]:
        """Map each module with weights to its name in the authors' checkpoints, if any exist.

        `{}` in a name stands for the layer's number.
        """
        return {}


class MaskedBackbone(Backbone):
    """A backbone that answers padded pieces together, so that a GPU's steps have fixed shapes.

    Given the mask `inside`, pieces × steps, every tensor has an axis of pieces before its steps.
    The padding must change nothing, and no value may be read back from the device.
    """

    def run(self, features: Tensor, inside: Tensor | None = None) -> Output:
        """Answer one piece, or with a mask several."""
        raise NotImplementedError

    def piece_loss(self, output: Output, classes: Tensor, inside: Tensor | None = None) -> Tensor:
        return standard_loss(output.logits, classes, inside)

    def batch_loss(self, output: Output, classes: Tensor, inside: Tensor) -> Tensor:
        """Return what `loss` would for the same pieces."""
        return self.piece_loss(output, classes, inside).mean()

    def padded_length(self, longest: int) -> int:
        """Return the length to pad a step's pieces to, which is one of a few."""
        return fixed_length(longest)

    def assess(self, batch: Batch) -> Assessment:
        if batch.lengths is not None:
            return super().assess(batch)
        logits, hidden, extras = self.run(batch.features, batch.inside)
        output = Output(widened(logits), hidden, tuple(map(widened, extras)))
        with full_precision(logits.device):
            loss = self.batch_loss(output, batch.classes, batch.inside)
        return Assessment(loss, hidden, output.first_logits)

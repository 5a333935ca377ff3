"""The CASR loss (Du et al., 2023), for any network that has a first prediction."""

import torch
from torch import Tensor, nn

from casr_studio.core.errors import InputError
from casr_studio.nets.batch import Batch, full_precision
from casr_studio.nets.kernels import kernels_suit
from casr_studio.nets.kernels.casr import SquaredError, Whiten
from casr_studio.nets.pairs import squared_errors
from casr_studio.nets.sub_batches import Deal, deal, deal_padded
from casr_studio.nets.whitening import whiten

WIDEST = 64
"""Wider features are projected to this, so that a sub-batch's covariance has full rank."""


class CasrHead(nn.Module):
    """Learns which steps lie in different segments from their whitened hidden features.

    Train its parameters with the network's. Prediction does not need it. A piece is cut into
    equal batches and sub-batches, as near the given sizes as its length allows. Under
    `torch.autocast` it computes in the precision of its own weights.
    """

    def __init__(
        self,
        hidden_width: int,
        *,
        batch_size: int = 512,
        sub_batch_size: int = 128,
        whitening: bool = True,
        normalise_loss: bool = True,
        negative_start: bool = False,
    ) -> None:
        super().__init__()
        self.hidden_width = hidden_width
        self.batch_size, self.sub_batch_size = batch_size, sub_batch_size
        self.whitening, self.normalise_loss = whitening, normalise_loss
        wide = hidden_width > WIDEST
        self.projection = nn.Linear(hidden_width, WIDEST, bias=False) if wide else nn.Identity()
        self.pair = nn.Linear(min(hidden_width, WIDEST), 1)
        if negative_start:
            # Alike steps then mean one segment. From random signs the weights drift positive, to
            # fit C's mean, and P̂ barely shows the segments.
            nn.init.constant_(self.pair.weight, -0.05)
            nn.init.constant_(self.pair.bias, 1 + 0.05 * self.pair.in_features / 4)

    def forward(
        self, hidden: Tensor, first_logits: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Return Eq. 6 for one piece: steps × width features and steps × classes logits.

        That is the squared error of P̂, summed over each batch's pairs and divided by the steps.
        `generator`, on the CPU, shuffles the sub-batches. With one of its own, CASR leaves the
        network's dropout as it would be without CASR.
        """
        self._check(hidden, first_logits)
        dealt = self._dealt(hidden, self.batch_size, generator)
        with full_precision(hidden.device):
            fast = kernels_suit(hidden)
            terms = self._terms(hidden, first_logits, dealt, fast)
            total = SquaredError.apply(*terms) if fast else squared_errors(*terms).sum()
        return total / len(hidden) if self.normalise_loss else total

    def batch_loss(self, batch: Batch, hidden: Tensor, first_logits: Tensor) -> Tensor:
        """Return the mean of Eq. 6 over a batch's padded pieces, shuffled by torch's generator."""
        if batch.lengths is not None:
            pieces = zip(batch.pieces(hidden), batch.pieces(first_logits), strict=True)
            return torch.stack([self(*piece) for piece in pieces]).mean()
        dealt = deal_padded(batch.inside, self.batch_size, self.sub_batch_size)
        with full_precision(hidden.device):
            terms = self._terms(hidden.flatten(0, 1), first_logits.flatten(0, 1), dealt, False)
            totals = squared_errors(*terms).view(len(hidden), -1).sum(1)
        return (totals / batch.inside.sum(1) if self.normalise_loss else totals).mean()

    def adjacency(
        self, hidden: Tensor, first_logits: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the learned P̂ and its target C, steps × steps, for steps taken as one batch."""
        self._check(hidden, first_logits)
        dealt = self._dealt(hidden, len(hidden), generator)
        with full_precision(hidden.device):
            z, weight, bias, _, _ = self._terms(hidden, first_logits, dealt, False)
            in_order = dealt.steps.where(dealt.real, len(hidden)).flatten().argsort()
            p = z[0, in_order[: len(hidden)]].sigmoid()
            segments = _segments(first_logits)
            return (p * weight) @ p.T + bias, (segments[:, None] != segments).to(p)

    def _check(self, hidden: Tensor, logits: Tensor) -> None:
        if logits.ndim != 2 or not len(logits) or hidden.shape != (len(logits), self.hidden_width):
            raise InputError(
                f"CASR needs features of steps × {self.hidden_width} and logits of steps × "
                f"classes, but got {tuple(hidden.shape)} and {tuple(logits.shape)}. "
                "Pass one recording at a time, with time as the first axis."
            )

    def _dealt(self, hidden: Tensor, batch_size: int, generator: torch.Generator | None) -> Deal:
        dealt = deal(len(hidden), batch_size, self.sub_batch_size, generator)
        return Deal(*(part.to(hidden.device, non_blocking=hidden.is_cuda) for part in dealt))

    def _terms(
        self, hidden: Tensor, logits: Tensor, dealt: Deal, fast: bool
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Whiten each sub-batch, and return what `squared_errors` takes."""
        batches, each, rows = dealt.steps.shape
        z = self.projection(hidden.to(self.pair.weight.dtype)).index_select(0, dealt.steps.view(-1))
        inside = dealt.real.to(z.dtype).view(batches * each, rows, 1)
        if self.whitening:
            whitener = Whiten.apply if fast else whiten
            z = whitener(z.view(batches * each, rows, -1), inside)
        # Numbering the batches too keeps a segment that spans two of them apart.
        numbers = torch.arange(batches, device=z.device)[:, None]
        segments = _segments(logits)[dealt.steps.flatten(1)] + numbers
        z, inside = z.view(batches, each * rows, -1), inside.view(batches, -1, 1)
        return z, self.pair.weight.squeeze(0), self.pair.bias, segments, inside


def _segments(logits: Tensor) -> Tensor:
    """Number the runs of the arg-max, from 0 or 1 (Eq. 1)."""
    classes = logits.argmax(1)
    return (classes != classes.roll(1)).cumsum(0)

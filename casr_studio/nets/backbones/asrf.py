"""ASRF (Ishikawa et al., 2021): classes and boundaries from one trunk, joined by a vote."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from casr_studio.core.segmentation import UNLABELLED, Ints
from casr_studio.nets.backbone import MaskedBackbone, Output, Size
from casr_studio.nets.backbones.mstcn import Refiners, Stage, refiner_names
from casr_studio.nets.losses import cross_entropies, mean_over_changes, squared_jumps

BOUNDARY_LOSS_WEIGHT = 0.1
BOUNDARY_THRESHOLD = 0.5


class Asrf(MaskedBackbone):
    """`Output.extras` holds the boundary logits, stages × steps, and the input."""

    class_weights: Tensor
    boundary_weight: Tensor

    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.first = Stage(size.features, size.classes, size)
        self.first_boundary = nn.Linear(size.channels, 1)
        self.refiners = Refiners(size.classes, size, partial(torch.softmax, dim=-1))
        self.boundary_refiners = Refiners(1, size, torch.sigmoid)
        self.register_buffer("class_weights", torch.ones(size.classes), persistent=False)
        self.register_buffer("boundary_weight", torch.ones(()), persistent=False)
        self.hidden_width = size.channels
        self.reach = self.first.stack.reach + self.refiners.reach

    def run(self, features: Tensor, inside: Tensor | None = None) -> Output:
        first, hidden = self.first(features, inside)
        logits = self.refiners(first, inside)
        boundaries = self.boundary_refiners(self.first_boundary(hidden), inside).squeeze(-1)
        return Output(logits, hidden, (boundaries, features))

    def learn_statistics(self, classes: Sequence[Ints]) -> None:
        counts, starts, known = torch.zeros(self.size.classes, dtype=torch.int64), 0, 0
        for recording in classes:
            ids = torch.from_numpy(np.array(recording, np.int64))
            counts += ids[ids != UNLABELLED].bincount(minlength=len(counts))
            is_start, is_known = segment_starts(ids)
            starts, known = starts + int(is_start.sum()), known + int(is_known.sum())
        if counts.any():
            self.class_weights.copy_(counts[counts > 0].median() / counts.clamp(min=1))
        self.boundary_weight.fill_(known / starts if starts else 1)

    def piece_loss(self, output: Output, classes: Tensor, inside: Tensor | None = None) -> Tensor:
        logits, (boundaries, features) = output.logits, output.extras
        weights = self.class_weights[classes.clamp(min=0)] * (classes != UNLABELLED)
        entropies = weights * cross_entropies(logits.log_softmax(-1), classes)
        entropy = entropies.sum(-1) / weights.sum(-1).clamp(min=1e-12)

        # The authors take the log-softmax over time, which leaves the logits' own differences.
        jumps = squared_jumps(logits.diff(dim=-2)) * _similarity(features)
        smoothing = mean_over_changes(jumps, inside)

        is_start, is_known = segment_starts(classes)
        errors = F.binary_cross_entropy_with_logits(
            boundaries,
            is_start.to(logits).expand_as(boundaries),
            is_known.to(logits),
            pos_weight=self.boundary_weight,
            reduction="none",
        )
        boundary = errors.sum((0, -1)) / is_known.sum(-1).clamp(min=1)
        return (entropy + smoothing + BOUNDARY_LOSS_WEIGHT * boundary) / len(logits)

    def evidence(self, output: Output) -> Tensor:
        return torch.cat([super().evidence(output), output.extras[0][-1, :, None].sigmoid()], 1)

    def decide(self, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """Cut at the boundary peaks, and give each span its most frequent class."""
        probabilities, p = evidence[:, :-1], evidence[:, -1]
        cuts = torch.zeros_like(p, dtype=torch.bool)
        cuts[1:-1] = (p[1:-1] >= BOUNDARY_THRESHOLD) & (p[1:-1] > p[:-2]) & (p[1:-1] > p[2:])
        span = cuts.cumsum(0)
        ballots = torch.zeros_like(probabilities).scatter_(1, probabilities.argmax(1, True), 1)
        votes = torch.zeros_like(ballots).index_add_(0, span, ballots)
        # Summed log-probabilities rank the classes as the authors' summed logits do.
        strength = torch.zeros_like(votes).index_add_(0, span, probabilities.clamp(min=1e-30).log())
        winners = strength.masked_fill_(votes < votes.amax(1, True), -torch.inf).argmax(1)
        return probabilities, winners[span]

    def authors_names(self) -> dict[str, str]:
        return {
            "first.entry": "conv_in",
            "first.stack.dilated": "shared_layers.{}.conv_dilated",
            "first.stack.mix": "shared_layers.{}.conv_in",
            "first.exit": "conv_cls",
            "first_boundary": "conv_bound",
            **refiner_names("refiners", "asb", "conv_in"),
            **refiner_names("boundary_refiners", "brb", "conv_in"),
        }


def segment_starts(classes: Tensor) -> tuple[Tensor, Tensor]:
    """Return where a segment starts, and where the labels say whether one does."""
    labelled = classes != UNLABELLED
    known = labelled & F.pad(labelled[..., :-1], (1, 0), value=True)
    return known & F.pad(classes.diff() != 0, (1, 0), value=True), known


def _similarity(features: Tensor) -> Tensor:
    """Return exp(-distance / 2) between neighbouring steps."""
    steps = features.shape[-2]
    rows = 64 if features.is_cpu else steps  # The differences then stay in the cache.
    parts = (features[..., at : at + rows + 1, :].detach() for at in range(0, steps, rows))
    return torch.cat([part.diff(dim=-2).norm(dim=-1) for part in parts], -1).mul_(-0.5).exp_()

"""The CASR loss (Du et al., 2023), for any network that has a first prediction."""

import torch
from torch import Tensor, nn

WIDEST = 64
"""Wider features are projected to this, so that a sub-batch's covariance has full rank."""
SHRINKAGE = 1e-3
SMALLEST_VARIANCE = 1e-5


class CasrHead(nn.Module):
    """Learns which steps lie in different segments from their whitened hidden features.

    Train its parameters with the network's. Prediction does not need it.
    """

    def __init__(
        self,
        hidden_width: int,
        *,
        batch_size: int = 512,
        sub_batch_size: int = 128,
        whitening: bool = True,
        normalise_loss: bool = True,
    ) -> None:
        super().__init__()
        self.batch_size, self.sub_batch_size = batch_size, sub_batch_size
        self.whitening, self.normalise_loss = whitening, normalise_loss
        wide = hidden_width > WIDEST
        self.projection = nn.Linear(hidden_width, WIDEST, bias=False) if wide else nn.Identity()
        self.pair = nn.Linear(min(hidden_width, WIDEST), 1)

    def forward(
        self, hidden: Tensor, first_logits: Tensor, generator: torch.Generator | None = None
    ) -> Tensor:
        """Return Eq. 6 for one piece: steps × width features and steps × classes logits.

        `generator`, on the CPU, shuffles the sub-batches. With one of its own, CASR leaves the
        network's dropout as it would be without CASR.
        """
        count = max(1, round(len(hidden) / self.batch_size))
        batches = zip(hidden.tensor_split(count), first_logits.tensor_split(count), strict=True)
        errors = [(p - c).square().sum() for p, c in (self.adjacency(*b, generator) for b in batches)]
        total = torch.stack(errors).sum()
        return total / len(hidden) if self.normalise_loss else total

    def adjacency(
        self, hidden: Tensor, first_logits: Tensor, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the learned P̂ and its target C, steps × steps, for steps taken as one batch."""
        z = self.projection(hidden)
        if self.whitening:
            order = torch.randperm(len(z), generator=generator).to(z.device)
            parts = z[order].tensor_split(max(1, round(len(z) / self.sub_batch_size)))
            z = torch.cat([whiten(part) for part in parts])[order.argsort()]
        p = z.sigmoid()
        classes = first_logits.argmax(-1)
        segment = (classes != classes.roll(1)).cumsum(0)
        return (p * self.pair.weight) @ p.T + self.pair.bias, (segment[:, None] != segment).to(p)


def whiten(x: Tensor) -> Tensor:
    centred = x - x.mean(0)
    covariance = centred.T @ centred / max(len(x) - 1, 1)
    ridge = SHRINKAGE * covariance.diagonal().mean() + SMALLEST_VARIANCE
    lower = torch.linalg.cholesky_ex(covariance + ridge * torch.eye(x.shape[1]).to(x)).L
    return torch.linalg.solve_triangular(lower.T, centred, upper=True, left=False)

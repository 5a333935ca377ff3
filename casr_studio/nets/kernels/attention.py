"""ASFormer's attention over blocks, with a hand-written gradient.

Queries, keys and values lie side by side in one matrix.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

MASKED = 1e-6
LARGE_WINDOW = 128
"""From here blocks are taken one at a time, which skips the padding and stays in the cache."""


class Run(NamedTuple):
    """Blocks of one shape, a window apart. Starts count the rows of the padded matrix."""

    blocks: int
    query_start: int
    queries: int
    key_start: int
    keys: int
    bias: Tensor
    passing: Tensor
    """Keys × 1, zero for the last. Padding needs no such zero, since its values are zero."""


class Attention:
    """Attention at one window over recordings of one length."""

    def __init__(self, steps: int, window: int, dtype: torch.dtype) -> None:
        self.steps, self.window = steps, window
        if window >= LARGE_WINDOW:
            self.before, self.after = 1, 1
            self.runs = [self._trimmed(start, dtype) for start in range(0, steps, window)]
        else:
            self.before, self.after = window // 2, -steps % window + window // 2
            inside = torch.ones(steps, dtype=dtype)
            mask = F.pad(inside, (self.before, self.after)).unfold(0, 2 * window, window)
            bias = (F.pad(mask[:, None, :-1], (0, 1)) + MASKED).log()
            self.runs = [Run(len(bias), self.before, window, 0, 2 * window, bias, _passing(bias))]

    def _trimmed(self, start: int, dtype: torch.dtype) -> Run:
        """Take one block, in which a single row of zeros at either end stands for all padding."""
        low, high = start - self.window // 2, start + 3 * self.window // 2
        first, stop = max(low, -1), min(high, self.steps + 1)
        bias = torch.full((1, 1, stop - first), math.log(1 + MASKED), dtype=dtype)
        bias[..., -1] = math.log(MASKED * max(high - self.steps, 1))
        if low < 0:
            bias[..., 0] = math.log(MASKED * -low)
        queries = min(self.window, self.steps - start)
        return Run(1, start + 1, queries, first + 1, stop - first, bias, _passing(bias))

    def forward(self, qkv: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the attended values, and what `backward` needs. The queries come scaled."""
        padded = F.pad(qkv, (0, 0, self.before, self.after))
        kept, results = [padded], []
        for run in self.runs:
            q, k, v = self._blocks(padded, run)
            shares = run.bias.baddbmm(q, k.mT).softmax(2)
            kept.append(shares)
            results.append(shares.bmm(v * run.passing).flatten(0, 1))
        return (torch.cat(results) if len(results) > 1 else results[0])[: self.steps], kept

    def backward(self, grad: Tensor, kept: list[Tensor]) -> Tensor:
        """Return the gradient of `qkv`."""
        padded = kept[0]
        grad, total = F.pad(grad, (0, 0, self.before, self.after)), torch.zeros_like(padded)
        for run, shares in zip(self.runs, kept[1:], strict=True):
            q, k, v = self._blocks(padded, run)
            to_q, to_k, to_v = self._blocks(total, run)
            rows = run.blocks * run.queries
            grad_out = grad[run.query_start : run.query_start + rows].view(q.shape)
            grad_scores = grad_out.bmm((v * run.passing).mT).mul_(shares)
            grad_scores.addcmul_(shares, grad_scores.sum(2, keepdim=True), value=-1)
            to_q.copy_(grad_scores.bmm(k))
            self._add_overlapping(to_k, grad_scores.mT.bmm(q))
            self._add_overlapping(to_v, shares.mT.bmm(grad_out).mul_(run.passing))
        return total[self.before : self.before + self.steps]

    def _blocks(self, padded: Tensor, run: Run) -> tuple[Tensor, Tensor, Tensor]:
        """View the run's queries, keys and values, each blocks × rows × width."""
        row = padded.shape[1]
        width, strides = row // 3, (self.window * row, row, 1)
        keys, key_offset = (run.blocks, run.keys, width), run.key_start * row
        return (
            padded.as_strided((run.blocks, run.queries, width), strides, run.query_start * row),
            padded.as_strided(keys, strides, key_offset + width),
            padded.as_strided(keys, strides, key_offset + 2 * width),
        )

    def _add_overlapping(self, blocks: Tensor, values: Tensor) -> None:
        if blocks.shape[0] == 1:
            blocks.add_(values)
        else:  # Neighbouring blocks share rows, but their halves do not.
            blocks[:, : self.window].add_(values[:, : self.window])
            blocks[:, self.window :].add_(values[:, self.window :])


attention_for = lru_cache(maxsize=32)(Attention)


def _passing(bias: Tensor) -> Tensor:
    return F.pad(bias.new_ones(bias.shape[2] - 1, 1), (0, 0, 0, 1))

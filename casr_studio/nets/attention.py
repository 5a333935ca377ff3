"""ASFormer's attention over blocks, as its authors released it, with a hand-written gradient.

The `window` queries of a block share 2 · `window` keys, from half a window before it. Keys
outside the recording, and each block's last key, keep 1e-6 of their share in the softmax and
pass on no value. Queries, keys and values lie side by side in one matrix.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

MASKED = 1e-6
LARGE_WINDOW = 128


class Run(NamedTuple):
    """Blocks of one shape, a window apart. Starts count the rows of the padded matrix."""

    blocks: int
    query_start: int
    queries: int
    key_start: int
    keys: int
    bias: Tensor


class Attention:
    """Attention at one window over recordings of one length."""

    def __init__(self, steps: int, window: int, device: torch.device, dtype: torch.dtype) -> None:
        self.steps, self.window = steps, window
        if window >= LARGE_WINDOW and device.type == "cpu":
            self.before, self.after = 1, 1
            self.runs = [self._trimmed(start, dtype) for start in range(0, steps, window)]
        else:
            self.before, self.after = window // 2, -steps % window + window // 2
            inside = torch.ones(steps, device=device, dtype=dtype)
            mask = F.pad(inside, (self.before, self.after)).unfold(0, 2 * window, window)
            bias = (F.pad(mask[:, None, :-1], (0, 1)) + MASKED).log()
            self.runs = [Run(len(bias), self.before, window, 0, 2 * window, bias)]

    def _trimmed(self, start: int, dtype: torch.dtype) -> Run:
        """Take one block, in which a single row of zeros at either end stands for all padding."""
        low, high = start - self.window // 2, start + 3 * self.window // 2
        first, stop = max(low, -1), min(high, self.steps + 1)
        bias = torch.full((1, 1, stop - first), math.log(1 + MASKED), dtype=dtype)
        bias[..., -1] = math.log(MASKED * max(high - self.steps, 1))
        if low < 0:
            bias[..., 0] = math.log(MASKED * -low)
        queries = min(self.window, self.steps - start)
        return Run(1, start + 1, queries, first + 1, stop - first, bias)

    def forward(self, qkv: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the attended values, and what `backward` needs."""
        padded = F.pad(qkv, (0, 0, self.before, self.after))
        scale = (qkv.shape[1] // 3) ** -0.5
        kept, results = [padded], []
        for run in self.runs:
            q, k, v = self._blocks(padded, run)
            shares = torch.baddbmm(run.bias, q, k.mT, alpha=scale).softmax(2)
            kept.append(shares)
            results.append(shares[:, :, :-1].bmm(v[:, :-1]).flatten(0, 1))
        return (torch.cat(results) if len(results) > 1 else results[0])[: self.steps], kept

    def backward(self, grad: Tensor, kept: list[Tensor]) -> Tensor:
        """Return the gradient of `qkv`."""
        padded, width = kept[0], grad.shape[1]
        grad, total = F.pad(grad, (0, 0, self.before, self.after)), torch.zeros_like(padded)
        for run, shares in zip(self.runs, kept[1:], strict=True):
            q, k, v = self._blocks(padded, run)
            to_q, to_k, to_v = self._blocks(total, run)
            rows = run.blocks * run.queries
            grad_out = grad[run.query_start : run.query_start + rows].view(q.shape)
            grad_shares = grad_out.bmm(v.mT)
            grad_shares[:, :, -1].zero_()
            grad_scores = torch._softmax_backward_data(grad_shares, shares, 2, shares.dtype)
            to_q.add_(grad_scores.bmm(k), alpha=width**-0.5)
            self._add_overlapping(to_k, grad_scores.mT.bmm(q), width**-0.5)
            self._add_overlapping(to_v[:, :-1], shares[:, :, :-1].mT.bmm(grad_out), 1)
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

    def _add_overlapping(self, blocks: Tensor, values: Tensor, scale: float) -> None:
        if blocks.shape[0] == 1:
            blocks.add_(values, alpha=scale)
        else:  # Neighbouring blocks share rows, but their halves do not.
            blocks[:, : self.window].add_(values[:, : self.window], alpha=scale)
            blocks[:, self.window :].add_(values[:, self.window :], alpha=scale)


attention_for = lru_cache(maxsize=32)(Attention)

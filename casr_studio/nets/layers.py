"""Time-major convolutions, and dropout."""

import torch
from torch import Tensor, nn


class Convs(nn.Module):
    """The weights of `count` like convolutions: count × (kernel · inputs) × outputs."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, count: int = 1) -> None:
        super().__init__()
        bound = (inputs * kernel) ** -0.5
        weight = torch.empty(count, kernel * inputs, outputs)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias[0], x, self.weight[0])


def dilated(h, weight, bias, d):
    steps, c = h.shape
    if d >= steps:
        return torch.addmm(bias, h, weight[c : 2 * c])
    p = torch.nn.functional.pad(h, (0, 0, d, d))
    return torch.addmm(bias, torch.cat([p[:steps], h, p[2 * d :]], 1), weight)


def keep_masks(count, like, training):
    if not training:
        return like.new_ones(count, 1, 1)
    n = count * like.numel()
    words = torch.empty(-(-n // 64), dtype=torch.int64, device=like.device).random_(-(2**63), None)
    table = ((torch.arange(256)[:, None] >> torch.arange(8)) & 1).to(like) * 2
    return table.index_select(0, words.view(torch.uint8).int()).view(-1)[:n].view(count, *like.shape)

"""MS-TCN (Abu Farha and Gall, 2019) and MS-TCN++ (Li et al., 2020)."""

import torch
from torch import Tensor, nn

from casr_studio.nets.backbone import Backbone, Output, Size
from casr_studio.nets.layers import Convs, dilated, keep_masks


class Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: Size) -> None:
        super().__init__()
        self.entry = Convs(inputs, size.channels)
        self.dilated = Convs(size.channels, size.channels, 3, size.layers)
        self.mix = Convs(size.channels, size.channels, 1, size.layers)
        self.exit = Convs(size.channels, outputs)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = self.entry(x)
        masks = keep_masks(len(self.mix.bias), h, self.training)
        rows = zip(self.dilated.weight, self.dilated.bias, self.mix.weight, self.mix.bias, masks)
        for i, (w, b, v, c, mask) in enumerate(rows):
            h = torch.addcmul(h, mask, torch.addmm(c, dilated(h, w, b, 2**i).relu(), v))
        return self.exit(h), h


class DualStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: Size) -> None:
        super().__init__()
        self.entry = Convs(inputs, size.channels)
        self.shrinking = Convs(size.channels, size.channels, 3, size.layers + 1)
        self.growing = Convs(size.channels, size.channels, 3, size.layers + 1)
        self.fusion = Convs(2 * size.channels, size.channels, 1, size.layers + 1)
        self.exit = Convs(size.channels, outputs)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = self.entry(x)
        n = len(self.fusion.bias)
        masks = keep_masks(n, h, self.training)
        rows = zip(*self.shrinking.parameters(), *self.growing.parameters(), *self.fusion.parameters(), masks)
        for i, (w, b, u, a, v, c, mask) in enumerate(rows):
            both = torch.cat([dilated(h, w, b, 2 ** (n - 1 - i)), dilated(h, u, a, 2**i)], 1)
            h = torch.addcmul(h, mask, torch.addmm(c, both, v).relu())
        return self.exit(h), h


class MsTcn(Backbone):
    first_stage = Stage

    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.first = self.first_stage(size.features, size.classes, size)
        self.refiners = nn.ModuleList(
            Stage(size.classes, size.classes, size) for _ in range(size.refinements)
        )
        self.hidden_width = size.channels
        self.reach = 2**size.layers * (size.refinements + 4)

    def run(self, features: Tensor) -> Output:
        first, hidden = self.first(features)
        logits = [first]
        for stage in self.refiners:
            logits.append(stage(logits[-1].softmax(-1))[0])
        return Output(torch.stack(logits), hidden)


class MsTcn2(MsTcn):
    first_stage = DualStage

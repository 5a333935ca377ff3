"""MS-TCN (Abu Farha and Gall, 2019) and MS-TCN++ (Li et al., 2020)."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from casr_studio.nets.backbone import MaskedBackbone, Output, Size
from casr_studio.nets.backbones.layers import DualStack, ResidualStack


class Stage(nn.Module):
    """A stack of layers between two pointwise convolutions."""

    def __init__(self, inputs: int, outputs: int, size: Size, dual: bool = False) -> None:
        super().__init__()
        self.entry = nn.Linear(inputs, size.channels)
        self.stack = (
            DualStack(size.channels, size.layers + 1)
            if dual
            else ResidualStack(size.channels, size.layers)
        )
        self.exit = nn.Linear(size.channels, outputs)

    def forward(self, x: Tensor, inside: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the logits and the feature that feeds them."""
        hidden = self.stack(self.entry(x), inside)
        return self.exit(hidden), hidden


class Refiners(nn.ModuleList):
    """Stages that each read the activation of the logits before them."""

    def __init__(self, width: int, size: Size, activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__(Stage(width, width, size) for _ in range(size.refinements))
        self.activation = activation
        self.reach = size.refinements * (2**size.layers - 1)

    def forward(self, first: Tensor, inside: Tensor | None = None) -> Tensor:
        """Return the first logits and each refinement, stacked."""
        logits = [first]
        for stage in self:
            logits.append(stage(self.activation(logits[-1]), inside)[0])
        return torch.stack(logits)


class MsTcn(MaskedBackbone):
    dual = False

    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.first = Stage(size.features, size.classes, size, self.dual)
        self.refiners = Refiners(size.classes, size, partial(torch.softmax, dim=-1))
        self.hidden_width = size.channels
        self.reach = self.first.stack.reach + self.refiners.reach

    def run(self, features: Tensor, inside: Tensor | None = None) -> Output:
        first, hidden = self.first(features, inside)
        return Output(self.refiners(first, inside), hidden)

    def authors_names(self) -> dict[str, str]:
        return stage_names("first", "stage1") | refiner_names("refiners", "stages")


class MsTcn2(MsTcn):
    dual = True

    def authors_names(self) -> dict[str, str]:
        return refiner_names("refiners", "Rs") | {
            "first.entry": "PG.conv_1x1_in",
            "first.stack.shrinking": "PG.conv_dilated_1.{}",
            "first.stack.growing": "PG.conv_dilated_2.{}",
            "first.stack.fusion": "PG.conv_fusion.{}",
            "first.exit": "PG.conv_out",
        }


def stage_names(ours: str, theirs: str, pointwise: str = "conv_1x1") -> dict[str, str]:
    return {
        f"{ours}.entry": f"{theirs}.{pointwise}",
        f"{ours}.stack.dilated": f"{theirs}.layers.{{}}.conv_dilated",
        f"{ours}.stack.mix": f"{theirs}.layers.{{}}.{pointwise}",
        f"{ours}.exit": f"{theirs}.conv_out",
    }


def refiner_names(ours: str, theirs: str, pointwise: str = "conv_1x1") -> dict[str, str]:
    names: dict[str, str] = {}
    for stage in range(Size.refinements):
        names |= stage_names(f"{ours}.{stage}", f"{theirs}.{stage}", pointwise)
    return names

"""ASFormer (Yi et al., 2021) and CETNet (Wang et al., 2023)."""

import math

import torch
from torch import Tensor, nn

from casr_studio.nets.backbone import MaskedBackbone, Output, Size
from casr_studio.nets.backbones.attention import AttentionStack
from casr_studio.nets.backbones.circle import circle_loss
from casr_studio.nets.losses import standard_loss

CIRCLE_WEIGHT = 0.001


class Coder(nn.Module):
    """An encoder, or with a memory a decoder."""

    def __init__(self, inputs: int, size: Size, alpha: float = 1.0) -> None:
        super().__init__()
        self.entry = nn.Linear(inputs, size.channels)
        self.stack = AttentionStack(size.channels, size.layers, alpha)
        self.exit = nn.Linear(size.channels, size.classes)

    def forward(
        self, x: Tensor, memory: Tensor | None = None, inside: Tensor | None = None
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Return the logits and each layer's output."""
        hiddens = self.stack(self.entry(x), memory, inside)
        return self.exit(hiddens[-1]), hiddens


class Transformer(MaskedBackbone):
    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.encoder = Coder(size.features, size)
        self.hidden_width = size.channels
        # Normalising over time lets every step affect every other, so no overlap is exact.
        self.reach = 4 * 2**size.layers


class AsFormer(Transformer):
    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.decoders = nn.ModuleList(
            Coder(size.classes, size, math.exp(-3 * stage)) for stage in range(size.refinements)
        )

    def run(self, features: Tensor, inside: Tensor | None = None) -> Output:
        first, hiddens = self.encoder(features, None, inside)
        logits, first_hidden = [first], hiddens[-1]
        for decoder in self.decoders:
            refined, hiddens = decoder(logits[-1].softmax(-1), hiddens[-1], inside)
            logits.append(refined)
        return Output(torch.stack(logits), first_hidden)

    def authors_names(self) -> dict[str, str]:
        return _coder_names("encoder", *(f"decoders.{i}" for i in range(len(self.decoders))))


class CetNet(Transformer):
    """One decoder pass for each encoder layer. `Output.extras` holds the last pass's feature."""

    unused_names = ("decoders.", "conv_out.")

    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.decoder = Coder(size.classes, size)

    def run(self, features: Tensor, inside: Tensor | None = None) -> Output:
        first, memories = self.encoder(features, None, inside)
        logits = [first, first]  # The first counts double.
        for memory in memories:
            refined, hiddens = self.decoder(logits[-1].softmax(-1), memory, inside)
            logits.append(refined)
        return Output(torch.stack(logits), memories[-1], (hiddens[-1],))

    def piece_loss(self, output: Output, classes: Tensor, inside: Tensor | None = None) -> Tensor:
        circle = circle_loss(output.extras[0], classes, inside)
        return standard_loss(output.logits, classes, inside) + CIRCLE_WEIGHT * circle

    def authors_names(self) -> dict[str, str]:
        return _coder_names("encoder", "decoder")


def _coder_names(*coders: str) -> dict[str, str]:
    parts = {
        "entry": "conv_1x1",
        "stack.dilated": "layers.{}.feed_forward.layer.0",
        "stack.query": "layers.{}.att_layer.query_conv",
        "stack.key": "layers.{}.att_layer.key_conv",
        "stack.value": "layers.{}.att_layer.value_conv",
        "stack.out": "layers.{}.att_layer.conv_out",
        "stack.mix": "layers.{}.conv_1x1",
        "exit": "conv_out",
    }
    return {f"{c}.{ours}": f"{c}.{theirs}" for c in coders for ours, theirs in parts.items()}

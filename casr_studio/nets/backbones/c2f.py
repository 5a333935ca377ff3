"""C2F-TCN (Singhania et al., 2021): a U-Net over time whose decoder levels form an ensemble."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from casr_studio.core.segmentation import UNLABELLED
from casr_studio.nets.backbone import MaskedBackbone, Output, Size
from casr_studio.nets.backbones.layers import Convs, as_images, as_steps
from casr_studio.nets.batch import stack_padded, steps_inside, widened
from casr_studio.nets.losses import SMOOTHING_WEIGHT, cross_entropies, smoothing_terms

ENCODER_WIDTHS = (256, 256, 256, 128, 128, 128, 128)
DECODER_WIDTH = 128
PYRAMID = (2, 3, 5, 6)
COARSEST = 2 ** (len(ENCODER_WIDTHS) - 1)
HEADS = ("outcc2", "outcc3", "outcc4", "outcc")


class C2fTcn(MaskedBackbone):
    """Its one stage of logits is the logarithm of the ensemble's probabilities.

    As with the authors, the padding passes unmasked through the convolutions and the norms.
    """

    hidden_width = DECODER_WIDTH
    reach = 16 * COARSEST
    unused_names = ("weights", "outcc0.", "outcc1.")

    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.encoder = nn.ModuleList(_block(*w) for w in pairwise((size.features, *ENCODER_WIDTHS)))
        self.pyramid = Convs(1, ENCODER_WIDTHS[-1], 1)
        widths = [skip + DECODER_WIDTH for skip in ENCODER_WIDTHS[-2::-1]]
        widths[0] += len(PYRAMID)
        self.decoder = nn.ModuleList(_block(width, DECODER_WIDTH) for width in widths)
        self.heads = nn.ModuleList(Convs(1, DECODER_WIDTH, size.classes) for _ in HEADS)

    def forward(self, pieces: Sequence[Tensor]) -> list[Output]:
        batch = self.run(stack_padded(pieces, self.padded_length(max(map(len, pieces)))))
        rows = zip(pieces, batch.first_logits, batch.hidden, strict=True)
        return [Output(log_p[None, : len(x)], hidden[: len(x)]) for x, log_p, hidden in rows]

    def run(self, features: Tensor, inside: Tensor | None = None) -> Output:
        """Answer pieces that are padded with zeros to `padded_length`."""
        length = features.shape[1]
        h, skips = self.encoder[0](features), []
        for block in self.encoder[1:]:
            skips.append(h)
            h = block(_pool(h, 2))
        pools = [_resize(self.pyramid(_pool(h, size)), h.shape[1]) for size in PYRAMID]
        levels = [torch.cat([*pools, h], 2)]
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            h = _resize(levels[-1], 2 * levels[-1].shape[1])
            h = F.pad(h, (0, 0, 0, skip.shape[1] - h.shape[1]))
            levels.append(block(torch.cat([skip, h], 2)))
        heads = zip(self.heads, levels[-len(HEADS) :], strict=True)
        logits = torch.stack([_resize(head(level), length) for head, level in heads])
        ensemble = (widened(logits).softmax(3).mean(0) + 1e-10).log()
        return Output(ensemble[None], levels[-1])

    def loss(self, outputs: Sequence[Output], classes: Sequence[Tensor]) -> Tensor:
        length = self.padded_length(max(map(len, classes)))
        logits = stack_padded([output.first_logits for output in outputs], length)
        inside = steps_inside(classes[0].new_tensor([len(piece) for piece in classes]), length)
        return _loss(logits[None], stack_padded(classes, length, UNLABELLED), inside)

    def batch_loss(self, output: Output, classes: Tensor, inside: Tensor) -> Tensor:
        return _loss(output.logits, classes, inside)

    def authors_names(self) -> dict[str, str]:
        downs = ["inc.conv", *(f"down{i}.max_pool_conv.1" for i in range(1, len(self.encoder)))]
        ups = ["up.conv", *(f"up{i}.conv" for i in range(len(self.decoder) - 1))]
        names = {f"heads.{i}": f"{head}.conv" for i, head in enumerate(HEADS)}
        for side, blocks in (("encoder", downs), ("decoder", ups)):
            for i, block in enumerate(blocks):
                names |= {f"{side}.{i}.{part}": f"{block}.conv.{part}" for part in (0, 1, 3, 4)}
        return names | {"pyramid": "tpp.conv"}

    def padded_length(self, longest: int) -> int:
        needed = max(longest, max(PYRAMID) * COARSEST)
        if needed <= self.size.padded_length:
            return self.size.padded_length
        return needed + -needed % COARSEST


def _loss(log_probabilities: Tensor, classes: Tensor, inside: Tensor) -> Tensor:
    """Pool the batch's steps. As with the authors, padding counts in the smoothing's mean."""
    labelled = (classes != UNLABELLED).sum().clamp(min=1)
    entropy = cross_entropies(log_probabilities, classes).sum() / labelled
    return entropy + SMOOTHING_WEIGHT * (smoothing_terms(log_probabilities) * inside[:, 1:]).mean()


def _block(inputs: int, outputs: int) -> nn.Sequential:
    parts: list[nn.Module] = []
    for width in (inputs, outputs):
        parts += [Convs(1, width, outputs, 5), _Norm(outputs), nn.ReLU()]
    return nn.Sequential(*parts)


class _Norm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, 1)).view_as(x)


def _pool(x: Tensor, size: int) -> Tensor:
    return as_steps(F.max_pool2d(as_images(x), (1, size)))


def _resize(x: Tensor, length: int) -> Tensor:
    return as_steps(F.interpolate(as_images(x), (1, length), mode="bilinear", align_corners=True))

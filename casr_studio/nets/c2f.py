"""C2F-TCN (Singhania et al., 2021): a U-Net over time whose decoder levels form an ensemble."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from casr_studio.core.segmentation import UNLABELLED
from casr_studio.nets.backbone import Backbone, Output, Size
from casr_studio.nets.convolution import Convs
from casr_studio.nets.losses import SMOOTHING_WEIGHT, summed_cross_entropy, summed_jumps

ENCODER_WIDTHS = (256, 256, 256, 128, 128, 128, 128)
DECODER_WIDTH = 128
PYRAMID = (2, 3, 5, 6)
COARSEST = 2 ** (len(ENCODER_WIDTHS) - 1)
HEADS = ("outcc2", "outcc3", "outcc4", "outcc")


class C2fTcn(Backbone):
    """Its one stage of logits is the logarithm of the ensemble's probabilities."""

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
        length = self._padded_length(max(map(len, pieces)))
        padded = [F.pad(x, (0, 0, 0, length - len(x))) if len(x) < length else x for x in pieces]
        batch = torch.stack(padded) if len(padded) > 1 else padded[0][None]
        h, skips = self.encoder[0](batch), []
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
        ensemble = (logits.softmax(3).mean(0) + 1e-10).log()
        rows = zip(pieces, ensemble, levels[-1], strict=True)
        return [Output(log_p[None, : len(x)], hidden[: len(x)]) for x, log_p, hidden in rows]

    def loss(self, outputs: Sequence[Output], classes: Sequence[Tensor]) -> Tensor:
        """Pool the batch's steps. As with the authors, padding counts in the smoothing's mean."""
        length = self._padded_length(max(map(len, classes)))
        every_class = torch.cat(list(classes))
        entropy = summed_cross_entropy(torch.cat([o.logits for o in outputs], 1), every_class)
        jumps = torch.stack([summed_jumps(output.logits) for output in outputs]).mean()
        smoothing = jumps * (SMOOTHING_WEIGHT / self.size.classes / (length - 1))
        return entropy / (every_class != UNLABELLED).sum().clamp(min=1) + smoothing

    def authors_names(self) -> dict[str, str]:
        downs = ["inc.conv", *(f"down{i}.max_pool_conv.1" for i in range(1, len(self.encoder)))]
        ups = ["up.conv", *(f"up{i}.conv" for i in range(len(self.decoder) - 1))]
        names = {f"heads.{i}": f"{head}.conv" for i, head in enumerate(HEADS)}
        for side, blocks in (("encoder", downs), ("decoder", ups)):
            for i, block in enumerate(blocks):
                names |= {f"{side}.{i}.{part}": f"{block}.conv.{part}" for part in (0, 1, 3, 4)}
        return names | {"pyramid": "tpp.conv"}

    def _padded_length(self, longest: int) -> int:
        needed = max(longest, max(PYRAMID) * COARSEST)
        if needed <= self.size.padded_length:
            return self.size.padded_length
        return needed + -needed % COARSEST


def _block(inputs: int, outputs: int) -> nn.Sequential:
    parts: list[nn.Module] = []
    for width in (inputs, outputs):
        parts += [Convs(1, width, outputs, 5), _Norm(outputs), nn.ReLU()]
    return nn.Sequential(*parts)


class _Norm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, 1)).view_as(x)


def _pool(x: Tensor, size: int) -> Tensor:
    return F.max_pool2d(_images(x), (1, size)).squeeze(2).mT


def _resize(x: Tensor, length: int) -> Tensor:
    return F.interpolate(_images(x), (1, length), mode="bilinear", align_corners=True).squeeze(2).mT


def _images(x: Tensor) -> Tensor:
    """View batch × steps × channels as images, for which torch has channels-last kernels."""
    return x[:, None].permute(0, 3, 1, 2)

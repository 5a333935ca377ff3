"""C2F-TCN (Singhania et al., 2021): a U-Net over time whose decoder levels form an ensemble.

Inside, tensors are channels-last images of one row, which spares oneDNN its reordering.
"""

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
        h = self.encoder[0](batch[:, None].permute(0, 3, 1, 2))
        skips = []
        for block in self.encoder[1:]:
            skips.append(h)
            h = block(F.max_pool2d(h, (1, 2)))
        pools = [_resize(self.pyramid(F.max_pool2d(h, (1, k))), h.shape[3]) for k in PYRAMID]
        levels = [torch.cat([*pools, h], 1)]
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            h = _resize(levels[-1], 2 * levels[-1].shape[3])
            if h.shape[3] < skip.shape[3]:
                h = F.pad(h, (0, 1))
            joined = torch.cat([skip, h], 1).contiguous(memory_format=torch.channels_last)
            levels.append(block(joined))
        heads = zip(self.heads, levels[-len(HEADS) :], strict=True)
        logits = torch.stack([_time_major(_resize(head(level), length)) for head, level in heads])
        ensemble = (logits.softmax(3).mean(0) + 1e-10).log()
        rows = zip(pieces, ensemble, _time_major(levels[-1]), strict=True)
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
        parts += [Convs(1, width, outputs, 5), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*parts)


def _resize(images: Tensor, length: int) -> Tensor:
    if images.shape[3] == length:
        return images
    return F.interpolate(images, (1, length), mode="bilinear", align_corners=True)


def _time_major(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).squeeze(1)

"""C2F-TCN. Its input is already padded, to 384 steps or more, and padding has the class -1."""

import torch
import torch.nn.functional as F
from torch import nn

UPS = ("up", "up0", "up1", "up2", "up3", "up4")
HEADS = ("outcc0", "outcc1", "outcc2", "outcc3", "outcc4", "outcc")


def named(name, module):
    return nn.ModuleDict({name: module})


def block(inputs, outputs):
    parts = []
    for width in (inputs, outputs):
        parts += [nn.Conv1d(width, outputs, 5, padding=2), nn.BatchNorm1d(outputs), nn.ReLU()]
    return named("conv", nn.Sequential(*parts))


def resize(x, length):
    return F.interpolate(x, length, mode="linear", align_corners=True)


class C2fTcn(nn.ModuleDict):
    def __init__(self, width, classes):
        super().__init__()
        widths = (256, 256, 256, 128, 128, 128, 128)
        self["inc"] = named("conv", block(width, 256))
        for i in range(1, 7):
            self[f"down{i}"] = named("max_pool_conv", named("1", block(widths[i - 1], widths[i])))
        self["tpp"] = named("conv", nn.Conv1d(128, 1, 1))
        for up, head, inputs in zip(UPS, HEADS, (260, 256, 256, 384, 384, 384), strict=True):
            self[up] = named("conv", block(inputs, 128))
            self[head] = named("conv", nn.Conv1d(128, classes, 1))

    def forward(self, x):
        """Return one stage: the logarithm of the ensemble's probabilities."""
        skips = [self["inc"].conv.conv(x)]
        for i in range(1, 7):
            skips.append(self[f"down{i}"].max_pool_conv["1"].conv(F.max_pool1d(skips[-1], 2)))
        h = skips.pop()
        pools = [resize(self["tpp"].conv(F.max_pool1d(h, k)), h.shape[2]) for k in (2, 3, 5, 6)]
        h, p = torch.cat([*pools, h], 1), 0
        for up, head, weight in zip(UPS, HEADS, (0, 0, 0.25, 0.25, 0.25, 0.25), strict=True):
            skip, h = skips.pop(), resize(h, 2 * h.shape[2])
            h = self[up].conv.conv(torch.cat([skip, F.pad(h, (0, skip.shape[2] - h.shape[2]))], 1))
            p = p + weight * resize(self[head].conv(h), x.shape[2]).softmax(1)
        return [torch.log(p + 1e-10)]

    def loss(self, x, classes):
        (log_p,) = self(x)
        jumps = ((log_p[:, :, 1:] - log_p[:, :, :-1].detach()) ** 2).clamp(max=16)
        smoothing = (jumps * (classes[:, None, 1:] >= 0)).mean()
        return F.nll_loss(log_p, classes, ignore_index=-1) + 0.15 * smoothing

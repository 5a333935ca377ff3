"""MS-TCN, MS-TCN++ and ASRF."""

import torch
import torch.nn.functional as F
from torch import nn


def dilated(dilation):
    return nn.Conv1d(64, 64, 3, padding=dilation, dilation=dilation)


def standard_loss(logits, classes):
    log_p = logits.log_softmax(1)
    jumps = (log_p[:, :, 1:] - log_p[:, :, :-1].detach()) ** 2
    return F.nll_loss(log_p, classes, ignore_index=-1) + 0.15 * jumps.clamp(max=16).mean()


class Layer(nn.Module):
    def __init__(self, dilation, pointwise):
        super().__init__()
        self.pointwise = pointwise
        self.conv_dilated = dilated(dilation)
        self.add_module(pointwise, nn.Conv1d(64, 64, 1))
        self.drop = nn.Dropout()

    def forward(self, h):
        return h + self.drop(getattr(self, self.pointwise)(F.relu(self.conv_dilated(h))))


def layers(pointwise):
    return nn.Sequential(*(Layer(2**i, pointwise) for i in range(10)))


class Stage(nn.Sequential):
    def __init__(self, inputs, outputs, pointwise="conv_1x1"):
        super().__init__()
        self.add_module(pointwise, nn.Conv1d(inputs, 64, 1))
        self.layers = layers(pointwise)
        self.conv_out = nn.Conv1d(64, outputs, 1)


def refined(logits, stages, activation=lambda logits: logits.softmax(1)):
    outputs = [logits]
    for stage in stages:
        outputs.append(stage(activation(outputs[-1])))
    return outputs


class Chain(nn.Module):
    def loss(self, x, classes):
        return sum(standard_loss(logits, classes) for logits in self(x))


class MsTcn(Chain):
    def __init__(self, width, classes):
        super().__init__()
        self.stage1 = Stage(width, classes)
        self.stages = nn.ModuleList(Stage(classes, classes) for _ in range(3))

    def forward(self, x):
        return refined(self.stage1(x), self.stages)


class DualStage(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.conv_1x1_in = nn.Conv1d(width, 64, 1)
        self.conv_dilated_1 = nn.ModuleList(dilated(2 ** (10 - i)) for i in range(11))
        self.conv_dilated_2 = nn.ModuleList(dilated(2**i) for i in range(11))
        self.conv_fusion = nn.ModuleList(nn.Conv1d(128, 64, 1) for _ in range(11))
        self.conv_out = nn.Conv1d(64, classes, 1)
        self.drop = nn.Dropout()

    def forward(self, x):
        h = self.conv_1x1_in(x)
        for i in range(11):
            both = torch.cat([self.conv_dilated_1[i](h), self.conv_dilated_2[i](h)], 1)
            h = h + self.drop(F.relu(self.conv_fusion[i](both)))
        return self.conv_out(h)


class MsTcn2(Chain):
    def __init__(self, width, classes):
        super().__init__()
        self.PG = DualStage(width, classes)
        self.Rs = nn.ModuleList(Stage(classes, classes) for _ in range(3))

    def forward(self, x):
        return refined(self.PG(x), self.Rs)


class Asrf(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.conv_in = nn.Conv1d(width, 64, 1)
        self.shared_layers = layers("conv_in")
        self.conv_cls = nn.Conv1d(64, classes, 1)
        self.conv_bound = nn.Conv1d(64, 1, 1)
        self.asb = nn.ModuleList(Stage(classes, classes, "conv_in") for _ in range(3))
        self.brb = nn.ModuleList(Stage(1, 1, "conv_in") for _ in range(3))
        self.register_buffer("class_weights", torch.ones(classes), persistent=False)
        self.register_buffer("boundary_weight", torch.ones(()), persistent=False)

    def branches(self, x):
        h = self.shared_layers(self.conv_in(x))
        logits = refined(self.conv_cls(h), self.asb)
        return logits, refined(self.conv_bound(h), self.brb, torch.sigmoid)

    def forward(self, x):
        return self.branches(x)[0]

    def loss(self, x, classes):
        starts = F.pad(classes[:, 1:] != classes[:, :-1], (1, 0), value=True).to(x)
        total = 0
        for logits, boundary in zip(*self.branches(x), strict=True):
            similarity = torch.exp(-torch.norm(x[:, :, 1:] - x[:, :, :-1], dim=1) / 2)
            jumps = logits.log_softmax(2).diff(dim=2) ** 2
            total += F.cross_entropy(logits, classes, self.class_weights)
            total += (similarity[:, None] * jumps.clamp(max=16)).mean()
            total += 0.1 * F.binary_cross_entropy_with_logits(
                boundary[:, 0], starts, pos_weight=self.boundary_weight
            )
        return total / 4

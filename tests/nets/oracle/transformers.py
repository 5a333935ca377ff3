"""ASFormer and CETNet."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.nets.oracle.tcns import Chain, dilated, standard_loss


def attend(q, k, v, window):
    if window == 1:
        return v
    steps = q.shape[2]
    blocks = math.ceil(steps / window)
    padding = (window // 2, blocks * window - steps + window // 2)
    q = F.pad(q, (0, blocks * window - steps))
    k, v, inside = F.pad(k, padding), F.pad(v, padding), F.pad(v.new_ones(1, 1, steps), padding)
    q = torch.cat([q[:, :, j * window : (j + 1) * window] for j in range(blocks)])
    k, v, mask = (
        torch.cat([x[:, :, j * window : (j + 2) * window] for j in range(blocks)])
        for x in (k, v, inside)
    )
    mask[:, :, -1] = 0
    energy = q.transpose(1, 2) @ k / math.sqrt(32)
    attention = (energy + torch.log(mask + 1e-6)).softmax(2) * mask
    return (v @ attention.transpose(1, 2)).transpose(0, 1).reshape(1, 32, -1)[:, :, :steps]


class Attention(nn.Module):
    def __init__(self, window):
        super().__init__()
        self.window = window
        self.query_conv, self.key_conv, self.value_conv = (nn.Conv1d(64, 32, 1) for _ in range(3))
        self.conv_out = nn.Conv1d(32, 64, 1)

    def forward(self, n, memory):
        v = self.value_conv(n if memory is None else memory)
        return self.conv_out(F.relu(attend(self.query_conv(n), self.key_conv(n), v, self.window)))


class Layer(nn.Module):
    def __init__(self, window, alpha):
        super().__init__()
        self.alpha = alpha
        self.feed_forward = nn.ModuleDict({"layer": nn.Sequential(dilated(window), nn.ReLU())})
        self.att_layer = Attention(window)
        self.conv_1x1 = nn.Conv1d(64, 64, 1)
        self.drop = nn.Dropout()

    def forward(self, h, memory):
        u = self.feed_forward["layer"](h)
        a = self.att_layer(F.instance_norm(u), memory)
        return h + self.drop(self.conv_1x1(u + self.alpha * a))


class Coder(nn.Module):
    def __init__(self, inputs, classes, alpha=1.0):
        super().__init__()
        self.conv_1x1 = nn.Conv1d(inputs, 64, 1)
        self.layers = nn.ModuleList(Layer(2**i, alpha) for i in range(10))
        self.conv_out = nn.Conv1d(64, classes, 1)

    def forward(self, x, memory=None):
        h, hiddens = self.conv_1x1(x), []
        for layer in self.layers:
            h = layer(h, memory)
            hiddens.append(h)
        return self.conv_out(h), hiddens


class AsFormer(Chain):
    def __init__(self, width, classes):
        super().__init__()
        self.encoder = Coder(width, classes)
        self.decoders = nn.ModuleList(Coder(classes, classes, math.exp(-3 * s)) for s in range(3))

    def forward(self, x):
        logits, hiddens = self.encoder(x)
        outputs = [logits]
        for decoder in self.decoders:
            logits, hiddens = decoder(logits.softmax(1), hiddens[-1])
            outputs.append(logits)
        return outputs


def circle_loss(hidden, classes):
    """`hidden` is time × width."""
    unit = F.normalize(hidden[classes >= 0], dim=1)
    classes = classes[classes >= 0]
    similarity, same = unit @ unit.T, classes[:, None] == classes
    positive, negative = similarity[same.triu(1)], similarity[(~same).triu(1)]
    a = 128 * (negative.detach() + 0.25).clamp(min=0) * (negative - 0.25)
    b = -128 * (1.25 - positive.detach()).clamp(min=0) * (positive - 0.75)
    return F.softplus(a.logsumexp(0) + b.logsumexp(0))


class CetNet(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.encoder = Coder(width, classes)
        self.decoder = Coder(classes, classes)

    def passes(self, x):
        logits, memories = self.encoder(x)
        outputs = [logits, logits]
        for memory in memories:
            logits, hiddens = self.decoder(logits.softmax(1), memory)
            outputs.append(logits)
        return outputs, hiddens[-1]

    def forward(self, x):
        return self.passes(x)[0]

    def loss(self, x, classes):
        outputs, hidden = self.passes(x)
        total = sum(standard_loss(logits, classes) for logits in outputs)
        return total + 0.001 * circle_loss(hidden[0].T, classes[0])

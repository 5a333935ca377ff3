"""ASFormer's layers, with its attention over blocks as its authors released it."""

import torch.nn.functional as F
from torch import Tensor, nn

from casr_studio.nets.backbones.layers import Convs, convolve, dropout_masks
from casr_studio.nets.batch import masked, mean_over_steps, widened
from casr_studio.nets.kernels import kernels_suit
from casr_studio.nets.kernels.attention import MASKED
from casr_studio.nets.kernels.attention_stack import EPSILON, attention_layers


class AttentionStack(nn.Module):
    """Layers h + drop(mix(u + alpha · out(ReLU(attend(u))))), where u = ReLU(dilated(h))."""

    def __init__(self, channels: int, layers: int, alpha: float) -> None:
        super().__init__()
        self.alpha = alpha
        self.dilated = Convs(layers, channels, channels, 3)
        self.query = Convs(layers, channels, channels // 2)
        self.key = Convs(layers, channels, channels // 2)
        self.value = Convs(layers, channels, channels // 2)
        self.out = Convs(layers, channels // 2, channels)
        self.mix = Convs(layers, channels, channels)

    def forward(
        self, h: Tensor, memory: Tensor | None = None, inside: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Return every layer's output. Values come from `memory` where there is one."""
        if kernels_suit(h, inside):
            return attention_layers(h, memory, self.alpha, self.training, *self.parameters())
        h, keeps = masked(h, inside), dropout_masks(len(self.mix.bias), h, inside, self.training)
        convs = self.dilated, self.query, self.key, self.value, self.out, self.mix
        layers, outputs = zip(*(conv.layers(h) for conv in convs), strict=True), []
        for i, (dilated, query, key, value, out, mix) in enumerate(layers):
            u = convolve(h, dilated, 2**i).relu()
            normal = normalised(widened(u), inside).to(u.dtype)
            attended = convolve(normal if memory is None else memory, value)
            if i > 0:
                queries, keys = convolve(normal, query), convolve(normal, key)
                attended = attend(queries, keys, attended, 2**i, inside)
            both = u.add(convolve(attended.relu(), out), alpha=self.alpha)
            h = h + keeps[i] * convolve(both, mix)
            outputs.append(h)
        return tuple(outputs)


def normalised(u: Tensor, inside: Tensor | None) -> Tensor:
    """Give each channel zero mean and unit variance over a piece's own steps."""
    centred = u - mean_over_steps(u, inside)
    return centred * (mean_over_steps(centred.square(), inside) + EPSILON).rsqrt()


def attend(q: Tensor, k: Tensor, v: Tensor, window: int, inside: Tensor | None = None) -> Tensor:
    """Let the `window` queries of a block share 2 · `window` keys, from half a window before it.

    Keys outside the piece are zero. They, and each block's last key, keep 1e-6 of their share in
    the softmax and pass on no value.
    """
    steps, width = q.shape[-2:]
    rest = -steps % window

    def blocks(rows: Tensor) -> Tensor:
        """Return blocks × width × keys."""
        padded = F.pad(masked(rows, inside), (0, 0, window // 2, rest + window // 2))
        return padded.unfold(-2, 2 * window, window)

    passing = F.pad(blocks(q.new_ones(*q.shape[:-1], 1))[..., :-1], (0, 1))
    queries = F.pad(q, (0, 0, 0, rest)).unflatten(-2, (-1, window))
    scores = (widened(passing) + MASKED).log().add(queries @ blocks(k), alpha=width**-0.5)
    attended = scores.softmax(-1).to(v.dtype) @ (blocks(v) * passing).mT
    return attended.flatten(-3, -2)[..., :steps, :]

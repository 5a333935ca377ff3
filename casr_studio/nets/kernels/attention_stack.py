"""ASFormer's layers as one autograd node with a hand-written backward."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from casr_studio.nets.kernels.attention import attention_for
from casr_studio.nets.kernels.convolution import (
    convolve,
    input_gradient,
    relu_gradient_,
    weight_gradient,
)
from casr_studio.nets.kernels.dropout import Masks

EPSILON = 1e-5


class Weights(NamedTuple):
    """A stack's weights as it computes with them, or one layer's, or their gradients."""

    dilated: Tensor
    dilated_bias: Tensor
    query_key: Tensor
    query_key_bias: Tensor
    value: Tensor
    value_bias: Tensor
    mix: Tensor
    mix_bias: Tensor


def attention_layers(
    h: Tensor, memory: Tensor | None, alpha: float, training: bool, *parameters: Tensor
) -> tuple[Tensor, ...]:
    """Run an `AttentionStack`, given its parameters in their order."""
    weights = _folded(alpha, *parameters)
    masks = Masks(len(weights.mix), h, training)
    return _Layers.apply(masks, torch.is_grad_enabled(), h.contiguous(), memory, *weights)


def _folded(alpha: float, *parameters: Tensor) -> Weights:
    """Join the scaled queries' and keys' products, and fold `out` into `mix`."""
    dilated, query, key, value, out, mix = parameters[::2]
    dilated_bias, query_bias, key_bias, value_bias, out_bias, mix_bias = parameters[1::2]
    mix, scale = mix.squeeze(2), query_bias.shape[1] ** -0.5
    return Weights(
        dilated=dilated,
        dilated_bias=dilated_bias,
        query_key=torch.cat([scale * query, key], 1),
        query_key_bias=torch.cat([scale * query_bias, key_bias], 1),
        value=value,
        value_bias=value_bias,
        mix=torch.cat([mix, alpha * mix.bmm(out.squeeze(2))], 2)[:, :, None],
        mix_bias=mix_bias + alpha * (mix * out_bias[:, None]).sum(2),
    )


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, masks: Masks, learning: bool, h: Tensor, memory: Tensor | None, *weights: Tensor
    ) -> tuple[Tensor, ...]:
        outputs, saved, ctx.counts = [], [], []
        for i, layer in enumerate(zip(*weights, strict=True)):
            branch, kept = _branch(h, memory, Weights(*layer), 2**i)
            if learning:
                saved += kept
                ctx.counts.append(len(kept))
            h = torch.addcmul(h, masks[i], branch, out=branch)
            outputs.append(h)
        ctx.masks = masks
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(memory, *weights, *saved)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *output_grads: Tensor | None) -> tuple[Tensor | None, ...]:
        memory, *saved = ctx.saved_tensors
        weights = saved[: len(Weights._fields)]
        grads = [torch.zeros_like(weight) for weight in weights]
        grad = torch.zeros_like(saved[len(weights)])
        to_memory = None if memory is None else torch.zeros_like(memory)
        layers = zip(zip(*weights, strict=True), zip(*grads, strict=True), strict=True)
        for i, (layer, to_layer) in reversed(list(enumerate(layers))):
            if (output_grad := output_grads[i]) is not None:
                grad.add_(output_grad)
            saved, kept = saved[: -ctx.counts[i]], saved[-ctx.counts[i] :]
            into = grad, to_memory, Weights(*to_layer)
            _branch_backward(grad * ctx.masks[i], kept, memory, Weights(*layer), 2**i, *into)
        return None, None, grad, to_memory, *grads


def _branch(
    h: Tensor, memory: Tensor | None, w: Weights, window: int
) -> tuple[Tensor, list[Tensor]]:
    """Return what the layer adds to `h`, and what its gradient needs."""
    u = convolve(h, w.dilated, w.dilated_bias, window).relu_()
    # Torch's batch norm sums naively in this layout, which costs CETNet a digit.
    normal = u - u.mean(0)
    scale = (normal * normal).mean(0).add_(EPSILON).rsqrt_()
    normal.mul_(scale)
    attended = convolve(normal if memory is None else memory, w.value, w.value_bias)
    kept: list[Tensor] = []
    if window > 1:
        qkv = torch.cat([convolve(normal, w.query_key, w.query_key_bias), attended], 1)
        attended, kept = attention_for(h.shape[0], window, h.dtype).forward(qkv)
    both = torch.cat([u, attended.relu_()], 1)
    return convolve(both, w.mix, w.mix_bias), [h, both, normal, scale, *kept]


def _branch_backward(
    grad: Tensor,
    kept: list[Tensor],
    memory: Tensor | None,
    w: Weights,
    window: int,
    to_h: Tensor,
    to_memory: Tensor | None,
    to: Weights,
) -> None:
    h, both, normal, scale, *attention_kept = kept
    channels = h.shape[1]
    weight_gradient(grad, both, to.mix)
    torch.sum(grad, 0, out=to.mix_bias)
    grad_both = input_gradient(grad, w.mix)
    grad_value = relu_gradient_(grad_both[:, channels:], both[:, channels:])
    if window > 1:
        attention = attention_for(h.shape[0], window, h.dtype)
        grad_qkv = attention.backward(grad_value, attention_kept)
        grad_query_key, grad_value = grad_qkv[:, :channels].contiguous(), grad_qkv[:, channels:]
        weight_gradient(grad_query_key, normal, to.query_key)
        torch.sum(grad_query_key, 0, out=to.query_key_bias)
        grad_normal = input_gradient(grad_query_key, w.query_key)
    else:
        grad_normal = torch.zeros_like(normal)
    grad_value = grad_value.contiguous()
    weight_gradient(grad_value, normal if memory is None else memory, to.value)
    torch.sum(grad_value, 0, out=to.value_bias)
    input_gradient(grad_value, w.value, onto=grad_normal if to_memory is None else to_memory)
    along = (grad_normal * normal).mean(0)
    grad_normal.sub_(grad_normal.mean(0)).addcmul_(normal, along, value=-1)
    grad_u = torch.addcmul(grad_both[:, :channels], grad_normal, scale, out=grad_normal)
    relu_gradient_(grad_u, both[:, :channels])
    weight_gradient(grad_u, h, to.dilated, window)
    torch.sum(grad_u, 0, out=to.dilated_bias)
    input_gradient(grad_u, w.dilated, window, onto=to_h)

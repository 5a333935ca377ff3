"""The parts with hand-written gradients, each against the obvious version."""

import pytest
import torch
import torch.nn.functional as F

from casr_studio.nets.backbones.circle import circle_loss
from casr_studio.nets.kernels.attention import Attention
from casr_studio.nets.kernels.convolution import convolve, input_gradient, weight_gradient
from casr_studio.nets.kernels.dropout import Masks
from tests.nets.oracle import transformers as plain


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_near(actual, expected):
    assert (actual - expected).abs().max() <= 1e-5 * (1 + expected.abs().max())


@pytest.mark.parametrize("steps", [1, 5, 64, 705])
@pytest.mark.parametrize(
    ("taps", "dilation"), [(1, 1), (2, 4), (2, 512), (3, 1), (3, 64), (3, 1024)]
)
def test_a_convolution_and_its_gradients_equal_torchs(steps, taps, dilation):
    x, weight = torch.randn(steps, 6).requires_grad_(), torch.randn(4, taps, 6).requires_grad_()
    start, grad = torch.randn((steps, 4) if taps == 2 else 4), torch.randn(steps, 4)
    spacing = 2 * dilation if taps == 2 else dilation
    expected = F.conv1d(x.T, weight.mT, padding=taps // 2 * dilation, dilation=spacing).T + start
    expected.backward(grad)

    with torch.no_grad():
        grad_weight = torch.full_like(weight, torch.nan)
        weight_gradient(grad, x, grad_weight, dilation)
        assert_near(grad_weight, weight.grad)
        assert_near(input_gradient(grad, weight, dilation, torch.ones_like(x)), x.grad + 1)
        assert_near(convolve(x, weight, start, dilation), expected)


@pytest.mark.parametrize("window", [2, 16, 128, 256])
@pytest.mark.parametrize("steps", [3, 255, 383, 384, 700])
def test_attention_keeps_the_masked_keys_tiny_share(steps, window):
    q, k, v = (torch.randn(steps, 32) for _ in range(3))
    # Scores near -14 leave the padding, whose score is 0, as much weight as the real keys.
    q[:, 0], k[:, 0] = 9, -9
    qkv = torch.cat([q, k, v], 1).requires_grad_()
    expected = plain.attend(*qkv.T[None].chunk(3, 1), window)[0].T
    grad = torch.randn(steps, 32)
    expected.backward(grad)

    scale = torch.ones(96).index_fill(0, torch.arange(32), 32**-0.5)
    attention = Attention(steps, window, qkv.dtype)
    attended, kept = attention.forward(qkv.detach() * scale)

    assert_near(attended, expected)
    assert_near(attention.backward(grad, kept) * scale, qkv.grad)


@pytest.mark.parametrize(
    "classes",
    [torch.arange(700) // 50 % 4 - 1, torch.arange(9) // 5],
    ids=["many blocks, some steps unlabelled", "one block"],
)
def test_the_circle_loss_in_blocks_equals_the_dense_one(classes):
    hidden = torch.randn(len(classes), 8, dtype=torch.float64, requires_grad=True)
    losses = circle_loss(hidden, classes), plain.circle_loss(hidden, classes)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, hidden) for loss in losses))


@pytest.mark.parametrize("classes", [[0, 0, 0], [0, 1, 2], [-1, -1, -1]])
def test_the_circle_loss_is_zero_without_both_kinds_of_pair(classes):
    hidden = torch.randn(3, 8, requires_grad=True)
    loss = circle_loss(hidden, torch.tensor(classes))
    loss.backward()
    assert loss == 0
    assert not hidden.grad.any()


def test_dropout_doubles_an_independent_half():
    masks = Masks(3, torch.empty(4000, 24), training=True)
    drawn = torch.stack([masks[layer] for layer in range(3)])

    assert drawn.unique().tolist() == [0, 2]
    signs = (drawn - 1).transpose(0, 1).flatten(1)
    assert signs.mean(0).abs().max() < 0.08
    assert (torch.corrcoef(signs.T) - torch.eye(72)).abs().max() < 0.08

"""Padded pieces through the plain definitions, against single pieces through the CPU kernels."""

import pytest
import torch

from casr_studio.nets.backbone import Size
from casr_studio.nets.backbones import circle, layers
from casr_studio.nets.batch import Batch, fixed_length, stack_padded, steps_inside
from casr_studio.nets.casr import CasrHead
from casr_studio.nets.catalogue import CATALOGUE
from casr_studio.nets.registry import build
from casr_studio.nets.sub_batches import deal, deal_padded

SIZE = Size(5, 3, channels=16, layers=8, refinements=2)
every_backbone = pytest.mark.parametrize(
    "name", [name for name in CATALOGUE if hasattr(build(name, SIZE), "padded_length")]
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def batch_of(lengths, padded, dtype=torch.float64):
    features = [torch.randn(steps, 5, dtype=dtype) / 4 for steps in lengths]
    classes = [(torch.arange(steps) + 9) // 9 % 4 - 1 for steps in lengths]
    inside = steps_inside(torch.tensor(lengths), padded)
    return Batch(stack_padded(features, padded), stack_padded(classes, padded, -1), inside, lengths)


def descent(module, loss):
    gradients = torch.autograd.grad(loss, list(module.parameters()))
    return torch.cat([loss.detach()[None], *(gradient.flatten() for gradient in gradients)])


@every_backbone
@pytest.mark.parametrize("lengths", [(256, 1, 77), (130, 2)])
def test_padding_changes_no_output_loss_or_gradient(name, lengths):
    # C2F-TCN has no dropout, so its norms can be in training.
    network = build(name, SIZE).double().train(name == "c2f-tcn")
    batch = batch_of(lengths, network.padded_length(max(lengths)))
    network.learn_statistics([classes.numpy() for classes in batch.pieces(batch.classes)])

    alone, padded = network.assess(batch), network.assess(batch._replace(lengths=None))

    for expected, found in zip(alone[1:], padded[1:], strict=True):
        torch.testing.assert_close(found[batch.inside], expected[batch.inside])
    torch.testing.assert_close(descent(network, padded.loss), descent(network, alone.loss))


@every_backbone
def test_unpadded_pieces_give_the_same_without_the_kernels(name, monkeypatch):
    network, batch = build(name, SIZE).double().eval(), batch_of((150,), 150)
    fast = network.assess(batch)
    monkeypatch.setattr("torch.is_autocast_enabled", lambda *_: True)  # Which rules them out.
    plain = network.assess(batch)

    torch.testing.assert_close(plain, fast)
    torch.testing.assert_close(descent(network, plain.loss), descent(network, fast.loss))


@every_backbone
def test_a_step_in_16_bits_is_near_the_one_in_32(name):
    network = build(name, Size(5, 3, channels=16, layers=3, refinements=1)).eval()
    batch = batch_of((90, 40), network.padded_length(90), torch.float32)._replace(lengths=None)
    expected = descent(network, network.assess(batch).loss)

    with torch.autocast("cpu", torch.bfloat16):
        loss, hidden, _ = network.assess(batch)

    assert (loss.dtype, hidden.dtype) == (torch.float32, torch.bfloat16)
    assert (descent(network, loss) - expected).norm() < 0.05 * expected.norm()


def test_plain_dropout_doubles_an_independent_half_and_zeroes_the_padding():
    inside = steps_inside(torch.tensor([2000, 1500]), 2048)
    masks = layers.dropout_masks(3, torch.empty(2, 2048, 8), inside, training=True)

    assert masks.unique().tolist() == [0, 2]
    assert not masks[:, ~inside].any()
    signs = (masks[:, inside] - 1).transpose(0, 1).flatten(1)
    assert signs.mean(0).abs().max() < 0.08
    assert (torch.corrcoef(signs.T) - torch.eye(24)).abs().max() < 0.08


def test_the_plain_circle_loss_in_blocks_equals_the_kernels(monkeypatch):
    monkeypatch.setattr(circle, "PAIRS_AT_ONCE", 2**12)
    batch = batch_of((100, 30, 5), 128)
    hidden = batch.features.requires_grad_()
    pieces = zip(batch.pieces(hidden), batch.pieces(batch.classes), strict=True)
    alone = torch.stack([circle.circle_loss(*piece) for piece in pieces])

    padded = circle.circle_loss(hidden, batch.classes, batch.inside)

    torch.testing.assert_close(padded, alone)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), hidden) for x in (padded, alone)))


@pytest.mark.parametrize(
    "options",
    [{"sub_batch_size": 60}, {"sub_batch_size": 13, "whitening": False, "normalise_loss": False}],
    ids=["one sub-batch", "no whitening"],
)
def test_padding_changes_neither_the_casr_loss_nor_its_gradients(options):
    # With these options the shuffle, which is drawn in another way, has no effect.
    head, batch = CasrHead(5, batch_size=40, **options).double(), batch_of((131, 1, 59, 256), 256)
    hidden = (batch.features + 3 * ~batch.inside[..., None]).requires_grad_()
    logits = torch.randn(4, 256, 3).cumsum(1)

    losses = [head.batch_loss(b, hidden, logits) for b in (batch, batch._replace(lengths=None))]

    torch.testing.assert_close(*losses)
    inputs = [hidden, *head.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in losses))


@pytest.mark.parametrize(("batch_size", "sub_batch_size"), [(40, 13), (128, 128), (16, 64)])
def test_every_length_is_dealt_on_the_device_as_on_the_host(batch_size, sub_batch_size):
    inside = steps_inside(torch.arange(1, 257), 256)
    steps, real = (
        x.unflatten(0, (256, -1)) for x in deal_padded(inside, batch_size, sub_batch_size)
    )

    def batches(steps, real):
        """Each batch's steps, and the sizes of its sub-batches."""
        return [
            (sorted(rows[kept].tolist()), [size for size in kept.sum(1).tolist() if size])
            for rows, kept in zip(steps, real, strict=True)
            if kept.any()
        ]

    for piece in range(256):
        expected = batches(*deal(piece + 1, batch_size, sub_batch_size, None))
        assert batches(steps[piece] - 256 * piece, real[piece]) == expected
    assert steps[-1][real[-1]].diff().lt(0).float().mean() > 0.4


def test_lengths_are_padded_to_few_shapes_with_little_waste():
    lengths = {length: fixed_length(length) for length in range(1, 12_001)}
    assert len(set(lengths.values())) == 11
    assert all(
        length <= padded <= max(1.5 * length, length + 255) for length, padded in lengths.items()
    )

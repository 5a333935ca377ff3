"""Each network, with its CPU kernels, against a twin that is built as its authors build it."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from casr_studio.nets.backbone import Size
from casr_studio.nets.checkpoints import from_authors
from casr_studio.nets.kernels.dropout import Masks
from casr_studio.nets.registry import build
from tests.nets.oracle.networks import PLAIN

CHAINS = [name for name in PLAIN if name != "c2f-tcn"]


def twins(name, width=6, dtype=torch.float64, **size):
    torch.manual_seed(0)
    plain, fast = PLAIN[name](width, 4), build(name, Size(width, 4, **size))
    fast.load_state_dict(from_authors(fast, plain.state_dict()))
    return plain.to(dtype).eval(), fast.to(dtype).eval()


def recording(steps, width=6, dtype=torch.float64):
    return torch.randn(steps, width, dtype=dtype), torch.arange(steps) // max(steps // 7, 1) % 4


def assert_same_descent(plain, fast, plain_loss, fast_loss):
    # In float32, a ReLU input that rounds to the other side of zero moves a gradient by 1e-3.
    loss_tolerance, tolerance = (1e-9, 1e-7) if fast_loss.dtype is torch.float64 else (1e-5, 1e-2)
    assert fast_loss.item() == pytest.approx(plain_loss.item(), rel=loss_tolerance)
    plain_loss.backward()
    fast_loss.backward()
    theirs = plain.state_dict() | {
        name: torch.zeros_like(p) if p.grad is None else p.grad
        for name, p in plain.named_parameters()
    }
    expected = from_authors(fast, theirs)
    largest = max(expected[name].norm() for name, _ in fast.named_parameters())
    for name, parameter in fast.named_parameters():
        scale = expected[name].norm() + 1e-3 * largest
        assert (parameter.grad - expected[name]).norm() <= tolerance * scale, name


def assert_same_step(plain, fast, features, classes):
    outputs = fast([features])
    expected = plain.loss(features.T[None], classes[None])
    assert_same_descent(plain, fast, expected, fast.loss(outputs, [classes]))
    return outputs[0]


@pytest.mark.parametrize("steps", [2, 33, 193])
@pytest.mark.parametrize("name", CHAINS)
def test_outputs_loss_and_gradients_equal_the_plain_network(name, steps):
    plain, fast = twins(name)
    features, classes = recording(steps)

    output = assert_same_step(plain, fast, features, classes)

    with torch.no_grad():
        torch.testing.assert_close(output.logits, torch.cat(plain(features.T[None])).mT)


@pytest.mark.parametrize("name", ["mstcn2", "asrf", "asformer"])
def test_long_wide_recordings_equal_the_plain_network_in_single_precision(name):
    plain, fast = twins(name, 256, torch.float32)
    assert_same_step(plain, fast, *recording(1037, 256, torch.float32))


@pytest.mark.parametrize("name", ["mstcn2", "cetnet"])
def test_unlabelled_steps_are_left_out_as_in_the_plain_loss(name):
    plain, fast = twins(name)
    features, classes = recording(40)
    classes[:3] = classes[17:25] = -1
    assert_same_step(plain, fast, features, classes)


def test_asrf_weights_its_loss_as_the_plain_network_does():
    plain, fast = twins("asrf")
    features, classes = recording(50)
    fast.learn_statistics([classes.numpy()])
    plain.class_weights, plain.boundary_weight = fast.class_weights, fast.boundary_weight
    assert_same_step(plain, fast, features, classes)


@pytest.mark.parametrize(
    ("name", "stacks", "steps", "dtype"),
    [
        ("mstcn2", [11, 10, 10, 10], 37, torch.float64),
        ("mstcn2", [11, 10, 10, 10], 709, torch.float32),
        ("asrf", [10] * 7, 37, torch.float64),
        ("cetnet", [10] * 11, 37, torch.float64),
    ],
)
def test_training_equals_the_plain_network_given_the_same_dropout(name, stacks, steps, dtype):
    plain, fast = twins(name, dtype=dtype)
    features, classes = recording(steps, dtype=dtype)
    like = features.new_zeros(steps, 64)
    with torch.random.fork_rng():
        masks = [(Masks(count, like, True), count) for count in stacks]
    drawn = (stack[layer].T for stack, count in masks for layer in range(count))
    for module in plain.modules():
        if isinstance(module, nn.Dropout):
            module.register_forward_hook(lambda _module, _input, x: x * next(drawn))

    assert_same_step(plain, fast.train(), features, classes)


@pytest.mark.parametrize(
    ("training", "dtype"), [(True, torch.float64), (False, torch.float64), (False, torch.float32)]
)
def test_c2f_tcn_equals_the_plain_network_on_a_padded_batch(training, dtype):
    plain, fast = (n.train(training) for n in twins("c2f-tcn", dtype=dtype, padded_length=390))
    pieces, classes = zip(recording(390, dtype=dtype), recording(111, dtype=dtype), strict=True)
    batch = torch.stack([F.pad(x.T, (0, 390 - len(x))) for x in pieces])
    padded_classes = torch.stack([F.pad(c, (0, 390 - len(c)), value=-1) for c in classes])

    outputs = fast(pieces)
    assert_same_descent(plain, fast, plain.loss(batch, padded_classes), fast.loss(outputs, classes))
    torch.testing.assert_close(fast.state_dict(), from_authors(fast, plain.state_dict()))
    with torch.no_grad():
        torch.testing.assert_close(outputs[1].first_logits, plain(batch)[0][1, :, :111].T)

"""Each fast network against its plain twin."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.baseline.networks import PLAIN
from casr_studio.nets import attention_stack, stacks
from casr_studio.nets.backbone import Size
from casr_studio.nets.catalogue import CATALOGUE
from casr_studio.nets.checkpoints import from_authors
from casr_studio.nets.onednn import LONG
from casr_studio.nets.dropout import Masks
from casr_studio.nets.registry import build

CHAINS = [name for name in PLAIN if name != "c2f-tcn"]


def twins(name, width=6, dtype=torch.float64, **size):
    torch.manual_seed(0)
    plain, fast = PLAIN[name](width, 4), build(name, Size(width, 4, **size))
    fast.load_state_dict(from_authors(fast, plain.state_dict()))
    return plain.to(dtype).eval(), fast.to(dtype).eval()


def recording(steps, width=6, dtype=torch.float64):
    return torch.randn(steps, width, dtype=dtype), torch.arange(steps) // max(steps // 7, 1) % 4


def assert_same_gradients(plain, fast, tolerance):
    theirs = plain.state_dict() | {
        name: torch.zeros_like(p) if p.grad is None else p.grad
        for name, p in plain.named_parameters()
    }
    expected = from_authors(fast, theirs)
    largest = max(expected[name].norm() for name, _ in fast.named_parameters())
    for name, parameter in fast.named_parameters():
        scale = expected[name].norm() + 1e-3 * largest
        assert (parameter.grad - expected[name]).norm() <= tolerance * scale, name


def assert_same_step(plain, fast, features, classes, tolerance=1e-9):
    outputs = fast([features])
    loss, expected = fast.loss(outputs, [classes]), plain.loss(features.T[None], classes[None])
    loss.backward()
    expected.backward()
    assert loss.item() == pytest.approx(expected.item(), rel=tolerance)
    assert_same_gradients(plain, fast, tolerance)
    return outputs[0]


def test_every_backbone_has_a_plain_twin():
    assert set(PLAIN) == set(CATALOGUE)


@pytest.mark.parametrize("steps", [2, 33, 193])
@pytest.mark.parametrize("name", CHAINS)
def test_outputs_loss_and_gradients_equal_the_plain_network(name, steps):
    plain, fast = twins(name)
    features, classes = recording(steps)

    output = assert_same_step(plain, fast, features, classes, 1e-7)

    with torch.no_grad():
        torch.testing.assert_close(output.logits, torch.cat(plain(features.T[None])).mT)


@pytest.mark.parametrize("name", ["mstcn2", "asrf", "asformer"])
def test_long_wide_recordings_equal_the_plain_network(name):
    plain, fast = twins(name, 256, torch.float32)
    # A ReLU input that rounds to the other side of zero moves a gradient by about 1e-3.
    assert_same_step(plain, fast, *recording(LONG + 333, 256, torch.float32), 1e-2)


def test_long_recordings_equal_the_plain_network_to_double_precision():
    plain, fast = twins("mstcn2", 256)
    assert_same_step(plain, fast, *recording(LONG + 333, 256))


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
    ("name", "steps"), [("mstcn2", 37), ("mstcn2", LONG + 5), ("asrf", 37), ("cetnet", 37)]
)
def test_training_equals_the_plain_network_given_the_same_dropout(name, steps, monkeypatch):
    drawn = []

    class Recorded(Masks):
        def __init__(self, count, *arguments):
            super().__init__(count, *arguments)
            drawn.extend(self[layer][:steps].T for layer in range(count))

    for module in (stacks, attention_stack):
        monkeypatch.setattr(module, "Masks", Recorded)
    plain, fast = twins(name)
    for module in plain.modules():
        if isinstance(module, nn.Dropout):
            module.register_forward_hook(lambda _, __, x: x * drawn.pop(0))

    assert_same_step(plain, fast.train(), *recording(steps))


@pytest.mark.parametrize("training", [True, False])
def test_c2f_tcn_equals_the_plain_network_on_a_padded_batch(training):
    plain, fast = (network.train(training) for network in twins("c2f-tcn", padded_length=390))
    pieces, classes = zip(recording(390), recording(111), strict=True)
    batch = torch.stack([F.pad(x.T, (0, 390 - len(x))) for x in pieces])
    padded_classes = torch.stack([F.pad(c, (0, 390 - len(c)), value=-1) for c in classes])

    outputs = fast(pieces)
    loss, expected = fast.loss(outputs, classes), plain.loss(batch, padded_classes)
    loss.backward()
    expected.backward()

    assert loss.item() == pytest.approx(expected.item(), rel=1e-9)
    assert_same_gradients(plain, fast, 1e-8)
    torch.testing.assert_close(fast.state_dict(), from_authors(fast, plain.state_dict()))
    with torch.no_grad():
        torch.testing.assert_close(outputs[1].first_logits, plain(batch)[0][1, :, :111].T)

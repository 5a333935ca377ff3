"""What the training loop relies on, for every backbone."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import casr_studio
from casr_studio.core.errors import InputError
from casr_studio.nets.backbone import Size
from casr_studio.nets.casr import CasrHead
from casr_studio.nets.catalogue import CATALOGUE, paper_settings
from casr_studio.nets.registry import build

SMALL = Size(5, 3, channels=16, layers=3, refinements=1)
GPU = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
every_backbone = pytest.mark.parametrize("name", CATALOGUE)
needs_gpu = pytest.mark.skipif(GPU is None, reason="there is no GPU")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pieces_of(*lengths, device="cpu"):
    features = [torch.randn(steps, 5).to(device) for steps in lengths]
    return features, [(torch.arange(steps) // 9 % 4 - 1).to(device) for steps in lengths]


def step(network, features, classes, head=None):
    """Return the loss and every gradient, as one vector."""
    outputs = network(features)
    loss = network.loss(outputs, classes)
    if head:
        loss = loss + head(outputs[0].hidden, outputs[0].first_logits, torch.Generator())
    gradients = torch.autograd.grad(loss, list(network.parameters()))
    return torch.cat([loss.detach()[None], *(gradient.flatten() for gradient in gradients)])


@every_backbone
def test_pieces_of_any_length_get_probabilities_and_classes(name):
    network, lengths = build(name, SMALL).eval(), (1, 2, 45)
    with torch.inference_mode():
        for steps, output in zip(lengths, network(pieces_of(*lengths)[0]), strict=True):
            probabilities, classes = network.decide(network.evidence(output))
            assert output.hidden.shape == (steps, network.hidden_width)
            assert output.first_logits.shape == probabilities.shape == (steps, 3)
            assert classes.shape == (steps,)
            torch.testing.assert_close(probabilities.sum(1), torch.ones(steps))


@every_backbone
@pytest.mark.parametrize("classes", [[1], [0, 2], [-1, 1, -1], [-1, -1, -1]])
def test_tiny_and_unlabelled_pieces_give_a_finite_step(name, classes):
    network = build(name, SMALL)
    network.learn_statistics([np.array(classes)])
    features = [torch.randn(len(classes), 5)]
    result = step(network, features, [torch.tensor(classes)], CasrHead(network.hidden_width))
    assert result.isfinite().all()


@every_backbone
def test_restoring_the_generator_repeats_a_step_exactly(name):
    network, batch = build(name, SMALL), pieces_of(40, 23)
    state = torch.get_rng_state()
    first = step(network, *batch)
    torch.set_rng_state(state)
    assert torch.equal(step(network, *batch), first)


@pytest.mark.parametrize("name", ["mstcn2", "mstcn", "asrf"])
def test_a_convolutional_network_sees_nothing_beyond_its_reach(name):
    network, features = build(name, SMALL).eval(), torch.randn(101, 5, requires_grad=True)
    network.evidence(network([features])[0])[50, 0].backward()
    seen = features.grad.any(1).nonzero()
    assert (seen.min(), seen.max()) == (50 - network.reach, 50 + network.reach)


@every_backbone
def test_a_step_never_reads_a_value_back_from_its_device(name):
    # Tensors on the meta device have no values, so whatever would wait for a GPU fails here.
    network = build(name, SMALL).to("meta")
    head = CasrHead(network.hidden_width).to("meta")
    assert step(network, *pieces_of(300, device="meta"), head).is_meta


@needs_gpu
@every_backbone
def test_a_gpu_gives_the_cpus_loss_and_gradients(name):
    network, (features, classes) = build(name, Size(5, 3)).eval(), pieces_of(600)
    head = CasrHead(network.hidden_width)
    expected = step(network, features, classes, head)

    result = step(network.to(GPU), [features[0].to(GPU)], [classes[0].to(GPU)], head.to(GPU))

    assert (result.cpu() - expected).norm() < 1e-2 * expected.norm()


@needs_gpu
@every_backbone
def test_dropout_on_a_gpu_follows_the_seed(name):
    network, (features, _) = build(name, SMALL).to(GPU), pieces_of(200, device=GPU)
    logits = []
    for _ in range(2):
        torch.manual_seed(1)
        logits.append(network(features)[0].logits)
    torch.testing.assert_close(*logits)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("mstcn", 796_780), ("mstcn2", 994_220), ("asrf", 1_292_784), ("cetnet", 630_614)],
)
def test_the_default_size_is_the_authors(name, parameters):
    assert sum(p.numel() for p in build(name, Size(2048, 11)).parameters()) == parameters


def test_presets_give_the_authors_settings_for_a_dataset():
    assert paper_settings("mstcn2").stride == paper_settings("mstcn2", "gtea").stride == 1
    assert paper_settings("asrf", "50salads").stride == 2
    assert paper_settings("cetnet", "gtea").channel_dropout == 0.5
    assert paper_settings("asformer", "breakfast").learning_rate == 1e-4
    salads = paper_settings("c2f-tcn", "50salads")
    assert (salads.stride, salads.window, salads.padded_length) == (1, 20, 960)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'c2f-tcn'"):
        build("c2ftcn", SMALL)
    with pytest.raises(InputError, match="Did you mean '50salads'"):
        paper_settings("asrf", "salads")


def test_the_source_makes_no_private_call_into_torch():
    private = re.compile(r"\btorch(\.\w+)*\.(_(?!_)|ops\b|mkldnn_|native_)|from torch\S* import _")
    files = Path(casr_studio.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text(encoding="utf-8"))] == []


def test_the_catalogue_loads_without_torch():
    code = "import sys, casr_studio.nets.catalogue; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

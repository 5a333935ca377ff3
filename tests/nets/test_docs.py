"""The examples in docs/backbones.md."""

import re
from pathlib import Path

import torch

from casr_studio.nets.backbone import Size
from casr_studio.nets.casr import CasrHead


def run_example(heading):
    page = (Path(__file__).parents[2] / "docs" / "backbones.md").read_text(encoding="utf-8")
    code = re.search(rf"## {heading}\n.*?```python\n(.*?)```", page, re.DOTALL)[1]
    torch.manual_seed(0)
    names = {}
    exec(code, names)
    return names


def test_casr_trains_beside_a_users_own_model():
    example = run_example("CASR on your own model")

    assert (example["logits"].argmax(1) == example["classes"]).float().mean() > 0.9
    learned, target = example["learned"], example["target"]
    assert learned[target == 1].mean() > learned[target == 0].mean()


def test_the_added_backbone_takes_a_step_with_casr():
    network = run_example("Adding a backbone")["Recurrent"](Size(5, 3))
    (output,) = network([torch.randn(30, 5)])

    loss = network.loss([output], [torch.arange(30) // 10])
    (loss + CasrHead(network.hidden_width)(output.hidden, output.first_logits)).backward()

    assert all(parameter.grad.any() for parameter in network.parameters())
    assert network.decide(network.evidence(output))[1].shape == (30,)

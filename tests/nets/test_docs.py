"""The examples in docs/backbones.md."""

import re
from pathlib import Path

import torch

from casr_studio.learning.model import Model
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import train
from casr_studio.nets import backbones, catalogue
from casr_studio.nets.backbone import Size
from casr_studio.nets.casr import CasrHead
from tests.learning.toys import accuracy, toy_set


def listing(heading, language="python"):
    page = (Path(__file__).parents[2] / "docs" / "backbones.md").read_text(encoding="utf-8")
    return re.search(rf"## {heading}\n.*?```{language}\n(.*?)```", page, re.DOTALL)[1]


def run_example(heading):
    code = listing(heading)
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


def test_one_module_and_one_line_add_a_backbone_that_trains(tmp_path, monkeypatch):
    (tmp_path / "recurrent.py").write_text(listing("Adding a backbone"), encoding="utf-8")
    monkeypatch.setattr(backbones, "__path__", [*backbones.__path__, str(tmp_path)])
    line = eval("{" + listing("Adding a backbone", "text") + "}", vars(catalogue))
    monkeypatch.setitem(catalogue.CATALOGUE, "gru", line["gru"])
    data = toy_set(tmp_path)

    run = train(data, make_recipe(backbone="gru", epochs=16), tmp_path / "run")

    prediction = Model.load(run.folder).predict(data.examples[0].features)
    assert accuracy(prediction.segmentation, data.examples[0].labels) > 0.8

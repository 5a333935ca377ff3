import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from casr_studio.core.errors import InputError
from casr_studio.formats.mapping import read_mapping
from casr_studio.formats.streams.features import open_features, write_features
from casr_studio.learning.importing import import_checkpoint
from casr_studio.learning.model import Model
from casr_studio.learning.network import load_network
from casr_studio.learning.recipes import BACKBONES, make_recipe, refining_recipe
from casr_studio.learning.training import train
from casr_studio.nets.backbone import Size
from casr_studio.nets.checkpoints import authors_layout
from casr_studio.nets.registry import build
from tests.learning.toys import LABELS, toy_set


@pytest.fixture
def checkpoint(tmp_path):
    torch.manual_seed(0)
    layout = authors_layout(build("mstcn", Size(8, 3)))
    torch.save(
        {name: torch.randn(shape) / 20 for name, shape in layout.items()}, tmp_path / "m.model"
    )
    return tmp_path / "m.model"


@pytest.mark.parametrize("backbone", BACKBONES)
def test_an_imported_run_gives_the_authors_output(shared, tmp_path, backbone):
    folder = shared / "data" / "backbone_outputs"
    state_dict = runpy.run_path(str(shared / "tools" / "make_checkpoint.py"))["state_dict"]
    torch.save(state_dict(folder / f"{backbone}.json"), tmp_path / "m.model")
    with np.load(folder / f"{backbone}.npz") as stored:
        features, expected = torch.from_numpy(stored["features"]).float().T, stored["output"]

    run = import_checkpoint(tmp_path / "m.model", "abcdefg", tmp_path / "run")
    with torch.no_grad():
        (output,) = load_network(run).eval().backbone([features])

    assert run.recipe.backbone == backbone
    found = output.logits[-1].exp() if backbone == "c2f-tcn" else output.logits[-1]
    np.testing.assert_allclose(found.T, expected, atol=1e-4, rtol=1e-4)


def test_a_real_checkpoint_imports_and_predicts(shared, tmp_path):
    folder = shared / "data" / "gtea_mstcn"
    labels = read_mapping(folder / "mapping.txt")
    run = import_checkpoint(folder / "epoch-60.model", labels, tmp_path / "run")
    write_features(tmp_path / "x.npy", np.random.default_rng(0).random((50, 2048), np.float32))

    prediction = Model.load(run.folder).predict(open_features(tmp_path / "x.npy"))

    assert (run.recipe.backbone, run.recipe.preset) == ("mstcn", "gtea")
    assert prediction.probabilities.shape == (50, 11)


def test_a_preset_with_a_stride_repeats_each_answer(checkpoint, tmp_path):
    features = toy_set(tmp_path, 1, length=11).examples[0].features
    run = import_checkpoint(checkpoint, LABELS, tmp_path / "run", "50salads")

    found = Model.load(run.folder, "cpu").predict(features).probabilities

    with torch.no_grad():
        (output,) = load_network(run).eval().backbone([torch.tensor(features.load()[::2])])
    np.testing.assert_allclose(
        found, output.logits[-1].softmax(1).repeat_interleave(2, 0)[:75], atol=1e-6
    )


def test_an_import_is_refined_under_its_own_recipe(checkpoint, tmp_path):
    parent = import_checkpoint(checkpoint, LABELS, tmp_path / "parent")
    recipe = make_recipe(backbone="mstcn", epochs=1)

    run = train(toy_set(tmp_path), recipe, tmp_path / "run", start_from=parent.folder)

    assert (run.recipe.name, run.plan.layout) == ("paper", parent.plan.layout)
    assert run.priors is not None
    assert refining_recipe(run.recipe).epochs is None


def test_a_mapping_of_another_size_is_refused(checkpoint, tmp_path):
    with pytest.raises(InputError, match="has 3 classes, but the mapping names 2"):
        import_checkpoint(checkpoint, "ab", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_code_in_a_checkpoint_is_refused_and_not_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"weight": Toucher()}, tmp_path / "code.model")
    (tmp_path / "text.model").write_text("not a checkpoint")
    for name in ("code.model", "text.model"):
        with pytest.raises(InputError, match=f"{name} is damaged, or is not a checkpoint"):
            import_checkpoint(tmp_path / name, LABELS, tmp_path / "run")
    assert not (tmp_path / "touched").exists()

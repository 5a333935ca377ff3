"""What every backbone owes the one training loop."""

import numpy as np
import pytest

from casr_studio.core.errors import Cancelled
from casr_studio.learning.examples import TrainingSet
from casr_studio.learning.model import Model
from casr_studio.learning.recipes import BACKBONES, make_recipe, refining_recipe
from casr_studio.learning.runs import read_run
from casr_studio.learning.training import train
from tests.learning.toys import LABELS, Watcher, accuracy, stretched, toy, toy_set, weights

pytestmark = pytest.mark.parametrize("backbone", BACKBONES)


@pytest.mark.parametrize("casr", [False, True])
def test_it_learns_a_small_task_and_survives_saving(tmp_path, backbone, casr):
    data = toy_set(tmp_path)
    recipe = make_recipe(backbone=backbone, casr=casr, epochs=16)
    run = train(data, recipe, tmp_path / "run", device="cpu")

    model = Model.load(run.folder, "cpu")
    unseen = toy(tmp_path, "unseen", stretched("abcab"))
    prediction = model.predict(unseen.features)

    assert model.run == run == read_run(run.folder)
    assert (model.refiner is not None) == casr
    assert accuracy(prediction.segmentation, unseen.labels) > 0.8
    np.testing.assert_allclose(prediction.probabilities.sum(1), 1, atol=1e-4)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_tiny_recordings_and_partial_labels_train_alike_resumed_or_not(tmp_path, backbone, name):
    partial = toy(tmp_path, "partial", stretched("abc"), shown="..aaaa" + "." * 30 + "cccc..")
    data = TrainingSet((toy(tmp_path, "one", "a"), toy(tmp_path, "two", "ab"), partial), LABELS)
    recipe = make_recipe(name, backbone, epochs=2)
    unbroken = train(data, recipe, tmp_path / "unbroken", device="cpu")

    with pytest.raises(Cancelled):
        train(data, recipe, tmp_path / "resumed", Watcher(cancel_at_epoch=0.3), "cpu")
    resumed = train(data, recipe, tmp_path / "resumed", device="cpu")

    assert weights(resumed) == weights(unbroken)
    assert resumed.log == unbroken.log
    model = Model.load(resumed.folder, "cpu")
    for example in data.examples:
        assert model.predict(example.features).raw.labelled_frames == example.features.steps


def test_fine_tuning_takes_a_new_label(tmp_path, backbone):
    parent = train(toy_set(tmp_path), make_recipe(backbone=backbone, epochs=1), tmp_path / "parent")
    grown = TrainingSet((toy(tmp_path, "new", stretched("dab")),), ("d", "a", "b"))

    recipe = refining_recipe(parent.recipe, epochs=1)
    run = train(grown, recipe, tmp_path / "run", start_from=parent.folder)

    assert run.trained_on == ("r0", "r1", "new")
    assert Model.load(run.folder).predict(grown.examples[0].features).labels == tuple("abcd")

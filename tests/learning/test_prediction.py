from dataclasses import replace

import numpy as np
import pytest
import torch

from casr_studio.core.errors import InputError
from casr_studio.learning.examples import TrainingSet
from casr_studio.learning.model import Model
from casr_studio.learning.plans import Layout
from casr_studio.learning.pooling import PooledFeatures, keep_what_fits
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import train
from tests.learning.toys import LABELS, ORDERS, accuracy, stretched, toy


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    truths = [stretched(order + "abcab"[::step], 80) for order in ORDERS for step in (1, -1)]
    examples = tuple(toy(folder, f"r{i}", truth, origin="flow") for i, truth in enumerate(truths))
    run = train(TrainingSet(examples, LABELS), make_recipe(epochs=25), folder / "run", device="cpu")
    return Model.load(run.folder, "cpu")


def test_boundaries_are_exact_although_windows_are_long(model, tmp_path):
    unseen = toy(tmp_path, "unseen", "c" * 77 + "a" * 91 + "b" * 83 + "a" * 74 + "c" * 86)

    assert model.run.plan.layout.window > 10
    assert model.predict(unseen.features).segmentation == unseen.labels


def test_a_few_spans_of_one_recording_label_the_rest(tmp_path):
    truth = stretched("abcacbacb", 20)
    shown = f".{truth[1:18]}....{truth[22:40]}....{truth[44:60]}".ljust(len(truth), ".")
    example = toy(tmp_path, "r", truth, shown=shown)

    run = train(TrainingSet((example,), LABELS), make_recipe(epochs=60), tmp_path / "run")

    decoded = Model.load(run.folder).predict(example.features).segmentation
    assert accuracy(decoded, toy(tmp_path, "r", truth).labels) > 0.95


def test_chunks_join_without_a_seam(model, tmp_path):
    features = toy(tmp_path, "long", stretched("abc", 80) * 200).features
    plan = model.run.plan.model_copy(update={"longest_piece": 10**6})
    whole = replace(model, run=model.run.model_copy(update={"plan": plan})).predict(features)

    chunked = model.predict(features)

    np.testing.assert_allclose(chunked.probabilities, whole.probabilities, atol=1e-4)
    np.testing.assert_allclose(chunked.hidden, whole.hidden, atol=0.02)


def test_other_features_are_refused(model, tmp_path):
    with pytest.raises(InputError, match=r"wide\.npy has 9 features a step, but the model .* 8"):
        model.predict(toy(tmp_path, "wide", "aab", width=9).features)
    with pytest.raises(InputError, match=r"extractor 'dino', but the model .* 'flow'"):
        model.predict(toy(tmp_path, "other", "aab", origin="dino").features)


def test_the_learned_adjacency_follows_its_target(model, tmp_path):
    features = toy(tmp_path, "unseen", stretched("abcab", 80)).features

    learned, target = model.adjacency(features, features.steps - 1)

    assert learned.shape == target.shape
    assert learned[target == 0].mean() < learned[target == 1].mean()
    assert (target[0, 1], target[0, -1]) == (0, 1)


@pytest.mark.parametrize(
    ("pooling", "window", "reduce"),
    [("mean", 9.5, np.mean), ("max", 4, np.max), ("first", 2, lambda rows, axis: rows[0])],
)
def test_pooling_is_the_same_kept_or_streamed(tmp_path, pooling, window, reduce):
    features = toy(tmp_path, "r", "a" * 50 + "b" * 52).features
    layout = Layout(pooling=pooling, window=window, test_windows=(window,))
    reels = [PooledFeatures(features, layout, torch.device("cpu")) for _ in range(2)]
    keep_what_fits(reels, budget=4 * reels[0].cells * features.width)
    edges = reels[0].edges(13, 102, window)

    expected = [reduce(rows, axis=0) for rows in np.split(features.load(), edges)[1:-1]]
    for reel in reels:
        np.testing.assert_allclose(reel.pooled(edges), expected, atol=1e-5)

"""The refiner, and adapting."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier

from casr_studio.analysis.prediction import chance_apart
from casr_studio.core.errors import Cancelled, InputError
from casr_studio.core.labels import BLANK
from casr_studio.core.tracks import Exposure
from casr_studio.features.model_inputs import HeldFeatures
from casr_studio.learning import forest, kept, refiner, shallow
from casr_studio.learning.adapting import adapt
from casr_studio.learning.examples import Example, OneAnswerError, TrainingSet
from casr_studio.learning.model import Model
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.runs import EXAMPLES, REFINER, describe_run
from casr_studio.learning.training import add_refiner, train
from casr_studio.nets.batch import Batch
from casr_studio.nets.refiner import OFFSETS, RefinerNet
from tests.learning.toys import LABELS, Watcher, accuracy, stretched, toy, toy_set, weights
from tests.predictions import believing
from tests.timelines import drawn, timeline

RECIPE = make_recipe(epochs=30)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refined")
    (folder / "data").mkdir()
    run = train(toy_set(folder / "data", length=24), RECIPE, folder / "run", device="cpu")
    shutil.rmtree(folder / "data")
    return Model.load(run.folder, "cpu")


@pytest.fixture
def unseen(tmp_path):
    return toy(tmp_path, "unseen", stretched("bacbc", 24))


def test_the_adjacency_shows_the_segments_and_favours_cuts_at_their_ends(model, unseen):
    prediction = model.predict(unseen.features)

    steps = np.arange(len(prediction.adjacency))
    owners = unseen.labels.indices_at(((steps + 0.5) * unseen.labels.length / len(steps)) // 1)
    apart = chance_apart(prediction.adjacency, steps)
    assert np.mean((apart > 0.5) == (owners[:, None] != owners)) > 0.95
    middles = (unseen.labels.starts + unseen.labels.stops) // 2
    assert (
        prediction.cut_bonus[unseen.labels.starts[1:]].min() > prediction.cut_bonus[middles].max()
    )


def test_the_stored_trees_vote_as_scikit_learns_do():
    random = np.random.default_rng(0)
    steps, others = random.normal(size=(2, 200, 6)).astype(np.float32)
    classes = (steps[:, 0] > 0) + 2 * (steps[:, 1] > 1)
    classes[classes == 2] = 4
    theirs = ExtraTreesClassifier(forest.TREES, random_state=3).fit(steps, classes)

    ours = forest.fit_forest(steps, classes, 5, 3).votes(others) / forest.TREES

    np.testing.assert_allclose(ours[:, theirs.classes_], theirs.predict_proba(others), atol=1e-6)


def test_only_recurring_behaviours_get_a_forest_and_adapting_keeps_it(model, unseen, tmp_path):
    data = TrainingSet((toy(tmp_path, "long", "".join(8 * own for own in "abcb" * 9)),), LABELS)
    run = train(data, make_recipe(epochs=8), tmp_path / "run", device="cpu")
    wooded = Model.load(run.folder, "cpu")
    adapted = adapt(wooded, [Example.unlabelled("new", unseen.features)], tmp_path / "adapted")

    trees = Model.load(adapted.folder, "cpu").refiner.forest
    assert model.refiner.forest is None
    assert np.array_equal(trees.thresholds, wooded.refiner.forest.thresholds)
    assert accuracy(wooded.predict(unseen.features).raw, unseen.labels) > 0.9

    trees.children[0] = 0  # A walk that would never end.
    replace(wooded.refiner, forest=trees).save(run.folder / REFINER)
    with pytest.raises(InputError, match="does not fit"):
        Model.load(run.folder, "cpu")


def test_it_mends_what_a_model_got_wrong(model, unseen):
    truth = drawn(unseen.labels)
    theirs = believing(truth[:24] + "c" * 26 + truth[50:], 0.45)
    theirs = replace(theirs, priors=model.run.priors)

    mended = model.refiner.refine(theirs, model.refiner.read(model.refiner.open(unseen.features)))

    assert accuracy(theirs.segmentation, unseen.labels) < 0.85
    assert accuracy(mended.segmentation, unseen.labels) > 0.97


def test_one_pass_gives_both_answers_and_the_backbone_is_the_one_without_casr(
    model, unseen, tmp_path
):
    data = toy_set(tmp_path, length=24)
    plain = train(data, make_recipe(epochs=30, casr=False), tmp_path / "plain", device="cpu")
    added = add_refiner(data, plain.folder, tmp_path / "added", device="cpu")

    backbone, casr = model.predict_both(unseen.features)

    alone = Model.load(plain.folder, "cpu").predict(unseen.features)
    np.testing.assert_array_equal(backbone.probabilities, alone.probabilities)
    assert (backbone.cut_bonus, backbone.adjacency) == (None, None)
    assert not np.array_equal(casr.probabilities, backbone.probabilities)
    assert (added.folder / REFINER).read_bytes() == (model.run.folder / REFINER).read_bytes()


def test_the_backbone_is_offered_first_and_outlasts_a_cancel(model, unseen, tmp_path):
    data, offered = toy_set(tmp_path, length=24), []
    with pytest.raises(Cancelled):
        train(data, RECIPE, tmp_path / "run", Watcher(0.85), "cpu", on_backbone=offered.append)
    watcher = Watcher()

    run = train(data, RECIPE, tmp_path / "run", watcher, "cpu")

    expected = model.predict(unseen.features, casr=False).probabilities
    np.testing.assert_array_equal(offered[0].predict(unseen.features).probabilities, expected)
    assert {report.stage for report in watcher.reports} == {"Training the refiner"}
    assert (run.folder / REFINER).read_bytes() == (model.run.folder / REFINER).read_bytes()


def test_chunks_of_a_long_recording_join_without_a_seam(model, unseen, monkeypatch):
    whole = model.predict(unseen.features)
    for module in (refiner, shallow):
        monkeypatch.setattr(module, "_STEPS_AT_ONCE", 7)

    chunked = model.predict(unseen.features)

    np.testing.assert_allclose(chunked.probabilities, whole.probabilities, atol=1e-3)
    np.testing.assert_allclose(chunked.cut_bonus, whole.cut_bonus, atol=1e-3)


def test_a_recordings_own_offset_goes_but_a_clip_of_one_action_keeps_its_look(model, unseen):
    rows = np.asarray(unseen.features.load())
    elsewhere = HeldFeatures.of("elsewhere", rows + np.float32([6, -5, 4, 9, 0, 3, -7, 2]))

    assert accuracy(model.predict(elsewhere).segmentation, unseen.labels) > 0.9
    for start, stop, label, _ in unseen.labels:
        clip = HeldFeatures.of("clip", rows[start:stop])
        assert model.predict(clip).segmentation.names == [label]


def test_the_loss_counts_only_pairs_whose_answer_is_known():
    torch.manual_seed(0)
    net, text = RefinerNet(4, 3).eval(), "aaabb.bbcc..a"
    classes = torch.from_numpy(timeline(text).to_classes("abc"))
    features, inside = torch.randn(1, len(text) + 3, 4), torch.arange(len(text) + 3) < len(text)
    padded = torch.nn.functional.pad(classes, (0, 3), value=-1)

    found, _ = net.losses(Batch(features, padded[None], inside[None]))

    together, expected = net(features[:, : len(text)])[0][0].sigmoid(), []
    for i, first in enumerate(text):
        for j in range(i + 1, min(len(text), i + 1 + OFFSETS)):
            span = text[i : j + 1]
            if "." not in (first, text[j]) and (first != text[j] or "." not in span):
                chance = together[i, j - i - 1]
                expected.append(-(chance if len(set(span)) == 1 else 1 - chance).log())
    assert found.item() == pytest.approx(torch.stack(expected).mean().item(), rel=1e-4)


def test_a_run_adapts_from_its_folder_alone_and_says_what_it_saw(model, unseen, tmp_path):
    before = weights(model.run)

    run = adapt(model, [Example.unlabelled("new", unseen.features)], tmp_path / "adapted")

    adapted = Model.load(run.folder, "cpu")
    assert weights(run) != before == weights(model.run)
    assert accuracy(adapted.predict(unseen.features).segmentation, unseen.labels) > 0.95
    assert describe_run(run) == "MS-TCN++, 30 epochs on 2 recordings, seed 0, adapted to 1 more"
    trained = toy(tmp_path, "r0", stretched("abcab", 24)).features
    namesake = toy(tmp_path, "r1", stretched("abc", 24)).features
    assert adapted.exposure("renamed", trained) is Exposure.TRAINED
    assert adapted.exposure("new", unseen.features) is Exposure.ADAPTED
    assert model.exposure("new", unseen.features) is Exposure.UNSEEN
    assert adapted.exposure("r1", namesake) is Exposure.UNSEEN


def test_adapting_learns_the_labels_that_a_recording_comes_with(model, tmp_path):
    # To the model this stretch looks like b, but a person has called it c.
    truth = stretched("abcab", 24)
    odd = toy(tmp_path, "odd", truth, shown="." * 24 + "c" * 26 + "z" * 2 + "." * 88)

    run = adapt(model, [odd], tmp_path / "adapted")

    adapted = Model.load(run.folder)
    before, after = (own.predict(odd.features).probabilities[26:48, 2] for own in (model, adapted))
    assert after.mean() > 3 * before.mean()
    assert adapted.exposure("odd", odd.features) is Exposure.TRAINED


def test_a_large_set_is_kept_in_part_but_with_every_label(tmp_path, monkeypatch):
    monkeypatch.setattr(kept, "MOST_BYTES", 0)
    examples = [toy(tmp_path, f"r{i}", stretched("abab")) for i in range(6)]
    examples.append(toy(tmp_path, "rare", stretched("aca")))
    run = train(TrainingSet(tuple(examples), LABELS), make_recipe(epochs=1), tmp_path / "run")

    parts = kept.kept_examples(run.folder / EXAMPLES, LABELS, Model.load(run.folder).network)

    assert len(parts) <= 2
    assert {name for example, _ in parts for name in example.labels.names} == set(LABELS)


def test_blank_is_a_class_and_one_answer_is_refused(tmp_path):
    example = toy(tmp_path, "r", stretched("abab"))
    actions = example.labels.take(example.labels.labels == "a")
    with pytest.raises(OneAnswerError, match="Every labelled frame is 'a'"):
        train(TrainingSet((replace(example, labels=actions),), ("a", "b")), RECIPE, tmp_path / "no")

    blanked = replace(example, labels=actions.gaps_blanked())
    run = train(TrainingSet((blanked,), ("a", BLANK)), RECIPE, tmp_path / "run")

    assert Model.load(run.folder).predict(example.features).segmentation == blanked.labels


def test_a_run_without_a_refiner_cannot_adapt(unseen, tmp_path):
    run = train(toy_set(tmp_path), make_recipe(epochs=1, casr=False), tmp_path / "plain")
    with pytest.raises(InputError, match="Add one with casr refine"):
        adapt(Model.load(run.folder), [unseen], tmp_path / "adapted")

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from casr_studio.core.errors import Cancelled, CasrError, InputError
from casr_studio.formats.streams.features import open_features, write_features
from casr_studio.learning import distortion, feeding, memory
from casr_studio.learning.batches import Batches
from casr_studio.learning.examples import TrainingSet
from casr_studio.learning.model import Model
from casr_studio.learning.network import load_network
from casr_studio.learning.plans import make_plan
from casr_studio.learning.recipes import make_recipe, refining_recipe
from casr_studio.learning.runs import FILES, RECORD, RESUME, WEIGHTS, read_run
from casr_studio.learning.training import retrain, train
from tests.learning.toys import LABELS, Watcher, accuracy, stretched, toy, toy_set, weights
from tests.timelines import timeline

BRIEF = make_recipe(epochs=2)


@pytest.fixture
def data(tmp_path):
    return toy_set(tmp_path)


@pytest.fixture
def run(data, tmp_path):
    return train(data, BRIEF, tmp_path / "run", device="cpu")


def test_both_arms_differ_only_by_the_casr_loss(data, tmp_path):
    def backbone(name, **fields):
        run = train(data, make_recipe(epochs=2, **fields), tmp_path / name, device="cpu")
        return torch.cat([p.flatten() for p in load_network(run).backbone.parameters()])

    without = backbone("without", casr=False)
    assert torch.equal(backbone("weightless", casr_weight=0), without)
    assert torch.equal(backbone("refined"), without)
    assert not torch.equal(backbone("with", casr_weight=0.5), without)
    assert not torch.equal(backbone("reseeded", casr=False, seed=1), without)


def test_a_resumed_run_reports_its_whole_curve(data, tmp_path):
    recipe, watcher = make_recipe(epochs=3, casr=False), Watcher()
    with pytest.raises(Cancelled):
        train(data, recipe, tmp_path / "run", Watcher(cancel_at_epoch=1.5))
    with pytest.raises(InputError, match="has not finished"):
        Model.load(tmp_path / "run")

    run = train(data, recipe, tmp_path / "run", watcher)

    assert [report.curves for report in watcher.reports if report.curves] == list(run.log)
    assert [report.done for report in watcher.reports] == [0, 1, 2, 2.5, 3]
    assert sorted(path.name for path in run.folder.iterdir()) == [WEIGHTS, RECORD]


def test_a_killed_process_resumes_from_its_last_save(data, tmp_path, request):
    script = """
import os, sys
from pathlib import Path
from casr_studio.learning import loop
from casr_studio.learning import recipes
from casr_studio.learning import training
from tests.learning.toys import toy_set

class Crash:
    def report(self, progress):
        if progress.done > 0.5:
            os._exit(9)

loop.SAVE_EVERY_SECONDS = -1
folder = Path(sys.argv[1])
training.train(toy_set(folder), recipes.make_recipe(epochs=2), folder / "crashed", Crash(), "cpu")
"""
    command = [sys.executable, "-c", script, tmp_path]
    assert subprocess.run(command, cwd=request.config.rootpath, check=False).returncode == 9

    watcher = Watcher()
    resumed = train(data, BRIEF, tmp_path / "crashed", watcher, "cpu")

    assert not [report for report in watcher.reports if 0 < report.done < 0.3]
    assert weights(resumed) == weights(train(data, BRIEF, tmp_path / "unbroken", device="cpu"))


def test_a_finished_run_is_kept_unless_replacing_it_is_asked_for(data, run):
    before, watcher = weights(run), Watcher()
    assert train(data, BRIEF, run.folder, watcher) == run
    assert not watcher.reports

    relabelled = replace(data.examples[0], labels=data.examples[1].labels)
    for other in ((data, make_recipe(epochs=1)), (TrainingSet((relabelled,), LABELS), BRIEF)):
        with pytest.raises(InputError, match="holds a finished run"):
            train(*other, run.folder)
    with pytest.raises(InputError, match="the run to start from"):
        train(data, BRIEF, run.folder, start_from=run.folder, overwrite=True)
    assert weights(run) == before

    assert weights(train(data, make_recipe(epochs=1), run.folder, overwrite=True)) != before


@pytest.mark.parametrize("target", [".", "r0.npy"])
def test_other_files_are_never_replaced(data, tmp_path, target):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="already holds other data"):
        train(data, BRIEF, tmp_path / target, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_unfit_examples_are_refused_before_anything_is_written(tmp_path):
    good = toy(tmp_path, "good", "aabb", origin="flow")
    for message, bad in {
        r"wide\.npy has 9 features": toy(tmp_path, "wide", "aabb", width=9),
        r"other\.npy comes from the extractor 'dino'": toy(tmp_path, "other", "ab", origin="dino"),
        "has 4 rows, but the labels of good have 3": replace(good, labels=timeline("aab")),
        "uses the label 'd'": toy(tmp_path, "unknown", "aadd"),
    }.items():
        with pytest.raises(InputError, match=message):
            train(TrainingSet((good, bad), LABELS), BRIEF, tmp_path / "run")
    with pytest.raises(InputError, match="No training recording has labels"):
        train(
            TrainingSet((replace(good, labels=timeline("....")),), LABELS), BRIEF, tmp_path / "run"
        )
    assert not (tmp_path / "run").exists()


def test_newer_and_damaged_runs_are_refused(run):
    (run.folder / WEIGHTS).write_bytes(weights(run)[:-9])
    with pytest.raises(InputError, match=r"model\.safetensors is missing or damaged"):
        Model.load(run.folder)
    record = run.folder / RECORD
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match="newer"):
        read_run(run.folder)
    for text in ("{", "[]", '{"version": 1}'):
        record.write_text(text)
        with pytest.raises(InputError, match="damaged"):
            read_run(run.folder)


def test_fine_tuning_starts_from_the_parent_and_gives_both_arms_equal_steps(data, run, tmp_path):
    arms = [
        train(
            data,
            refining_recipe(run.recipe, casr=casr, epochs=1, learning_rate=1e-9),
            tmp_path / f"arm{casr}",
            start_from=run.folder,
        )
        for casr in (False, True)
    ]

    assert arms[0].plan == arms[1].plan
    features = data.examples[0].features
    before, after = (Model.load(r.folder).predict(features, casr=False) for r in (run, arms[1]))
    np.testing.assert_allclose(after.probabilities, before.probabilities, atol=1e-4)
    with pytest.raises(InputError, match="cannot be fine-tuned as asrf"):
        train(data, make_recipe(backbone="asrf"), tmp_path / "asrf", start_from=run.folder)


def test_units_offsets_and_constant_features_do_not_matter(tmp_path):
    def rescaled(example):
        scaled = example.features.load() * np.logspace(-6, 6, 8) + np.logspace(-4, 8, 8)
        write_features(example.features.path, np.c_[scaled, np.full(len(scaled), 0.1)])
        return replace(example, features=open_features(example.features.path, width_hint=9))

    *examples, unseen = map(rescaled, toy_set(tmp_path, 3).examples)
    run = train(TrainingSet(tuple(examples), LABELS), make_recipe(epochs=40), tmp_path / "run")

    assert accuracy(Model.load(run.folder).predict(unseen.features).raw, unseen.labels) > 0.9


def test_divergence_is_an_error_not_a_model(tmp_path):
    data = TrainingSet((toy(tmp_path, "huge", stretched("abc"), noise=1e37),), LABELS)
    with pytest.raises(CasrError, match="diverged"):
        train(data, make_recipe("paper", epochs=2), tmp_path / "run")
    assert not read_run(tmp_path / "run").finished


class Hog:
    """A monitor that asks for more memory than there is, in the first few steps."""

    def __init__(self, times):
        self.times = times

    def report(self, progress):
        if progress.stage == "Training" and self.times:
            self.times -= 1
            torch.empty(2**60, dtype=torch.uint8)


def test_running_out_of_memory_changes_nothing_that_is_learned(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "WAITS_SECONDS", (0, 0, 0))
    data, recipe = toy_set(tmp_path, 1, length=56), make_recipe("paper", epochs=4)
    calm = train(data, recipe, tmp_path / "calm", device="cpu")

    once = train(data, recipe, tmp_path / "once", Hog(2), "cpu")
    with pytest.raises(CasrError, match="cpu ran out of memory"):
        train(data, recipe, tmp_path / "always", Hog(9), "cpu")
    resumed = train(data, recipe, tmp_path / "always", device="cpu")

    assert once.plan == resumed.plan == calm.plan
    assert weights(once) == weights(resumed) == weights(calm)
    assert make_plan(make_recipe("paper", longest_piece=100), data.examples).longest_piece == 100


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_run_is_trained_again_in_place(data, run, name):
    before = weights(run)
    (run.folder / name).write_bytes(b"{")

    assert weights(train(data, BRIEF, run.folder, device="cpu")) == before
    assert Model.load(run.folder).refiner is not None
    assert not (run.folder / RESUME).exists()


def test_fine_tuning_follows_labels_by_id_through_renaming_and_removal(data, tmp_path):
    known = replace(data, label_ids={"a": 1, "b": 2, "c": 3})
    parent = train(known, make_recipe(epochs=10, casr=False), tmp_path / "parent")
    # a and c have swapped names, b is gone, and a new label has taken its name.
    swapped = [replace(e, labels=e.labels.renamed({"a": "c", "c": "a"})) for e in data.examples]
    today = TrainingSet(tuple(swapped), LABELS, {"a": 3, "c": 1, "b": 9}, "Mouse")
    recipe = refining_recipe(parent.recipe, epochs=1, learning_rate=1e-9)

    run = train(today, recipe, tmp_path / "run", start_from=parent.folder)
    fewer = replace(today, examples=(toy(tmp_path, "r", "aaaccc"),), labels=("a", "c"))
    fewer = replace(fewer, label_ids={"a": 3, "c": 1})
    without = train(fewer, recipe, tmp_path / "fewer", start_from=parent.folder)

    assert (run.labels, run.label_ids, run.tier) == (("c", "b", "a"), today.label_ids, "Mouse")
    assert without.labels == ("c", "a")
    before, after = (load_network(r).backbone.first.exit.weight for r in (parent, without))
    torch.testing.assert_close(after, before[[0, 2]])


def test_retraining_goes_on_from_a_run_until_the_labels_have_grown_by_half(tmp_path):
    three = toy_set(tmp_path, 3)
    one, two = (replace(three, examples=three.examples[:count]) for count in (1, 2))
    first = train(one, make_recipe(epochs=1, casr=False), tmp_path / "one")

    second = retrain(two, first.folder, tmp_path / "two")
    third = retrain(three, second.folder, tmp_path / "three")

    assert weights(second) == weights(train(two, make_recipe(casr=False), tmp_path / "afresh"))
    assert third.plan.layout == second.plan.layout
    assert third.plan.learning_rate < second.plan.learning_rate


def test_a_regular_procedure_is_trained_with_blending(tmp_path, monkeypatch):
    def blended(*arguments):
        strengths.append(arguments[-1].item())
        return distortion.blended(*arguments)

    strengths = []
    monkeypatch.setattr(feeding, "blended", blended)
    data = TrainingSet((toy(tmp_path, "r", "aaabbbccc" * 150),), LABELS)

    train(data, make_recipe(epochs=3, casr=False), tmp_path / "run", device="cpu")

    assert set(strengths) == {1}


def test_an_action_shorter_than_a_window_is_still_trained_on(tmp_path):
    truth = "a" * 200 + "c" + "a" * 180 + "b" * 190
    example = toy(tmp_path, "r", truth)
    plan = make_plan(BRIEF, [example])
    batches = Batches([example], LABELS, plan.model_copy(update={"montage": 0}))

    assert plan.layout.window > 2
    for seed in range(20):
        assert 2 in batches.draw(batches.pieces[0], np.random.default_rng(seed)).classes

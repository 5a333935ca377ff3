"""The loop, its optimiser and what feeds it, in a CPU's style and in a GPU's."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from casr_studio.core.errors import Cancelled
from casr_studio.learning import distortion, feeding
from casr_studio.learning.devices import StepStyle
from casr_studio.learning.feeding import Feeder
from casr_studio.learning.loop import Objective, fit
from casr_studio.learning.network import cpu_settings
from casr_studio.learning.optimiser import Optimiser
from casr_studio.learning.plans import Layout, paper_plan
from casr_studio.learning.recipes import make_recipe
from casr_studio.nets.batch import fixed_length
from tests.learning.objectives import MEAN, learned, toy_batches, toy_objective
from tests.learning.toys import Watcher

CPU = StepStyle(torch.device("cpu"))
FIXED = replace(CPU, fixed_shapes=True, pieces=2)
either_style = pytest.mark.parametrize("style", [CPU, FIXED], ids=["own lengths", "fixed shapes"])


@either_style
def test_any_module_with_a_loss_over_a_batch_learns(style, tmp_path):
    linear, watcher = nn.Linear(8, 3), Watcher()

    def losses(batch):
        return [F.cross_entropy(linear(batch.features).mT, batch.classes, ignore_index=-1)]

    batches = toy_batches(tmp_path, epochs=40, learning_rate=0.1, mixing=0)
    log = fit(Objective(linear, losses, lambda rows: rows), batches, style, 0, watcher, stage="Own")

    assert linear(2 * torch.eye(3, 8)).argmax(1).tolist() == [0, 1, 2]
    assert [(r.stage, r.done, r.curves) for r in watcher.reports if r.curves] == [
        ("Own", epoch + 1, curves) for epoch, curves in enumerate(log)
    ]
    done = [report.done for report in watcher.reports]
    assert (len(log), done) == (40, sorted(done))


@either_style
@pytest.mark.parametrize("schedule", [{}, {"one_cycle": False, "plateau_patience": 0}])
def test_a_resumed_run_ends_as_an_unbroken_one(style, schedule, tmp_path):
    batches, resume = toy_batches(tmp_path, epochs=6, **schedule), tmp_path / "resume"
    unbroken, resumed = toy_objective(), toy_objective()
    log = fit(unbroken, batches, style, 0)

    for epoch in (0.5, 3):
        with pytest.raises(Cancelled):
            fit(toy_objective(), batches, style, 0, Watcher(cancel_at_epoch=epoch), resume=resume)

    assert fit(resumed, batches, style, 0, resume=resume) == log
    assert torch.equal(learned(resumed), learned(unbroken))


@either_style
def test_a_step_that_runs_out_of_memory_leaves_no_trace(style, tmp_path):
    batches, resume = toy_batches(tmp_path, epochs=1), tmp_path / "resume"
    calm, failing, resumed = (toy_objective("c2f-tcn") for _ in range(3))
    log, sizes = fit(calm, batches, style, 0), iter([1, 2**60])

    def hog(batch):
        losses = failing.losses(batch)  # Batch normalisation has now seen the batch.
        torch.empty(next(sizes), dtype=torch.uint8)
        return losses

    with pytest.raises(RuntimeError, match="allocate"):
        fit(replace(failing, losses=hog), batches, style, 0, resume=resume)

    assert resume.exists()
    assert fit(resumed, batches, style, 0, resume=resume) == log
    assert torch.equal(learned(resumed), learned(calm))


@pytest.mark.parametrize("flushing", [False, True])
def test_torchs_generator_and_settings_are_left_as_found(flushing, tmp_path, request):
    request.addfinalizer(lambda: torch.set_flush_denormal(False))
    torch.set_flush_denormal(flushing)

    def settings():
        tiny = torch.tensor(1e-30).mul(1e-10).item()
        return torch.get_rng_state().tolist(), torch.initial_seed(), torch.get_num_threads(), tiny

    before = settings()
    with cpu_settings():
        fit(toy_objective(), toy_batches(tmp_path, epochs=1), CPU, 5)
    assert settings() == before


def test_the_papers_recipe_takes_the_authors_steps(tmp_path):
    plan = paper_plan(make_recipe("paper", "asformer")).model_copy(update={"epochs": 3})
    batches = toy_batches(tmp_path, **dict(plan) | {"channel_dropout": 0})
    ours, theirs, seen = nn.Linear(8, 3), nn.Linear(8, 3), []
    theirs.load_state_dict(ours.state_dict())

    def losses(batch):
        seen.append(batch)
        return [F.cross_entropy(ours(batch.features[0]), batch.classes[0])]

    fit(Objective(ours, losses, lambda rows: rows), batches, CPU, 0)

    adam = torch.optim.Adam(theirs.parameters(), 5e-4, weight_decay=1e-5)
    whole = {len(classes): i for i, classes in enumerate(batches.classes)}
    order = [whole[batch.classes.shape[1]] for batch in seen]
    for index in order:
        adam.zero_grad()
        rows = torch.from_numpy(np.array(batches.recordings[index].source.load()[:]))
        F.cross_entropy(theirs(rows), torch.from_numpy(batches.classes[index])).backward()
        adam.step()
    assert sorted(order) == [0, 0, 0, 1, 1, 1]
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_rate_halves_after_four_epochs_without_progress():
    optimiser = Optimiser(nn.Linear(1, 1), paper_plan(make_recipe("paper", "asformer")), 99, CPU)
    rates = []
    for loss in [5, 4, 4, 4.1, 3.9999, 4, 3, 3, 3, 3, 3]:
        optimiser.end_step()
        optimiser.end_epoch(loss)
        rates.append(optimiser.adam.param_groups[0]["lr"])
    assert rates == [5e-4] * 5 + [2.5e-4] * 5 + [1.25e-4]


@pytest.mark.parametrize("steps", [1, 2, 6, 7, 199])
def test_one_cycle_gives_every_step_a_rate(steps, tmp_path):
    optimiser, rates = Optimiser(nn.Linear(1, 1), toy_batches(tmp_path).plan, steps, CPU), []
    for _ in range(steps):
        rates.append(optimiser.adam.param_groups[0]["lr"])
        optimiser.end_step()
    assert 1e-7 < min(rates) <= max(rates) <= 3e-3
    if steps > 100:
        assert (np.argmax(rates), rates[0]) == (29, pytest.approx(1.2e-4))


@pytest.mark.parametrize(
    "fields",
    [
        {"layout": MEAN},
        {"layout": MEAN.model_copy(update={"window": 13.0})},
        {"layout": Layout(pooling="first", window=2, test_windows=(2,))},
        {"layout": Layout(pooling="max", window=4, test_windows=(4,)), "vary_window": True},
    ],
    ids=["mean", "mean of cells", "first", "max"],
)
def test_features_too_large_for_the_device_give_the_same_batches(fields, tmp_path, monkeypatch):
    batches = toy_batches(tmp_path, (12, 31, 150), **fields)
    kept = Feeder(batches, FIXED, lambda rows: rows + 1, fixed_length)
    monkeypatch.setattr(feeding, "feature_budget", lambda device: 1000)
    streamed = Feeder(batches, FIXED, lambda rows: rows + 1, fixed_length)
    assert (kept.table is None, streamed.table is None) == (False, True)

    random = np.random.default_rng(0)
    for pieces in [*batches.epoch(random, 4), *batches.epoch(random, 4)]:
        drawn, made = [batches.draw(piece, random) for piece in pieces], []
        for feeder in (kept, streamed):
            torch.manual_seed(0)
            made.append(feeder.batch(feeder.inputs(drawn)))
        torch.testing.assert_close(made[0][:3], made[1][:3])
        features, classes, inside, _ = made[0]
        assert inside.sum(1).tolist() == [len(piece.classes) for piece in drawn]
        assert not features[~inside].any()
        assert (classes[~inside] == -1).all()


def test_a_gpus_epoch_has_as_many_steps_and_reads_every_piece_equally(tmp_path):
    batches = toy_batches(tmp_path, (12, 13, 14, 15, 16))
    steps = batches.epoch(np.random.default_rng(0), 4)
    assert [len(step) for step in steps] == [4] * 5
    assert sorted(piece for step in steps for piece in step) == sorted(batches.pieces * 4)


def test_blending_mixes_each_segment_with_one_stretch_of_its_own_partner(monkeypatch):
    for name in ("SEGMENT_SPREAD", "SHARE_DRIFT", "SHIFT"):
        monkeypatch.setattr(distortion, name, 0)
    torch.manual_seed(0)
    classes, lengths = (torch.arange(60) // 10).repeat(3, 1), torch.tensor([50, 37, 50])
    others = (torch.arange(50.0) + 100 * torch.arange(3)[:, None])[..., None]

    mixed = distortion.blended(
        torch.zeros(3, 60, 1), classes, others, lengths, torch.tensor([0.0, 1, 0.5])
    )

    assert not mixed[0].any()
    rows = (mixed[1, :, 0] / distortion.SHARE).round() - 100
    assert 0 <= rows.min() <= rows.max() < 37
    assert (rows.view(6, 10).diff() % 37 == 1).all()
    assert (rows.diff()[9::10] % 37 != 1).sum() >= 4
    assert (mixed[2] / (0.5 * distortion.SHARE)).round().min() >= 200

import numpy as np
import pytest
from PySide6.QtTest import QTest

from casr_studio.formats.datasets.mstcn import read_dataset
from casr_studio.gui.jobs.helper import Message
from casr_studio.gui.jobs.worker import Job
from casr_studio.learning.recipes import make_recipe
from casr_studio.learning.training import train
from casr_studio.workflows.datasets import load_dataset
from tests.gui import jobs
from tests.gui.users import LEFT, PLAIN
from tests.scenes import SCRIPT, script_labels, write_dataset, write_features, write_lines
from tests.videos import write_barcoded


def train_briefly(user, epochs):
    user.press("Ctrl+Shift+T")
    user.dialog.recipe.fields["epochs"].setFocus()
    user.type(str(epochs))


def score_rows(user):
    table = user.window.bench.scores.table
    items = map(table.topLevelItem, range(table.topLevelItemCount()))
    return {item.text(0): [float(item.text(column)) for column in range(1, 8)] for item in items}


def test_drop_train_compare_correct_and_export(user, tmp_path):
    user.window.status.device.clear()
    user.drop(write_dataset(tmp_path / "data"), write_barcoded(tmp_path / "three.mp4", 120))
    train_briefly(user, 25)
    user.wait()
    assert user.window.notices.problems == []
    assert [lane.name for lane in user.session.lanes] == [
        "Truth",
        "Backbone",
        "CASR",
        "Corrections",
    ]
    assert len(user.window.bench.curves.curves["loss"]) == 25
    assert user.window.status.device.text() not in ("", "Device: …")

    user.click_row(user.window.bench.recordings.list, 0)
    assert set(score_rows(user)) >= {"Backbone *", "CASR *"}
    user.click_row(user.window.bench.recordings.list, 1)
    user.press("Ctrl+Shift+P")
    user.wait()
    assert user.session.recording.name == "three"
    assert score_rows(user)["CASR"][4] > 85
    assert user.window.bench.heat.heatmaps.plot.picture is not None

    truth = script_labels(2)
    wrong = next(name for name in SCRIPT if name != truth[8])
    before = score_rows(user)["My labels"][4]
    user.drag("Corrections", 6, 12)
    user.press(str(SCRIPT.index(wrong) + 1))
    assert score_rows(user)["My labels"][4] == pytest.approx(before - 5, abs=0.11)
    user.press("Ctrl+Z Ctrl+Shift+Z")
    user.wait()
    user.export(tmp_path / "out", suggestions=True)
    exported = (tmp_path / "out" / "three.txt").read_text().split()
    assert exported == user.session.corrections.shown.to_labels()
    assert exported[6:12] == [wrong] * 6
    assert (tmp_path / "out" / "one.txt").read_text().split() == script_labels(0)

    user.drop(write_features(tmp_path / "new.npy", script_labels(5), 5))
    user.wait()
    predicted = user.session.lane("CASR").segmentation.to_labels()
    assert np.mean(np.array(predicted) == script_labels(5)) > 0.85

    user.press("Shift+D")
    user.wait()
    place = max(user.window.controllers.navigator.places(), key=lambda own: own.doubt)
    assert (user.session.recording.name, user.player.frame) in [
        (n, place.start) for n in ("new", "three")
    ]
    other = user.window.controllers.editor.alternatives()[0][0]
    user.press("Z")
    assert user.session.recording.corrections().track.segmentation.label_at(place.start) == other


def test_edits_made_on_features_survive_the_video_arriving(user, tmp_path):
    user.drop(write_features(tmp_path / "clip.npy", script_labels(0, 20)))
    user.drag("Corrections", 5, 10)
    user.press("T")
    user.type("a")
    user.drop(write_barcoded(tmp_path / "clip.mp4", 40))
    assert user.shown == "." * 10 + "a" * 10 + "." * 20
    assert "one per 2 frames" in user.window.bench.viewer.alignment.text()
    user.press("Ctrl+Z")
    assert user.shown == "." * 5 + "a" * 5 + "." * 10
    user.press("Ctrl+Z")
    assert user.shown == "." * 20
    user.press("Ctrl+Y*2")
    assert user.shown == "." * 10 + "a" * 10 + "." * 20


def write_moving(path, labels):
    """A textured square moves right for 'cut', down for 'mix', and stands still for 'pour'."""
    moves = {"cut": (0, 2), "mix": (2, 0), "pour": (0, 0)}
    places = np.cumsum([moves[label] for label in labels], axis=0)
    texture = (
        np.random.default_rng(0).integers(0, 255, (12, 12, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )

    def draw(number, size):
        picture = np.full((size[1], size[0], 3), 90, np.uint8)
        picture[24:72, 40:88] = np.roll(texture, places[number], (0, 1))
        return picture

    return write_barcoded(path, len(labels), 10, size=(128, 96), draw=draw)


def test_from_videos_alone_to_an_exported_dataset(user, tmp_path):
    scripts = {name: script_labels(seed) for seed, name in enumerate("abc")}
    user.drop(*(write_moving(tmp_path / f"{name}.mp4", own) for name, own in scripts.items()))
    user.click("+")
    user.type(", ".join(SCRIPT))
    for name in "ab":
        for frame in range(0, 120, 20):
            user.go(frame)
            user.press(str(SCRIPT.index(scripts[name][frame]) + 1))
        user.press("Ctrl+D Return PgDown")
    user.wait()
    suggested = user.session.corrections.shown.to_labels()
    assert np.mean(np.array(suggested) == scripts["c"]) > 0.8

    for frame in range(0, 120, 20):
        if (
            user.session.corrections.shown.to_labels()[frame : frame + 20]
            != scripts["c"][frame : frame + 20]
        ):
            user.go(frame)
            user.press(f"I Right*19 O {SCRIPT.index(scripts['c'][frame]) + 1}")
            user.wait()
    user.press("Ctrl+Shift+A")
    assert user.session.recording.labels() == scripts["c"]

    user.export(tmp_path / "data", "dataset")
    entries = read_dataset(tmp_path / "data").entries
    for name, labels in scripts.items():
        assert entries[name].truth.read_text().split() == labels
        assert np.load(entries[name].features).shape[1] == 120


def test_refining_retraining_and_comparing_from_the_window(user, qtbot, tmp_path):
    user.drop(write_dataset(tmp_path / "data"))
    train(
        load_dataset(tmp_path / "data").training_set(),
        make_recipe(casr=False, epochs=5),
        tmp_path / "run",
    )
    user.drop(tmp_path / "run")
    user.wait()
    assert [lane.name for lane in user.session.lanes] == ["Truth", "Backbone", "Corrections"]
    user.choose("Model", "Refine a run with CASR…")
    user.press("Return")
    user.wait()
    user.press("Right 2 Ctrl+R")
    user.wait()
    kinds = [run.name.partition("-")[0] for run in user.session.project.predictions.runs()]
    assert kinds == ["imported", "refined", "adapted", "retrained", "adapted"]

    user.choose("Model", "Compare backbones…")
    user.dialog.seeds.setValue(1)
    user.dialog.recipe.fields["epochs"].setFocus()
    user.type("2")
    user.wait()
    assert (user.dialog.windowTitle(), user.window.notices.problems) == ("Comparison", [])
    assert list((user.session.folder / "comparison").glob("*.tex"))


def test_the_demo_opens_on_a_recording_that_neither_model_trained_on(user):
    user.choose("Help", "Open the demo")
    user.wait()
    assert user.window.tools.badge.isVisible()
    assert user.session.recording.test
    assert set(score_rows(user)) == {"Backbone", "CASR", "My labels"}
    assert score_rows(user)["CASR"][4] > 80


def test_cancel_stops_training_and_quitting_during_a_job_is_clean(user, qtbot, tmp_path):
    user.drop(write_dataset(tmp_path / "data"))
    train_briefly(user, 100_000)
    qtbot.waitUntil(lambda: bool(user.window.bench.curves.curves), timeout=120_000)
    user.press("1 Right 2")
    with qtbot.waitSignal(user.window.controllers.worker.ended, timeout=20_000) as ended:
        user.click("Cancel")
    assert ended.args[1] == Message.CANCELLED
    assert (user.session.project.predictions.runs(), user.window.notices.problems) == ([], [])

    user.click("Train")
    qtbot.waitUntil(lambda: bool(user.window.bench.curves.curves), timeout=120_000)
    user.quit()
    user.launch()
    user.click_row(user.window.welcome.recent, 0)
    assert user.session.recording.labels()[:2] == ["cut", "mix"]
    user.click("Resume")
    assert user.window.controllers.modeller.is_training
    user.press("Ctrl+Q")
    assert "A training is under way" in user.dialog.text.text()
    user.press("Esc")


def test_a_helper_that_dies_costs_only_its_job(user, qtbot):
    worker, results = user.window.controllers.worker, []
    worker.submit(Job.calling("Dying", jobs.die))
    worker.submit(Job.calling("Answering", jobs.has_qt, then=results.append))
    user.wait()
    assert "helper process stopped" in user.window.notices.problems[0]
    assert results == [False]


def test_a_job_that_never_reports_can_still_be_cancelled(user, qtbot):
    with qtbot.waitSignal(user.window.controllers.worker.progressed, timeout=60_000):
        user.window.controllers.worker.submit(Job.calling("Sleeping", jobs.hang))
    with qtbot.waitSignal(user.window.controllers.worker.ended, timeout=20_000) as ended:
        user.press("Ctrl+.")
    assert ended.args[1] == Message.CANCELLED


def test_the_worker_trains_on_the_gpu(user, tmp_path):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    user.window.status.device.clear()
    user.drop(write_dataset(tmp_path / "data"))
    train_briefly(user, 25)
    user.wait()
    assert torch.cuda.get_device_name() in user.window.status.device.text()
    assert score_rows(user)["CASR *"][4] > 85


def test_the_picture_on_screen_is_the_frame_that_the_timeline_names(user, qtbot, tmp_path):
    from tests.gui.player.test_player import on_screen

    user.drop(write_barcoded(tmp_path / "clip.mp4", 400, gop=100))
    view, ruler = user.window.bench.viewer.video, user.window.bench.timeline.ruler
    for number, keys in enumerate(["L*3", "J*3", "L*3 J*3", "Shift+Right L*3"]):
        QTest.mouseClick(ruler, LEFT, PLAIN, user.point("Corrections", 150.5 + 31 * number))
        assert user.player.frame == 150 + 31 * number
        user.press(keys)
        assert abs(user.player.speed) == 4
        qtbot.waitSignals([user.player.moved] * 3, timeout=30_000).wait()
        user.press("K Left")
        qtbot.waitUntil(lambda: on_screen(view) == [user.player.frame], timeout=30_000)
        assert f"frame {user.player.frame} /" in user.window.bench.viewer.position.text()


def test_finishing_a_recording_gives_the_next_one_suggestions_unasked(user, tmp_path):
    labels = script_labels(0)
    user.drop(
        write_features(tmp_path / "one.npy", labels), write_lines(tmp_path / "one.txt", labels)
    )
    user.session.project.set_setting("recipe", {"epochs": 25})
    user.press("Ctrl+D")
    assert not user.window.controllers.modeller.is_training
    user.drop(write_features(tmp_path / "two.npy", script_labels(1), 1))
    user.wait()
    suggested = user.session.corrections.unreviewed.to_labels()
    assert sum(a == b for a, b in zip(suggested, script_labels(1), strict=True)) > 100

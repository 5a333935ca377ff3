"""What Train learns from, and what it says about the rest."""

import shutil

import numpy as np
import pytest

from casr_studio import Project
from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.labels import BLANK
from casr_studio.core.tracks import CASR
from casr_studio.workflows.export import export
from casr_studio.workflows.project_examples import Gaps, answer_gaps, check_gaps, project_examples
from casr_studio.workflows.project_features import fill_features
from casr_studio.workflows.project_scores import project_counts
from casr_studio.workflows.review import suggested
from casr_studio.workflows.train import keep_up, retrain_project, train_project
from tests.editing import accept
from tests.scenes import script_labels, write_dataset, write_features, write_lines
from tests.timelines import drawn
from tests.videos import write_barcoded

QUICK = {"epochs": 25}


def add_with_cuts_labelled(project, folder, seed):
    """Of three actions, only 'cut' interests the user."""
    labels = script_labels(seed)
    recording = project.add(write_features(folder / f"take{seed}.npy", labels, seed))
    for start in range(0, 120, 20):
        if labels[start] == "cut":
            recording.paint(start, start + 20, "cut")
    return recording


def test_a_model_learns_that_nothing_happens_in_a_finished_recordings_gaps(project, tmp_path):
    for seed in (0, 1):
        add_with_cuts_labelled(project, tmp_path, seed).done = True
    new = project.add(write_features(tmp_path / "new.npy", script_labels(5), 5))
    train_project(project.folder, QUICK)
    wanted = [label if label == "cut" else BLANK for label in script_labels(5)]
    assert np.mean(np.array(new.tracks()[CASR].seen.to_labels()) == wanted) > 0.9
    assert project.labels.names == ["cut"]
    accept(new, 0, 120)
    assert project.summaries("new")[0].progress == 1


def test_gaps_are_asked_about_once_and_one_answer_is_never_trained(project, tmp_path):
    add_with_cuts_labelled(project, tmp_path, 0)
    assert keep_up(project.folder) is None
    with pytest.raises(AmbiguousError, match="67% of the frames have none"):
        train_project(project.folder, QUICK)
    answer_gaps(project, Gaps.BLANK)
    assert project_examples(project).training_set.labels == ("cut", BLANK)
    project.undo()
    answer_gaps(project, Gaps.UNLABELLED)
    check_gaps(project)
    with pytest.raises(InputError, match="cut"):
        train_project(project.folder, QUICK)
    assert project.predictions.runs() == []


def test_an_imported_files_gaps_are_blank_and_a_false_alarm_there_counts(project, tmp_path):
    project.add(write_barcoded(tmp_path / "clip.mp4", 10, fps=10))
    project.add(write_lines(tmp_path / "clip.csv", ["start,stop,label", "0.2,0.4,a"]))
    guess = ["background" if letter == "_" else letter for letter in "__aa__aa__"]
    project.add(write_lines(tmp_path / "results" / "clip.txt", guess))
    assert drawn(project["clip"].people()) == "__aa______"
    (counts,) = project_counts(project).values()
    scores = counts.scores()
    assert (round(scores.accuracy), round(scores.f1_50)) == (80, 67)


def test_training_keeps_actions_shorter_than_a_feature_row(project, tmp_path):
    recording = project.add(write_barcoded(tmp_path / "clip.mp4", 120))
    for number in range(12):
        recording.paint(10 * number, 10 * number + 1, "tap")
    recording.done = True
    (example,) = project_examples(project).training_set.examples
    assert np.count_nonzero(example.labels.labels == "tap") == 12


def test_each_labelled_recording_that_is_left_out_is_named_with_the_reason(project, tmp_path):
    project.add(write_dataset(tmp_path / "data"))
    for name in ("moved", "video"):
        project.add(write_barcoded(tmp_path / f"{name}.mp4", 30)).paint(0, 30, "cut")
    (tmp_path / "moved.mp4").rename(tmp_path / "elsewhere.mp4")
    examples = project_examples(project)
    assert examples.summary() == "Trained on 2 recordings: 'one', 'two'."
    moved, video = examples.left_out
    assert ("moved" in moved, "Find moved files" in moved) == (True, True)
    assert "video has other features than one" in video


def test_a_replaced_video_is_not_trained_on_and_leaves_no_features_behind(project, tmp_path):
    path = write_barcoded(tmp_path / "clip.mp4", 30)
    project.add(path).paint(0, 30, "cut")
    shutil.copy(path, tmp_path / "original.bin")
    write_barcoded(path, 30, size=(96, 64))
    examples = project_examples(project)
    assert (examples.training_set.examples, len(examples.left_out)) == ((), 1)
    shutil.copy(tmp_path / "original.bin", path)
    (example,) = project_examples(project).training_set.examples
    with Project.create(tmp_path / "control.casr") as control:
        media = control.add(path) and not fill_features(control) and control["clip"].media
    assert np.array_equal(example.features.load(), media.features.load())


@pytest.fixture
def trained(project, tmp_path):
    project.add(write_dataset(tmp_path / "data"))
    project.add(write_features(tmp_path / "new.npy", script_labels(7), 7))
    train_project(project.folder, {"epochs": 2})
    return project


def test_a_damaged_prediction_stops_no_export(trained, tmp_path):
    trained["new"].paint(0, 10, "other")
    for path in (trained.folder / "predictions").iterdir():
        path.write_bytes(b"damaged")
    assert len(export(trained, tmp_path / "people").files) == 4
    export(trained, tmp_path / "all", suggestions=True)
    lines = (tmp_path / "all" / "new.txt").read_text().split()
    assert lines == suggested(trained, trained["new"]).shown.to_labels()


def test_a_damaged_run_is_trained_again(trained):
    (run,) = trained.predictions.runs()
    for train in (lambda folder: train_project(folder, {"epochs": 2}), retrain_project):
        for path in trained.predictions.run_folder(run.name).iterdir():
            path.write_bytes(b"damaged")
        assert train(trained.folder).problems == []


def test_old_runs_go_and_predictions_share_their_priors(trained):
    for seed in range(1, 6):
        train_project(trained.folder, {"epochs": 1, "seed": seed})
    assert len(list((trained.folder / "runs").iterdir())) == len(trained.predictions.runs()) == 4
    origins = [
        track.origin for own in trained for track in own.tracks().values() if track.origin.run
    ]
    assert len({origin.priors for origin in origins}) <= 2 < len(origins)

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casr_studio import Project
from casr_studio.core import edits
from casr_studio.core.errors import InputError
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.learning import training
from casr_studio.learning.runs import read_run
from casr_studio.project import track_list
from casr_studio.workflows import train
from casr_studio.workflows.datasets import load_dataset, project_dataset
from casr_studio.workflows.predict import predict_project
from casr_studio.workflows.predict_files import predict_files
from casr_studio.workflows.prediction_files import Output
from casr_studio.workflows.project_features import propose_segments
from casr_studio.workflows.project_scores import project_counts
from casr_studio.workflows.review import (
    open_doubt,
    review_queue,
    reviewer_for,
    suggested,
    unreviewed_places,
)
from tests.editing import accept, edit, last_step
from tests.scenes import script_labels, write_dataset, write_features, write_lines
from tests.videos import write_barcoded

QUICK = {"epochs": 25}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with Project.create(folder / "p.casr") as project:
        project.add(write_dataset(folder / "data"))
        project.add(write_features(folder / "new.npy", script_labels(7), 7))
    assert train.train_project(project.folder, QUICK).problems == []
    return project.folder


@pytest.fixture
def trained(original, tmp_path):
    with Project.open(original) as project:
        project.copy_to(tmp_path / "copy.casr")
    with Project.open(tmp_path / "copy.casr") as project:
        yield project


def runs_of(project):
    return [
        read_run(project.predictions.run_folder(run.name)) for run in project.predictions.runs()
    ]


def test_one_run_fills_both_tracks_of_every_recording_and_only_unseen_ones_count(trained):
    (run,) = runs_of(trained)
    assert (run.trained_on, run.refiner is not None) == (("one", "two"), True)
    for recording in trained:
        seen = [recording.was_trained_on(recording.tracks()[name]) for name in ("Backbone", "CASR")]
        assert seen == [recording.name in run.trained_on] * 2
    totals = project_counts(trained)
    assert [(name, own.recordings) for (name, _), own in totals.items()] == [
        ("Backbone", 1),
        ("CASR", 1),
    ]
    assert all(own.scores().accuracy > 85 for own in totals.values())
    assert [name for name, _ in review_queue(trained)] == ["new"]


def test_training_takes_reviewed_frames_and_never_suggestions(trained):
    trained["new"].paint(0, 10, "cut")
    trained["three"].paint(0, 10, "cut")
    examples = {example.name: example.labels for example in project_dataset(trained).train}
    assert list(examples) == ["new", "one", "two"]
    assert examples["new"].labelled_frames == 10


def test_a_model_follows_renamed_labels_through_predicting_and_retraining(trained):
    trained.labels.rename("cut", "slice")
    trained["new"].paint(0, 5, "cut")
    expected = {"slice", "mix", "pour", "cut"}
    assert set(suggested(trained, trained["new"]).shown.names) == expected
    train.retrain_project(trained.folder)
    assert set(trained.labels.names) == expected
    assert "slice" in trained["three"].tracks()["CASR"].segmentation.names
    assert len(list((trained.folder / "predictions").glob("*.npz"))) == 8


def test_the_papers_recipe_trains_two_runs_and_refining_leaves_a_backbone_as_it_is(trained):
    train.train_project(trained.folder, {"name": "paper", "epochs": 2})
    plain, casr = runs_of(trained)[1:]
    assert [(run.has_casr_loss, run.refiner) for run in (plain, casr)] == [
        (False, None),
        (True, None),
    ]
    before = trained["three"].tracks()["Backbone"]
    train.refine_run(trained.folder, plain.folder.name)
    after = trained["three"].tracks()["Backbone"]
    assert runs_of(trained)[-1].refiner is not None
    probabilities = trained.predictions.arrays(after).load().probabilities
    assert before.origin.run != after.origin.run
    predict_project(trained.folder, [plain.folder.name], ["three"])
    again = trained.predictions.arrays(trained["three"].tracks()["Backbone"]).load()
    np.testing.assert_allclose(probabilities, again.probabilities, atol=1e-5)


spans = st.tuples(st.integers(0, 110), st.integers(1, 10))
steps = st.one_of(
    st.tuples(spans, st.sampled_from(["cut", "mix", "other", None, "accept"])),
    st.sampled_from(["undo", "predict"]),
)


@settings(max_examples=12)
@given(st.lists(steps, min_size=2, max_size=7))
def test_no_suggestion_retraining_or_undo_alters_a_reviewed_frame(trained, story):
    recording = trained["new"]
    while recording.undo():
        pass
    reviewed = [{}]

    def check():
        shown = suggested(trained, recording).shown
        assert {frame: shown.label_at(frame) for frame in reviewed[-1]} == reviewed[-1]

    for step in story:
        if step == "undo":
            del reviewed[len(reviewed) - bool(recording.undo()) :]
        elif step == "predict":
            predict_project(trained.folder, [trained.predictions.runs()[0].name], ["new"])
        else:
            (start, size), label = step
            before, head = suggested(trained, recording), last_step(trained)
            if label == "accept":
                accept(recording, start, start + size, trained)
            else:
                recording.paint(start, start + size, label)
            frames = range(start, start + size)
            new = {
                f: before.shown.label_at(f) if label == "accept" else label or "" for f in frames
            }
            reviewed += [reviewed[-1] | new] * (last_step(trained) != head)
        check()
    if len(reviewed) > 3 and len(trained.predictions.runs()) < 6:
        train.retrain_project(trained.folder)
        check()


def test_undo_brings_back_the_earlier_suggestion(trained):
    recording = trained["new"]
    before = suggested(trained, recording).shown
    recording.paint(8, 12, next(name for name in before.names if name != before.label_at(10)))
    assert suggested(trained, recording).shown != before
    recording.undo()
    assert suggested(trained, recording).shown == before


def test_reviewed_frames_have_no_doubt_and_leave_the_queue(trained):
    recording = trained["new"]
    recording.paint(0, 60, "cut")
    corrections = recording.corrections()
    review = reviewer_for(trained, recording, corrections).review(corrections)
    places = unreviewed_places(corrections.over(review.suggestion), review.doubt)
    assert not open_doubt(corrections, review.doubt)[:60].any()
    assert places[0].start == 60
    assert all(0 < place.doubt < 1 for place in places)


def test_features_of_another_width_are_named_and_left_without_a_prediction(trained, tmp_path):
    wide = trained.add(write_features(tmp_path / "wide.npy", script_labels(0), width=20))
    (problem,) = predict_project(trained.folder, [trained.predictions.runs()[0].name], ["wide"])
    assert "wide.npy has 20 features a step" in problem
    assert not wide.tracks()


def test_a_run_from_elsewhere_is_added_and_applied(trained, project, tmp_path):
    recording = project.add(write_features(tmp_path / "clip.npy", script_labels(3), 3))
    assert train.add_run(project.folder, runs_of(trained)[0].folder) == []
    predicted = recording.tracks()["CASR"].segmentation.to_labels()
    assert np.mean(np.array(predicted) == script_labels(3)) > 0.85


def test_proposed_groups_stay_out_of_the_labels_until_they_are_named(project, tmp_path):
    recording = project.add(write_features(tmp_path / "clip.npy", script_labels(0, 300)))
    propose_segments(project.folder, "clip", MAIN_TIER)
    assert project.labels.names == []
    groups = recording.corrections().shown
    edit(recording, edits.relabel, groups.take(groups.labels == groups.label_at(20)), "first")
    assert project.labels.names == ["first"]
    assert recording.labels()[10:40] == ["first"] * 30


def test_train_predict_and_evaluate_from_the_command_line(casr, tmp_path):
    data, run, out = write_dataset(tmp_path / "data"), tmp_path / "run", tmp_path / "out"
    assert casr("train", data, "--epochs", 25, "--out", run).returncode == 0
    assert casr("predict", run, data, "--split", 1, "--out", out).returncode == 0
    assert [path.name for path in out.iterdir()] == ["three.txt"]
    scores = json.loads(casr("evaluate", out, data / "groundTruth", "--json").stdout)
    assert scores["accuracy"] > 85


def test_predicting_checks_every_input_before_it_writes(trained, tmp_path):
    good = write_features(tmp_path / "good.npy", script_labels(0))
    wide = write_features(tmp_path / "wide.npy", script_labels(0), width=20)
    for bad, cause in ((wide, "features a step"), (write_barcoded(tmp_path / "v.mp4", 3), "video")):
        with pytest.raises(InputError, match=f"{bad.name}.*{cause}"):
            predict_files(runs_of(trained)[0].folder, [good, bad], Output(tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_a_dataset_of_videos_trains_and_predicts_a_label_per_video_frame(tmp_path):
    (tmp_path / "data" / "videos").mkdir(parents=True)
    video = write_barcoded(tmp_path / "data" / "videos" / "a.mp4", 60)
    write_lines(tmp_path / "data" / "groundTruth" / "a.txt", "x" * 30 + "y" * 30)
    examples = load_dataset(tmp_path / "data").training_set()
    training.train(examples, train.make_recipe(epochs=2), tmp_path / "run")
    (written,) = predict_files(tmp_path / "run", [video], Output(tmp_path / "out")).files
    assert (examples.examples[0].labels.length, len(written.read_text().split())) == (20, 60)


def test_labels_that_do_not_fit_their_features_are_refused(tmp_path):
    data = write_dataset(tmp_path / "data")
    write_lines(data / "groundTruth" / "one.txt", script_labels(0, 90))
    with pytest.raises(InputError, match=r"one\.txt has 90 labels.*120 rows of one\.npy"):
        load_dataset(data)


def test_predicting_never_replaces_a_track_that_people_have_taken_over(trained):
    recording, run = trained["new"], trained.predictions.runs()[0]
    track_list.use_as_truth(recording, "CASR")
    labels = recording.labels()
    for _ in range(2):
        predict_project(trained.folder, [run.name], ["new"])
    assert recording.labels() == labels
    assert set(recording.tracks()) == {"Backbone", "CASR", "CASR 2"}


def test_predicting_replaces_its_own_files_and_no_others(trained, tmp_path, casr):
    run, inputs = runs_of(trained)[0].folder, [write_features(tmp_path / "a.npy", script_labels(0))]
    predict_files(run, inputs, Output(tmp_path))
    (written,) = predict_files(run, inputs, Output(tmp_path)).files
    write_lines(written, ["corrected by hand"])
    assert "--overwrite" in casr("predict", run, *inputs, "--out", tmp_path).stderr
    assert written.read_text().strip() == "corrected by hand"


def test_totals_keep_models_apart_and_imported_predictions_to_the_test_split(trained, tmp_path):
    for name in ("one", "three"):
        trained.add(write_lines(tmp_path / "results" / f"{name}.txt", script_labels(0)))
    trained["new"].paint(0, 9, "cut")
    predict_project(trained.folder, None, ["new"], raw=True)
    totals = project_counts(trained)
    assert sorted(track for track, _ in totals) == [*["Backbone"] * 2, *["CASR"] * 2, "results"]
    assert {counts.recordings for counts in totals.values()} == {1}


def test_a_run_that_fits_no_recording_is_refused_and_leaves_nothing(trained, project, tmp_path):
    project.add(write_features(tmp_path / "wide.npy", script_labels(0), width=20))
    with pytest.raises(InputError, match="reads 12 features a step"):
        train.add_run(project.folder, runs_of(trained)[0].folder)
    assert (project.predictions.runs(), list(project.folder.glob("runs/*"))) == ([], [])

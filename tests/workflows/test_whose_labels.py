"""Labels stay whose they are, a person's or a model's and this subject's, on every route."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import casr_studio
from casr_studio import Project
from casr_studio.core.errors import InputError
from casr_studio.core.labels import BLANK
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role
from casr_studio.project.media import Media
from casr_studio.workflows.importing.apply import add_files
from casr_studio.workflows.importing.merging import merge_project
from casr_studio.workflows.prediction_files import Output, PredictionFiles
from casr_studio.workflows.project_examples import Gaps, answer_gaps, project_examples
from casr_studio.workflows.refine import refine_files
from tests.predictions import believing, suggest
from tests.scenes import script_labels, write_features, write_lines
from tests.test_stored_formats import FIXTURES
from tests.timelines import drawn


@pytest.fixture
def make(tmp_path):
    """Make projects of the recordings 'one' and 'two', which have 120 frames."""
    files = [write_features(tmp_path / f"{name}.npy", script_labels(0)) for name in ("one", "two")]
    made = []

    def project(name):
        made.append(Project.create(tmp_path / f"{name}.casr"))
        add_files(made[-1], files)
        return made[-1]

    yield project
    for own in made:
        own.close()


def roles(recording):
    return [track.role for track in recording.tracks().values()]


@pytest.mark.parametrize("format", ["frames", "table", "json", "ids", "deepethogram"])
def test_what_predict_wrote_comes_back_as_a_prediction(make, tmp_path, format):  # noqa: A002
    files = PredictionFiles(Output(tmp_path / "out", format), ["one"], [])
    files.write("one", believing("a" * 60 + "b" * 60, 0.9), Media(Timebase(120)))
    project = make("p")
    project.add(files.labels["one"])
    assert (roles(project["one"]), len(project["one"].people())) == ([Role.PREDICTION], 0)


@pytest.mark.parametrize(("suggestions", "role"), [(False, Role.TRUTH), (True, Role.PREDICTION)])
def test_an_export_comes_back_as_what_it_held(make, tmp_path, suggestions, role):
    first, second = make("first"), make("second")
    first["one"].paint(0, 30, "a")
    suggest(first, "one", "a" * 60 + "b" * 60)
    casr_studio.export(first, tmp_path / "results", recordings=["one"], suggestions=suggestions)
    assert roles(second.add(tmp_path / "results")) == [role]


def test_a_role_follows_the_folder_unless_it_is_answered(make, tmp_path):
    (folder := tmp_path / "predictions" / "split1").mkdir(parents=True)
    file = write_lines(folder / "one.csv", ["start_frame,stop_frame,label", "0,30,a"])
    assert roles(make("p").add(file)) == [Role.PREDICTION]
    assert roles(make("q").add(file, role="truth")) == [Role.TRUTH]


@pytest.mark.parametrize("format", ["frames", "table"])
def test_subjects_keep_their_tiers_through_an_export(make, tmp_path, format):  # noqa: A002
    first, second = make("first"), make("second")
    first["two"].paint(10, 30, "cut")
    first["two"].new_track("Mother")
    for recording in first:
        recording.paint(0, 50, "talk", track="Mother")
    casr_studio.export(first, tmp_path / "out", format)
    second.add(tmp_path / "out")
    mother = second.tiers.named("Mother")
    assert [own.segmentation().names for own in second] == [[], ["cut"]]
    assert [own.people(mother).without_blank().names for own in second] == [["talk"]] * 2


def test_a_new_name_among_named_subjects_is_a_new_subject(make, tmp_path):
    project, header = make("p"), "start_frame,stop_frame,label,track"
    project.add(write_lines(tmp_path / "one.csv", [header, "0,9,a,Baby", "0,9,b,Mother"]))
    project.add(write_lines(tmp_path / "two.csv", [header, "0,9,c,Father"]))
    assert [tier.name for tier in project.tiers] == ["Baby", "Mother", "Father"]


def test_a_second_truth_is_said_not_to_count(make, tmp_path):
    project = make("p")
    project.add(write_lines(tmp_path / "one.txt", script_labels(1)))
    (tmp_path / "later").mkdir()
    later = write_lines(tmp_path / "later" / "one.txt", script_labels(2))
    assert "does not count" in add_files(project, [later]).notes[0]
    assert add_files(project, [tmp_path / "one.txt"]).notes == []


def test_gaps_are_blank_only_in_the_tiers_that_were_looked_at(make):
    project = make("p")
    one, two = project
    for recording in (one, two):
        recording.paint(10, 30, "cut")
    one.done = True
    one.new_track("Mother")
    for recording in (one, two):
        recording.paint(0, 5, "talk", track="Mother")
    answer_gaps(project, Gaps.BLANK)
    assert [own.people().labelled_frames for own in project] == [120, 120]
    assert project_examples(project, 2).training_set.labels == ("talk",)
    one.done = True
    assert one.people(2).label_at(50) == BLANK


def test_a_false_alarm_counts_against_a_recording_in_python(make):
    recording = make("p")["one"]
    recording.paint(0, 30, "cut")
    recording.done = True
    assert casr_studio.evaluate(["cut"] * 120, recording).accuracy == 25


def test_merging_brings_marks_with_labels_and_takes_back_what_they_undid(make):
    mine, theirs = make("mine"), make("theirs")
    for recording in theirs:
        recording.test, recording.variables = True, {"dose": 2}
    theirs["one"].paint(0, 9, "a")
    theirs["one"].done = True
    mine["two"].paint(0, 9, "b")
    theirs["two"].paint(0, 9, "a")
    merge_project(mine, theirs)
    assert [(own.test, own.done) for own in mine] == [(True, True), (False, False)]
    assert mine["two"].variables == {"dose": 2}
    theirs.undo()
    merge_project(mine, theirs)
    assert drawn(mine["two"].corrections("theirs").people) == "." * 120


def test_merging_leaves_a_colleagues_older_project_as_it_is(project, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1-study", tmp_path / "copy") / "study.casr"
    with Project.borrow(folder) as theirs:
        assert merge_project(project, theirs) == []
        assert not any(run.imported for run in theirs.predictions.runs())
        assert all(run.kept for run in theirs.predictions.runs())
    assert project.names == ["day1", "day2", "day3"]
    with closing(sqlite3.connect(folder / "project.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_projects_order_of_labels_never_names_another_models_classes(make, tmp_path):
    project = make("p")
    project.add(write_lines(tmp_path / "one.txt", script_labels(0)))
    (tmp_path / "theirs").mkdir()
    np.save(tmp_path / "theirs" / "two.npy", np.full((3, 120), 1 / 3))
    examples = project_examples(project).training_set
    with pytest.raises(InputError, match=r"mapping\.txt"):
        refine_files(tmp_path / "theirs", project.folder, examples, Output(tmp_path / "out"))


def test_moved_features_are_named_by_training_and_by_a_dataset(make, tmp_path):
    project = make("p")
    for name in project.names:
        project.add(write_lines(tmp_path / f"{name}.txt", script_labels(0)))
    (tmp_path / "two.npy").unlink()
    with pytest.warns(UserWarning, match="two"):
        casr_studio.train(project, tmp_path / "run", epochs=1, casr=False)
    assert "two is left out" in casr_studio.export(project, tmp_path / "set", "dataset").notes[0]

"""What a released version stored opens whole. The fixtures are never made again."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from casr_studio import Project
from casr_studio.core.tracks import Role
from casr_studio.learning.model import Model
from casr_studio.project.migration import BACKUP
from casr_studio.workflows.predict import predict_project
from casr_studio.workflows.review import suggested
from casr_studio.workflows.train import retrain_project

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "format-1-study" / "expected.json").read_bytes())


def copy_of(name, tmp_path):
    return shutil.copytree(FIXTURES / name, tmp_path / "copy") / "study.casr"


@pytest.fixture
def stored(tmp_path):
    with Project.open(copy_of("format-1", tmp_path)) as project:
        yield project


@pytest.fixture
def study(tmp_path):
    with Project.open(copy_of("format-1-study", tmp_path)) as project:
        yield project


def state_of(recording):
    """Describe a recording as expected.json does, which the first release wrote."""
    tracks = {
        name: {"segments": list(map(list, own.segmentation)), "points": list(map(list, own.points))}
        for name, own in recording.tracks().items()
    }
    return {"labels": list(map(list, recording.segmentation())), "tracks": tracks}


def version_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_a_format_1_project_keeps_its_labels_tracks_and_history(stored):
    one, two = stored
    assert stored.labels.names == ["serve", "cut", "mix", "wash", "beep"]
    assert (one.done, one.test, two.test) == (True, False, True)
    assert [segment.stop for segment in one.segmentation()] == [10, 20, 30, 40, 50, 60]
    assert two.media.video.is_file()
    assert (len(two), two.media.timebase.fps, two.media.grid(60).frames_per_step) == (120, 30, 2)
    assert list(two.segmentation()) == [(0, 9, "wash", "blurred"), (30, 41, "wash", "")]
    assert two.corrections().track.points == ((7, "beep", "loud"),)
    assert list(two.corrections("Kim").shown) == [(5, 15, "mix", "")]
    assert suggested(stored, two).shown.labelled_frames == 120

    assert two.redo().description == "Paint cut"
    assert stored.labels.undo() == "Rename pour to serve"
    assert stored.labels.undo() == "Merge Wash into wash"
    assert two.segmentation().names == ["wash", "Wash", "cut"]


@pytest.mark.parametrize("name", EXPECTED)
def test_every_revision_of_a_format_1_recording_is_still_there(study, name):
    recording, (head, _, steps, states) = study[name], EXPECTED[name].values()
    assert state_of(recording) == states[head]
    for number in range(head, 0, -1):
        assert recording.undo().description == steps[number - 1]
        assert state_of(recording) == states[number - 1]
    assert recording.undo() is None
    for number, description in enumerate(steps, 1):
        assert recording.redo().description == description
        assert state_of(recording) == states[number]
    assert recording.redo() is None


def test_the_format_1_histories_become_one_in_the_order_that_they_were_made(study):
    undone = [study.undo().description for _ in range(3)]
    assert undone == ["Move a boundary", "Accept", "Paint rear"]
    study.go_to(0)
    assert study.labels.names == ["rest", "walk", "rear", "squeak", "Walk"]
    study.go_to(study.steps(1)[0].number)
    assert study.labels["rest"].colour == "#112233"
    assert [state_of(own) for own in study] == [own["states"][-1] for own in EXPECTED.values()]


def test_format_1_subjects_become_tiers_and_gaps_are_blank_only_where_that_is_known(study):
    day1, day2, _ = study
    assert [tier.name for tier in study.tiers] == ["", "Bo"]
    assert [own.people(2).names for own in (day1, day2)] == [["walk", "stand"], ["stand"]]
    assert day2.tracks()["Kim"].role is Role.OPINION
    # Cleared frames are blank. A table's gaps, and suggestions left in a done recording, are not.
    assert (day1.people().label_at(41), day1.people().label_at(80)) == ("", None)
    assert (day2.done, day2.people().label_at(80)) == (True, None)


@pytest.mark.parametrize("fixture", ["format-1", "format-1-study"])
def test_a_format_1_run_still_predicts_what_it_did(tmp_path, fixture):
    with Project.open(copy_of(fixture, tmp_path)) as project:
        last = list(project)[-1]
        for run in project.predictions.runs():
            earlier = project.predictions.arrays(last.tracks()[run.tracks[0]]).load()
            model = Model.load(project.predictions.run_folder(run.name), "cpu")
            now = model.predict(last.media.features)
            np.testing.assert_allclose(now.probabilities, earlier.probabilities, atol=1e-3)
            assert now.priors.log_means == earlier.priors.log_means
        before = last.tracks()["CASR"]
        assert predict_project(project.folder, None, None) == []
        assert last.tracks()["CASR"].segmentation == before.segmentation
        assert last.tracks()["CASR"].origin.arrays != before.origin.arrays


def test_a_format_1_project_is_retrained_from_its_run_on_raw_pose_columns(study):
    assert retrain_project(study.folder).problems == []
    assert [run.tracks for run in study.predictions.latest()] == [("Backbone", "CASR")]
    assert set(study["day3"].tracks()["CASR"].segmentation.names) == {"rest", "walk", "stand"}


KILLED = """
import os, sys
from casr_studio import Project
from casr_studio.project.store import Store

write, left = Store.write, int(sys.argv[2])

def dying(self, *arguments):
    global left
    left -= 1
    if not left:
        os._exit(9)
    # A tiny cache makes the unfinished transaction spill into the file.
    self.rows("PRAGMA cache_size = 1")
    return write(self, *arguments)

Store.write = dying
Project.open(sys.argv[1])
"""


@pytest.mark.parametrize("statements", [8, 45, 200])
def test_a_migration_that_is_killed_leaves_format_1_and_its_backup(tmp_path, statements):
    folder = copy_of("format-1-study", tmp_path)
    done = subprocess.run([sys.executable, "-c", KILLED, folder, str(statements)], check=False)
    assert done.returncode == 9
    assert version_of(folder / "project.sqlite") == version_of(folder / BACKUP) == 1
    with Project.open(folder) as project:
        states = [own["states"][own["head"]] for own in EXPECTED.values()]
        assert [state_of(recording) for recording in project] == states
    assert (version_of(folder / "project.sqlite"), version_of(folder / BACKUP)) == (2, 1)

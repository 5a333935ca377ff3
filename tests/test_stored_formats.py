"""What a released version stored opens whole. The fixtures are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from casr_studio import Project
from casr_studio.learning.model import Model
from casr_studio.workflows.review import suggested


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", tmp_path / "copy")
    with Project.open(tmp_path / "copy" / "study.casr") as project:
        yield project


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


def test_a_format_1_run_still_predicts_what_it_did(stored):
    (run,) = stored.predictions.runs()
    model, two = Model.load(stored.predictions.run_folder(run.name), "cpu"), stored["two"]
    earlier, priors, _ = stored.predictions.arrays(two, "CASR").load()
    assert (model.run.trained_on, model.run.priors) == (("one",), priors)
    now = model.predict(two.media.features)
    np.testing.assert_allclose(now.probabilities, earlier.probabilities, atol=1e-3)

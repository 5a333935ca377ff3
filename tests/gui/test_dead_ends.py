"""Mishaps after which work must simply go on."""

import errno
import shutil

import numpy as np
import pytest

from casr_studio import Project
from casr_studio.core.errors import StoreError
from casr_studio.core.tracks import CASR
from casr_studio.project import track_list
from tests.predictions import suggest
from tests.scenes import script_labels, write_features, write_lines
from tests.videos import write_barcoded


def test_removing_the_open_recording_opens_another_and_can_be_undone(user, tmp_path):
    user.drop(*(write_lines(tmp_path / f"{name}.txt", "aabb") for name in ("one", "two")))
    user.press("2")
    for left in ("two", None):
        user.right_click_row(user.window.bench.recordings.list, 0)
        user.choose(None, "Remove from the project")
        assert (user.session.recording and user.session.recording.name) == left
    user.press("Ctrl+Z*2")
    assert user.session.project["one"].labels() == list("bbbb")
    user.press("Ctrl+Q")
    assert not user.window.isVisible()


def test_dropping_the_same_videos_again_offers_their_project(user, tmp_path):
    (tmp_path / "videos").mkdir()
    video = write_barcoded(tmp_path / "videos" / "clip.mp4", 6)
    user.drop(video)
    user.press("T")
    user.type("a")
    user.wait()
    user.press("Ctrl+W")
    user.drop(video.parent)
    assert "already has some of these files" in user.dialog.text.text()
    user.press("Return")
    user.wait()
    assert user.session.recording.labels()[0] == "a"


def test_typing_a_labels_key_in_the_picker_chooses_that_label(user_with):
    user = user_with("aabb")
    user.press("R")
    user.type("2")
    assert (user.shown, user.session.project.labels.names) == ("bbbb", ["a", "b"])


def test_a_feature_file_that_is_rewritten_while_open_does_no_harm(user, tmp_path):
    path = write_features(tmp_path / "clip.npy", script_labels(0, 3000), width=300)
    user.drop(path, write_lines(tmp_path / "clip.txt", script_labels(0, 3000)))
    user.wait()
    np.save(path, np.ones((2, 2), np.float32))
    user.press("Shift+B End =*3 1")
    user.wait()
    assert user.session.recording.labels()[-1] == user.session.labels[0].name


def test_predicting_again_keeps_the_chosen_source_of_suggestions(user, tmp_path):
    user.drop(write_lines(tmp_path / "results" / "clip.txt", "a" * 30 + "b" * 30))
    project = user.session.project
    suggest(project, "clip", "c" * 60)
    track_list.use_as_suggestion(project["clip"], "results")
    suggest(project, "clip", "b" * 60)
    user.session.reload()
    assert user.session.lane(CASR).segmentation.names == ["b"]
    assert user.shown == "a" * 30 + "b" * 30


def test_saving_onto_a_full_disk_says_so_and_blocks_no_name(project, tmp_path, monkeypatch):
    def fill_up(source, target, **_):
        target.mkdir()
        raise OSError(errno.ENOSPC, "No space left on device")

    project.add(write_lines(tmp_path / "clip.txt", "aabb"))
    (tmp_path / "disk").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copytree", fill_up)
        with pytest.raises(StoreError, match="Check that the disk has room"):
            project.copy_to(tmp_path / "disk" / "copy.casr")
    assert list((tmp_path / "disk").iterdir()) == []
    project.copy_to(tmp_path / "disk" / "copy.casr")
    with Project.open(tmp_path / "disk" / "copy.casr") as copy:
        assert copy["clip"].labels() == list("aabb")

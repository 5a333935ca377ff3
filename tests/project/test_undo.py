"""There is one undo, and it takes back the last thing that was done."""

import pytest

from casr_studio.core import edits
from tests.editing import edit
from tests.scenes import write_lines
from tests.timelines import drawn


def test_undo_after_a_merge_takes_back_the_merge_and_no_edit(project, recording_with):
    recording = recording_with("aabbcc")
    project.labels.merge("b", "a")
    project.undo()
    assert drawn(recording.people()) == "aabbcc"


def test_a_merge_is_undone_although_the_old_name_came_back(project, recording_with, tmp_path):
    recording = recording_with("aabb")
    project.labels.merge("b", "a")
    project.add(write_lines(tmp_path / "other.txt", "bbbb"))
    project.undo()
    project.undo()
    assert (drawn(recording.people()), project.names) == ("aabb", ["clip"])
    project.redo()
    project.redo()
    assert [drawn(own.people()).replace("|", "") for own in project] == ["aaaa", "bbbb"]


def test_a_merged_segment_that_was_nudged_comes_back_as_it_was(project, recording_with):
    recording = recording_with("aaccbb")
    project.labels.merge("b", "a")
    edit(recording, edits.move_boundary, 4, 3)
    project.undo()
    project.undo()
    assert drawn(recording.people()) == "aaccbb"


def test_a_mistyped_label_goes_with_its_only_use(project, recording_with):
    recording_with("aa..").paint(2, 4, "tpyo")
    project.undo()
    assert project.labels.names == ["a"]


def test_using_a_label_whose_removal_was_undone_leaves_nothing_to_redo(project, recording_with):
    recording = recording_with("aa..")
    project.labels.add("b")
    project.labels.remove("b")
    project.undo()
    recording.paint(2, 4, "b")
    assert (project.redo(), project.labels.redo()) == (None, None)
    assert drawn(recording.people()) == "aabb"


@pytest.mark.parametrize("together", [True, False])
def test_removed_recordings_all_come_back(project, tmp_path, together):
    for number in range(12):
        project.add(write_lines(tmp_path / f"r{number}.txt", "aabb")).paint(0, 1, f"x{number}")
    before, last = {own.name: own.labels() for own in project}, project.last_step().number
    for names in [project.names] if together else [[name] for name in project.names]:
        project.remove(*names)
    assert len(project) == 0
    project.go_to(last)
    assert {own.name: own.labels() for own in project} == before

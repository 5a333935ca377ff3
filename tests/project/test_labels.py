import pytest

from casr_studio.core.errors import InputError
from tests.timelines import drawn


def test_labels_get_distinct_colours_and_keys(project):
    project.labels.ids(["background", *map(str, range(60))])
    labels = list(project.labels)
    assert len({label.colour for label in labels}) == 61
    assert [label.key for label in labels[:11]] == [*"0123456789", ""]
    assert project.labels.background == {"background"}


def test_renaming_and_merging_reach_every_track_and_can_be_undone(project, recording_with):
    recording = recording_with("aabbcc")
    project.labels.rename("a", "x")
    project.labels.merge("b", "c")
    assert drawn(recording.segmentation()) == "xxcc|cc"
    assert project.labels.names == ["x", "c"]

    recording.paint(0, 1, "c")
    assert project.labels.undo() == "Merge b into c"
    assert project.labels.undo() == "Rename a to x"
    assert drawn(recording.segmentation()) == "cabbcc"
    project.labels.redo()
    assert drawn(recording.segmentation()) == "cxbbcc"


def test_undoing_a_merge_reaches_what_is_left_of_a_segment_edited_since(project, recording_with):
    recording = recording_with("aaaa.b")
    project.labels.merge("a", "b")
    recording.paint(1, 2, "c")
    project.labels.undo()
    assert drawn(recording.segmentation()) == "acaa.b"


def test_a_key_moves_to_its_new_label(project, recording_with):
    recording_with("ab")
    project.labels.set_key("b", "1")
    assert [label.key for label in project.labels] == ["", "1"]


def test_a_name_in_use_and_a_label_in_use_are_protected(project, recording_with):
    recording = recording_with("ab")
    with pytest.raises(InputError, match="Merge"):
        project.labels.rename("a", "b")
    with pytest.raises(InputError, match="in use"):
        project.labels.remove("b")
    recording.undo()
    project.labels.remove("b")
    assert project.labels.names == ["a"]


def test_removing_an_unused_label_can_be_undone(project):
    label = project.labels.add("spare")
    project.labels.remove("spare")
    project.labels.undo()
    assert list(project.labels) == [label]


def test_an_accent_typed_either_way_is_one_label(project, recording_with):
    recording = recording_with("..")
    recording.paint(0, 1, "caf\u00e9")
    recording.paint(1, 2, "cafe\u0301")
    assert project.labels.names == ["caf\u00e9"]
    assert recording.labels() == ["caf\u00e9"] * 2

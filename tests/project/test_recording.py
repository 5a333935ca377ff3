import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import casr_studio
from casr_studio.core import edits
from casr_studio.core.errors import InputError
from casr_studio.core.tracks import Point, Role
from casr_studio.project import track_list
from tests.editing import accept, edit, last_step, release
from tests.scenes import write_lines
from tests.timelines import drawn


def test_undo_restores_a_painted_over_segment(recording_with):
    recording = recording_with("aaabbccc")

    recording.paint(3, 5, "a")
    assert recording.labels() == list("aaaaaccc")

    recording.undo()
    assert recording.labels() == list("aaabbccc")


def test_undo_never_crosses_recordings(project, recording_with, tmp_path):
    first = recording_with("aa..")
    second = project.add(write_lines(tmp_path / "other.txt", "bbbb"))
    second.paint(0, 1, "c")
    assert first.undo().description == "Paint a"
    assert first.undo() is None
    assert second.labels() == list("cbbb")


@pytest.mark.parametrize("arguments", [(0, 9, "a"), (2, 1, "a"), (0, 2, ""), (0, 2, " ")])
def test_a_refused_paint_changes_nothing(project, recording_with, arguments):
    recording = recording_with("bb..")
    with pytest.raises(InputError):
        recording.paint(*arguments)
    assert (recording.labels(), project.labels.names) == (["b", "b", None, None], ["b"])


def test_corrections_override_the_truth_and_leave_it_as_it_was(project, tmp_path):
    recording = project.add(write_lines(tmp_path / "clip.txt", "aaaabbbb"))
    recording.paint(2, 3, "c")
    recording.paint(6, 8, None)
    assert drawn(recording.segmentation()) == "aacabb.."
    assert drawn(recording.tracks()["Truth"].segmentation) == "aaaabbbb"
    release(recording, 6, 8)
    assert drawn(recording.segmentation()) == "aacabbbb"


def test_a_suggestion_is_no_label_until_it_is_accepted(project, tmp_path):
    recording = project.add(write_lines(tmp_path / "predictions" / "clip.txt", "aaaabbbb"))
    assert recording.labels() == [None] * 8
    assert drawn(recording.corrections().shown) == "aaaabbbb"
    accept(recording, 4, 8)
    assert drawn(recording.segmentation()) == "....bbbb"


def test_starting_from_a_prediction_hides_the_truth_but_still_trains_on_it(project, tmp_path):
    project.add(write_lines(tmp_path / "clip.txt", "aaaabbbb"))
    recording = project.add(write_lines(tmp_path / "results" / "clip.txt", "aabbbbbb"))
    assert drawn(recording.corrections().shown) == "aaaabbbb"
    track_list.start_from(recording, "results")
    assert drawn(recording.corrections().shown) == "aabbbbbb"
    assert drawn(recording.segmentation()) == "aaaabbbb"


def test_further_tracks_are_edited_apart_and_their_removal_can_be_undone(recording_with):
    recording = recording_with("aaaa")
    recording.new_track("Mouse 2")
    recording.paint(1, 3, "b", track="Mouse 2")
    track_list.remove_track(recording, "Mouse 2")
    recording.undo()
    assert drawn(recording.corrections("Mouse 2").shown) == ".bb."
    assert recording.tracks()["Mouse 2"].role is Role.CORRECTIONS
    assert recording.labels() == list("aaaa")


def test_a_renamed_truth_still_fills_the_corrections(project, tmp_path):
    recording = project.add(write_lines(tmp_path / "clip.txt", "aabb"))
    track_list.start_from(recording, "Truth")
    track_list.rename_track(recording, "Truth", "Kim")
    assert (set(recording.tracks()), recording.labels()) == ({"Kim", "Corrections"}, list("aabb"))
    recording.undo()
    assert recording.corrections().track.filling.source == "Truth"


def test_a_step_stores_only_what_it_changed(project, tmp_path):
    recording = project.add(write_lines(tmp_path / "clip.txt", "ab" * 2000))
    accept(recording, 0, 4000)
    rows = project._store.value("SELECT count(*) FROM changes")
    recording.paint(100, 101, "c")
    # The label, the track, the segment that went, and the one that came.
    assert project._store.value("SELECT count(*) FROM changes") == rows + 4


frames = st.integers(0, 15)


class Editing(RuleBasedStateMachine):
    """Two connections edit, undo, redo and reopen; a list of snapshots is the oracle."""

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name) / "p.casr"
        np.save(Path(self.scratch.name) / "clip.npy", np.ones((2, 16)))
        self.projects = [casr_studio.Project.create(self.folder)]
        self.projects[0].add(Path(self.scratch.name) / "clip.npy")
        self.projects.append(casr_studio.Project.open(self.folder))
        self.states, self.head = [self.state(0)], 0

    def state(self, who):
        corrections = self.projects[who]["clip"].corrections()
        return corrections.shown, corrections.reviewed, corrections.track.points

    def change(self, who, action):
        recording = self.projects[who]["clip"]
        before = last_step(self.projects[who])
        try:
            action(recording)
        except InputError:
            return
        if last_step(self.projects[who]) != before:
            self.head += 1
            self.states[self.head :] = [self.state(who)]

    @rule(who=st.integers(0, 1), start=frames, size=st.integers(1, 6), label=st.sampled_from("ab."))
    def paint(self, who, start, size, label):
        stop, label = min(start + size, 16), None if label == "." else label
        expected = self.states[self.head][0].without_blank().to_labels()
        expected[start:stop] = [label] * (stop - start)
        self.change(who, lambda own: own.paint(start, stop, label))
        assert self.projects[who]["clip"].labels() == expected

    @rule(who=st.integers(0, 1), frame=frames, change=st.sampled_from([edits.split, edits.merge]))
    def reshape(self, who, frame, change):
        self.change(who, lambda own: edit(own, change, frame))

    @rule(frame=frames, note=st.sampled_from(["", "x", "'; DROP TABLE items"]))
    def annotate(self, frame, note):
        self.change(0, lambda own: edit(own, edits.annotate, frame, note))

    @rule(frame=st.integers(0, 2), label=st.sampled_from("ab"))
    def point(self, frame, label):
        self.change(1, lambda own: own.toggle_point(Point(frame, label)))

    @rule(start=frames)
    def release(self, start):
        self.change(0, lambda own: release(own, start, 16))

    @rule(who=st.integers(0, 1))
    def undo(self, who):
        assert bool(self.projects[who]["clip"].undo()) == (self.head > 0)
        self.head = max(self.head - 1, 0)

    @rule(who=st.integers(0, 1))
    def redo(self, who):
        assert bool(self.projects[who]["clip"].redo()) == (self.head < len(self.states) - 1)
        self.head = min(self.head + 1, len(self.states) - 1)

    @rule(who=st.integers(0, 1))
    def reopen(self, who):
        self.projects[who].close()
        self.projects[who] = casr_studio.Project.open(self.folder)

    @invariant()
    def both_see_the_expected_state(self):
        assert self.state(0) == self.state(1) == self.states[self.head]

    def teardown(self):
        for project in self.projects:
            project.close()
        self.scratch.cleanup()


TestEditing = Editing.TestCase
TestEditing.settings = settings(max_examples=30, stateful_step_count=30)

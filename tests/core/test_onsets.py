from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casr_studio.core import edits, onsets
from casr_studio.core.corrections import Corrections
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import Role, Track
from tests.timelines import drawn, timeline, timelines


def suggesting(suggestion, truth=None, near=3):
    empty = Segmentation.from_segments(suggestion.length)
    track = Track("Corrections", empty, (), Role.CORRECTIONS, empty)
    return Corrections(track, truth or empty, suggestion, near_frames=near)


def played(layers, stop, start=0):
    length = layers.shown.length
    return edits.mask(length, start, stop) if stop > start else Segmentation.from_segments(length)


def key(layers, frame, label, watched=False):
    return onsets.start_label(layers, frame, label, played(layers, frame * watched))


@pytest.mark.parametrize(
    ("suggestion", "frame", "label", "shown", "people"),
    [
        ("aaaaaabbbbbbcc", 4, "b", "aaaabbbbbbbbcc", "....b........."),
        ("aaaaaabbbbbbcc", 8, "b", "aaaaaaaabbbbcc", "......aab....."),
        ("aaaaaabbbbbbcc", 7, "d", "aaaaaaadddddcc", "......ad......"),
        ("aaaaaabbbbbbcc", 4, "d", "aaaaddddddddcc", "....d........."),
        ("aaaaaaaaaaaacc", 4, "b", "aaaabbbbbbbbcc", "....b........."),
        ("aaaaaabbbbbbcc", 7, "a", "aaaaaaaaaaaacc", "......aa......"),
        ("aaaaaaaaaaaacc", 4, "", "aaaa________cc", "...._........."),
        ("..............", 4, "b", "....bbbbbbbbbb", "....b........."),
    ],
)
def test_a_key_moves_a_nearby_boundary_or_makes_one(suggestion, frame, label, shown, people):
    layers = key(suggesting(timeline(suggestion)), frame, label)
    assert (drawn(layers.shown), drawn(layers.people)) == (shown, people)


def test_a_key_in_peoples_segment_relabels_the_rest_of_it():
    layers = suggesting(timeline("........"), truth=timeline("aaaaabbb"))
    assert drawn(key(layers, 2, "c").people) == "aacccbbb"


def test_a_key_accepts_only_what_has_played():
    layers = suggesting(timeline("aaabbbcccccccc"))
    after = onsets.start_label(layers, 11, "d", played(layers, 11, start=4))
    assert drawn(after.people) == "....bbcccccd.."


def test_accepting_hands_a_running_label_back_to_the_suggestions():
    layers = key(suggesting(timeline("aaaaaabbbbcccc")), 0, "d")
    assert drawn(key(layers, 12, "e").people) == "dddddddddddde."
    layers = onsets.follow_suggestions(onsets.accept_until(layers, 2, played(layers, 2)))
    assert drawn(key(layers, 13, "e", watched=True).people) == "ddddddbbbbccce"


@pytest.mark.parametrize(("playing", "shown"), [(True, "________ccc"), (False, "___bb___ccc")])
def test_a_reaction_to_a_short_suggestion_denies_it_but_a_paused_key_ends_it(playing, shown):
    layers = suggesting(timeline("___bbb__ccc"), near=4)
    after = onsets.start_label(layers, 5, "", played(layers, 5), playing)
    assert drawn(after.shown) == shown


def test_after_a_denial_the_next_suggestion_stands():
    layers = key(suggesting(timeline("aaaabbbcccccc")), 5, "a", watched=True)
    assert drawn(onsets.accept_until(layers, 13, played(layers, 13)).people) == "aaaaaaacccccc"


def test_after_two_denials_in_a_row_the_label_runs():
    layers = key(suggesting(timeline("aaaabbbcccbbbb")), 5, "a", watched=True)
    layers = key(layers, 8, "a", watched=True)
    assert drawn(onsets.run_until(layers, 14).people) == "a" * 14


@pytest.mark.parametrize(
    ("label", "people"), [("a", "aaaaaaaaaacccc"), ("b", "aaaaabbbbbcccc"), ("d", "aaaaaddddddddd")]
)
def test_a_late_key_denies_or_moves_a_suggestion_or_else_runs(label, people):
    layers = suggesting(timeline("aaaaaabbbbcccc"), near=2)
    layers = onsets.start_label_late(layers, 5, 8, label, played(layers, 8))
    assert drawn(onsets.accept_until(layers, 14, played(layers, 14)).people) == people


def test_relabelling_a_short_suggestion_spares_the_next():
    layers = onsets.relabel_so_far(suggesting(timeline("aaaabbbcccccc")), 4, 5, "d")
    assert drawn(layers.shown) == "aaaadddcccccc"


def test_an_action_may_follow_itself():
    layers = key(key(key(suggesting(timeline("........")), 1, "a"), 3, "a"), 5, "")
    assert drawn(layers.people) == ".aa|aa_.."


@given(timelines(40, "abc_"), timelines(40, "abcd_."), st.integers(0, 9), st.booleans(), st.data())
def test_the_right_key_at_every_onset_gives_the_truth(truth, guess, near, watched, data):
    layers = suggesting(guess, near=near)
    for start, stop, label, _ in truth:
        layers = key(layers, start, label, watched)
        assert layers.people.resized(start + 1) == truth.resized(start + 1)
        assert layers.people.labelled_frames == start + 1, "a later frame became reviewed"
        # The user may pause on the way, and a new model may arrive.
        layers = onsets.run_until(layers, data.draw(st.integers(start, stop)))
        layers = replace(layers, suggestion=data.draw(timelines(40, "abcd_.")))
    assert onsets.run_until(layers, 40).people == truth


@given(timelines(30, "abc_"), st.integers(0, 29), st.integers(0, 30))
def test_accepting_settles_what_played_and_changes_nothing_shown(guess, frame, watched):
    layers = suggesting(guess)
    after = onsets.accept_until(layers, frame, played(layers, watched))
    assert after.shown == layers.shown
    assert after.people.labelled_frames == min(frame, watched)

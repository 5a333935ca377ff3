import pytest
from hypothesis import given
from hypothesis import strategies as st

from casr_studio.core import edits
from casr_studio.core.corrections import Corrections
from casr_studio.core.errors import InputError
from casr_studio.core.tracks import Role, Track
from tests.timelines import drawn, timeline, timelines


@pytest.mark.parametrize(
    ("before", "edit", "arguments", "after"),
    [
        ("aaabbccc", edits.paint, (3, 5, "a"), "aaaaaccc"),
        ("aaaaaaaa", edits.paint, (3, 5, "b"), "aaabbaaa"),
        ("aaabbaaa", edits.paint, (2, 6, None), "aa....aa"),
        ("a|a.b|b", edits.paint, (2, 3, "c"), "a|acb|b"),
        ("aaaa", edits.split, (1,), "a|aaa"),
        ("aa..bbcc", edits.merge, (0,), "aaaaaacc"),
        ("aa|aabb", edits.merge, (1,), "aaaabb"),
        ("aabbaa", edits.paint, (2, 4, "a"), "aaaaaa"),
        ("aabbaac", edits.relabel, (timeline("xx..xx."), "c"), "ccbbccc"),
        ("..ab..c.", edits.relabel, (timeline("xx..xx.x"), "c"), "ccabcccc"),
        ("a..b_..", edits.accept, (timeline("xxxxxx."),), "a__b__."),
        ("aa__bb", edits.merge, (0,), "aaaaaa"),
        ("aaabbb", edits.move_boundary, (3, 5), "aaaaab"),
        ("aa|aaaa", edits.move_boundary, (2, 4), "aaaa|aa"),
        ("aaa...", edits.move_boundary, (3, 1), "a....."),
        ("aabbaacc", edits.move_boundary, (2, 7), "aaaaaacc"),
    ],
)
def test_edit(before, edit, arguments, after):
    assert drawn(edit(timeline(before), *arguments).segmentation) == after


@pytest.mark.parametrize(
    ("edit", "arguments"),
    [
        (edits.paint, (3, 3, "a")),
        (edits.paint, (-1, 3, "a")),
        (edits.paint, (0, 7, "a")),
        (edits.split, (0,)),
        (edits.split, (2,)),
        (edits.merge, (5,)),
        (edits.move_boundary, (1, 2)),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(edit, arguments):
    with pytest.raises(InputError):
        edit(timeline("aa..bb"), *arguments)


def test_a_note_survives_relabelling_and_splitting():
    noted = edits.annotate(timeline("aaaabb"), 1, "blurred").segmentation
    relabelled = edits.paint(noted, 0, 4, "c").segmentation
    assert edits.split(relabelled, 2).segmentation[0] == (0, 2, "c", "blurred")


frames = st.integers(0, 23)
any_edit = st.one_of(
    st.tuples(st.just(edits.paint), frames, frames, st.sampled_from(["a", "d", "", None])),
    st.tuples(st.just(edits.accept), timelines(24, "x.")),
    st.tuples(st.just(edits.move_boundary), frames, frames),
    st.tuples(st.sampled_from([edits.split, edits.merge]), frames),
    st.tuples(st.just(edits.relabel), timelines(24, "x."), st.just("b")),
)


@given(timelines(24), timelines(24), st.lists(any_edit, max_size=8))
def test_corrections_show_each_edit_and_review_every_frame_that_it_changed(truth, guess, steps):
    empty = timeline("." * 24)
    track = Track("Corrections", empty, (), Role.CORRECTIONS, empty)
    for edit, *arguments in steps:
        before = Corrections(track, truth, guess)
        try:
            result = edit(before.shown, *arguments)
        except InputError:
            continue
        track = before.after(result)
        after = Corrections(track, truth, guess)
        assert after.shown.to_labels() == result.segmentation.to_labels()
        if edit in (edits.split, edits.move_boundary):
            assert drawn(after.shown) == drawn(result.segmentation)
        for frame in range(24):
            changed = after.shown.label_at(frame) != before.shown.label_at(frame)
            hides = after.shown.label_at(frame) or truth.label_at(frame) or guess.label_at(frame)
            assert not (changed and hides) or after.reviewed.label_at(frame)


def test_moving_a_boundary_does_not_review_the_segments_far_ends():
    assert drawn(
        edits.move_boundary(timeline("aaaabbbbbb"), 4, 6).touched.renamed({"marked": "x"})
    ) == ("...xxxx...")


def corrections_of(own, guess):
    track = Track("Corrections", timeline(own), (), Role.CORRECTIONS, edits.mask_of(timeline(own)))
    return Corrections(track, timeline("." * len(own)), timeline(guess))


def test_a_suggestion_and_the_reviewed_frames_that_it_continues_are_separate_pieces():
    corrections = corrections_of("aaaa.......b", "aaaaaaaabbbb")
    assert [corrections.piece_at(frame) for frame in (0, 5, 9)] == [(0, 4), (4, 8), (8, 12)]


def test_shortening_a_segment_beside_a_gap_leaves_the_gap_open_to_suggestions():
    corrections = corrections_of("aaaa....", "........")
    track = corrections.after(edits.move_boundary(corrections.shown, 4, 2))
    assert drawn(Corrections(track, corrections.truth, timeline("bbbbbbbb")).shown) == "aabbbbbb"

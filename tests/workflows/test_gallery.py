from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casr_studio import Project
from casr_studio.core.labels import BLANK
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.workflows import gallery_index
from casr_studio.workflows.gallery import Clip, Listing, Query, side_by_side, store_answers
from casr_studio.workflows.gallery_lists import Lists
from tests.galleries import FRAMES, add_recordings, predict, really
from tests.scenes import write_lines
from tests.timelines import drawn
from tests.videos import write_barcoded


@pytest.fixture
def truths(project, tmp_path):
    return add_recordings(project, tmp_path, 4)


def query(project, listing, label="cut", example=None, tier=MAIN_TIER):
    return Query(listing, tier, project.labels[label].id, example)


def listed(project, listing, label="cut", **options):
    return Lists(project.folder).ranked(query(project, listing, label, **options), 1000)


def frames_of(clips):
    return [(clip.recording, frame) for clip in clips for frame in range(clip.start, clip.stop)]


def answer(project, listing, answers):
    """Answer for spans of the recording 'clip', about the label a."""
    media = project["clip"].media
    clips = {Clip("clip", *span, media): own for span, own in answers.items()}
    store_answers(project, query(project, listing, "a"), clips)
    return drawn(project["clip"].people())


def test_suggestions_come_likeliest_first_in_pieces_and_go_on_to_the_rest(project, truths):
    for name, sure in (("take0", 0.6), ("take1", 0.95)):
        predict(project, name, truths[name], sure)
    project["take1"].paint(0, 100, "mix")

    ranked = listed(project, Listing.SUGGESTIONS)

    suggested, rest = ranked.clips[: ranked.left], ranked.clips[ranked.left :]
    assert all(clip.suggested and really(truths, clip) == "cut" for clip in suggested)
    assert not any(clip.suggested or really(truths, clip) == "cut" for clip in rest)
    assert (suggested[0].recording, rest[0].recording) == ("take1", "take0")
    assert max(clip.seconds for clip in ranked.clips) <= 3
    open_frames = [("take0", n) for n in range(FRAMES)] + [("take1", n) for n in range(100, FRAMES)]
    assert sorted(frames_of(ranked.clips)) == open_frames


def test_a_page_is_one_step_that_spares_peoples_labels(project, recording_with):
    recording_with("a..b..........")
    steps = project.count_steps()
    answers = {(1, 6): "a", (6, 8): None, (8, 10): "b", (10, 12): BLANK}

    assert answer(project, Listing.SUGGESTIONS, answers) == "aaabaa..bb__.."
    assert project.count_steps() == steps + 1
    project.undo()
    assert drawn(project["clip"].people()) == "a..b.........."
    assert not project.verdicts.of(project["clip"], MAIN_TIER, project.labels["a"].id)


def test_no_page_changes_a_frame_that_was_labelled_or_not_shown(project, recording_with):
    recording = recording_with("a...bb..b...aa..")
    before = recording.people().to_labels()

    @settings(max_examples=25)
    @given(st.sets(st.integers(0, 16), min_size=2), st.randoms(use_true_random=False))
    def check(edges, random):
        spans = [span for span in pairwise(sorted(edges)) if random.random() < 0.8] or [(0, 1)]
        answers = {span: random.choice(["a", "b", BLANK, None]) for span in spans}
        expected = list(before)
        for span, own in answers.items():
            for frame in range(*span):
                expected[frame] = before[frame] or own
        answer(project, Listing.ALIKE, answers)
        assert recording.people().to_labels() == expected
        project.undo()

    check()


def test_a_rejected_clip_stays_away_after_reopening_retraining_and_a_video(
    project, truths, tmp_path
):
    predict(project, "take0", truths["take0"])
    rejected = listed(project, Listing.SUGGESTIONS).clips[0]
    store_answers(project, query(project, Listing.SUGGESTIONS), {rejected: None})
    assert not len(project["take0"].people())

    with Project.open(project.folder) as again:
        predict(again, "take0", ["cut"] * FRAMES)
        again.labels.rename("cut", "slice")
        again.add(write_barcoded(tmp_path / "take0.mp4", 2 * FRAMES, size=(32, 16)))
        clips = listed(again, Listing.SUGGESTIONS, "slice").clips
        others = listed(again, Listing.SUGGESTIONS, "mix").clips

    missing = set(frames_of(others)) - set(frames_of(clips))
    assert missing == {("take0", n) for n in range(2 * rejected.start, 2 * rejected.stop)}


def test_the_lists_follow_the_store_and_keep_tiers_apart(project, truths):
    lists, own = Lists(project.folder), query(project, Listing.SUGGESTIONS)
    assert not lists.ranked(own, 9).is_predicted
    predict(project, "take0", truths["take0"])
    first = lists.ranked(own, 9).clips
    store_answers(project, own, {first[0]: "cut", first[1]: None})
    assert not set(first[:2]) & set(lists.ranked(own, 9).clips)
    project.undo()
    assert lists.ranked(own, 9).clips == first

    project["take0"].new_track("left hand")
    tier = project.tiers.named("left hand")
    store_answers(project, query(project, Listing.ALIKE, tier=tier), {first[0]: "cut"})
    assert project["take0"].people(tier).label_at(first[0].start) == "cut"
    assert lists.ranked(own, 9).clips == first
    project.remove("take0")
    assert not lists.ranked(own, 9).clips


def test_marks_rank_as_they_will_once_stored(project, truths):
    project["take0"].paint(0, 60, truths["take0"][0])
    lists, own = Lists(project.folder), query(project, Listing.ALIKE, truths["take0"][0])
    page = lists.ranked(own, 6).clips
    assumed = lists.ranked(own, 6, dict.fromkeys(page, False)).clips
    assert assumed != lists.ranked(own, 6, passed=page).clips
    store_answers(project, own, dict.fromkeys(page))
    assert lists.ranked(own, 6).clips == assumed


def test_one_example_finds_its_like_without_a_model(project, truths):
    start = truths["take2"].index("pour")
    example = Clip("take2", start, start + 60, project["take2"].media)

    ranked = listed(project, Listing.ALIKE, "pour", example=example)

    assert {really(truths, clip) for clip in ranked.clips[:16]} == {"pour"}
    assert ranked.example.seconds == 3


def test_more_like_this_cuts_at_a_models_boundaries(project, truths):
    start, at = truths["take2"].index("pour"), truths["take0"].index("pour") + 7
    predict(project, "take0", ["cut"] * at + ["pour"] * 40 + ["cut"] * (FRAMES - at - 40))
    example = Clip("take2", start, start + 60, project["take2"].media)

    clips = listed(project, Listing.ALIKE, "pour", example=example).clips

    assert ("take0", at, at + 40) in [(own.recording, own.start, own.stop) for own in clips]
    assert not any(clip.suggested for clip in clips)


def test_recordings_whose_features_cannot_be_compared_are_counted(
    project, truths, tmp_path, monkeypatch
):
    project["take0"].paint(0, 60, "cut")
    np.save(tmp_path / "wide.npy", np.ones((40, FRAMES), np.float32))
    project.add(tmp_path / "wide.npy")
    (tmp_path / "take1.npy").unlink()
    monkeypatch.setattr(gallery_index, "_MOST_CELLS", 3 * FRAMES // 8)

    ranked = listed(project, Listing.ALIKE)

    assert ranked.without_features == 3
    assert {clip.recording for clip in ranked.clips} == {"take0", "take2"}


@pytest.mark.parametrize("labelled", [1, 4])
def test_a_slip_comes_first_though_a_model_has_learned_it(project, truths, tmp_path, labelled):
    start = truths["take0"].index("mix")
    slipped = truths["take0"][:start] + ["cut"] * 30 + truths["take0"][start + 30 :]
    for name, labels in [*(truths | {"take0": slipped}).items()][:labelled]:
        project.add(write_lines(tmp_path / f"{name}.txt", labels))
        predict(project, name, labels, 0.99)

    worst, *_, best = listed(project, Listing.LABELS).clips

    assert (worst.recording, really(truths, worst), worst.needs_answer) == ("take0", "mix", True)
    store_answers(project, query(project, Listing.LABELS), {worst: "cut"})
    assert listed(project, Listing.LABELS).clips[-1] == worst != best


def test_checking_relabels_or_unlabels_only_the_label_in_question(project, recording_with):
    recording_with("aaaaaabbaa")
    answers = {(0, 2): "a", (2, 4): None, (4, 7): "b", (7, 10): BLANK}
    assert answer(project, Listing.LABELS, answers) == "aa..bbbb__"


def test_rejecting_never_bares_a_truth_or_a_blank(project, recording_with, tmp_path):
    recording = recording_with("aa..aa")
    project.add(write_lines(tmp_path / "clip.txt", ["b", "b", *["<unlabelled>"] * 4]))
    assert answer(project, Listing.LABELS, {(0, 2): None}) == "aa..aa"
    recording.done = True
    assert answer(project, Listing.LABELS, {(4, 6): None}) == "aa__aa"


def test_damaged_probabilities_leave_the_suggested_segments(project, truths):
    predict(project, "take0", truths["take0"])
    for path in (project.folder / "predictions").glob("*.npz"):
        path.write_bytes(b"cut short")
    assert len(frames_of(listed(project, Listing.SUGGESTIONS).clips)) == 120


def test_removing_a_label_takes_its_verdicts_and_undo_brings_them_back(project, truths):
    clip, own = Clip("take0", 0, 30, project["take0"].media), query(project, Listing.ALIKE)
    store_answers(project, own, {clip: None})
    project.labels.remove("cut")
    assert not Lists(project.folder).ranked(own, 9).clips
    project.undo()
    assert len(project.verdicts.of(project["take0"], MAIN_TIER, own.label)) == 1


def test_pieces_of_one_stretch_stand_together():
    a, b, c, d = (Clip(*own, None) for own in [("x", 9, 12), ("y", 6, 9), ("x", 6, 9), ("x", 0, 3)])
    assert side_by_side([a, b, c, d]) == [c, a, b, d]

"""Blank frames, drawn as '_', stay apart from unseen ones and from a model's guesses."""

import csv

import pytest
from hypothesis import given, settings

from casr_studio.core.edits import mask_of
from casr_studio.core.labels import BLANK
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role, Track
from casr_studio.formats.labels import WRITERS, read_labels, write_labels
from casr_studio.formats.options import ReadOptions
from tests.timelines import drawn, timeline, timelines

TABLES = [key for key, writer in WRITERS.items() if writer.marks_sources]


def track(text, name="", **details):
    return Track(name, timeline(text).renamed({"_": BLANK}), **details)


def shown(found):
    assert BLANK not in found.segmentation.names
    return drawn(found.seen.renamed({BLANK: "_", "background": "B"}))


def through(folder, key, *tracks):
    timebase = Timebase.uniform(tracks[0].segmentation.length, 25)
    path = folder / f"out{WRITERS[key].suffix}"
    losses = write_labels(path, tracks, timebase, format=key)
    return path, read_labels(path).sheets[0].place(timebase).tracks, losses


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("start_frame,stop_frame,label\n1,3,a\n", "_aa__"),
        ("a\n<unlabelled>\nb\n", "a.b"),
        (",background,a\n0,0,1\n1,0,0\n2,-1,-1\n3,1,0\n", "a_.B"),
        ("a\n0\n1\n1\n0\n", "_aa_"),
        ("y_pred\n3\n3\n5\n", "335"),
        ("a,b\n-,-\n0,0\n1,0\n0,1\n0,0\n", "_ab_"),
        ("frame,label\n0,a\n1,\n2,<unlabelled>\n3,a\n", "a_.a"),
        ("time (s),label\n0.04,a\n0.08,a\n0.12,\n", ".aa_."),
    ],
)
def test_a_file_says_what_its_gaps_mean(placed, text, expected):
    assert shown(placed(text, Timebase.uniform(5, 25)).tracks[0]) == expected


@pytest.mark.parametrize("key", TABLES)
@settings(max_examples=25)
@given(labels=timelines(20, "ab_."), guessed=timelines(20, "x.."))
def test_tables_keep_blank_unseen_and_guessed_frames_apart(tmp_path, key, labels, guessed):
    text = drawn(labels)
    people = "".join("." if g == "x" else c for c, g in zip(text, drawn(guessed), strict=True))
    if set(text) <= {"_", "."} and set(people) == {"."}:
        return
    _, found, losses = through(tmp_path, key, track(text, suggested=mask_of(guessed)))

    truths = [shown(own) for own in found if own.role is Role.TRUTH]
    assert (truths, losses) == ([people] * (set(people) != {"."}), [])
    for own in found:
        assert (
            own.role is Role.TRUTH or own.segmentation == track(text).segmentation.without_blank()
        )


def test_unseen_frames_add_no_rows(tmp_path):
    path, _, _ = through(tmp_path, "table", track("..aa__bb.._."))
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert [(row["label"], row["unlabelled"]) for row in rows] == [
        ("a", "[0 to 2)"),
        ("b", "[8 to 10) [11 to 12)"),
    ]
    path, _, _ = through(tmp_path, "table", track("__aa__bb"))
    assert path.read_text().splitlines()[0].endswith(",label")


def test_each_track_keeps_its_own_unseen_frames_at_another_rate(tmp_path):
    path, _, _ = through(tmp_path, "table", track("aa_.", "left"), track("._..", "right"))
    (sheet,) = read_labels(path, ReadOptions(unit="seconds")).sheets
    assert list(map(shown, sheet.place(Timebase.uniform(8, 50)).tracks)) == ["aaaa__..", "..__...."]


@pytest.mark.parametrize("key", [key for key in WRITERS if key not in TABLES])
def test_other_formats_write_blank_as_background_or_as_nothing(tmp_path, key):
    _, (found,), losses = through(tmp_path, key, track("aa__bb.."))
    assert shown(found) in ("aaBBbb..", "aa__bb__")
    assert ("2 unlabelled frames will be read as blank" in " ".join(losses)) == (
        "_" in shown(found)
    )


def test_a_label_on_any_track_beats_blank_and_blank_needs_every_track(tmp_path):
    _, (found,), _ = through(tmp_path, "frames", track("a___", "1"), track("_b_.", "2"))
    assert shown(found) == "abB."

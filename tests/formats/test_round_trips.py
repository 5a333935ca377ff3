"""Whatever a format can hold comes back, on steady and variable-rate video."""

import csv
import unicodedata
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.segmentation import Segment, Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Point, Track
from casr_studio.formats.detect import Kind, examine
from casr_studio.formats.labels import WRITERS, read_labels, write_labels
from casr_studio.formats.labels.per_frame import LINES_HEADER, RESULT_HEADER
from casr_studio.formats.mapping import MOST_NAME_CHARACTERS
from tests.timelines import drawn, timeline

FRAMES = 40
TABLES = ["table", "tsv", "xlsx", "json"]
KEEPS = {
    **dict.fromkeys([*TABLES, "boris", "via"], frozenset({"tracks", "notes", "points", "cuts"})),
    **dict.fromkeys(["elan", "label-studio"], frozenset({"tracks", "notes", "cuts"})),
    **dict.fromkeys(["frames", "result", "ids", "deepethogram", "feral"], frozenset()),
    **dict.fromkeys(["activitynet", "srt"], frozenset({"cuts"})),
    "vtt": {"tracks", "cuts"},
    "audacity": {"points", "cuts"},
}
AWKWARD = ["cut", "=SUM(A1)", "<b>x</b>", "Vidéo_手术", "a,b;c", 'say_"hi"', "7", "-x", "'q", "a&b"]

timebases = st.one_of(
    st.sampled_from([15, 25, 30000 / 1001, 240]).map(lambda fps: Timebase.uniform(FRAMES, fps)),
    st.sampled_from([0.02, 0.2]).map(
        lambda t: replace(Timebase.uniform(FRAMES, 25), start_seconds=t)
    ),
    st.lists(st.floats(0.004, 0.3), min_size=FRAMES, max_size=FRAMES).map(
        lambda lengths: Timebase(FRAMES, np.cumsum([0, *lengths]))
    ),
)
any_text = st.text(
    st.characters(codec="utf-8", min_codepoint=32) | st.sampled_from("\n\r\t'\" ="), max_size=6
).map(lambda text: unicodedata.normalize("NFC", text))


@st.composite
def tracks(draw, keeps, labels, notes):
    made = []
    for name in ["left hand", "=right"][: draw(st.integers(1, 1 + ("tracks" in keeps)))]:
        edges = sorted(draw(st.sets(st.integers(0, FRAMES), min_size=2, max_size=8)))
        note = notes if "notes" in keeps else st.just("")
        segments = [
            Segment(start, stop, draw(labels), draw(note))
            for index, (start, stop) in enumerate(zip(edges, edges[1:], strict=False))  # noqa: RUF007
            if not index or draw(st.integers(0, 3))
        ]
        segmentation = Segmentation.from_segments(FRAMES, segments)
        frames = draw(st.sets(st.integers(0, FRAMES - 1), max_size=2 * ("points" in keeps)))
        points = tuple(Point(frame, draw(labels), draw(note)) for frame in sorted(frames))
        segmentation = segmentation if "cuts" in keeps else segmentation.merged()
        made.append(Track(name, segmentation, points, gaps_blank="cuts" in keeps))
    return made


def through(folder, key, written, timebase):
    path = folder / f"out{WRITERS[key].suffix}"
    losses = write_labels(path, written, timebase, format=key, name="salad")
    (sheet,) = read_labels(path).sheets
    return path, list(sheet.place(timebase).tracks), losses


def comparable(found):
    named = {track.name if len(found) > 1 else "": track for track in found}
    return {name: (track.segmentation, track.points) for name, track in named.items()}


def test_every_writer_is_covered():
    assert set(KEEPS) == set(WRITERS)


@pytest.mark.parametrize("key", WRITERS)
@settings(max_examples=25)
@given(data=st.data(), timebase=timebases)
def test_what_a_format_keeps_comes_back(tmp_path, key, data, timebase):
    notes = st.sampled_from(["", "slow, <i>then</i> fast", "=1+1"])
    written = data.draw(tracks(KEEPS[key], st.sampled_from(AWKWARD), notes))
    path, found, losses = through(tmp_path, key, written, timebase)
    assert comparable(found) == comparable(written)
    assert examine(path).certain() is Kind.LABELS
    assert not losses or key in ("label-studio", "feral") or "starts with the title" in losses[0]


LOOKALIKES = [
    *("<b>", "a;b", "a|b", "a,b", "a", "one of many words in a long label", "x" * 600, "label"),
    *("0,5,a", "1-30 SIL", "0 a", "1 b", "0.5 1.5 2.5", "start,end,label", "a.txt", "# a", "```"),
    *(
        '{"a":1}',
        "[[",
        "WEBVTT",
        "<?xml",
        "PK",
        '"a',
        'b"',
        "sep=|",
        "NA",
        "Call Anna",
        RESULT_HEADER,
        LINES_HEADER,
    ),
]


@pytest.mark.parametrize("key", ["frames", "ids"])
@settings(max_examples=150)
@given(runs=st.lists(st.tuples(st.sampled_from(LOOKALIKES), st.integers(1, 3)), min_size=1))
def test_labels_that_look_like_another_format_come_back(tmp_path, key, runs):
    classes = np.repeat([LOOKALIKES.index(label) for label, _ in runs], [n for _, n in runs])
    written = Segmentation.from_classes(classes, LOOKALIKES)
    path, (found,), _ = through(tmp_path, key, [Track("", written)], Timebase(written.length))
    shortened = {"x" * 600: "x" * MOST_NAME_CHARACTERS} if key == "ids" else {}
    assert found.segmentation == written.renamed(shortened)
    assert examine(path).certain() is Kind.LABELS


def test_odd_labels_that_repeat_need_no_title(tmp_path):
    written = timeline("aaabbbccc").renamed(
        {"a": "<b>", "b": "a;b|c", "c": "one of many words in a long label"}
    )
    path, _, losses = through(tmp_path, "frames", [Track("", written)], Timebase(9))
    assert (len(path.read_text().splitlines()), losses) == (9, [])


@pytest.mark.parametrize("key", ["table", "tsv", "json"])
@given(written=tracks(KEEPS["table"], any_text.filter(bool), any_text), timed=st.booleans())
def test_our_table_keeps_any_text(tmp_path, key, written, timed):
    timebase = Timebase.uniform(FRAMES, 30) if timed else Timebase(FRAMES)
    _, found, losses = through(tmp_path, key, written, timebase)
    assert (comparable(found), losses) == (comparable(written), [])


@pytest.mark.parametrize("key", WRITERS)
@settings(max_examples=15)
@given(labels=st.lists(any_text.filter(bool), min_size=3, max_size=3, unique=True))
def test_a_label_that_must_be_respelled_is_reported_and_stays_distinct(tmp_path, key, labels):
    written = timeline("aaaabbbbcccc").renamed(dict(zip("abc", labels, strict=True)))
    _, (found,), losses = through(tmp_path, key, [Track("", written)], Timebase.uniform(12, 25))
    assert found.segmentation.starts.tolist() == [0, 4, 8]
    assert len(found.segmentation.names) == 3
    for old, new in zip(labels, found.segmentation.names, strict=True):
        assert old == new or any(f"{old!r} is written as {new!r}" in loss for loss in losses)


@pytest.mark.parametrize("key", WRITERS)
def test_what_a_format_cannot_hold_is_reported(tmp_path, key):
    noted = replace(timeline("aa|aa.."), notes=np.array(["slow", ""], object))
    written = [Track("left", noted, (Point(5, "beep"),)), Track("right", timeline("....bb"))]
    _, _, losses = through(tmp_path, key, written, Timebase.uniform(6, 25))
    words = {"tracks": "2 tracks", "notes": "1 note", "points": "1 point event", "cuts": "1 cut"}
    assert {part for part, word in words.items() if word not in " ".join(losses)} == KEEPS[key]


def test_overlaps_exported_per_frame_state_the_rule_and_count_the_frames(tmp_path):
    written = [Track("1", timeline("A" * 10 + "." * 5)), Track("2", timeline("." * 5 + "B" * 10))]
    _, (found,), losses = through(tmp_path, "frames", written, Timebase(15))
    assert drawn(found.segmentation) == "A" * 10 + "B" * 5
    assert "5 frames had several labels" in losses[0]
    assert "the earlier track's was kept" in losses[0]


def test_deepethogram_keeps_overlaps(tmp_path):
    written = [Track("1", timeline("aaa..")), Track("2", timeline(".bbb."))]
    _, found, _ = through(tmp_path, "deepethogram", written, Timebase(5))
    assert [drawn(track.segmentation) for track in found] == ["aaa..", ".bbb."]


def test_our_files_have_the_documented_form(tmp_path):
    track = Track("Truth", timeline("aa.b"), (Point(2, "beep"),))
    write_labels(tmp_path / "out.txt", [track], Timebase.uniform(4, 2))
    write_labels(tmp_path / "out.csv", [replace(track, gaps_blank=True)], Timebase.uniform(4, 2))
    assert (tmp_path / "out.txt").read_bytes() == b"a\na\n<unlabelled>\nb\n"
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "start_frame,stop_frame,start_seconds,stop_seconds,label",
        "0,2,0.0,1.0,a",
        "2,2,1.0,1.0,beep",
        "3,4,1.5,2.0,b",
    ]


def test_a_formula_stays_text_in_spreadsheets(tmp_path):
    written = [Track("", timeline("aa").renamed({"a": "=SUM(A1)"}))]
    for key in ("table", "boris", "deepethogram"):
        path, _, _ = through(tmp_path, key, written, Timebase.uniform(2, 25))
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert "'=SUM(A1)" in cells
        assert not any(cell.startswith("=") for cell in cells)
    path, _, _ = through(tmp_path, "xlsx", written, Timebase(2))
    cell = openpyxl.load_workbook(path).active["E2"]
    assert (cell.value, cell.data_type) == ("=SUM(A1)", "s")


def test_a_format_in_seconds_asks_for_an_unknown_rate(tmp_path):
    with pytest.raises(AmbiguousError) as caught:
        write_labels(tmp_path / "out.srt", [Track("", timeline("ab"))], Timebase(2))
    assert caught.value.option == "fps"
    assert not list(tmp_path.iterdir())


def test_the_format_asked_for_beats_the_suffix(tmp_path):
    track = Track("", timeline("ab"))
    write_labels(tmp_path / "out.txt", [track], Timebase.uniform(2, 25), format="srt")
    assert read_labels(tmp_path / "out.txt").format == "SRT subtitles"
    with pytest.raises(InputError, match="Did you mean 'elan'"):
        write_labels(tmp_path / "out.txt", [track], Timebase(2), format="elna")

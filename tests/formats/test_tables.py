"""Tables as people type them and spreadsheets save them."""

import datetime
import zipfile
from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Point
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.labels import read_labels
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.parsing.table import Table, text_rows

VIDEO = Timebase.uniform(2000, 10)
EXPECTED = [(0, 55, "walk"), (55, 1250, "café time")]
OURS = "start_frame,stop_frame,start_seconds,stop_seconds,label\n"


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n0,5.5,walk\n5.5,125,café time\n",
        "Begin,Stop,Behavior\r\n0:00,0:05.5,walk\r\n0:05.5,2:05,café time",
        "Start;End;Action\r0;5,5;walk\r5,5;125;café time\r",
        "sep=;\nStart (s);End (s);Label;\n0;5,5;walk;\n;;;\n5,5;125;café time;\n\n",
        "Kitchen study\nCoder,Ann\n\n LABEL , START , END \n walk , 0 , 5.5 \ncafé time,5.5,125\n",
        '"onset"\t"duration"\t"trial"\n"5.5"\t"119.5"\t"café time"\n"0"\t"5.5"\t"walk"\n',
        "start_ms,end_ms,label\n0,5500,walk\n5500,125000,cafe\u0301 time\nTotal,5500,130500\n",
        'start_frame,end_frame,label\n0,55,walk\n55,"1,250",café time\n',
        "First frame|Last frame|Phase\n1|55|walk\n56|1250|café time\n",
        "from to activity\n0s  5.5s  walk\n5.5s  2m5s  café time\n",
        "start,end,label\n00:00:00,00:00:05.500,walk\n# checked\n5.5,00:02:05,café time\n",
        "Anfang;Ende;Verhalten\n0;5,5;walk\n5,5;125;café time\n",
        "0,5.5,walk\n5.5,125,café time\n",
        "walk\t0\t5.5\ncafé time\t5.5\t125\n",
        "0:00 - 0:05.5 walk\n0:05.5 – 2:05 café time\n",
        "1-55 walk  \n56-1250 café time\n",
        OURS + "0,55,0.0,5.5,walk\n55,1250,,,café time\n",
        OURS + "0,55,0.0,5.5,walk\n,,5.5,125,café time\n",
        '[{"start": 0, "end": 5.5, "label": "walk"}, {"start": 5.5, "end": 125, "label": "caf\\u00e9 time"}]',  # noqa: E501
    ],
)
def test_ways_of_typing_a_table_agree(saved, spans, text):
    assert spans(text, VIDEO) == EXPECTED
    assert kind_of(saved(text)) is Kind.LABELS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_agree(saved, encoding):
    path = saved("start,end,label\n0,5.5,walk\n5.5,125,café time\n", encoding=encoding)
    (track,) = read_labels(path).sheets[0].place(VIDEO).tracks
    assert [segment[:3] for segment in track.segmentation] == EXPECTED


def test_a_time_goes_to_the_nearest_frame(spans):
    video = Timebase.uniform(100, 30000 / 1001)
    assert spans("start,end,label\n0.667,1.001,a\n", video) == [(20, 30, "a")]


@pytest.mark.parametrize(
    ("text", "option", "answers"),
    [
        ("start,end,label\n0,5,a\n5,9,b", "unit", {"frames": (0, 5), "seconds": (0, 50)}),
        (
            "start_frame,end_frame,label\n0,5,a\n9,12,b",
            "ends",
            {"exclusive": (0, 5), "inclusive": (0, 6)},
        ),
        ("start_frame,end_frame,label\n5,9,a\n10,12,b", "base", {"0": (5, 10), "1": (4, 9)}),
        (
            "start;end;label\n0;1,250;a\n1,250;1,500;b",
            "unit",
            {"seconds": (0, 13), "frames": (0, 1250)},
        ),
        ("start,end,label\n0,5,a\n6,9,b", "unit", {"frames": (0, 6), "seconds": (0, 50)}),
        ("start_frame,stop_frame,label\n0,5,a\n6,9,b", "ends", {"exclusive": (0, 5)}),
        (OURS + "0,30,0.0,1.0,a", "unit", {"frames": (0, 30), "seconds": (0, 10)}),
        ("start,end,left,right\n0,0.5,a,b", "label_column", {"left": (0, 5)}),
        ("Beginn;Dauer;Was\n0;2,5;a\n3;4,5;b", "columns", {"start,duration,label": (0, 25)}),
        ("1.5,2,a\n8,3,b\n20,1,a", "columns", {"start,duration,label": (15, 35)}),
        (
            "start_frame,end_frame,label\n0,50,a\n50,990,b",
            "label_fps",
            {"5": (0, 100), "10": (0, 50)},
        ),
        ("time,label\n0.5,a\n2,b\n9,a", "rows", {"changes": (5, 20)}),
    ],
)
def test_true_ambiguity_is_asked_with_previews(saved, text, option, answers):
    path = saved(text)
    with pytest.raises(AmbiguousError) as caught:
        read_labels(path).sheets[0].place(VIDEO)
    assert caught.value.option == option
    assert all(caught.value.choices[answer] for answer in answers)
    for answer, first in answers.items():
        sheet = read_labels(path, ReadOptions().answered(option, answer)).sheets[0]
        assert sheet.place(VIDEO).tracks[0].segmentation[0][:2] == first


@pytest.mark.parametrize(("last", "stop"), [(200, 100), (900, 10), (199000, 0)])
def test_whole_numbers_take_the_only_unit_that_suits_the_video(placed, last, stop):
    (track,), notes = placed(f"start,end,label\n0,10,a\n10,{last},b\n", VIDEO)
    assert track.segmentation[-1].start == stop
    assert "does not give its unit" in notes[0]


@pytest.mark.parametrize(
    ("start", "times", "frames"),
    [(0.2, "1.2,2.2", (10, 20)), (5, "6.0,7.5", (10, 25)), (1.7e9, "6.0,7.5", (60, 75))],
)
def test_times_are_on_the_recordings_own_clock(spans, start, times, frames):
    timebase = replace(VIDEO, start_seconds=start)
    assert spans(f"start (s),end (s),label\n{times},a", timebase) == [(*frames, "a")]
    assert spans(f"{OURS}10,20,1.0,2.0,a", timebase, unit="seconds") == [(10, 20, "a")]


def test_labels_on_both_sides_of_a_clocks_start_are_asked_about(spans):
    text, log = "start (s),end (s),label\n1,2,a\n6,7,b", replace(VIDEO, start_seconds=5)
    with pytest.raises(AmbiguousError) as caught:
        spans(text, log)
    found = [spans(text, log, offset=float(choice))[-1][0] for choice in caught.value.choices]
    assert found == [10, 60]


def test_times_without_a_video_ask_for_the_rate(spans):
    with pytest.raises(AmbiguousError) as caught:
        spans("start,end,label\n0,0.5,a\n", Timebase(100))
    assert caught.value.option == "fps"
    assert spans("start,end,label\n0,0.5,a\n", Timebase(100), fps=20) == [(0, 10, "a")]


def test_frames_far_past_the_recording_ask_for_their_rate(spans):
    text = "1-1500 a\n1501-6000 b\n"
    with pytest.raises(AmbiguousError) as caught:
        spans(text, VIDEO)
    assert caught.value.option == "label_fps"
    assert spans(text, VIDEO, label_fps=30) == [(0, 500, "a"), (500, 2000, "b")]


def test_timecodes_need_their_rate(spans):
    text = "in,out,label\n00:00:01:12,00:00:02:00,a\n"
    with pytest.raises(AmbiguousError):
        spans(text, VIDEO)
    assert spans(text, VIDEO, label_fps=24) == [(15, 20, "a")]


def test_nothing_is_dropped_silently(placed):
    rows = "0,1.5,a,x\n1,2,b,\n3,3.01,c,\n4,5,,\n199,205,d,\n300,301,e,\n6,,f,\n"
    (first, second), notes = placed(f"start,end,label,mood\n{rows}", VIDEO)
    assert [s[:3] for s in first.segmentation] == [(0, 15, "a"), (1990, 2000, "d")]
    assert first.points == (Point(30, "c"), Point(60, "f"))
    assert [s[:3] for s in second.segmentation] == [(10, 20, "b")]
    for words in (
        "without a label",
        "'mood'",
        "without an end",
        "left out ('e'",
        "cut to fit",
        "shorter",
        "overlapp",
    ):
        assert words in " ".join(notes)


def test_videos_and_subjects_are_kept_apart(saved):
    rows = "a.mp4,Ann,0,1.5,x,hm\nC:\\films\\b.MP4,Ann,0,1,y,\na.mp4,Bo,1,2,z,\n"
    a, b = read_labels(saved(f"video,subject,start,end,label,comment\n{rows}")).sheets
    assert (a.video, b.video) == ("a", "b")
    ann, bo = a.place(VIDEO).tracks
    assert (ann.name, bo.name, ann.segmentation[0].note) == ("Ann", "Bo", "hm")


def test_a_row_per_frame_keeps_its_own_length(saved):
    (sheet,) = read_labels(saved("Frame\tPhase\n0\ta\n1\ta\n2\tb\n3\tb\n")).sheets
    assert sheet.place(VIDEO).tracks[0].segmentation.to_labels() == list("aabb")


def test_starts_alone_last_until_the_next(spans):
    assert spans("start,label\n0:00,a\n0:30,b\n", VIDEO) == [(0, 300, "a"), (300, 2000, "b")]


def test_a_sensor_logs_label_column_reads_as_labels(spans):
    rows = "".join(f"{row / 10},{row % 3},{label}\n" for row, label in enumerate("aaabb"))
    assert spans(f"time,ax,label\n{rows}", VIDEO) == [(0, 3, "a"), (3, 5, "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,label\n0,1.5,a\nsoon,3,b\n", "line 3: 'soon' under 'start'"),
        ("start,end,label\n0,1.5,a\n5,3,b\n", "line 3: the segment 5 to 3 ends before"),
        ("start,end,label\n0,5,1,5,a\n", "line 2: there are 5 cells"),
        ('start,end,label\n0,1.5,"a\n2,3,b\n', "line 2: a cell does not end"),
        ('start,end,label\n0,1.5,a\n2,3,"\n3,4,"\n', "line 3: the label runs over"),
        ("start_frame,end_frame,label\n0,1.5,a\n", "line 2: .* not whole"),
        ("about 1,603,a\n604,700,b\n701,800,c\n", "line 1: 'about 1'"),
        ("start (s),end,label\n900.5,901,a\n", "Every label .* lies outside"),
        ("start,end,label\n", "holds no labels"),
        ("start,end\n0,1.5\n", "no labels"),
        ("\n\n", "is empty"),
        ("Dear all,\nhere are the notes that I promised you.\n", "no label format"),
        ('{"format": "casr-segments", "version": 2}', "newer CASR Studio"),
    ],
)
def test_bad_tables_are_refused_with_the_place_and_cause(placed, text, message):
    with pytest.raises(InputError, match=message):
        placed(text, VIDEO)


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    for title in ("Ann", "Bo"):
        sheet = book.create_sheet(title)
        sheet.append(["Start", "End", "Label"])
        sheet.append([1.25, datetime.time(1, 30), title])
        sheet["B2"].number_format = "h:mm"
    book.save(path := tmp_path / "labels.xlsx")
    with pytest.raises(AmbiguousError) as caught:
        read_labels(path)
    assert list(caught.value.choices) == ["Ann", "Bo"]
    (track,) = read_labels(path, ReadOptions(worksheet="Bo")).sheets[0].place(VIDEO).tracks
    assert track.segmentation[0][:3] == (13, 900, "Bo")


def test_a_workbooks_number_may_have_an_exponent(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["start_ms", "end_ms", "label"])
    book.active.append([0, 12345, "a"])
    book.save(tmp_path / "plain.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
        zipfile.ZipFile(path := tmp_path / "labels.xlsx", "w") as out,
    ):
        for name in plain.namelist():
            out.writestr(name, plain.read(name).replace(b">12345<", b">1.5E7<"))
    assert read_labels(path).sheets[0].events[0].stop == 15_000_000


@pytest.mark.parametrize(
    ("option", "text"),
    [("encoding", "rot13"), ("fps", "0"), ("fps", "nan"), ("fps", "1/0"), ("unit", "days")],
)
def test_a_bad_answer_is_refused(option, text):
    with pytest.raises(InputError):
        ReadOptions().answered(option, text)


CELLS = ["", "1", "-1", "1.50", "a ", "a", " b", "#c", "\\", "x", "total", "2,3", "`"]


@settings(max_examples=400)
@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3), min_size=1, max_size=4))
def test_splitting_a_plain_table_in_one_go_gives_what_its_rows_do(rows):
    body = "\n".join(map(",".join, rows))
    if fast := Table.of_plain("a.csv", ["x", "a"], body, ",", 1):
        slow = Table.of("a.csv", ["x", "a"], text_rows(body, ",", "a.csv"))
        assert (fast.rows, list(fast.lines), fast.notes) == (slow.rows, slow.lines, slow.notes)

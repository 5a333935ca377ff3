"""Further forms of the ways in which a file could be misread."""

import json
import math

import pytest

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.timebase import Timebase
from casr_studio.formats.detect import Kind, examine
from casr_studio.formats.labels import read_labels
from casr_studio.formats.streams.probabilities import class_headings
from casr_studio.formats.streams.readers import read_stream
from casr_studio.formats.streams.stream import Wanted

VIDEO = Timebase.uniform(100, 10)
TRUTH = [(20, 40, "groom"), (60, 90, "rear")]


def table(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def marks(frame):
    return [int(start <= frame < stop) for start, stop, _ in TRUTH]


def sensed(row):
    return round(math.sin(row), 3), round(math.cos(row), 3)


def segments_of(track):
    return [segment[:3] for segment in track.segmentation]


def by_video(path):
    return {sheet.video: sheet for sheet in read_labels(path).sheets}


def unseen(sheet):
    return [event[:2] for event in sheet.events.take(~sheet.events.real)]


def test_counts_among_marks_raise_a_question(saved, spans):
    text = table("time,groom,peck", ((float(t), int(2 <= t < 4), 2 * (t == 6)) for t in range(10)))

    with pytest.raises(AmbiguousError, match="small counts"):
        examine(saved(text)).certain()
    assert spans(text, VIDEO, kind="labels") == [(20, 40, "groom"), (60, 70, "peck")]


@pytest.mark.parametrize("heading", ["activity_label", "Behavior ID", "target"])
def test_numbered_classes_are_not_left_among_measurements(saved, spans, heading):
    text = table(f"ax,ay,{heading}", ((*sensed(row), row // 50) for row in range(100)))

    assert examine(saved(text)).certain() is Kind.BOTH
    assert read_stream(saved(text), Wanted()).columns == ("ax", "ay")
    assert spans(text) == [(0, 50, "0"), (50, 100, "1")]


def test_a_cluster_per_frame_is_labels(saved, spans):
    text = table("frame,syllable", ((frame, frame // 50) for frame in range(100)))

    assert examine(saved(text)).certain() is Kind.LABELS
    assert spans(text) == [(0, 50, "0"), (50, 100, "1")]


@pytest.mark.parametrize("words", [("", "x"), ("No", "Yes")])
def test_ticks_are_named_by_their_headings(spans, words):
    rows = ((frame, *(words[mark] for mark in marks(frame))) for frame in range(100))

    assert spans(table("frame,groom,rear", rows), VIDEO) == TRUTH


@pytest.mark.parametrize(
    ("heading", "frames"), [("frame", range(99, -1, -1)), ("", range(10, 95))], ids=str
)
def test_marks_lie_at_their_frame_numbers(spans, heading, frames):
    rows = ((frame, *marks(frame)) for frame in frames)

    assert spans(table(f"{heading},groom,rear", rows), VIDEO) == TRUTH


def test_nobody_saw_a_hole_in_the_rows(saved):
    rows = ((frame, *marks(frame)) for frame in [*range(30), *range(70, 100)])
    (sheet,) = read_labels(saved(table("frame,groom,rear", rows))).sheets

    assert segments_of(sheet.place(VIDEO).tracks[0]) == [(20, 30, "groom"), (70, 90, "rear")]
    assert (30, 70) in unseen(sheet)


def test_nobody_saw_marks_that_are_missing(saved):
    rows = ((frame, *(marks(frame) if frame < 95 else ["NA", "NA"])) for frame in range(100))
    (sheet,) = read_labels(saved(table("frame,groom,rear", rows))).sheets

    assert unseen(sheet) == [(95, 100)]


def test_marks_of_several_videos_stay_apart(saved):
    rows = [("a", f, marks(f)[0], 0) for f in range(100)]
    rows += [("b", f, 0, marks(f)[1]) for f in range(100)]
    sheets = by_video(saved(table("video,frame,groom,rear", rows)))

    assert segments_of(sheets["a"].place(VIDEO).tracks[0]) == TRUTH[:1]
    assert segments_of(sheets["b"].place(VIDEO).tracks[0]) == TRUTH[1:]


def test_marks_of_several_subjects_get_a_track_each(placed):
    rows = (r for f in range(100) for r in [(f, "A", marks(f)[0], 0), (f, "B", 0, marks(f)[1])])
    tracks = placed(table("frame,subject,groom,rear", rows), VIDEO).tracks

    assert {own.name: segments_of(own) for own in tracks} == {"A": TRUTH[:1], "B": TRUTH[1:]}


def test_marks_whose_count_starts_again_are_refused(placed):
    rows = ((frame, *marks(frame)) for frame in [*range(100), *range(100)])

    with pytest.raises(InputError, match="'frame' starts again in row 101"):
        placed(table("frame,groom,rear", rows), VIDEO)


@pytest.mark.parametrize(
    ("heading", "per_second"),
    [("sec", 1), ("time_msec", 1000), ("Time (min)", 1 / 60), ("Trial time", 1), ("rel_time_s", 1)],
)
def test_a_log_lies_on_its_clock_however_that_is_headed(saved, heading, per_second):
    rows = (((5 + row / 50) * per_second, *sensed(row)) for row in range(100))
    stream = read_stream(saved(table(f"{heading},ax,ay", rows)), Wanted())

    assert (stream.start_seconds, stream.steps_per_second) == (5, 50)
    assert stream.columns == ("ax", "ay")


def test_a_measured_time_stays_a_feature(saved):
    path = saved(table("reaction_time,ax", map(sensed, range(50))))

    assert read_stream(path, Wanted()).columns == ("ax", "reaction_time")


@pytest.mark.parametrize("heading", ["video_path", "Movie", "source"])
def test_a_column_of_videos_is_known_by_its_heading_or_its_files(saved, heading):
    text = f"{heading},start (s),end (s),what\nday1/a.mp4,2,4,groom\nday1/b.mp4,6,9,rear\n"
    sheets = by_video(saved(text))

    assert [segments_of(sheets[name].place(VIDEO).tracks[0])[0] for name in "ab"] == TRUTH


def test_a_videos_name_beats_its_number(saved):
    text = "video_id,video_name,start,end,label\n7,a,2.5,4,groom\n8,b,6,9,rear\n"

    assert list(by_video(saved(text))) == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "video,start (s),end (s),label\na,2,4,groom\nb,9,6,rear\n",
        "Time_Relative_sf,Observation,Behavior,Event_Type\n"
        "2,a,groom,State start\n4,a,groom,State stop\n9,b,rear,State stop\n",
        json.dumps({"a": [{"segment": [2, 4], "label": "groom"}], "b": [{"segment": [6]}]}),
    ],
    ids=["table", "Observer", "ActivityNet"],
)
def test_one_bad_video_is_named_and_blocks_no_other(saved, text):
    sheets = by_video(saved(text, "study.txt"))

    assert segments_of(sheets["a"].place(VIDEO).tracks[0]) == TRUTH[:1]
    with pytest.raises(InputError, match=r"\bb\b"):
        sheets["b"].place(VIDEO)


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("start (s),duration (ms),label\n2,2000,groom\n6,3000,rear\n", {}),
        ("start,duration_ms,label\n0:02,2000,groom\n0:06,3000,rear\n", {}),
        ("start,duration_ms,label\n2000,2000,groom\n6000,3000,rear\n", {}),
        ("start (s),duration_frames,label\n2,40,groom\n6,60,rear\n", {"label_fps": 20}),
        ("start_frame,duration (s),label\n20,2,groom\n60,3,rear\n", {"label_fps": 10}),
        ("start_frame,n_frames,label\n20,20,groom\n60,30,rear\n", {}),
        ("behavior,bout_start_s,bout_duration_s\ngroom,2,2\nrear,6,3\n", {}),
        ("time (s),behavior,action\n2,groom,start\n4,groom,stop\n6,rear,start\n9,rear,stop\n", {}),
        ("```\nstart (s),duration (s),label\n2,2,groom\n6,3,rear\n```\n", {}),
    ],
)
def test_each_column_is_read_as_its_heading_says(spans, text, answers):
    assert spans(text, VIDEO, **answers) == TRUTH


def test_starts_do_not_take_the_unit_of_durations_unasked(spans):
    text = "start,duration_ms,label\n2.01,2000,groom\n6,3000,rear\n"

    with pytest.raises(AmbiguousError, match="starts in no unit"):
        spans(text, VIDEO)
    assert spans(text, VIDEO, unit="seconds") == TRUTH


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("nr,von,bis,was\n1,2.01,4,groom\n2,6,9,rear\n", "nr,start,end,label"),
        ("fin,debut,quoi\n4,2.01,groom\n9,6,rear\n", "end,start,label"),
    ],
)
def test_unknown_headings_raise_a_question_whose_answer_works(saved, spans, text, columns):
    assert examine(saved(text)).certain() is Kind.LABELS
    with pytest.raises(AmbiguousError) as question:
        spans(text, VIDEO)

    assert columns in question.value.choices
    assert spans(text, VIDEO, columns=tuple(columns.split(","))) == TRUTH


def test_a_clock_time_may_be_negative(spans):
    assert spans("start,end,label\n-0:01,0:02,groom\n", VIDEO) == [(0, 20, "groom")]


def test_a_null_character_is_not_taken_for_an_open_quotation_mark(spans):
    rows = "".join(f"{n},{n + 1},groom,seen\n" for n in range(1, 9))

    assert spans(f"start (s),end (s),label,note\n{rows}9,10,rear,a\0\n", VIDEO)[-1][2] == "rear"


def test_probabilities_are_named_without_their_shared_prefix(saved):
    path = saved(table("prob_groom,prob_rear", [(0.25, 0.75)] * 5))

    assert class_headings(path) == ("groom", "rear")


def bento(bounds, bout):
    return (
        f"Bento annotation file\nMovie file(s): \n\n{bounds}\nAnnotation framerate: 10.000000\n\n"
        f"Ch1----------\n>groom\nStart\tStop\tDuration\n{bout}\n"
    )


def test_bento_bouts_may_be_whole_seconds(spans):
    assert spans(bento("", "2.0\t4.0\t2.0"), VIDEO, "a.annot") == [(19, 40, "groom")]


def test_bento_may_give_what_was_annotated_as_times(saved):
    bounds = "Annotation start time: 1.100000e+00\nAnnotation stop time: 5"
    (sheet,) = read_labels(saved(bento(bounds, "21\t40\t20"), "a.annot")).sheets

    assert unseen(sheet) == [(0, 10), (50, math.inf)]


def test_an_observer_state_without_a_duration_runs_to_the_end(spans):
    text = (
        "Time_Relative_hmsf,Duration_hmsf,Behavior,Event_Type\n"
        "00:00:02.000,00:00:02.000,groom,State start\n00:00:06.000,,rear,State start\n"
    )

    assert spans(text, VIDEO) == [(20, 40, "groom"), (60, 100, "rear")]


def test_observer_rows_that_give_no_ends_raise_a_question(spans):
    text = "Time_Relative_sf,Behavior\n2,groom\n6,rear\n7,groom\n"

    with pytest.raises(AmbiguousError, match="no end"):
        spans(text, VIDEO)
    assert spans(text, VIDEO, rows="changes")[:2] == [(20, 60, "groom"), (60, 70, "rear")]


def test_an_observations_event_logs_are_tracks(placed):
    text = (
        "Time_Relative_sf,Duration_sf,Event_Log,Behavior,Event_Type\n"
        "2,2,Ana,groom,State start\n6,3,Ben,rear,State start\n"
    )

    assert [track.name for track in placed(text, VIDEO).tracks] == ["Ana", "Ben"]


def test_an_activitynet_label_of_null_is_no_name(spans):
    found = {"a": [{"segment": [2, 4], "label": None, "label_id": 3}]}

    assert spans(json.dumps(found), VIDEO, "a.json") == [(20, 40, "3")]


def test_the_name_of_vias_unnamed_timeline_is_no_label(saved):
    text = (
        "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,"
        "spatial_coordinates,metadata\n"
        '"1_a","[""a.mp4""]",0,"[2,4]","[]","{""1"":""_DEFAULT"",""2"":""groom""}"\n'
    )
    (sheet,) = read_labels(saved(text)).sheets

    assert sheet.events.labels.tolist() == ["groom"]

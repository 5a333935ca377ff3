"""Small files in other tools' formats, with the cases that those tools get wrong."""

import gzip
import json

import pytest

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Point, Role
from casr_studio.formats.detect import Kind, examine
from casr_studio.formats.labels import read_labels
from casr_studio.formats.options import ReadOptions

VIDEO = Timebase.uniform(300, 30)


def studio_result(start, end):
    value = {"ranges": [{"start": start, "end": end}], "timelinelabels": ["a"]}
    return {"result": [{"type": "timelinelabels", "from_name": "v", "value": value}]}


def test_label_studio_counts_frames_at_its_own_rate(saved):
    task = {
        "data": {"video": "/data/upload/1/3d3ad63e-my%20salad.mp4"},
        "annotations": [studio_result(25, 48)],
        "predictions": [studio_result(1, 24)],
    }
    path = saved(json.dumps([task]), "export.json")
    with pytest.raises(AmbiguousError) as caught:
        read_labels(path)
    truth, prediction = read_labels(path, ReadOptions().answered(caught.value.option, "24")).sheets
    assert truth.video == "my salad"
    assert truth.place(VIDEO).tracks[0].segmentation[0][:2] == (30, 60)
    assert prediction.place(VIDEO).tracks[0].role is Role.PREDICTION


def test_a_label_studio_rate_below_one_is_seconds_per_frame(spans):
    task = {
        "data": {"video": "a.mp4", "rate": 0.04},
        "project": {"label_config": '<Video frameRate="$rate"/>'},
        "annotations": [studio_result(26, 50)],
    }
    assert spans(json.dumps([task]), VIDEO) == [(30, 60, "a")]


def test_label_studios_minimal_export(spans):
    task = {"video": "a.mp4", "v": [studio_result(25, 48)["result"][0]["value"]]}
    assert spans(json.dumps([task]), VIDEO, label_fps=24) == [(30, 60, "a")]


def test_epic_kitchens_uses_times_not_frame_columns(spans):
    text = (
        "narration_id,video_id,start_timestamp,stop_timestamp,start_frame,stop_frame,verb,noun\n"
        "P01_1,P01,00:00:01.00,00:00:02.00,60,120,take,plate\n"
    )
    assert spans(text, VIDEO) == [(30, 60, "take plate")]
    assert spans(text, VIDEO, label_column="verb") == [(30, 60, "take")]


def boris_project(events, videos=("a.mp4",), offset=0):
    kinds = {"s": "State event", "t": "State event", "p": "Point event"}
    observation = {
        "file": {"1": videos},
        "time offset": offset,
        "media_info": {"length": dict.fromkeys(videos, 10.0)},
        "events": [[time, subject, code, "", ""] for time, subject, code in events],
    }
    behaviors = {code: {"code": code, "type": kind} for code, kind in kinds.items()}
    return json.dumps({"observations": {"o": observation}, "behaviors_conf": behaviors})


def test_boris_subjects_with_overlapping_states_are_two_tracks(placed):
    events = [(1, "Ann", "s"), (2, "Bo", "s"), (3, "Ann", "s"), (4, "Bo", "s"), (5, "Bo", "p")]
    ann, bo = placed(boris_project(events), VIDEO).tracks
    assert (ann.name, ann.segmentation[0][:2]) == ("Ann", (30, 90))
    assert (bo.name, bo.segmentation[0][:2], bo.points) == ("Bo", (60, 120), (Point(150, "p"),))


def test_a_boris_state_that_stops_a_millisecond_early_leaves_no_gap(spans):
    # 1.016 s and 1.017 s lie on either side of the middle of frame 30.
    events = [(0, "", "s"), (1.016, "", "s"), (1.017, "", "t"), (2, "", "t")]
    assert spans(boris_project(events), VIDEO) == [(0, 31, "s"), (31, 60, "t")]


def test_boris_offsets_and_chained_videos(tmp_path):
    events = [(108, "", "s"), (112, "", "s"), (115, "", "t")]
    path = tmp_path / "study.boris.gz"
    path.write_bytes(gzip.compress(boris_project(events, ("a.mp4", "b.mp4"), 100).encode()))
    found = {
        sheet.video: [s[:3] for s in sheet.place(VIDEO).tracks[0].segmentation]
        for sheet in read_labels(path).sheets
    }
    assert found == {"a": [(240, 300, "s")], "b": [(0, 60, "s"), (150, 300, "t")]}


def test_boris_times_may_include_each_videos_creation(saved):
    project = json.loads(boris_project([(1001, "", "p"), (5002, "", "p")], ("a.mp4", "b.mp4")))
    observation = project["observations"]["o"]
    observation["media_creation_date_as_offset"] = True
    observation["media_info"]["media_creation_time"] = {"a.mp4": 1000, "b.mp4": 5000}
    sheets = read_labels(saved(json.dumps(project))).sheets
    assert [sheet.place(VIDEO).tracks[0].points[0].frame for sheet in sheets] == [30, 60]


def test_boris_gives_a_second_player_its_own_times(saved):
    project = json.loads(boris_project([(3, "", "s"), (4, "", "s")]))
    project["observations"]["o"]["file"]["2"] = ["side.mp4"]
    project["observations"]["o"]["media_info"]["offset"] = {"1": 0, "2": 2}
    (side,) = read_labels(saved(json.dumps(project))).other_cameras
    assert (side.video, side.place(VIDEO).tracks[0].segmentation[0][:2]) == ("side", (30, 60))


@pytest.mark.parametrize(("start", "tracks"), [(1, ["Posture", "Mood"]), (2, [""])])
def test_boris_categories_are_tracks_where_they_overlap(placed, start, tracks):
    text = "Behavior,Behavioral category,Behavior type,Start (s),Stop (s)\n"
    text += f"sit,Posture,STATE,0,2\nsad,Mood,STATE,{start},3\n"
    assert [track.name for track in placed(text, VIDEO).tracks] == tracks


def test_one_bad_boris_observation_spares_the_others(saved):
    text = "Observation id,Time,Behavior,Status\na,1,s,START\na,2,s,STOP\nb,2,s,STOP\n"
    good, bad = read_labels(saved(text)).sheets
    assert good.place(VIDEO).tracks[0].segmentation[0][:2] == (30, 60)
    with pytest.raises(InputError, match=r"\(b\): the STOP"):
        bad.place(VIDEO)


BENTO = "Bento annotation file\nMovie file(s): C:\\x\\a.seq\n\nAnnotation framerate: {}\n\n"
BENTO += "List of annotations:\na\n\nCh1----------\n>a\nStart\t Stop\t Duration \n{}\n"


def test_an_unpaired_boris_stop_is_refused(spans):
    with pytest.raises(InputError, match="STOP of 's' at 2 s"):
        spans("Time,Subject,Behavior,Status\n2.0,,s,STOP\n", VIDEO)


def eaf(slots, *tiers, header=""):
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{key}"' + ("/>" if time is None else f' TIME_VALUE="{time}"/>')
        for key, time in slots.items()
    )
    body = ""
    for name, *annotations in tiers:
        body += f'<TIER TIER_ID="{name}">'
        for key, *links in annotations:
            kind, attributes = "REF", f'ANNOTATION_REF="{links[0]}"'
            if len(links) == 2:
                kind, attributes = (
                    "ALIGNABLE",
                    'TIME_SLOT_REF1="{}" TIME_SLOT_REF2="{}"'.format(*links),
                )
            body += (
                f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="{key}" {attributes}>'
                f"<ANNOTATION_VALUE>{key}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
            )
        body += "</TIER>"
    return (
        f"<ANNOTATION_DOCUMENT>{header}<TIME_ORDER>{order}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>"
    )


def test_an_elan_reference_to_a_reference_has_its_ancestors_times(spans):
    tiers = [("grandchild", ("c", "b")), ("top", ("a", "t1", "t2")), ("child", ("b", "a"))]
    assert spans(eaf({"t1": 1000, "t2": 2000}, *tiers), VIDEO) == [(30, 60, k) for k in "cab"]


def test_elan_subdivisions_share_their_parents_time(spans):
    tiers = [("timed", ("a", "t1", "t2"), ("b", "t2", "t3")), ("symbolic", ("c", "b"), ("d", "b"))]
    header = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.mp4" TIME_ORIGIN="1000"/>'
    found = spans(eaf({"t1": 0, "t2": None, "t3": 4000}, *tiers, header=header), VIDEO)
    assert found == [(30, 90, "a"), (90, 150, "b"), (90, 120, "c"), (120, 150, "d")]


def test_elan_references_in_a_circle_are_refused(spans):
    with pytest.raises(InputError, match="has no times"):
        spans(eaf({}, ("x", ("a", "b")), ("y", ("b", "a"))), VIDEO)


@pytest.mark.parametrize(
    "text",
    [
        "hand\tAnn\t1000\t2000\t1000\ta\n",
        "hand\t\t1.000\t2.000\t1.000\ta\n",
        "hand\t00:00:01.000\t00:00:02.000\ta\n",
        "hand\t\t00:00:01.000\t1.0\t00:00:02.000\t2.0\t00:00:01.000\t1.0\ta\n",
        "Begin Time - msec\tEnd Time - msec\tDuration - msec\thand\n1000\t2000\t1000\ta\n",
        BENTO.format(30, "31\t60\t30"),
        BENTO.format(15, "1.06666666667\t2\t1"),
        "Time_Relative_sf;Duration_sf;Behavior;Event_Type\n1;1;a;State start\n2;0;a;State stop\n",
        "Time_Relative_hmsf,Behavior,Event_Type\n0:00:01.0,a,State start\n0:00:02,a,State stop\n",
        "time (s),behaviour,event\n1,a,start\n2,a,stop\n",
        "time (s),duration (s),label\n1,1,a\n",
        "time,a,b\n" + "".join(f"{row / 2},{int(row in (2, 3))},0\n" for row in range(8)),
        "Time,Arms,Legs\n" + "".join(f"{r / 10},{'a' * (10 <= r < 20)},\n" for r in range(30)),
        "id,start (s),end (s),label,label_name\n1,1,2,51,a\n",
        '"start_s" "end_s" "label"\n"1" 1.0 2.00 "a"\n"2" 2.5 3 NA\n',
        '{"x": {"annotations": [{"segment": [1, 2], "label": 51, "class": "a"}]}}',
        "1.000000\t2.000000\ta\n\\\t100.000000\t200.000000\n",
        "1\n00:00:01,000 --> 00:00:02,000\na\n",
        "WEBVTT\n\nNOTE b\n\ncue\n00:01.000 --> 00:02.000 align:start\n<i>a</i>\n\nNOTE c\n",
        '{"v_x": {"annotations": [{"segment": ["1.0", "2.0"], "label": "a"}]}}',
        "# CSV_HEADER = metadata_id,file_list,"
        "temporal_segment_start,temporal_segment_end,metadata\n"
        '"1_a","[""x.mp4""]",1.0,2.0,"{""Activity"":""a""}"\n',
        '# ATTRIBUTE = {"1":{"aname":"A","type":4,"options":{"0":"a"}}}\n'
        "# CSV_HEADER = metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata\n"  # noqa: E501
        '"1_a","[""x.mp4""]",0,"[1,2]","[]","{""1"":""0""}"\n',
    ],
)
def test_text_exports_are_told_by_content(saved, spans, text):
    assert spans(text, VIDEO, name="export.txt") == [(30, 60, "a")]
    assert examine(saved(text, "export.txt")).certain() is Kind.LABELS


def test_elan_text_with_a_column_per_tier_gives_a_track_each(placed):
    text = "Begin Time - msec\tEnd Time - msec\tleft\tright\n0\t1000\ta\t\n1000\t2000\tb\tc\n"
    found = {t.name: [s[:3] for s in t.segmentation] for t in placed(text, VIDEO).tracks}
    assert found == {"left": [(0, 30, "a"), (30, 60, "b")], "right": [(30, 60, "c")]}


def test_jigsaws_counts_from_one_though_it_starts_later(spans):
    assert spans("80 219 G1 \n220 280 G5 \n", VIDEO) == [(79, 219, "G1"), (219, 280, "G5")]


def test_thumos_names_its_class_in_the_file_name(saved):
    path = saved("video_test_1  1.0 2.0\nvideo_test_2  3.5 4.0\n", "HighJump_test.txt")
    first, second = read_labels(path).sheets
    assert second.video == "video_test_2"
    assert first.place(VIDEO).tracks[0].segmentation[0][:3] == (30, 60, "HighJump")


def test_feral_with_several_labels_a_frame(spans):
    content = {"class_names": {"0": "a", "1": "b"}, "labels": {"x.mp4": [[1, 0], [1, 1], [0, 0]]}}
    assert spans(json.dumps(content)) == [(0, 2, "a"), (1, 2, "b")]


def test_a_broken_cue_is_not_skipped(spans):
    text = "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:00:03,000 -> 00:00:04,000\nb\n"
    with pytest.raises(InputError, match="line 6"):
        spans(text, VIDEO)

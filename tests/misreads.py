"""Files that are easily misread, each with its right result.

The public datasets' folder has another file of each kind, under the same names.
"""

import json
import shutil
from typing import NamedTuple

import numpy as np

from tests.videos import write_barcoded


class Case(NamedTuple):
    """`files` maps names to text, or to a video's frames. `spans` are by recording."""

    files: dict
    spans: dict
    answer: str = ""
    check: object = None


def rows(header, count, row, first=0):
    return "".join(f"{line}\n" for line in [header, *map(row, range(first, count))])


def within(frame, *spans):
    return int(any(start <= frame < stop for start, stop in spans))


def boris(observations):
    codes = {code: {"code": code, "type": "State event"} for code in ("groom", "rear")}
    content = {
        name: {"file": {"1": [video]}, "events": [[t, "", code, "", ""] for t in times], **more}
        for name, (video, code, times, more) in observations.items()
    }
    return json.dumps({"behaviors_conf": codes, "observations": content})


def boris_log(source, durations, *marks):
    header = "Observation id,Source,Media duration (s),FPS,Behavior,Behavior type,Time"
    return "\n".join([header, *(f"o,{source},{durations},25,{mark}" for mark in marks)])


def row_at(project, frame):
    media = next(iter(project)).media
    step = media.timebase.steps_at(frame, media.grid(media.features.steps))
    return media.features.load()[step].tolist()


def has_four_features(project):
    assert project["m1"].media.features.width == 4


def has_the_row_of_frame_100(project):
    assert 100.5 in row_at(project, 100)


def has_both_animals_in_each_row(project):
    assert project["m1"].media.features.steps == 200
    assert {100.5, 600.5} <= set(row_at(project, 100))


def has_two_rows_a_frame(project):
    recording = project["m1"]
    labels = recording.media.on_steps(recording.segmentation(), 200).to_labels()
    assert labels == ["a"] * 100 + ["b"] * 100


def has_ten_rows_a_second(project):
    assert next(iter(project)).media.timebase.fps == 10


def has_a_call(project):
    assert project["m1"].tracks()["Truth"].points == ((225, "call", ""),)


def has_no_points(project):
    assert not project["m1"].tracks()["Truth"].points


def has_a_tier_per_category(project):
    tracks = project["v"].tracks()
    assert {name: own.segmentation.names for name, own in tracks.items()} == {
        "Posture": ["sit", "stand"],
        "Affect": ["happy", "sad"],
    }


GROOM, REAR = (10, 30, "groom"), (50, 75, "rear")
HALVES = "start_frame,stop_frame,label\n0,100,rest\n100,200,walk\n"
REST_WALK = {"m1": [(0, 100, "rest"), (100, 200, "walk")]}
SLEAP = "track,frame_idx,a.x,a.y,a.score,b.x,b.y,b.score"
OBSERVER = "Observation;Time_Relative_sf;Duration_sf;Behavior;Event_Type\n"
CREATED = {
    "media_creation_date_as_offset": True,
    "media_info": {"media_creation_time": {"m1.mp4": 1.6e9}},
}

CASES = {
    "boris-same-video-name": Case(
        {
            "siteA/clip01.mp4": 100,
            "siteB/clip01.mp4": 110,
            "study.boris": boris(
                {
                    "2": ("E:/siteB/clip01.mp4", "rear", (2, 3), {}),
                    "1": ("E:/siteA/clip01.mp4", "groom", (0.4, 1.2), {}),
                }
            ),
        },
        {"clip01": [GROOM], "siteB_clip01": [REAR]},
    ),
    "deg-no-background": Case(
        {
            "m1.mp4": 100,
            "m1_labels.csv": rows(
                ",groom,rear", 100, lambda f: f"{f},{within(f, (10, 30))},{within(f, (50, 75))}"
            ),
        },
        {"m1": [GROOM, REAR]},
    ),
    "phase-numbers": Case(
        {
            "video01.mp4": 200,
            "video01-phase.txt": rows("frame,phase", 200, lambda f: f"{f},{f // 70}"),
        },
        {"video01": [(0, 70, "0"), (70, 140, "1"), (140, 200, "2")]},
    ),
    "simba-targets": Case(
        {
            "m1.mp4": 100,
            "m1.csv": rows(
                "Ear_x,Ear_y,Ear_p,Speed,Attack,Sniffing",
                100,
                lambda f: f"{f}.5,3,0.8,2,{within(f, (10, 30))}.0,{within(f, (50, 75))}.0",
            ),
        },
        {"m1": [(10, 30, "Attack"), (50, 75, "Sniffing")]},
        "kind=both",
        has_four_features,
    ),
    "sleap-late-start": Case(
        {
            "m1.mp4": 200,
            "m1.csv": rows(SLEAP, 180, lambda f: f"t,{f},{f}.5,2,0.9,3,4,0.9", 30),
            "m1_labels.csv": HALVES,
        },
        REST_WALK,
        check=has_the_row_of_frame_100,
    ),
    "sleap-two-animals": Case(
        {
            "m1.mp4": 200,
            "m1.csv": rows(
                SLEAP,
                400,
                lambda r: f"t{r // 200},{r % 200},{r % 200 + r // 200 * 500}.5,2,1,3,4,1",
            ),
            "m1_labels.csv": HALVES,
        },
        REST_WALK,
        check=has_both_animals_in_each_row,
    ),
    "dlc-old-name": Case(
        {
            "m1.mp4": 200,
            "m1DeepCut_resnet101_boxMay5shuffle2_500.csv": rows(
                "scorer,D,D\nbodyparts,ear,ear\ncoords,x,y", 200, lambda f: f"{f},{f}.5,7"
            ),
            "m1_labels.csv": HALVES,
        },
        REST_WALK,
        check=has_the_row_of_frame_100,
    ),
    "thumos-classes": Case(
        {
            "video_test_01.mp4": 100,
            "annotation/Diving_val.txt": "video_test_01 2.0 2.4\nvideo_test_01 0.4 1.2\n",
            "annotation/HighJump_val.txt": "video_test_02 1.0 2.0\nvideo_test_01 2.6 3.2\n",
            "annotation/Ambiguous_val.txt": "video_test_01 3.4 3.8\n",
        },
        {
            "video_test_01": [
                *((10, 30, "Diving"), (50, 60, "Diving")),
                *((65, 80, "HighJump"), (85, 95, "Ambiguous")),
            ]
        },
    ),
    "thumos-one-bad-video": Case(
        {
            "video_test_01.mp4": 100,
            "video_test_02.mp4": 100,
            "Diving_test.txt": "video_test_02 9.5 11.0\nvideo_test_01 0.4 1.2\nvideo_test_01 2 3.2",
        },
        {"video_test_01": [(10, 30, "Diving"), (50, 80, "Diving")], "video_test_02": []},
    ),
    "thumos-csv": Case(
        {
            "video_test_01.mp4": 100,
            "gt.csv": "video-name,t-init,t-end,frame-rate,label-idx\n"
            "video_test_01,2,3,25,7\nvideo_test_01,0.4,1.2,25,3\n",
        },
        {"video_test_01": [(10, 30, "3"), (50, 75, "7")]},
    ),
    "elan-second-camera": Case(
        {
            "side.mp4": 100,
            "side.eaf": "<ANNOTATION_DOCUMENT>"
            '<MEDIA_DESCRIPTOR MEDIA_URL="top.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="200"/>'
            '<MEDIA_DESCRIPTOR MEDIA_URL="side.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="1000"/>'
            '<TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="1400"/>'
            '<TIME_SLOT TIME_SLOT_ID="b" TIME_VALUE="2200"/><TIER TIER_ID="arm">'
            '<ALIGNABLE_ANNOTATION ANNOTATION_ID="1" TIME_SLOT_REF1="a" TIME_SLOT_REF2="b">'
            "<ANNOTATION_VALUE>point</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>"
            "</TIER></ANNOTATION_DOCUMENT>",
        },
        {"side": [(60, 80, "point")]},
    ),
    "late-picture-mp4": Case(
        {
            "m1.mp4": {"frames": 100, "ticks": range(10, 110), "sound": True},
            "m1.csv": boris_log("player #1:m1.mp4", 4.4, "reach,START,1.4", "reach,STOP,2.4"),
        },
        {"m1": [(25, 50, "reach")]},
    ),
    "observer-short": Case(
        {
            "m1.mp4": 500,
            "log.csv": OBSERVER + "m1;0;2,4;rest;State start\nm1;2,4;5,2;walk;State start\n"
            "m1;7,6;12;groom;State start\n",
        },
        {"m1": [(0, 60, "rest"), (60, 190, "walk"), (190, 490, "groom")]},
    ),
    "observer-full": Case(
        {
            "m1.mp4": 500,
            "m1.csv": OBSERVER + "m1;0;2.4;rest;State start\nm1;2.4;0;rest;State stop\n"
            "m1;2.4;5.2;walk;State start\nm1;7.6;0;walk;State stop\nm1;9;0;call;State point\n",
        },
        {"m1": [(0, 60, "rest"), (60, 190, "walk")]},
        check=has_a_call,
    ),
    "solomon": Case(
        {
            "m1.mp4": 500,
            "m1.csv": rows(
                "Time,Zone,Behaviour",
                500,
                lambda f: f"{f / 25},,{'' if f < 272 else 'locomotion' if f < 344 else 'sniff'}",
            ),
        },
        {"m1": [(272, 344, "locomotion"), (344, 500, "sniff")]},
    ),
    "bento": Case(
        {
            "m1.mp4": 500,
            "m1.annot": "Bento annotation file\nAnnotation framerate: 25\n\nMouse----------\n"
            ">sniff\nStart\tStop\tDuration\n201\t225\t25\n301\t375\t75\n\n"
            ">chase\nStart\tStop\tDuration\n26\t50\t25\n101\t150\t50\n",
        },
        {"m1": [(25, 50, "chase"), (100, 150, "chase"), (200, 225, "sniff"), (300, 375, "sniff")]},
    ),
    "boris-chain-two-players": Case(
        {
            "a1.mp4": 100,
            "a2.mp4": 100,
            "o1.csv": boris_log(
                "player #1:a1.mp4;a2.mp4|player #2:c.mp4",
                "4;4|8",
                *("groom,START,0.4", "groom,STOP,1.2", "rear,START,3", "rear,STOP,5"),
            ),
        },
        {"a1": [GROOM, (75, 100, "rear")], "a2": [(0, 25, "rear")]},
    ),
    "boris-creation-date": Case(
        {
            "m1.mp4": 100,
            "s.boris": boris({"o": ("m1.mp4", "groom", (1.6e9 + 0.4, 1.6e9 + 1.2), CREATED)}),
        },
        {"m1": [GROOM]},
    ),
    "ids-beat-names-json": Case(
        {
            "video_test_01.mp4": 100,
            "anno.json": '{"video_test_01": {"annotations": ['
            '{"segment": [0.2, 1.2], "label": "4", "label_name": "LongJump"},'
            '{"segment": [2, 3], "label": 9, "class": "HighJump"}]}}',
        },
        {"video_test_01": [(5, 30, "LongJump"), (50, 75, "HighJump")]},
    ),
    "r-na-row": Case(
        {"m1.mp4": 100, "a.csv": '"","start","end","label"\n"1",0.4,1.2,"Rear"\n"2",3,NA,NA\n'},
        {"m1": [(10, 30, "Rear")]},
        "recording=m1",
        has_no_points,
    ),
    "assembly-30-on-60": Case(
        {"s.mp4": {"frames": 600, "fps": 60}, "s.txt": "60,150,attach wheel\n150,290,attach cabin"},
        {"s": [(120, 300, "attach wheel"), (300, 580, "attach cabin")]},
        "label_fps=30",
    ),
    "two-rows-per-frame": Case(
        {"m1.mp4": 100, "m1.npy": np.ones((200, 3)), "m1.txt": "a\n" * 50 + "b\n" * 50},
        {"m1": [(0, 50, "a"), (50, 100, "b")]},
        check=has_two_rows_a_frame,
    ),
    "sensor-late-clock": Case(
        {
            "s.csv": rows("time (ms),u,v", 80, lambda r: f"{30_000 + 100 * r},{r},0.5"),
            "s_labels.csv": "start (s),end (s),label\n31,32,shake\n",
        },
        {"s": [(10, 20, "shake")]},
    ),
    "blank-first-time": Case(
        {"first_time_blank.csv": "time,u,v\nNA,1,5\n0.1,2,5\n0.2,3,5\n0.3,4,5\n0.4,5,5\n"},
        {"first_time_blank": []},
        check=has_ten_rows_a_second,
    ),
    "boris-categories": Case(
        {
            "v.mp4": 250,
            "categories.csv": "Media file,Behavior,Behavioral category,Status,Start (s),Stop (s)\n"
            "v.mp4,sit,Posture,STATE,0,4\nv.mp4,stand,Posture,STATE,5,10\n"
            "v.mp4,happy,Affect,STATE,1,3\nv.mp4,sad,Affect,STATE,4,8\n",
        },
        {"v": [(0, 100, "sit"), (125, 250, "stand")]},
        check=has_a_tier_per_category,
    ),
}


def write_case(name, folder, public=None):
    """Write a case's own files or, from the folder `public`, copy its namesakes. List them."""
    if public:
        shutil.copytree(public / name, folder, copy_function=shutil.copyfile)
        for path in (folder, *filter(lambda own: own.is_dir(), folder.iterdir())):
            path.chmod(0o700)
    for file, content in CASES[name].files.items():
        path = folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int | dict) and not path.exists():
            details = content if isinstance(content, dict) else {"frames": content}
            write_barcoded(path, **{"fps": 25, "size": (28, 6)} | details)
        elif isinstance(content, str) and not public:
            path.write_text(content)
        elif isinstance(content, np.ndarray) and not public:
            np.save(path, content)
    return sorted(folder.iterdir())


def check_project(name, project):
    case = CASES[name]
    assert {own.name: [s[:3] for s in own.segmentation()] for own in project} == case.spans
    if case.check:
        case.check(project)

"""What a file is, and whose."""

from pathlib import Path

import numpy as np
import pytest

from casr_studio.core.errors import AmbiguousError
from casr_studio.core.timebase import Timebase
from casr_studio.formats import labels
from casr_studio.formats.detect import Kind, examine
from casr_studio.formats.events import Event
from casr_studio.formats.mapping import bundle_name
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.pairing import Recordings, recording_name
from casr_studio.formats.streams import readers
from casr_studio.formats.streams.features import open_features
from casr_studio.formats.streams.stream import Stream
from tests.timelines import drawn


def table(header, *columns):
    rows = zip(*columns, strict=True)
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


FRAMES, TIMES = range(8), [row / 10 for row in range(8)]
X, Y = [1.5, 2, 4, 3, 1, 7, 2, 2], [9, 3.5, 4, 1, 1, 0, 2, 5]
A, B = "00111000", "00000011"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (table("a,b", A, B), Kind.LABELS),
        (table("time,a,b", TIMES, A, B), Kind.LABELS),
        (table("Frame,Phase", FRAMES, "00022333"), Kind.LABELS),
        (table("frame,label,score", FRAMES, "aaabbbbb", X), Kind.LABELS),
        (table("time,x,y", TIMES, X, Y), Kind.FEATURES),
        (table("time,phase,x", TIMES, Y, X), Kind.FEATURES),
        (table("time,x,y,spare", TIMES, X, Y, "0" * 8), Kind.FEATURES),
        (table("time,value", TIMES, "55556666"), Kind.FEATURES),
        (table("frame,nose_x,nose_y", range(40), *[[""] * 30 + X + X[:2]] * 2), Kind.FEATURES),
        (table("time,x,y,activity", TIMES, X, Y, "aaabbbbb"), Kind.BOTH),
        (table("x,y,z,label", X, Y, X, "11122222"), Kind.BOTH),
        (table("cut,mix", [0.25, 0.5, 0.9, 0.2], [0.75, 0.5, 0.1, 0.8]), Kind.PROBABILITIES),
    ],
)
def test_a_table_of_numbers_is_told_by_its_columns(saved, text, kind):
    assert examine(saved(text)).certain() is kind


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        (table("nose_x,nose_y,nose_p,Attack", X, Y, X, "0" * 8), ["both", "features", "labels"]),
        (table("time,x,y,button", TIMES, X, Y, A), ["both", "features", "labels"]),
        (table("0,0", A, B), ["features", "labels"]),
        ("Call Anna\n\nBuy more tape\n", ["labels", "ignore"]),
        ("1 Call Anna\n2 Buy tape\n3 Feed mice\n", ["labels", "ignore"]),
        ("milk\neggs\nbread\n", ["labels", "ignore"]),
    ],
)
def test_what_content_cannot_decide_is_asked(saved, text, choices):
    path = saved(text, "notes.txt")
    with pytest.raises(AmbiguousError) as caught:
        examine(path).certain()
    assert (caught.value.option, list(caught.value.choices)) == ("kind", choices)
    for choice in choices:
        assert examine(path, ReadOptions().answered("kind", choice)).certain() == choice


@pytest.mark.parametrize(
    ("text", "width", "expected"),
    [
        (table(",n_x,n_y,n_p,a,b", FRAMES, X, Y, X, A, B), 3, "..aaa.bb"),
        (table("n_x,n_y,n_p,Probability_a,a", X, Y, X, TIMES, A), 3, "..aaa..."),
        (table("x,y,Phase", X, Y, "11122222"), 2, "11122222"),
        (table("x,y,Phase", X * 4, Y * 4, [""] * 30 + ["a"] * 2), 2, "." * 30 + "aa"),
        (table("time,x,y,label", [1.7e9 + t for t in TIMES], X, Y, "aaabbbbb"), 2, "aaabbbbb"),
    ],
)
def test_answers_beside_measurements_are_labels_and_no_features(saved, text, width, expected):
    path = saved(text)
    (track,) = labels.read_labels(path).sheets[0].place(Timebase.uniform(8, 10)).tracks
    assert (open_features(path).load().shape[1], drawn(track.segmentation)) == (width, expected)


def test_a_model_that_was_trained_on_every_column_still_gets_them(saved):
    path = saved(table("x,y,Phase", X, Y, "11122222"))
    assert open_features(path, width_hint=3).load().shape == (8, 3)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("test.split2.bundle", (True, 2)),
        ("myValidation.txt", (True, None)),
        ("testlist01.txt", (True, None)),
        ("trainval.split1.bundle", (False, 1)),
        ("latest.bundle", (None, None)),
        ("interval_contest.split3.bundle", (None, 3)),
    ],
)
def test_a_bundles_name_is_read_by_its_words(name, meaning):
    assert bundle_name(Path(name)) == meaning


@pytest.mark.parametrize(
    "file",
    [
        "m.1DeepCut_resnet50_mazeJan1shuffle1_1000.csv",
        "m.1DLC_HrnetW32_aJan1shuffle2_snapshot_200_el_filtered.h5",
        "m.1_DLC_3D.csv",
        "m.1_superanimal_topviewmouse_hrnetw32.h5",
        "labels.v001.000_m.1.analysis.h5",
        "m.1.mp4.predictions.012_m.1.analysis.csv",
        "m.1.mp4.predictions.analysis.h5",
        "m.1_poses.csv",
    ],
)
def test_trackers_files_pair_with_their_video(file):
    assert recording_name(Path(file)) == "m.1"


def test_videos_of_one_name_are_told_apart_by_their_folders(saved, tmp_path):
    recordings = Recordings()
    recordings.add("clip", tmp_path / "a" / "clip.mp4")
    rows = ["video,start,end,label", "D:\\B\\clip.mp4,0,1.5,y", "D:\\A\\clip.mp4,0,1.5,x"]
    path = saved("\n".join(rows))

    def paired():
        return [name for _, name in recordings.of_sheets(path, labels.read_labels(path).sheets)]

    assert paired() == [None, "clip"]
    recordings.add("b_clip", tmp_path / "b" / "clip.mp4")
    assert paired() == ["b_clip", "clip"]
    with pytest.raises(AmbiguousError, match="2 recordings"):
        recordings.of_file(tmp_path / "clip.txt")


def test_a_new_label_format_takes_one_line(saved):
    def read(source):
        is_own = source.head.startswith("NEW")
        return [source.sheet([Event(0, 2, "a")], in_seconds=False)] if is_own else None

    labels.TOLD.append(labels.Format("new", read))
    try:
        path = saved("NEW", "clip.new")
        assert (examine(path).kind, labels.read_labels(path).format) == (Kind.LABELS, "new")
    finally:
        labels.TOLD.pop()


def test_a_new_stream_format_takes_one_line(saved, monkeypatch, project):
    class Module:
        def claims(self, source):
            return source.starts_with(b"NEW")

        def read(self, source, wanted):
            return Stream(np.ones((4, 2), np.float32))

    monkeypatch.setattr(readers, "READERS", [Module(), *readers.READERS])
    path = saved("NEW", "clip.new")
    project.add(saved("a\n" * 4, "clip.txt"))
    assert project.add(path).media.features.load().shape == (4, 2)
    assert project.names == ["clip"]

"""Which recording a file's rows are of, and what they are, through importing and converting."""

import json
import shlex
import sys
from dataclasses import replace

import numpy as np
import pytest

from casr_studio.cli.terminal import remedy
from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.tracks import Role
from casr_studio.formats.detect import Kind, examine
from casr_studio.formats.labels import read_labels
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.parsing.versions import digest_of
from casr_studio.formats.streams.features import FeatureSource, open_features
from casr_studio.formats.streams.poses import read_poses
from casr_studio.workflows.convert import Conversion, convert
from casr_studio.workflows.importing.apply import add_files
from casr_studio.workflows.importing.look import look
from casr_studio.workflows.importing.plan import plan
from tests.formats.test_more_forms import (
    TRUTH,
    VIDEO,
    by_video,
    marks,
    segments_of,
    sensed,
    table,
    unseen,
)
from tests.videos import write_barcoded

POSES = "scorer,n,n,n\nbodyparts,nose,nose,nose\ncoords,x,y,likelihood\n"


def ethogram(frames):
    return table(",background,groom,rear", ((f, int(not any(marks(f))), *marks(f)) for f in frames))


@pytest.mark.parametrize(
    "text",
    [
        ethogram(range(100)),
        ethogram(range(10, 100)),
        table("frame,groom,rear", ((frame, *marks(frame)) for frame in range(100))),
        table("frame,label", ((frame, "ab"[frame // 50]) for frame in range(100))),
        json.dumps({"class_names": {"0": "a"}, "labels": {"m1.mp4": [0, 0]}}),
    ],
    ids=["DeepEthogram", "late", "marks", "classes", "FERAL"],
)
def test_a_label_per_row_has_the_role_that_its_name_gives(saved, text):
    assert read_labels(saved(text, "m1_predictions.csv")).sheets[0].role is Role.PREDICTION
    assert read_labels(saved(text, "m1_labels.csv")).sheets[0].role is Role.TRUTH


def test_deepethograms_rows_lie_at_their_index(saved, spans):
    text = ethogram(range(10, 95))

    assert [span for span in spans(text, VIDEO) if span[2] != "background"] == TRUTH
    assert unseen(read_labels(saved(text)).sheets[0]) == [(0, 10), (95, np.inf)]


@pytest.mark.parametrize(
    "text",
    ["cage 0.4 0.8\nmaze 1.4 1.6\n", "cage 0.4 0.8\nmaze 0.8 1.6\n", "cage 0.4 0.8\n"],
    ids=["apart", "meeting", "one"],
)
def test_recordings_names_tell_a_file_of_one_class(project, saved, tmp_path, text):
    videos = [write_barcoded(tmp_path / f"{name}.mp4", 60) for name in ("cage", "maze")]
    files = [saved(text, "truth/groom_val.txt"), saved("cage 1.2 1.6\n", "truth/rear_val.txt")]
    outcome = add_files(project, [*videos, *files])
    convert(tmp_path / "truth", tmp_path / "out", Conversion("table", videos))

    assert (outcome.problems, outcome.questions) == ([], [])
    assert [own.label for own in project["cage"].segmentation().without_blank()] == [
        "groom",
        "rear",
    ]
    (sheet,) = read_labels(tmp_path / "out" / "cage.csv").sheets
    assert sheet.events.labels.tolist() == ["groom", "rear"]


def test_a_file_named_after_its_recording_starts_with_labels(project, saved, tmp_path):
    project.add(write_barcoded(tmp_path / "cage.mp4", 60))
    recording = project.add(saved("groom 0.4 0.8\nrear 1.4 1.6\n", "cage.txt"))

    assert [own.label for own in recording.segmentation().without_blank()] == ["groom", "rear"]


def test_a_first_column_that_no_name_decides_raises_a_question(saved):
    path = saved("cage 2.01 4\nmaze 7 9\n", "groom.txt")
    with pytest.raises(AmbiguousError, match="labels or videos") as question:
        read_labels(path)

    as_labels, as_videos = (
        read_labels(path, ReadOptions().answered("columns", choice)).sheets
        for choice in question.value.choices
    )
    assert as_labels[0].events.labels.tolist() == ["cage", "maze"]
    assert [(own.video, *own.events.labels) for own in as_videos] == [
        ("cage", "groom"),
        ("maze", "groom"),
    ]


def test_a_first_column_of_video_files_needs_no_question(saved):
    assert list(by_video(saved("a.mp4 2.01 4\nb.mp4 6 9\n", "groom.txt"))) == ["a", "b"]


@pytest.mark.parametrize(
    ("heading", "suffix"),
    [("clip_name", ""), ("notated_path", ""), ("File path", ""), ("heard_in", ".wav")],
)
def test_a_column_of_clips_or_sounds_parts_recordings(saved, heading, suffix):
    text = f"{heading},start (s),end (s),label\na{suffix},2,4,groom\nb{suffix},6,9,rear\n"
    sheets = by_video(saved(text))

    assert [segments_of(sheets[name].place(VIDEO).tracks[0])[0] for name in "ab"] == TRUTH


def test_clips_within_a_named_video_do_not_part_it(saved):
    text = "clip_name,video_id,start (s),end (s),label\nx,7,2,4,groom\ny,7,6,9,rear\n"

    assert list(by_video(saved(text))) == ["7"]


@pytest.mark.parametrize(
    ("heading", "names"), [("video", "ab"), ("clip_name", "ab"), ("recording_id", "01")]
)
def test_measurements_of_several_videos_are_refused_with_the_cause(saved, heading, names):
    rows = ((name, row / 10, *sensed(row)) for name in names for row in range(50))

    with pytest.raises(InputError, match=f"several videos, '{names[0]}', '{names[1]}'"):
        open_features(saved(table(f"{heading},time,ax,ay", rows)))


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("video", lambda _: "a"), ("file", "{}.png".format), ("recording", lambda row: row // 25)],
)
def test_one_videos_measurements_may_have_such_a_column(saved, heading, cell):
    rows = ((cell(row), row / 10, *sensed(row)) for row in range(50))

    assert open_features(saved(table(f"{heading},time,ax,ay", rows))).steps == 50


def test_labels_beside_measurements_are_parted_by_video(saved):
    rows = ((name, *sensed(row), name.upper()) for name in "ab" for row in range(50))
    sheets = by_video(saved(table("video,ax,ay,label", rows)))

    assert [segments_of(sheets[n].place(None).tracks[0]) for n in "ab"] == [
        [(0, 50, "A")],
        [(0, 50, "B")],
    ]


def test_marks_before_measurements_raise_a_question(saved, spans):
    text = table("frame,groom,rear,ax,ay", ((f, *marks(f), *sensed(f)) for f in range(100)))

    with pytest.raises(AmbiguousError, match="'groom', 'rear', which may be labels"):
        examine(saved(text)).certain()
    assert spans(text, VIDEO, kind="both") == TRUTH
    assert [open_features(saved(text), labelled=own).width for own in (True, False)] == [2, 4]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("valid", lambda row: marks(row)[0]),
        ("TTL 1", lambda row: marks(row)[0]),
        ("spare", lambda _: 0),
        ("unit", lambda _: 1),
        ("beat", lambda row: int(row % 10 == 0)),
        ("speed", lambda row: max(0, row - 30)),
    ],
)
def test_a_logs_own_signals_raise_no_question(saved, heading, cell):
    rows = ((row / 10, cell(row), *sensed(row)) for row in range(100))

    assert examine(saved(table(f"time,{heading},ax,ay", rows))).certain() is Kind.FEATURES


def test_features_that_a_project_stored_keep_their_columns(saved):
    rows = (("ab"[f // 50], marks(f)[0], *sensed(f), marks(f)[1]) for f in range(100))
    path = saved(table("video,groom,ax,ay,rear", rows))
    stored = FeatureSource(path, 100, 3, False, labelled=True, digest=digest_of(path))

    assert stored.load().shape == (100, 3)
    assert replace(stored, width=2).load().shape == (100, 2)


def test_boriss_list_of_observations_is_left_out_with_the_reason(project, saved):
    header = "Observation id,Date,Description,Subjects,Media files/Live observation,a,b,c,d"
    rows = ((f"day {n}", "2020-01-01T10:00:00", "", "", "#1: a.mp4", n, 2, 3, 4) for n in range(5))
    outcome = add_files(project, [saved(table(header, rows))])

    assert not len(project)
    assert any("list of observations" in note for note in outcome.notes)


def test_a_table_of_text_is_no_features_for_a_few_rows_of_numbers(saved):
    rows = [(f"mouse {n}", "calm", "north", "Ana", 20 + n) for n in range(8)]
    rows += [("spare", "", "", 4, 7), ("other", "", "", 5, 9)]

    assert examine(saved(table("name,mood,room,keeper,grams", rows))).kind is not Kind.FEATURES


def elan(body, header="", media=""):
    return (
        f"<ANNOTATION_DOCUMENT><HEADER {header}>{media}</HEADER><TIME_ORDER>"
        '<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="50"/><TIME_SLOT TIME_SLOT_ID="t2" '
        'TIME_VALUE="100"/></TIME_ORDER><TIER TIER_ID="whole"><ALIGNABLE_ANNOTATION '
        'ANNOTATION_ID="a" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2"><ANNOTATION_VALUE>groom'
        f"</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></TIER>{body}</ANNOTATION_DOCUMENT>"
    )


def test_elans_sound_file_names_its_recording_without_the_suffix(saved):
    media = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///d/m1.WAV" MIME_TYPE="audio/x-wav"/>'

    assert list(by_video(saved(elan("", media=media), "a.eaf"))) == ["m1"]


def test_elans_times_may_be_frames(spans):
    assert spans(elan("", 'TIME_UNITS="PAL-frames"'), VIDEO, "a.eaf") == TRUTH[:1]


def test_elans_subdivisions_follow_their_links(saved):
    parts = "".join(
        f'<REF_ANNOTATION ANNOTATION_ID="{name}" ANNOTATION_REF="a" {link}>'
        f"<ANNOTATION_VALUE>{name}</ANNOTATION_VALUE></REF_ANNOTATION>"
        for name, link in (("tail", 'PREVIOUS_ANNOTATION="face"'), ("face", ""))
    )
    (sheet,) = read_labels(saved(elan(f'<TIER TIER_ID="parts">{parts}</TIER>'), "a.eaf")).sheets

    assert {e.label: e.start for e in sheet.events} == {"groom": 0.05, "face": 0.05, "tail": 0.075}


@pytest.mark.parametrize("rate", ["0", "0.0", "$fps", "auto"])
def test_label_studio_counts_at_24_without_a_usable_rate(spans, rate):
    value = {"ranges": [{"start": 49, "end": 96}], "timelinelabels": ["groom"]}
    task = {
        "data": {"video": "a.mp4", "fps": 0},
        "project": {"label_config": f'<Video frameRate="{rate}"/>'},
        "annotations": [{"result": [{"value": value}]}],
    }

    assert spans(json.dumps([task]), VIDEO, "a.json") == TRUTH[:1]


def test_deeplabcuts_padding_is_no_point(saved):
    poses = read_poses(saved(f"{POSES}0,3,4,0.9\n1,-1,-1,-1\n2,-1,-1,0.5\n"))

    assert np.isnan(poses.points[:, 0, 0, 0]).tolist() == [False, True, False]


def test_lightning_poses_metrics_make_no_recording(project, saved, tmp_path):
    saved(POSES + "".join(f"{row},3.5,4,0.9\n" for row in range(9)), "preds/m1.csv")
    saved(
        table(",nose,tail", ((row, *sensed(row)) for row in range(9))), "preds/m1_temporal_norm.csv"
    )
    add_files(project, [tmp_path / "preds"])

    assert project.names == ["m1"]


@pytest.mark.parametrize(
    ("text", "suggests"),
    [
        (POSES + "".join(f"{row},0.{row},0.4,0.9\n" for row in range(9)), False),
        (table("time,ax,ay", ((row / 10, *sensed(row)) for row in range(9))), False),
        (table("logit_a,logit_b", map(sensed, range(9))), True),
    ],
    ids=["poses", "sensors", "logits"],
)
def test_convert_suggests_probabilities_only_where_they_could_be(saved, tmp_path, text, suggests):
    with pytest.raises(InputError, match="taken for features") as refusal:
        convert(saved(text), tmp_path / "out.csv", Conversion())

    assert isinstance(refusal.value, AmbiguousError) is suggests


def test_the_plan_counts_one_column_and_names_a_missing_video_once(project, saved):
    log = saved(table("time,ax", ((row / 10, sensed(row)[0]) for row in range(9))), "log.csv")
    rows = [(f"{folder}/x.mp4", 2, 4, "groom") for folder in "abcd"]
    labels = saved(table("video,start (s),end (s),label", rows))
    features, waiting = plan(project, look([log, labels])).entries

    assert features.preview == "1 column"
    assert "labels x, which" in str(waiting.problems[0])


@pytest.mark.parametrize(
    ("prefix", "words"),
    [
        ("--label-column ", ["--label-column", "Low Freq (Hz)"]),
        ("--answer my file.csv:columns=", ["--answer", "my file.csv:columns=Low Freq (Hz)"]),
    ],
)
@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_a_remedy_can_be_pasted_into_a_shell(monkeypatch, platform, prefix, words):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        text = remedy(AmbiguousError("", "label_column", {"Low Freq (Hz)": "1"}), prefix)

    assert shlex.split(text)[1:3] == words

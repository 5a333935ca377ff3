"""Other tools' real files, against values read off their text."""

import csv
import json
from xml.etree import ElementTree

import pytest

from casr_studio.core.timebase import Timebase
from casr_studio.formats.detect import Kind, kind_of
from casr_studio.formats.labels import read_labels
from casr_studio.formats.options import ReadOptions

# file: rate, sheets, events in all sheets, and the first sheet's video, track and first segment.
FILES = {
    "50salads/matthewkm_rgb-01-1.txt": (30, 1, 15, None, "", (0, 603, "action_start")),
    "activitynet_json/coin_readme_entry.json": (
        10,
        1,
        2,
        "LtRSn-ntcLY",
        "",
        (600, 690, "take out the laptop CD drive"),
    ),
    "activitynet_json/thumos14_gt_6videos.json": (
        10,
        6,
        90,
        "video_test_0000896",
        "",
        (186, 248, "HighJump"),
    ),
    "audacity/crowsetta_spinetail.txt": (100, 1, 18, None, "", (10, 37, "SP")),
    "boris_aggregated/aniread_boris9_aggregated_observation2.csv": (
        25,
        2,
        18,
        "video_test_25fps_180s",
        "",
        (45, 203, "s"),
    ),
    "boris_aggregated/boris_test_export_aggregated_events_test_full_1.tsv": (
        25,
        2,
        18,
        "video_test_25fps_180s",
        "",
        (45, 203, "s"),
    ),
    "boris_project/boris10_2997fps.boris": (None, 1, 2, "n", "", (10, 20, "take")),
    "boris_project/boris_test.boris": (25, 11, 92, "video_test_25fps_360s", "offset positif", None),
    "boris_tabular/aniread_boris9_tabular_observation1.csv": (
        100,
        1,
        4,
        "video_test_25fps_360s",
        "subject1",
        (330, 775, "s"),
    ),
    "boris_tabular/boris_test_export_events_tabular.tsv": (
        100,
        1,
        4,
        "video_test_25fps_360s",
        "subject1",
        (330, 775, "s"),
    ),
    "boris_tabular/simba_boris_example.csv": (None, 1, 5, "Video10", "", (28, 41, "attack")),
    "breakfast/P03_cam01_P03_cereals.txt": (15, 1, 6, None, "", (0, 30, "SIL")),
    "cholec80/tmrnet_video78-phase.txt": (25, 1, 7, None, "", (0, 1100, "0")),
    "deepethogram/simba_deep_ethogram_labels_first180.csv": (None, 1, 19, None, "", (0, 4, "Swim")),
    "elan_eaf/chattr_test-interaction-XDS.eaf": (1000, 1, 154, None, "CHI", (1120, 1750, "0.")),
    "elan_eaf/phonfieldwork_test.eaf": (1000, 1, 14, None, "intervals", (0, 12, "intervals")),
    "elan_tab/chattr_test-interaction-XDS.txt": (1000, 1, 126, None, "CHI", (1120, 1750, "0.")),
    "elan_tab/speach_test.eaf.tsv": (
        1000,
        1,
        43,
        None,
        "Person1 (Utterance)",
        (1040, 2330, "How do you read this?"),
    ),
    "epic_kitchens/EPIC_100_validation_P01_11.csv": (
        100,
        1,
        148,
        "P01_11",
        "",
        (0, 189, "take plate"),
    ),
    "feral/feral_labels_singlelabel.json": (None, 18, 142, "synthetic_00", "", (0, 217, "eating")),
    "label_studio/mlbackend_test_timeline_labels_1.json": (
        None,
        1,
        2,
        "opossum_snow_short",
        "",
        (0, 10, "Car"),
    ),
    "subtitles/webvtt_comments.vtt": (
        10,
        1,
        3,
        None,
        "",
        (1350, 1400, "- Ta en kopp varmt te. - Det är inte varmt."),
    ),
    "subtitles/webvtt_sample.srt": (100, 1, 5, None, "", (50, 700, "Caption text #1")),
    "via3/project.json": (100, 1, 4, "scan", "4CV", (29112, 29361, "4CV")),
}


@pytest.fixture
def folder(shared):
    return shared / "data" / "label_files"


def everything(sheet, timebase=None):
    tracks = sheet.place(timebase).tracks
    found = [(t.name, *segment[:3]) for t in tracks for segment in t.segmentation]
    return sorted(found + [(t.name, at, at, label) for t in tracks for at, label, _ in t.points])


def only_sheet(path, fps=None):
    (sheet,) = read_labels(path, ReadOptions(fps=fps)).sheets
    return sheet


def test_every_file_is_listed(folder):
    assert {path.relative_to(folder).as_posix() for path in folder.glob("*/*")} == set(FILES)


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_imports(folder, name):
    fps, count, events, video, track, segment = FILES[name]
    sheets = read_labels(folder / name, ReadOptions(fps=fps)).sheets
    first = sheets[0].place(None).tracks[0]
    assert kind_of(folder / name) is Kind.LABELS
    assert (len(sheets), sum(len(everything(sheet)) for sheet in sheets)) == (count, events)
    assert (sheets[0].video, first.name) == (video, track)
    assert next((found[:3] for found in first.segmentation), None) == segment


def test_an_elan_file_and_its_text_export_agree_with_the_text(folder):
    text = folder / "elan_tab/chattr_test-interaction-XDS.txt"
    rows = csv.reader(text.read_text().splitlines(), delimiter="\t")
    expected = sorted((tier, int(a), int(b), value) for tier, _, a, b, _, value in rows)
    assert everything(only_sheet(text, 1000)) == expected
    whole = everything(only_sheet(folder / "elan_eaf/chattr_test-interaction-XDS.eaf", 1000))
    assert [event for event in whole if not event[0].endswith("-notes")] == expected


def test_elan_times_are_those_of_the_slots(folder):
    path = folder / "elan_eaf/phonfieldwork_test.eaf"
    root = ElementTree.parse(path)
    times = {
        slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) for slot in root.iter("TIME_SLOT")
    }
    expected = [
        (times[found.get("TIME_SLOT_REF1")], times[found.get("TIME_SLOT_REF2")])
        for found in root.iter("ALIGNABLE_ANNOTATION")
    ]
    assert sorted(event[1:3] for event in everything(only_sheet(path, 1000))) == sorted(expected)


def test_a_boris_project_and_its_old_and_new_exports_agree(folder):
    def second_video(name, prefix=""):
        sheets = read_labels(folder / name).sheets
        video = Timebase.uniform(8999, 25)
        found = [e for s in sheets if s.video.endswith("360s") for e in everything(s, video)]
        return [
            (e[0].removeprefix(prefix).strip(), *e[1:]) for e in found if e[0].startswith(prefix)
        ]

    project = second_video("boris_project/boris_test.boris", "observation #2")
    assert project[0] == ("", 1195, 1838, "s")  # 227.765 s to 253.49 s, after a video of 179.96 s.
    assert [second_video(name) for name in FILES if "boris_aggregated" in name] == [project] * 2


def test_epic_kitchens_rows_are_all_there(folder):
    def hundredths(text):
        hours, minutes, seconds = map(float, text.split(":"))
        return round(100 * (3600 * hours + 60 * minutes + seconds))

    path = folder / "epic_kitchens/EPIC_100_validation_P01_11.csv"
    expected = [
        (
            hundredths(r["start_timestamp"]),
            hundredths(r["stop_timestamp"]),
            f"{r['verb']} {r['noun']}",
        )
        for r in csv.DictReader(path.read_text().splitlines())
    ]
    assert sorted(event[1:] for event in everything(only_sheet(path, 100))) == sorted(expected)


def test_files_with_a_row_per_frame_match_row_by_row(folder):
    path = folder / "deepethogram/simba_deep_ethogram_labels_first180.csv"
    tracks = only_sheet(path).place(None).tracks
    for frame, row in enumerate(csv.DictReader(path.read_text().splitlines())):
        marked = {name for name, value in row.items() if name and value == "1"}
        assert {track.segmentation.label_at(frame) for track in tracks} - {None} == marked

    path = folder / "cholec80/tmrnet_video78-phase.txt"
    phases = only_sheet(path).place(None).tracks[0].segmentation.to_labels()
    assert phases[::25] == [line.split()[1] for line in path.read_text().splitlines()]

    path = folder / "feral/feral_labels_singlelabel.json"
    content = json.loads(path.read_text())
    for sheet in read_labels(path).sheets:
        names = [content["class_names"][str(i)] for i in content["labels"][f"{sheet.video}.mp4"]]
        assert sheet.place(None).tracks[0].segmentation.to_labels() == names

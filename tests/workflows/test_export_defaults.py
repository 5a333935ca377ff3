"""What an export holds when nothing is chosen, and what it says it left out."""

import csv

import numpy as np
import pytest

from casr_studio.core.errors import InputError
from casr_studio.core.tracks import Point
from casr_studio.workflows.datasets import load_dataset
from casr_studio.workflows.export import export
from tests.scenes import write_lines
from tests.videos import write_barcoded


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.fixture
def half_guessed(project, tmp_path):
    """'seen' is labelled by people, and 'guessed' only by a model."""
    for name in ("seen", "guessed"):
        np.save(tmp_path / f"{name}.npy", np.ones((3, 8), np.float32))
        project.add(tmp_path / f"{name}.npy")
        project.add(write_lines(tmp_path / "results" / f"{name}.txt", "aaaabbbb"))
    project["seen"].paint(0, 6, "a")
    return project


@pytest.fixture
def two_mice(project, tmp_path):
    project.add(write_barcoded(tmp_path / "cage.mp4", 10, fps=10))
    lines = ["start_frame,stop_frame,label,track", "0,4,groom,Black", "2,8,rear,White"]
    project.add(write_lines(tmp_path / "cage.csv", lines))
    return project


@pytest.mark.parametrize("suggestions", [False, True])
def test_a_suggestion_never_enters_a_datasets_truth(half_guessed, tmp_path, suggestions):
    result = export(half_guessed, tmp_path / "set", "dataset", suggestions=suggestions)
    assert files_in(tmp_path / "set" / "groundTruth") == ["seen.txt"]
    assert "guessed" in " ".join(result.notes)
    (example,) = load_dataset(tmp_path / "set").train
    assert example.labels.to_labels() == [*"aaaaaa", None, None]
    with pytest.raises(InputError, match="prediction cannot be"):
        export(half_guessed, tmp_path / "set", "dataset", track="results")


def test_a_table_with_suggestions_says_whose_each_row_is(half_guessed, tmp_path):
    (plain,) = export(half_guessed, tmp_path / "plain", "table").files
    assert "source" not in rows_of(plain)[0]
    export(half_guessed, tmp_path / "all", "table", suggestions=True)
    rows = rows_of(tmp_path / "all" / "seen.csv")
    assert [row["label"] for row in rows] == ["a", "b"]
    assert rows[0]["source"] != rows[1]["source"]
    assert {row["source"] for row in rows_of(tmp_path / "all" / "guessed.csv")} == {
        rows[1]["source"]
    }


@pytest.mark.parametrize("track", [(), "*", ["Black", "White"], ["White", "Black", "White"]])
def test_every_subject_is_written_once_and_by_name(two_mice, tmp_path, track):
    two_mice["cage"].paint(4, 5, "groom")
    (written,) = export(two_mice, tmp_path / "out", "table", track=track).files
    found = sorted((row["track"], row["label"], row["stop_frame"]) for row in rows_of(written))
    assert found == [("Black", "groom", "5"), ("White", "rear", "8")]


def test_the_command_keeps_every_track_that_is_named(two_mice, casr, tmp_path):
    options = ("--format", "table", "--track", "Black", "--track", "White")
    assert casr("export", two_mice.folder, "--out", tmp_path / "out", *options).returncode == 0
    assert {row["track"] for row in rows_of(tmp_path / "out" / "cage.csv")} == {"Black", "White"}


def test_a_format_of_one_track_gives_each_further_subject_a_folder(two_mice, tmp_path):
    export(two_mice, tmp_path / "out")
    assert files_in(tmp_path / "out") == ["White/cage.txt", "cage.txt"]
    lines = (tmp_path / "out" / "White" / "cage.txt").read_text().split()
    assert lines == ["background"] * 2 + ["rear"] * 6 + ["background"] * 2


def test_a_dataset_from_videos_alone_keeps_the_shortest_actions(project, tmp_path):
    recording = project.add(write_barcoded(tmp_path / "clip.mp4", 120))
    for number in range(12):
        recording.paint(10 * number, 10 * number + 1, "tap")
    recording.toggle_point(Point(5, "beep"))
    recording.done = True
    result = export(project, tmp_path / "set", "dataset")
    (example,) = load_dataset(tmp_path / "set").train
    assert example.features.steps == 40
    assert np.count_nonzero(example.labels.labels == "tap") == 12
    assert "1 point event left out" in " ".join(result.notes)


@pytest.mark.parametrize("fps", [1, 4, 7])
def test_a_slow_video_gives_a_dataset_no_class_of_its_own(project, tmp_path, fps):
    recording = project.add(write_barcoded(tmp_path / "clip.mp4", 23, fps=fps))
    recording.paint(0, 11, "a")
    recording.paint(11, 23, "b")
    export(project, tmp_path / "set", "dataset")
    assert (tmp_path / "set" / "mapping.txt").read_text().split() == ["0", "a", "1", "b"]
    assert set((tmp_path / "set" / "groundTruth" / "clip.txt").read_text().split()) == {"a", "b"}


@pytest.mark.parametrize("kind", ["frames", "ids", "table", "dataset"])
def test_what_is_left_out_does_not_linger_from_an_earlier_export(half_guessed, tmp_path, kind):
    half_guessed["guessed"].paint(0, 8, "b")
    export(half_guessed, tmp_path / "out", kind)
    export(half_guessed, tmp_path / "out", "frames" if kind == "table" else "table")
    before = files_in(tmp_path / "out")
    export(half_guessed, tmp_path / "out", kind, ["seen"])
    if kind != "dataset":
        assert files_in(tmp_path / "out") == before
    half_guessed.undo()
    export(half_guessed, tmp_path / "out", kind)
    left = [name for name in files_in(tmp_path / "out") if "guessed" in name]
    assert left == ["guessed.txt" if kind == "table" else "guessed.csv"]


def test_exporting_again_keeps_files_that_people_made_or_changed(project, tmp_path):
    recording = project.add(write_barcoded(tmp_path / "clip.mp4", 6))
    recording.paint(0, 2, "a")
    recording.paint(2, 4, "b")
    (folder,) = export(project, tmp_path / "out", "clips").files
    (folder / "clip_0-2_a.mp4").write_bytes(b"trimmed by hand")
    (folder / "clip_4-5_mine.mp4").write_bytes(b"mine")
    recording.paint(0, 4, "c")
    result = export(project, tmp_path / "out", "clips")
    assert files_in(folder) == ["clip_0-2_a.mp4", "clip_0-4_c.mp4", "clip_4-5_mine.mp4"]
    assert "changed since their export" in " ".join(result.notes)

import numpy as np
import pytest

import casr_studio
from casr_studio.core.errors import InputError, OverwriteError
from casr_studio.workflows.datasets import load_dataset
from casr_studio.workflows.export import FORMATS, export
from casr_studio.workflows.export_tracks import ALL_TRACKS
from casr_studio.workflows.project_features import fill_features
from tests.scenes import script_labels, write_dataset, write_features, write_lines
from tests.videos import write_barcoded


def test_labels_export_per_frame_and_as_a_table(project, tmp_path):
    project.add(write_barcoded(tmp_path / "clip.mp4", 5, fps=10)).paint(1, 3, "cut")
    casr_studio.export(project, tmp_path / "out")
    casr_studio.export(project, tmp_path / "out", "table")
    lines = (tmp_path / "out" / "clip.txt").read_text().split()
    assert lines == ["<unlabelled>", "cut", "cut", "<unlabelled>", "<unlabelled>"]
    header, row = (tmp_path / "out" / "clip.csv").read_text("utf-8-sig").splitlines()
    assert header == "start_frame,stop_frame,start_seconds,stop_seconds,label,unlabelled"
    assert [float(cell) for cell in row.split(",")[:4]] == [1, 3, 0.1, 0.3]


@pytest.mark.parametrize("key", FORMATS)
def test_every_format_exports_every_track(project, tmp_path, key):
    project.add(write_barcoded(tmp_path / "clip.mp4", 6))
    project.add(write_lines(tmp_path / "clip.txt", "aaabbb")).paint(0, 1, "c")
    (written,) = export(project, tmp_path / "out", key, track=ALL_TRACKS).files
    assert any(written.iterdir()) if written.is_dir() else written.stat().st_size


def test_a_video_a_few_frames_longer_shows_the_mismatch_and_exports_the_labels_it_had(
    project, tmp_path
):
    labels = script_labels(0, 100)
    project.add(write_barcoded(tmp_path / "clip.mp4", 108))
    project.add(write_features(tmp_path / "clip.npy", labels))
    recording = project.add(write_lines(tmp_path / "clip.txt", labels))
    assert "the last 8 of 108 frames have none" in recording.media.alignments()[0]
    assert export(project, tmp_path / "a").files[0].read_text().split() == labels
    recording.paint(0, 1, "x")
    assert export(project, tmp_path / "b").files[0].read_text().split() == ["x", *labels[1:]]


def test_labels_imported_at_the_feature_rate_export_unchanged(project, tmp_path):
    project.add(write_lines(tmp_path / "clip.txt", "aabbbc"))
    project.add(write_barcoded(tmp_path / "clip.mp4", 18))
    assert export(project, tmp_path / "out").files[0].read_text().split() == list("aabbbc")


def test_only_the_projects_own_untouched_exports_are_replaced_unasked(project, tmp_path):
    imported = write_lines(tmp_path / "clip.txt", "aabb")
    project.add(imported).paint(0, 1, "c")
    with pytest.raises(OverwriteError, match="imported"):
        export(project, tmp_path)
    assert imported.read_text().split() == list("aabb")

    export(project, tmp_path / "out")
    (written,) = export(project, tmp_path / "out").files
    write_lines(written, ["changed by hand"])
    with pytest.raises(OverwriteError, match="existing"):
        export(project, tmp_path / "out")
    export(project, tmp_path, overwrite=True)
    assert imported.read_text().split() == list("cabb")


def test_features_in_use_are_never_replaced(project, recording_with, tmp_path):
    recording_with("aabb")
    with pytest.raises(InputError, match=r"clip\.npy is an input"):
        export(project, tmp_path, "ids", overwrite=True)
    assert np.load(tmp_path / "clip.npy").shape == (3, 4)


def test_a_dataset_is_not_exported_over_the_one_that_was_imported(project, tmp_path):
    project.add(write_dataset(tmp_path / "data"))
    with pytest.raises(InputError, match="is an input"):
        export(project, tmp_path / "data", "dataset", overwrite=True)


def test_unreviewed_suggestions_are_counted_and_left_out_unless_asked_for(project, tmp_path):
    project.add(write_lines(tmp_path / "results" / "clip.txt", "aaaa")).paint(0, 1, "b")
    result = export(project, tmp_path / "all", suggestions=True)
    assert result.files[0].read_text().split() == list("baaa")
    assert "3 frames (75%) are included" in result.summary()
    result = export(project, tmp_path / "reviewed")
    assert "3 frames (75%) were left out" in result.summary()
    assert result.files[0].read_text().split() == ["b", *["<unlabelled>"] * 3]


def test_a_video_with_an_awkward_name_opens_extracts_exports_and_reopens(tmp_path):
    name = "Vidéo 手术 #1 50%.a"
    with casr_studio.Project.create(tmp_path / "études #1 100%.casr") as project:
        project.add(write_barcoded(tmp_path / f"{name}.mp4", 30)).paint(0, 30, "切る it")
        assert fill_features(project) == []
        export(project, tmp_path / "data", "dataset")
        (table,) = export(project, tmp_path / "out", "table").files
    with casr_studio.Project.open(project.folder) as project:
        assert project.add(table).tracks()["Truth"].segmentation[0][:3] == (0, 30, "切る it")
        assert project.names == [name]
    (example,) = load_dataset(tmp_path / "data").train
    assert example.labels.length == example.features.steps == 10


def test_the_commands_add_files_and_export_them(casr, tmp_path):
    data, folder = write_dataset(tmp_path / "data"), tmp_path / "p.casr"
    assert "has 3 recordings" in casr("add", folder, data).stderr
    assert casr("export", folder, "two", "--out", tmp_path / "out").returncode == 0
    assert (tmp_path / "out" / "two.txt").read_text().split() == script_labels(1)
    refused = casr("export", folder, "--out", data / "groundTruth")
    assert (refused.returncode, "--overwrite" in refused.stderr) == (1, True)


def test_a_dataset_replaces_no_mapping_that_was_there(project, recording_with, tmp_path):
    recording_with("aabb")
    export(project, tmp_path / "set", "dataset")
    export(project, tmp_path / "set", "dataset")
    write_lines(tmp_path / "other" / "mapping.txt", ["0 mine"])
    with pytest.raises(OverwriteError, match=r"mapping\.txt"):
        export(project, tmp_path / "other", "dataset")


def test_clips_exported_again_leave_no_stale_ones(project, tmp_path):
    recording = project.add(write_barcoded(tmp_path / "clip.mp4", 6))
    for label in ("wrong", "right"):
        recording.paint(0, 4, label)
        (folder,) = export(project, tmp_path / "out", "clips").files
    assert [path.name for path in folder.iterdir()] == ["clip_0-4_right.mp4"]

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from casr_studio import Project
from casr_studio.core.errors import DamagedError, InputError, StoreError
from casr_studio.core.files import replacing
from casr_studio.workflows.importing.attaching import missing_files, relink
from tests.scenes import write_lines
from tests.videos import write_barcoded

PAINTER = """
import sys, casr_studio
recording = casr_studio.Project.open(sys.argv[1])["clip"]
for frame in range(*map(int, sys.argv[3:])):
    recording.paint(frame, frame + 1, sys.argv[2])
    print(frame, flush=True)
"""


def painter(project, label, *frames):
    command = [sys.executable, "-c", PAINTER, project.folder, label, *map(str, frames)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_no_acknowledged_edit_is_lost_to_a_kill(project, recording_with):
    recording_with("." * 8000)
    for turn in range(8):
        with painter(project, "a", 1000 * turn, 1000 * (turn + 1), 2) as process:
            acknowledged = [int(process.stdout.readline())]
            time.sleep(0.0037 * turn)
            process.kill()
            acknowledged += map(int, process.stdout)
        with Project.open(project.folder) as reopened:
            labels = reopened["clip"].labels()
        assert {labels[frame] for frame in acknowledged} == {"a"}


def test_two_programs_editing_at_once_lose_nothing(project, recording_with):
    recording = recording_with("." * 120)
    with painter(project, "a", 0, 120, 2) as first, painter(project, "b", 1, 120, 2) as second:
        assert first.wait() == second.wait() == 0
    assert recording.labels() == list("ab" * 60)


@pytest.mark.parametrize("failure", ["max_page_count = 1", "query_only = ON"])
def test_a_write_that_fails_does_not_apply_and_work_goes_on(project, recording_with, failure):
    recording = recording_with("aa..")
    project._store.rows(f"PRAGMA {failure}")
    with pytest.raises(StoreError, match="Nothing was changed"):
        recording.paint(0, 4, "b" * 9000)
    assert (recording.labels(), project.labels.names) == (["a", "a", None, None], ["a"])

    project._store.rows("PRAGMA max_page_count = 100000")
    project._store.rows("PRAGMA query_only = OFF")
    recording.paint(2, 4, "c")
    assert recording.labels() == list("aacc")


@pytest.mark.parametrize("kept", [0, 100, 20_000, None])
def test_a_damaged_project_offers_its_last_sound_backup(tmp_path, kept):
    with Project.create(tmp_path / "p.casr") as project:
        project.add(write_lines(tmp_path / "clip.txt", "aaaa")).paint(0, 2, "b")
    file = project.folder / "project.sqlite"
    (project.folder / "backups" / "9999.sqlite").write_bytes(b"a newer backup, also damaged")
    if kept is None:
        file.unlink()
    else:
        os.truncate(file, kept)

    with pytest.raises(DamagedError, match="damaged"):
        Project.open(project.folder)
    with Project.restore(project.folder) as restored:
        assert restored["clip"].labels() == list("bbaa")
    assert kept is None or list(project.folder.glob("damaged-*project.sqlite"))


def test_backups_rotate(project, recording_with):
    recording = recording_with("." * 14)
    for frame in range(14):
        time.sleep(0.02)
        recording.paint(frame, frame + 1, "a")
        project._store.back_up(now=True)
    assert len(list((project.folder / "backups").iterdir())) == 10


def test_a_newer_format_is_refused_untouched(tmp_path):
    Project.create(tmp_path / "p.casr").close()
    file = tmp_path / "p.casr" / "project.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    with pytest.raises(StoreError, match="newer CASR Studio"):
        Project.open(file)
    assert file.read_bytes() == before


def test_creating_never_replaces_a_project(project):
    with pytest.raises(StoreError, match="already exists"):
        Project.create(project.folder)


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "study"
    (folder / "videos").mkdir(parents=True)
    with Project.create(folder / "p.casr") as project:
        project.add(write_barcoded(folder / "videos" / "clip.mp4", 10)).paint(0, 4, "a")
    return folder


def test_a_project_zipped_with_its_media_reopens_elsewhere(study, tmp_path):
    shutil.unpack_archive(shutil.make_archive(tmp_path / "study", "zip", study), tmp_path / "there")
    with Project.open(tmp_path / "there" / "p.casr") as project:
        assert project["clip"].media.video == tmp_path / "there" / "videos" / "clip.mp4"
        assert project["clip"].undo()


def test_a_project_moved_or_copied_alone_still_finds_its_media(study, tmp_path):
    shutil.move(study / "p.casr", tmp_path / "moved.casr")
    with Project.open(tmp_path / "moved.casr") as project:
        project.copy_to(tmp_path / "deep" / "copy.casr")
    with Project.open(tmp_path / "deep" / "copy.casr") as copy:
        assert not missing_files(copy)
        assert copy["clip"].labels()[:5] == [*"aaaa", None]


def test_moved_media_is_relinked_but_never_to_another_video(study, tmp_path):
    shutil.move(study / "videos", tmp_path / "archive")
    (tmp_path / "wrong").mkdir()
    write_barcoded(tmp_path / "wrong" / "clip.mp4", 12)
    with Project.open(study / "p.casr") as project:
        assert "has 12 frames" in relink(project, tmp_path / "wrong")[0]
        assert list(missing_files(project)) == ["clip"]
        assert relink(project, tmp_path / "archive") == []
        assert project["clip"].media.video == tmp_path / "archive" / "clip.mp4"


def test_a_moved_project_prefers_its_own_video_to_a_stranger_of_that_name(study, tmp_path):
    (tmp_path / "other" / "videos").mkdir(parents=True)
    write_barcoded(tmp_path / "other" / "videos" / "clip.mp4", 10, fps=10)
    shutil.move(study / "p.casr", tmp_path / "other")
    with Project.open(tmp_path / "other" / "p.casr") as project:
        assert project["clip"].media.video == study / "videos" / "clip.mp4"
        (study / "videos" / "clip.mp4").unlink()
        with pytest.raises(InputError, match="timing"):
            project.add(tmp_path / "other" / "videos" / "clip.mp4")


def test_a_damaged_header_offers_the_backup(study):
    with (study / "p.casr" / "project.sqlite").open("r+b") as file:
        file.seek(44)
        file.write(b"\x00\x00\x00\x63")
    with Project.restore(study / "p.casr") as project:
        assert project.names == ["clip"]


def test_a_run_name_cannot_lead_out_of_the_runs_folder(project):
    with pytest.raises(StoreError, match="damaged"):
        project.predictions.run_folder("retrained/..")


def test_what_is_written_reaches_the_disk_before_it_takes_its_name(project, tmp_path, monkeypatch):
    target, synced = tmp_path / "out.txt", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(target.exists()))
    with replacing(target) as draft:
        draft.write_text("whole")
    assert (synced[0], target.read_text()) == (False, "whole")
    assert project._store.value("PRAGMA fullfsync") == 1

import csv
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from casr_studio import Project
from casr_studio.cli.main import app
from casr_studio.formats.streams.features import write_features
from tests.misreads import CASES, check_project, write_case


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("name", CASES)
def test_adding_gives_each_case_its_right_result(tmp_path, case_folder, name):
    files, answer = write_case(name, tmp_path / "in", case_folder), CASES[name].answer
    if answer:
        asked = run("add", tmp_path / "asked", *files)
        assert asked.exit_code == 1
        assert answer in asked.stderr or "does not have" in asked.stderr
    done = run("add", tmp_path / "p", *files, *(["--answer", f"*.[ct]??:{answer}"] * bool(answer)))
    assert done.exit_code == 0, done.stderr
    assert ("video_test_02" in done.stderr) or name != "thumos-one-bad-video"
    with Project.open(tmp_path / "p") as project:
        check_project(name, project)


@pytest.mark.parametrize(
    "name", [n for n in CASES if n not in ("sensor-late-clock", "blank-first-time")]
)
def test_converting_agrees_with_adding(tmp_path, case_folder, name):
    write_case(name, folder := tmp_path / "in", case_folder)
    videos = [word for video in sorted(folder.rglob("*.mp4")) for word in ("--video", video)]
    more = {"assembly-30-on-60": ["--label-fps", 30], "boris-categories": ["--track", "Posture"]}
    source = folder / "annotation" if name == "thumos-classes" else folder
    run("convert", source, tmp_path / "out", "--format", "table", *videos, *more.get(name, []))
    found = {
        path.stem: [
            (int(row["start_frame"]), int(row["stop_frame"]), row["label"])
            for row in csv.DictReader(path.read_text().splitlines())
            if row["start_frame"] != row["stop_frame"]
        ]
        for path in (tmp_path / "out").iterdir()
    }
    assert found == {recording: spans for recording, spans in CASES[name].spans.items() if spans}


def test_adding_all_of_a_folders_files_passes_over_their_companions(tmp_path):
    write_features(tmp_path / "take.npy", np.arange(240.0).reshape(40, 6), steps_per_second=10)
    (tmp_path / "._take.npy").write_bytes(bytes(64))
    files = list(tmp_path.iterdir())
    assert len(files) == 3
    done = run("add", tmp_path / "p", *files)
    assert (done.exit_code, done.stderr.count("json")) == (0, 0)
    with Project.open(tmp_path / "p") as project:
        assert [recording.name for recording in project] == ["take"]


def test_a_dry_run_prints_the_plan_and_makes_nothing(tmp_path):
    files = write_case("sleap-late-start", tmp_path / "in")
    done = run("add", tmp_path / "p", *files, "--dry-run")
    header, video, poses, labels = done.stdout.splitlines()
    assert header.split()[:4] == ["File", "Taken", "for", "Recording"]
    assert "200 frames, 25 a second" in video
    assert all(word in poses for word in ("m1.csv", "Poses", "the last 20 of 200 frames have none"))
    assert "2 events: 'rest', 'walk'" in labels
    assert not (tmp_path / "p").exists()


def test_a_message_names_only_options_that_its_command_has(casr, tmp_path):
    (tmp_path / "a.txt").write_text("a\na\n")
    assert "--fps" in casr("convert", tmp_path / "a.txt", tmp_path / "a.eaf").stderr
    old = Path(__file__).parents[1] / "fixtures" / "format-1"
    (model,) = (old / "study.casr" / "runs").iterdir()
    said = casr("predict", model, old / "one.npy", "--out", tmp_path, "--format", "elan").stderr
    assert "such as table" in said
    assert "--fps" not in said

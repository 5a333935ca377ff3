import json
import re
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from casr_studio.cli.convert import convert
from casr_studio.core.errors import AmbiguousError, InputError, OverwriteError
from casr_studio.formats.labels import WRITERS
from casr_studio.formats.options import ReadOptions
from tests.videos import write_barcoded

app = typer.Typer(rich_markup_mode=None)
app.command()(convert)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Save files in a new folder, convert there, and return standard error."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, files=None):
        for name, text in (files or {}).items():
            Path(name).write_text(text, "utf-8")
        result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
        assert (result.exit_code, result.stdout) == (0, "")
        return result.stderr

    return invoke


def lines(name):
    return Path(name).read_text("utf-8-sig").splitlines()


def test_times_land_on_a_variable_rate_videos_frames(run):
    video = "Vidéo 手术 #1 50%.a.mp4"
    write_barcoded(Path(video), 6, 10, ticks=[0, 1, 2, 7, 8, 9])
    run("in.csv", "out.txt", "--video", video, files={"in.csv": "start,end,label\n0.2,0.8,a\n"})
    assert [line == "a" for line in lines("out.txt")] == [False, False, True, True, False, False]
    for key in ("elan", "via", "boris", "label-studio"):
        run("out.txt", "there.x", "--format", key, "--video", video)
        run("there.x", "back.txt", "--video", video)
        assert lines("back.txt") == lines("out.txt")


def test_labels_a_few_frames_short_keep_their_length_and_say_so(run):
    write_barcoded(Path("a.mp4"), 108)
    said = run("a.txt", "out.txt", "--video", "a.mp4", files={"a.txt": "x\n" * 100})
    assert len(lines("out.txt")) == 100
    assert "the last 8 of 108 frames have none" in said


def test_labels_at_the_feature_rate_go_to_the_frames(run):
    run("a.txt", "out.txt", "--frames", "8", files={"a.txt": "x\nx\ny\ny\n"})
    assert lines("out.txt") == list("xxxxyyyy")
    run("a.txt", "out.txt", "--label-fps", "2", "--fps", "3")
    assert lines("out.txt") == list("xxxyyy")


def test_losses_are_reported_and_a_track_can_be_chosen(run):
    table = "start_frame,stop_frame,label,track\n0,10,A,one\n5,15,B,two\n"
    assert "5 frames had several labels" in run("in.csv", "out.txt", files={"in.csv": table})
    run("in.csv", "out.txt", "--track", "two", "--frames", "16")
    assert lines("out.txt").count("B") == 10
    with pytest.raises(InputError, match="Did you mean 'two'"):
        run("in.csv", "out.txt", "--track", "twoo")


def test_blank_unseen_and_suggested_frames_stay_apart(run):
    table = [
        "start_frame,stop_frame,start_seconds,stop_seconds,label,source,unlabelled",
        "0,1,,,a,person,",
        "2,3,,,b,model,[3 to 4)",
    ]
    assert "suggestions were left out" in run(
        "in.csv", "out.txt", files={"in.csv": "\n".join(table)}
    )
    assert lines("out.txt") == ["a", "background", "<unlabelled>", "<unlabelled>"]
    run("in.csv", "out.csv")
    assert lines("out.csv") == table


@pytest.mark.parametrize(
    "text", ["time,x,y\n0,1.5,2\n0.1,2.5,3\n0.2,1,7\n", "Call Anna\nBuy tape\n"]
)
def test_what_adding_would_not_take_for_labels_is_not_converted(run, text):
    with pytest.raises(InputError, match=r"taken for features|someone's notes"):
        run("in.txt", "out.csv", files={"in.txt": text})


def test_our_table_carries_its_rate(run):
    run("a.txt", "a.csv", "--fps", "30000/1001", files={"a.txt": "x\n" * 20 + "y\n" * 10})
    run("a.csv", "a.srt")
    assert "00:00:00,667 --> 00:00:01,001" in lines("a.srt")


def test_a_file_of_many_videos_goes_to_each(run):
    videos = {
        name: {"annotations": [{"segment": [0, 0.2], "label": name}]} for name in ("a", "../b")
    }
    run("all.json", "out.txt", "--fps", "10", files={"all.json": json.dumps({"database": videos})})
    assert (lines("out/a.txt"), lines("out/b.txt")) == (["a"] * 2, ["../b"] * 2)
    write_barcoded(Path("v_a.mp4"), 5, 10)
    assert "no video given: 'b'" in run("all.json", "one.txt", "--video", "v_a.mp4")
    assert len(lines("one.txt")) == 5
    with pytest.raises(InputError, match="matches none"):
        run("all.json", "none.txt", "--video", str(Path("v_a.mp4").rename("c.mp4")))


def test_a_folder_shares_its_class_ids_and_twins_can_merge(run):
    Path("in").mkdir()
    files = {"in/a.txt": "pour\ncut\n", "in/b.txt": "Cut\nCut\n"}
    assert "--merge-similar" in run("in", "out", "--format", "ids", files=files)
    run("in", "out", "--format", "ids", "--merge-similar")
    assert (np.load("out/a.npy").tolist(), np.load("out/b.npy").tolist()) == ([0, 1], [1, 1])


def test_probabilities_can_be_decoded(run):
    x, y, slip = [0.9, 0.1], [0.1, 0.9], [0.49, 0.51]
    probabilities = np.repeat([x, y] * 4 + [x, slip, x], [50] * 8 + [25, 1, 25], axis=0)
    np.save("a.npy", probabilities)
    run("a.npy", "raw.txt", files={"mapping.txt": "0 x\n1 y\n"})
    run("a.npy", "decoded.txt", "--decode")
    assert (lines("raw.txt").count("y"), lines("decoded.txt").count("y")) == (201, 200)
    with pytest.raises(InputError, match="no class probabilities"):
        run("raw.txt", "again.txt", "--decode")


def test_an_input_is_never_overwritten(run):
    for source, out in (("a.txt", "a.txt"), (".", ".")):
        with pytest.raises(InputError, match="never overwritten"):
            run(source, out, "--format", "frames", files={"a.txt": "x \nx\n"})
    assert lines("a.txt") == ["x ", "x"]


@pytest.mark.parametrize("theirs", ["out.npy", "out.mapping.txt"])
def test_only_an_earlier_conversion_is_replaced_unasked(run, theirs):
    Path("in.txt").write_text("a\na\nb\nb\n")
    run("in.txt", "out.npy")
    run("in.txt", "out.npy")
    Path(theirs).write_text("Someone's own")
    with pytest.raises(OverwriteError, match=theirs):
        run("in.txt", "out.npy")
    assert Path(theirs).read_text() == "Someone's own"
    run("in.txt", "out.npy", "--overwrite")
    assert lines("out.mapping.txt") == ["0 a", "1 b"]


def test_an_ambiguity_names_the_option_that_settles_it(run):
    with pytest.raises(AmbiguousError) as caught:
        run("in.csv", "out.txt", "--fps", "2", files={"in.csv": "start,end,label\n0,3,a\n"})
    assert not Path("out.txt").exists()
    run("in.csv", "out.txt", "--fps", "2", f"--{caught.value.option}", "seconds")
    assert lines("out.txt") == ["a"] * 6


def test_the_help_names_every_format_and_answer():
    text = re.sub(r"-\s+", "-", CliRunner().invoke(app, ["--help"]).stdout)
    assert all(key in text for key in WRITERS)
    assert all(f"--{option.replace('_', '-')}" in text for option in vars(ReadOptions()))

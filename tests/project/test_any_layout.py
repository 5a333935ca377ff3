"""Known labels and streams, written in many ways, come back or raise a question."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest

from casr_studio import Project
from casr_studio.workflows.importing.apply import add_files
from tests.videos import write_barcoded

FRAMES = 120
SEEDS = range(30)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Videos by their rate, and by how many frames late their first picture is."""
    folder = tmp_path_factory.mktemp("videos")
    return {
        (fps, late): write_barcoded(
            folder / f"{fps}-{late}.mp4",
            FRAMES,
            fps,
            size=(28, 6),
            ticks=range(late, late + FRAMES),
            sound=bool(late),
        )
        for fps in (10, 25, 30)
        for late in (0, 5)
    }


class Scene:
    def __init__(self, seed, folder, videos):
        self.random, self.folder, self._videos = np.random.default_rng(seed), folder, videos
        self.fps, self.late = self.pick(list(videos))
        self.separator = self.pick(",;\t")

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def video(self, name="m1.mp4"):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(self._videos[self.fps, self.late], path)

    def spans(self, labels=("groom", "rear", "sniff")):
        edges = np.sort(self.random.choice(np.arange(2, FRAMES - 2, 3), 7, replace=False)).tolist()
        spans = [(a, b, labels[i % len(labels)]) for i, (a, b) in enumerate(pairwise(edges))]
        return [span for index, span in enumerate(spans) if index < 3 or self.random.random() < 0.6]

    def seconds(self, frame):
        return round((frame + self.late) / self.fps, 3)

    def table(self, name, header, rows):
        lines = [self.separator.join(map(str, row)) for row in [header, *rows]]
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.pick(["\n", "\r\n"]).join(lines) + "\n", newline="")
        return path

    def added(self, answers=None):
        """Import the folder, giving those of the answers that are asked for."""
        project = Project.create(self.folder.parent / "p.casr")
        files = sorted(self.folder.iterdir())
        outcome = add_files(project, self.random.permutation(files))
        while outcome.questions:
            assert not outcome.problems
            asked = [(request, error.option) for request, error in outcome.questions]
            outcome = add_files(project, [own.answered(o, (answers or {})[o]) for own, o in asked])
        assert not outcome.problems
        return project


@pytest.fixture(params=SEEDS)
def scene(request, tmp_path, videos):
    return Scene(request.param, tmp_path / "in", videos)


def spans_of(recording):
    return [segment[:3] for segment in recording.segmentation()]


def label_at(spans, frame):
    return next((label for start, stop, label in spans if start <= frame < stop), "")


def test_what_a_file_is(scene):
    scene.video()
    spans, measured = scene.spans(), scene.pick([0, 0, 2, 5])
    clock = scene.pick([None, "", "frame", "Time (s)"])
    as_marks = scene.pick([True, False])
    names = (
        ["groom", "rear", "sniff"] if as_marks else [scene.pick(["label", "Behaviour", "Phase"])]
    )
    clock = clock if as_marks or measured or clock else "frame"
    values = scene.random.normal(size=(FRAMES, measured)).round(3)

    def row(frame):
        label = label_at(spans, frame)
        when = [] if clock is None else [scene.seconds(frame) if "Time" in clock else frame]
        return [*when, *values[frame], *([int(label == n) for n in names] if as_marks else [label])]

    header = [*([] if clock is None else [clock]), *(f"f{n}" for n in range(measured)), *names]
    scene.table("m1.csv", header, map(row, range(FRAMES)))
    with scene.added({"kind": "both"}) as project:
        assert spans_of(project["m1"]) == spans
        features = project["m1"].media.features
        assert np.allclose(features.load(), values) if measured else features is None


def test_whose_it_is(scene):
    name = scene.pick(["clip", "Clip 01", "a.b", "trial_labels"])
    folders = scene.random.permutation(["north", "south/day1", "south/day2"])[: scene.pick([2, 3])]
    expected = {scene.video(f"{own}/{name}.mp4"): scene.spans() for own in folders}
    header, layout = ["start (s)", "end (s)", "label"], scene.pick(["beside", "mirrored", "one"])
    rows = []
    for own, spans in zip(folders, expected.values(), strict=True):
        timed = [[scene.seconds(start), scene.seconds(stop), label] for start, stop, label in spans]
        if layout == "one":
            path = scene.pick(["", "/old/place/", "D:\\films\\"]) + f"{own}/{name}.mp4"
            rows += [[path, *row] for row in timed]
        else:
            file = f"{name}{scene.pick(['', '_gt'])}.csv" if "labels" not in name else f"{name}.csv"
            scene.table(f"{'notes/' * (layout == 'mirrored')}{own}/{file}", header, timed)
    if rows:
        scene.table("all.csv", ["video", *header], scene.random.permutation(rows))
    with scene.added() as project:
        assert {own.media.video: spans_of(own) for own in project} == expected


def test_when_a_stream_is(scene):
    scene.video()
    first, last = scene.pick([0, 3, 17, 40]), scene.pick([FRAMES, FRAMES - 9, 70])
    layout, each = scene.pick(["poses", "frames", "times"]), scene.pick([1, 2, 4])
    if layout == "times":
        unit, scale = scene.pick([("time", 1), ("Time (ms)", 1000), ("seconds", 1)])
        frames = np.arange(first * each, last * each) / each
        rows = [[round((f + scene.late) / scene.fps * scale, 5), f, 0.5] for f in frames]
        scene.table("m1.csv", [unit, "u", "v"], rows)
    else:
        stride = each if layout == "frames" else 1
        frames = range(first // stride * stride, last, stride)
        header = (
            ["frame", "u", "v"] if layout == "frames" else ["frame_idx", "a.x", "a.y", "b.x", "b.y"]
        )
        rows = [[f, f, *[0.5] * (len(header) - 2)] for f in frames if f != 52]
        scene.table("m1.csv", header, rows)
    with scene.added() as project:
        media = project["m1"].media
        asked = np.arange(first, last - 4)
        steps = media.timebase.steps_at(asked, media.grid(media.features.steps))
        error = media.features.load()[steps, 0] - asked
        assert abs(error).max() < (each if layout == "frames" else 1)


def test_when_labels_are(scene):
    scene.video("side.mp4")
    spans, offset, created = scene.spans(), scene.pick([0, 2.5, -1.25]), scene.pick([0, 1.7e9])
    player = scene.pick(["1", "2"])
    lag = scene.pick([0, 0.75]) * (player == "2")
    events = [
        [scene.seconds(frame) + offset + created + lag, "", label, "", ""]
        for start, stop, label in spans
        for frame in (start, stop)
    ]
    files = {"1": ["top.mp4"], player: ["side.mp4"]}
    observation = {
        "file": files,
        "events": events,
        "time offset": offset,
        "media_creation_date_as_offset": bool(created),
        "media_info": {"offset": {player: lag}, "media_creation_time": {files["1"][0]: created}},
    }
    codes = {label: {"code": label, "type": "State event"} for *_, label in spans}
    content = {"behaviors_conf": codes, "observations": {"o": observation}}
    (scene.folder / "study.boris").write_text(json.dumps(content))
    with scene.added() as project:
        assert spans_of(project["side"]) == spans


def test_which_column(scene):
    scene.video()
    spans, lasts = scene.spans(), scene.pick([True, False])
    known = scene.pick([True, True, False])
    second = scene.pick(["duration", "Length (s)"] if lasts else ["end", "Offset"])
    header = [scene.pick(["start", "Onset", "from"]), second, scene.pick(["class_name", "type"])]
    rows = [
        [scene.seconds(a), round(scene.seconds(b) - lasts * scene.seconds(a), 3), label]
        for a, b, label in spans
    ]
    if known:
        header += ["label_id", "remark"]
        rows = [[*row, ord(row[2][0]), scene.pick(["NA", "ok"])] for row in rows]
        rows += [[1, "NA", "NA", "NA", "NA"]] * scene.pick([0, 1])
        order = scene.random.permutation(5)
        header, *rows = ([row[column] for column in order] for row in [header, *rows])
    scene.table("m1.csv", header if known else ["Anfang", "Zeit", "Was"], rows)
    answers = {"columns": f"start,{'duration' if lasts else 'end'},label", "unit": "seconds"}
    with scene.added(answers) as project:
        assert spans_of(project["m1"]) == spans
        assert not project["m1"].tracks()["Truth"].points


def test_a_message_blames_the_row_that_is_wrong_and_its_remedy_works(scene):
    scene.video()
    spans = scene.spans()
    rows = [[scene.seconds(start), scene.seconds(stop), label] for start, stop, label in spans]
    broken, wrong = [list(row) for row in rows], scene.random.integers(len(rows))
    broken[wrong][scene.pick([0, 1])] = scene.pick(["soon", "1.2.3", "#REF!"])
    header = scene.pick([["start (s)", "end (s)", "label"], ["Begin", "Stop", "Behavior"]])
    path = scene.table("m1.csv", header, broken)
    with Project.create(scene.folder.parent / "first.casr") as project:
        (problem,) = add_files(project, [scene.folder]).problems
    assert f"{path.name}, line {wrong + 2}:" in str(problem)
    scene.table("m1.csv", header, rows)
    with scene.added({"unit": "seconds"}) as project:
        assert spans_of(project["m1"]) == spans

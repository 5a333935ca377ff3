"""Every part of the program means the same by people's labels, and by what a model has seen."""

import shutil

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from casr_studio import Project
from casr_studio.analysis.scores import count
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import BACKBONE, CASR, CORRECTIONS, Role
from casr_studio.figures.catalogue import FIGURES
from casr_studio.figures.data import Subject
from casr_studio.formats.labels import WRITERS, read_labels
from casr_studio.gui.state.session import Session
from casr_studio.project import track_list
from casr_studio.workflows.export import export
from casr_studio.workflows.figures import project_figure_data
from casr_studio.workflows.project_examples import project_examples
from casr_studio.workflows.project_scores import project_counts
from casr_studio.workflows.train import train_project
from tests.editing import accept, last_step, release
from tests.scenes import SCRIPT, script_labels, write_features, write_lines
from tests.videos import write_barcoded

FRAMES = 120
NAMES = ("trained", "held_out", "new")
spans = st.tuples(st.integers(0, FRAMES - 1), st.integers(1, 50)).map(
    lambda pair: (pair[0], min(FRAMES, sum(pair)))
)
steps = st.tuples(
    st.sampled_from(NAMES),
    st.sampled_from(
        ["paint"] * 3 + ["clear", "accept", "release", "done", "start", "hide", "undo"]
    ),
    spans,
    st.sampled_from([*SCRIPT, "other"]),
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agreement")
    with Project.create(folder / "p.casr") as project:
        for seed, name in enumerate(NAMES):
            project.add(write_barcoded(folder / f"{name}.mp4", FRAMES, fps=10))
            project.add(write_features(folder / f"{name}.npy", script_labels(seed), seed))
            if name != "new":
                project.add(write_lines(folder / f"{name}.txt", script_labels(seed)))
        project["held_out"].test = True
    train_project(project.folder, {"epochs": 4})
    return project.folder


class Expected:
    """People's labels as plain lists, kept without the program's help."""

    def __init__(self):
        self.truth = dict(zip(NAMES, [*map(script_labels, (0, 1)), [None] * FRAMES], strict=True))
        self.states = [({name: [None] * FRAMES for name in NAMES}, frozenset())]

    def change(self, name, start=0, labels=(), toggle_done=False):
        reviewed, done = self.states[-1]
        changed = [*reviewed[name][:start], *labels, *reviewed[name][start + len(labels) :]]
        self.states.append(({**reviewed, name: changed}, done ^ {name} if toggle_done else done))

    def people(self, name):
        reviewed, done = self.states[-1]
        layers = zip(reviewed[name], self.truth[name], strict=True)
        labels = [true if label is None else label for label, true in layers]
        return [BLANK if label is None and name in done else label for label in labels]


def apply(project, expected, name, kind, span, label):
    recording, (start, stop), before = project[name], span, last_step(project)
    shown = recording.corrections().shown.to_labels()[start:stop]
    labels = {"paint": [label], "clear": [BLANK], "release": [None]}.get(kind, []) * len(shown)
    match kind:
        case "paint" | "clear":
            recording.paint(start, stop, label if kind == "paint" else None)
        case "accept":
            accept(recording, start, stop)
            labels = [BLANK if label is None else label for label in shown]
        case "release":
            release(recording, start, stop)
        case "done":
            recording.done = not recording.done
        case "start":
            track_list.start_from(recording, CASR)
        case "hide":
            track_list.toggle_suggestions(recording)
        case "undo" if len(expected.states) > 1:
            project.undo()
            expected.states.pop()
    if kind != "undo" and last_step(project) != before:
        expected.change(name, start, labels, kind == "done")


def actions_in(labels):
    return [None if label in (BLANK, BACKGROUND) else label for label in labels]


def check_exports(project, people, out):
    for key, writer in WRITERS.items():
        for path in export(project, out / key, key).files:
            name, timebase = path.name.removesuffix(writer.suffix), project["new"].media.timebase
            if not any(people[name]):
                continue  # Nothing happens in it, so there is nothing to read back.
            (track,) = read_labels(path).sheets[0].place(timebase).tracks
            assert actions_in(track.segmentation.to_labels()) == actions_in(people[name]), key
    export(project, out / "set", "dataset")
    written = {p.stem: p.read_text().split() for p in (out / "set" / "groundTruth").iterdir()}
    words = {None: "<unlabelled>", BLANK: BACKGROUND}
    assert written == {
        name: [words.get(label, label) for label in labels]
        for name, labels in people.items()
        if set(labels) != {None}
    }


@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(steps, min_size=3, max_size=12))
def test_everything_agrees_after_any_edits(original, qtbot, tmp_path, walk):
    shutil.rmtree(tmp_path / "try", ignore_errors=True)
    with Project.open(original) as project:
        project.copy_to(tmp_path / "try" / "p.casr")
    project, expected, session = Project.open(tmp_path / "try" / "p.casr"), Expected(), Session()
    try:
        for step in walk:
            apply(project, expected, *step)
        people = {name: expected.people(name) for name in NAMES}
        examples = project_examples(project)
        learned = {e.name: e.labels for e in (*examples.training_set.examples, *examples.test)}
        session.set_project(project)
        export(project, tmp_path / "try" / "lanes", suggestions=True)
        unseen = 0
        for name, labels in people.items():
            truth = Segmentation.from_labels(labels)
            assert project[name].people().to_labels() == labels
            assert project.summaries(name)[0].progress == truth.labelled_frames / FRAMES
            assert learned.get(name, truth).to_labels() == labels
            assert (name in learned) == bool(len(truth))

            drawn = project_figure_data(project, name).recording
            if len(truth):
                assert actions_in(drawn.tracks[drawn.truth].to_labels()) == actions_in(labels)
            assert set(drawn.seen) == ({BACKBONE, CASR} if name == "trained" else set())
            unseen += truth.labelled_frames * (name != "trained")

            session.show_recording(name)
            qtbot.waitUntil(lambda: session.idle)
            lane = session.lane(CORRECTIONS)
            if not session.corrections.track.filling.hides_truth:
                assert lane.segmentation.restricted(lane.settled).to_labels() == labels
            if len(lane.segmentation):
                lines = (tmp_path / "try" / "lanes" / f"{name}.txt").read_text().split()
                words = {None: "<unlabelled>", BLANK: BACKGROUND}
                assert lines == [words.get(own, own) for own in lane.segmentation.to_labels()]
            for lane in (own for own in session.lanes if own.role is Role.PREDICTION):
                assert lane.seen == (name == "trained")
                assert lane.counts == (count(lane.segmentation, truth) if len(truth) else None)
        assert [counts.frames for counts in project_counts(project).values()] == [unseen] * 2
        check_exports(project, people, tmp_path / "try")
    finally:
        session.shutdown()


def test_every_figure_takes_blank_frames(original, tmp_path):
    with Project.open(original) as project:
        project.copy_to(tmp_path / "p.casr")
    with Project.open(tmp_path / "p.casr") as project:
        project["held_out"].paint(10, 50, None)
        subject = Subject(project_figure_data(project, "held_out"))
        for kind in FIGURES.values():
            assert b"<svg" in kind.render(subject, "svg"), kind

import csv
from dataclasses import replace

import numpy as np
import pytest

from casr_studio import Project
from casr_studio.analysis.prediction import Prediction
from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Exposure, Origin
from casr_studio.figures.catalogue import FIGURES
from casr_studio.figures.data import FigureData, Labelled, MissingError, Subject
from casr_studio.learning.recipes import make_recipe
from casr_studio.workflows.dataset_figures import dataset_figure_data
from casr_studio.workflows.datasets import load_dataset
from casr_studio.workflows.feature_loaders import feature_loaders
from casr_studio.workflows.figures import export_figure, project_figure_data
from tests.timelines import timeline
from tests.workflows.tiny_datasets import write_dataset

AWKWARD = r"_$\frac{<b>$"


def recording(name="v", seen=(), **tracks):
    tracks = {title: timeline(text).renamed({"c": AWKWARD}) for title, text in tracks.items()}
    truth = "Truth" if "Truth" in tracks else ""
    predictions = tuple(title for title in tracks if title != "Truth")
    return Labelled(name, Timebase.uniform(8, 2), tracks, truth, predictions, seen)


def data_of(*recordings, **more):
    return FigureData(
        recordings[0], {"b": "#0072b2", "a": "#e69f00"}, "all", lambda _: recordings, **more
    )


@pytest.fixture
def data():
    return data_of(
        recording(Truth="aabbccc.", Backbone="aaabbc..", CASR="aabbbccc"),
        recording("w", {"CASR"}, Truth="aaaabbbb", CASR="aaaabbbb"),
        features={"Input": lambda: (np.eye(3), np.array([0, 2, 4, 6]))},
        adjacency=lambda: (np.full((2, 2), 0.5), 1 - np.eye(2)),
        usual=lambda _: {("a", "b"): 1},
    )


@pytest.mark.parametrize("key", FIGURES)
def test_every_figure_draws_and_keeps_labels_as_text(data, key):
    svg = FIGURES[key].render(Subject(data, whole_collection=True), "svg").decode()

    expected = {"adjacency": "mean squared error 0.250", "agreement": "Truth and CASR"}
    assert expected.get(key, r"_$\frac{&lt;b&gt;$") in svg


@pytest.mark.parametrize("key", FIGURES)
def test_every_figure_says_what_it_lacks(key):
    with pytest.raises(MissingError, match=r"\. [A-Z]"):
        FIGURES[key].render(Subject(data_of(recording())), "svg")


def test_hundreds_of_labels_are_cut_down_to_fit():
    track = Segmentation.from_classes(np.arange(3000) % 300, [f"label {i}" for i in range(300)])
    subject = Subject(data_of(Labelled("v", Timebase(3000), {"Truth": track}, "Truth")))

    assert b"50 commonest of 300 labels" in FIGURES["transitions"].render(subject, "svg")
    assert b"and 252 more" in FIGURES["timelines"].render(subject, "svg")


def test_totals_leave_out_recordings_that_a_run_trained_on(data):
    rows = FIGURES["confusion"].table(Subject(data, "CASR", whole_collection=True))

    assert sum(row[-1] for row in rows[1:]) == 7


def test_tables_cover_the_project_and_each_recording(data, tmp_path):
    export_figure(FIGURES["time-budget"], Subject(data, whole_collection=True), tmp_path / "t.csv")

    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert rows[1] == ["(all)", "b", "2", "6", "3.0", "40.0", "3.0", "1.5"]
    assert [row[0] for row in rows[4:]] == list("vvvww")


@pytest.mark.parametrize(("name", "mark"), [("f.PNG", b"\x89PNG"), ("f.pdf", b"%PDF")])
def test_the_suffix_chooses_the_format(data, tmp_path, name, mark):
    export_figure(FIGURES["timelines"], Subject(data, frames=(2, 6)), tmp_path / name)

    assert (tmp_path / name).read_bytes().startswith(mark)


@pytest.mark.parametrize(
    ("name", "choice", "message"),
    [
        ("f.csv", {}, "needs one of these suffixes"),
        ("f.png", {"frames": (2, 9)}, "which has 8"),
        ("f.png", {"track": "Truht"}, "Did you mean 'Truth'"),
    ],
)
def test_wrong_choices_are_refused(data, tmp_path, name, choice, message):
    with pytest.raises(InputError, match=message):
        export_figure(FIGURES["causal-graph"], replace(Subject(data), **choice), tmp_path / name)

    assert not (tmp_path / name).exists()


def test_statistics_of_a_project_follow_its_corrections(casr, tmp_path):
    dataset = write_dataset(tmp_path / "toy")
    with Project.create(tmp_path / "p.casr") as project:
        for name in ("features/v1.npy", "features/v2.npy", "groundTruth/v1.txt"):
            project.add(dataset / name)
        project["v1"].paint(0, 3, "peel")
        data = project_figure_data(project, "v1")

    rows = FIGURES["time-budget"].table(Subject(data, whole_collection=True))
    done = casr("plot", tmp_path / "p.casr", "--figure", "agreement", "--out", tmp_path)

    assert ["v1", "peel", 1, 3] in [row[:4] for row in rows]
    assert data.features["Input"]()[1][-1] == data.recording.timebase.frames
    assert done.returncode == 0, done.stderr
    assert "Corrections" in (tmp_path / "v1-agreement.csv").read_text()


def test_a_projects_prediction_brings_its_hidden_features_and_adjacency(tmp_path):
    np.save(tmp_path / "v.npy", np.random.default_rng(0).normal(size=(3, 8)))
    raw, hidden = timeline("aaaabbbb"), np.eye(4, dtype=np.float16)
    prediction = Prediction(("a", "b"), np.full((8, 2), 0.5, np.float32), raw, hidden)
    with Project.create(tmp_path / "p.casr") as project:
        ids, origin = project.labels.ids("ab"), Origin(run="run", exposure=Exposure.TRAINED)
        prediction = replace(prediction, uses_decoder=False)
        track = project.predictions.track_for("CASR", prediction, ids, origin, (hidden, hidden))
        project.predictions.add(project.add(tmp_path / "v.npy"), track)

        data = project_figure_data(project, "v")
        assert feature_loaders(project, project["v"]) == data.features

    assert data.features["CASR"]()[1].tolist() == [0, 2, 4, 6, 8]
    assert data.adjacency()[0].shape == (4, 4)
    assert data.recording.seen == {"CASR"}


def test_runs_give_a_datasets_figures_their_tracks_and_features(tmp_path):
    from casr_studio.learning.training import train

    dataset, runs = write_dataset(tmp_path / "toy"), [tmp_path / "plain", tmp_path / "casr"]
    for run in runs:
        train(
            load_dataset(dataset).training_set(),
            make_recipe(casr=run.name == "casr", epochs=1),
            run,
        )

    data = dataset_figure_data(dataset, runs)

    assert (data.recording.name, *data.recording.tracks) == ("v1", "Truth", "Backbone", "CASR")
    assert b"Backbone" in FIGURES["similarity"].render(Subject(data), "svg")
    assert b"Learned" in FIGURES["adjacency"].render(Subject(data), "svg")
    assert dataset_figure_data(dataset, runs, "v2").recording.seen == {"Backbone", "CASR"}


def test_the_command_draws_what_it_can_and_names_the_rest(casr, tmp_path):
    done = casr(
        "plot", write_dataset(tmp_path / "toy"), "--format", "svg", "--out", tmp_path / "out"
    )

    assert {path.name for path in (tmp_path / "out").glob("*.svg")} == {
        f"v1-{key}.svg" for key in FIGURES.keys() - {"adjacency", "confusion", "agreement"}
    }
    assert "adjacency was not drawn" in done.stderr


@pytest.mark.parametrize(
    "option",
    [
        "--raw",
        "--split 2",
        "--frames 0:5 --figure time-budget",
        "--track Truth --figure timelines",
        "--all-recordings --figure similarity",
    ],
)
def test_an_option_that_would_change_nothing_is_refused(casr, tmp_path, option):
    Project.create(tmp_path / "p.casr").close()

    done = casr("plot", tmp_path / "p.casr", *option.split(), "--out", tmp_path / "out")

    assert done.returncode == 1
    assert f"error: {option.split()[0]} " in done.stderr

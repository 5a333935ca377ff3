"""Each feature through Python, the command line and the window, at a usual size and ten times it.

    xvfb-run -s "-screen 0 1920x1080x24" python -m benchmarks.interfaces

The usual size is 12 recordings of 2,000 × 256 features, or a 640 × 480 video of 20 seconds. The
larger has ten times the recordings, or the seconds. Times are seconds on the clock: a command's
include starting it, and the window's last until it is idle again.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.video import write_footage

RECORDINGS, STEPS, WIDTH, SECONDS = 12, 2000, 256, 20


def write_data(folder, recordings):
    from benchmarks.window import NAMES, random_labels
    from casr_studio.formats.datasets.mstcn import DatasetItem, write_dataset
    from casr_studio.formats.streams.features import open_features, write_features

    chance, items = np.random.default_rng(0), []
    centres = chance.normal(0, 0.15, (len(NAMES), WIDTH))
    for number in range(recordings):
        labels, path = random_labels(STEPS, 25, number), folder / "raw" / f"r{number}.npy"
        rows = centres[labels.to_classes(NAMES)] + chance.normal(0, 1, (STEPS, WIDTH))
        write_features(path, rows.astype(np.float32))
        items.append(DatasetItem(path.stem, open_features(path), labels, number % 4 == 0))
    write_dataset(folder / "data", items, NAMES)
    return folder / "data"


def through_python(data, video, out):
    from casr_studio import Project, export
    from casr_studio.features.extraction import Extractor, extract
    from casr_studio.learning.recipes import make_recipe
    from casr_studio.learning.training import train
    from casr_studio.workflows.datasets import load_dataset
    from casr_studio.workflows.predict_files import predict_files
    from casr_studio.workflows.prediction_files import Output
    from casr_studio.workflows.project_scores import project_counts

    with Project.create(out / "p.casr") as project:
        yield "Import", lambda: project.add(data)
        yield "Train", lambda: train(load_dataset(data).training_set(), make_recipe(), out / "run")
        results = Output(out / "results")
        yield "Predict", lambda: predict_files(out / "run", [data / "features"], results)
        project.add(out / "results")
        yield "Score", lambda: project_counts(project)
        yield "Export labels", lambda: export(project, out / "labels", "table")
        yield "Export a dataset", lambda: export(project, out / "dataset", "dataset")
    yield "Extract", lambda: extract(video, Extractor())


def through_commands(data, video, out):
    def casr(*arguments):
        command = [sys.executable, "-m", "casr_studio.cli", *map(str, arguments)]
        return lambda: subprocess.run(command, check=True, capture_output=True)

    project, run = out / "p.casr", out / "run"
    yield "Import", casr("add", project, data)
    yield "Train", casr("train", data, "--out", run)
    yield "Predict", casr("predict", run, data / "features", "--out", out / "results")
    yield "Score", casr("evaluate", out / "results", data / "groundTruth")
    yield "Export labels", casr("export", project, "--format", "table", "--out", out / "labels")
    yield "Export a dataset", casr("export", project, "--format", "dataset", "--out", out / "set")
    yield "Extract", casr("extract", video, "--out", out / "features")
    yield "Convert", casr("convert", data / "groundTruth", out / "srt", "--format=srt", "--fps=30")
    yield "Every figure", casr("plot", data, "--run", run, "--out", out / "figures")
    yield "Simulate", casr("simulate", run, data)
    yield "Help", casr("--help")


def through_the_window(data, video, out):
    from PySide6.QtCore import QEventLoop, QTimer
    from PySide6.QtWidgets import QApplication

    from casr_studio.gui.app.window import Window

    window = Window()
    window.show()

    def settle(part=window):
        while True:
            loop = QEventLoop()
            QTimer.singleShot(10, loop.quit)
            loop.exec()
            if part.idle:
                return

    def after(action, part=window):
        return lambda: (action(), settle(part))

    def dialog(name):
        window.commands[name].trigger()
        return QApplication.activeModalWidget()

    def export(key):
        form = dialog("export")
        form.format.setCurrentIndex(form.format.findData(key))
        form.folder.line.setText(str(out / key))
        form.accept()

    def draw_all():
        figures = dialog("figures")
        for row in range(figures.figures.count()):
            figures.figures.setCurrentRow(row)
            settle(figures)
        figures.reject()

    yield (
        "Import",
        after(
            lambda: window.controllers.transfers.take([data], review=False),
            window.controllers.transfers.incoming,
        ),
    )
    settle()
    yield "Train", after(window.controllers.modeller.train)
    yield "Predict", after(lambda: dialog("predict").accept())
    yield "Score", after(lambda: window.bench.scores.scope.setCurrentIndex(1))
    yield "Export labels", after(lambda: export("table"))
    yield "Export a dataset", after(lambda: export("dataset"))
    yield "Every figure", draw_all
    assert not window.notices.problems, window.notices.problems
    window.controllers.opener.close()
    yield "Extract", after(lambda: window.controllers.transfers.take([video]))
    window.close()


def main(scratch):
    from PySide6.QtWidgets import QApplication

    application = QApplication([])
    interfaces = (through_python, through_commands, through_the_window)
    seconds = defaultdict(lambda: defaultdict(list))
    for scale in (1, 10):
        data = write_data(scratch / str(scale), scale * RECORDINGS)
        video = write_footage((640, 480), scale * SECONDS)
        for interface in interfaces:
            out = scratch / str(scale) / interface.__name__
            os.environ |= {"CASR_DATA_DIR": str(out / "user"), "CASR_CACHE_DIR": str(out / "cache")}
            for feature, run in interface(data, video, out):
                start = time.perf_counter()
                run()
                seconds[feature][interface].append(f"{time.perf_counter() - start:.2f}")
                print(
                    scale,
                    interface.__name__,
                    feature,
                    seconds[feature][interface][-1],
                    file=sys.stderr,
                )
    application.quit()
    print("| Feature | Python | Command | Window |\n|---|---|---|---|")
    for feature, times in seconds.items():
        print(f"| {feature} | {' | '.join(' / '.join(times[own]) for own in interfaces)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

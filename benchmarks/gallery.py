"""The gallery: how soon it meets a rare action, finds more of one, shows slips, and answers.

    python -m benchmarks.gallery rare DATASET LABEL [--fps 30] [--keep FOLDER]
    python -m benchmarks.gallery alike DATASET LABEL
    python -m benchmarks.gallery slips DATASET
    python -m benchmarks.gallery hours
    xvfb-run -s "-screen 0 1366x768x24" python -m benchmarks.gallery window [PROJECT]

A dataset is in the MS-TCN layout. Its truth answers for the annotator, who says yes to a clip that
is at least half the label. A segment is *met* by a clip that it half fills, or that holds half
of it. `--keep` keeps the trained projects for the next run.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from casr_studio import Project
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role
from casr_studio.formats.streams.features import write_features
from casr_studio.workflows.gallery import Clip, Listing, Query, store_answers
from casr_studio.workflows.gallery_lists import Lists
from casr_studio.workflows.train import adapt_project, train_project

PAGE, EVERYTHING = 8, 10**9
SPLITS, LABELLED = (1, 2, 3), 4
EXAMPLES, PAGES_OF_AN_EXAMPLE = 20, 10
SHARE_SLIPPED, SEEDS_OF_SLIPS = 0.05, (3, 4, 5)


def row(*cells, heading=False):
    print(f"| {' | '.join(map(str, cells))} |" + f"\n{'|---' * len(cells)}|" * heading, flush=True)


def read_truths(dataset):
    files = sorted((dataset / "groundTruth").glob("*.txt"))
    return {file.stem: Segmentation.from_labels(file.read_text().split()) for file in files}


def make_project(folder, dataset, truths):
    """Add the features of the recordings in `truths`, with their videos if any, and no labels."""
    with Project.create(folder) as project:
        project.labels.add(*sorted({name for truth in truths.values() for name in truth.names}))
        for path in (*dataset.glob("videos/*"), *sorted(dataset.glob("features/*"))):
            if path.stem in truths:
                project.add(path)
    return folder


def add_truth(project, name, truth, scratch):
    (scratch / f"{name}.txt").write_text("\n".join(truth.to_labels()))
    project.add(scratch / f"{name}.txt")


class Annotator:
    def __init__(self, truths, label):
        self.label = label
        self.segments = {name: own.take(own.labels == label) for name, own in truths.items()}
        self.count = sum(map(len, self.segments.values()))

    def _shared(self, clip):
        own = self.segments[clip.recording]
        return np.maximum(np.minimum(own.stops, clip.stop) - np.maximum(own.starts, clip.start), 0)

    def says_yes(self, clip):
        return 2 * self._shared(clip).sum() >= clip.stop - clip.start

    def met(self, clip):
        own = self.segments[clip.recording]
        least = np.minimum(own.stops - own.starts, clip.stop - clip.start)
        return {(clip.recording, at) for at in np.flatnonzero(2 * self._shared(clip) >= least)}

    def judge(self, project, lists, query):
        """Yield a list's clips, answering a page at a time as the window does."""
        while page := lists.ranked(query, PAGE).clips:
            answers = {clip: self.label if self.says_yes(clip) else None for clip in page}
            store_answers(project, query, answers)
            yield from page

    def frames_to_meet(self, clips, share):
        met, frames = set(), 0
        for clip in clips:
            met, frames = met | self.met(clip), frames + clip.stop - clip.start
            if len(met) >= share * self.count:
                break
        return frames


def mean_chances(project, label, clips):
    """Return the mean probability that the suggesting model gives a label in each clip."""
    per_frame = {}
    for name in {clip.recording for clip in clips}:
        media, track = project[name].media, project[name].preferred(Role.PREDICTION)
        prediction = project.predictions.arrays(track).load()
        column = prediction.probabilities[:, prediction.labels.index(str(project.labels[label].id))]
        frames = np.arange(media.timebase.frames)
        per_frame[name] = column[media.timebase.steps_at(frames, media.grid(len(column)))]
    return {clip: per_frame[clip.recording][clip.start : clip.stop].mean() for clip in clips}


def rare(options, scratch):
    truths, keep = read_truths(options.dataset), (options.keep or scratch).resolve()
    orders = ("Time order", "By probability", "Gallery, no answers", "Gallery")
    print("The share of the unlabelled recordings watched until 90% of the segments are met.\n")
    row("Split", "Segments", *orders, heading=True)
    for split in options.splits:
        names = (options.dataset / f"splits/train.split{split}.bundle").read_text().split()
        spread = np.linspace(0, len(names) - 1, LABELLED).round().astype(int)
        labelled, trained = [Path(names[at]).stem for at in spread], keep / f"split{split}.casr"
        if not trained.exists():
            folder = make_project(scratch / f"training{split}.casr", options.dataset, truths)
            with Project.open(folder) as project:
                for name in labelled:
                    add_truth(project, name, truths[name], scratch)
                train_project(folder, {})
                adapt_project(folder)  # As the window does after Train.
                project.copy_to(trained)
        with Project.open(trained) as project:
            project.copy_to(scratch / f"judged{split}.casr")
        with Project.open(scratch / f"judged{split}.casr") as project:
            for recording in project if options.fps else ():
                timebase = Timebase.uniform(len(recording), options.fps)
                recording.set_media(replace(recording.media, timebase=timebase), recording.name)
            others = {name: truth for name, truth in truths.items() if name not in labelled}
            annotator, lists = Annotator(others, options.label), Lists(project.folder)
            query = Query(Listing.SUGGESTIONS, MAIN_TIER, project.labels[options.label].id)
            unanswered = lists.ranked(query, EVERYTHING).clips
            chances = mean_chances(project, options.label, unanswered)
            watched = (
                sorted(unanswered, key=lambda clip: (clip.recording, clip.start)),
                sorted(unanswered, key=chances.get, reverse=True),
                unanswered,
                annotator.judge(project, lists, query),
            )
            length = sum(truth.length for truth in others.values())
            shares = (annotator.frames_to_meet(clips, 0.9) / length for clips in watched)
            row(split, annotator.count, *(f"{share:.1%}" for share in shares))


def alike(options, scratch):
    truths, label = read_truths(options.dataset), options.label
    annotator, count = Annotator(truths, label), PAGE * PAGES_OF_AN_EXAMPLE
    spans = [(name, own) for name, segments in annotator.segments.items() for own in segments]
    results = {"Nearest neighbours": [], "With answers": []}
    with Project.open(make_project(scratch / "alike.casr", options.dataset, truths)) as project:
        lists, unlabelled = Lists(project.folder), project.last_step().number
        for name, (start, stop, *_) in random.Random(1).sample(spans, min(EXAMPLES, len(spans))):
            project[name].paint(start, stop, label)
            example = Clip(name, start, stop, project[name].media)
            query = Query(Listing.ALIKE, MAIN_TIER, project.labels[label].id, example)
            orders = (lists.ranked(query, count).clips, annotator.judge(project, lists, query))
            for found, order in zip(results.values(), orders, strict=True):
                clips = [clip for _, clip in zip(range(count), order, strict=False)]
                right = [annotator.says_yes(clip) for clip in clips]
                met = set().union(*map(annotator.met, clips))
                found.append((np.mean(right[:PAGE]), np.mean(right), len(met)))
            project.go_to(unlabelled)
    frames = sum(own.labelled_frames for own in annotator.segments.values())
    print(f"{label} is {frames / sum(own.length for own in truths.values()):.0%} of the frames.\n")
    met = f"Segments met, of {annotator.count}"
    row("Order", "Right on the first page", f"Right in {count} clips", met, heading=True)
    for title, found in results.items():
        first, later, segments = np.mean(found, 0)
        row(title, f"{first:.0%}", f"{later:.0%}", f"{segments:.0f}")


def slips(options, scratch):
    """Give some segments another label, train on that, and see where each list puts them."""
    truths = dict([*read_truths(options.dataset).items()][1::2][:12])
    labels = sorted({name for truth in truths.values() for name in truth.names})
    places = {"The trained model's doubt": [], "Gallery, before training": [], "Gallery": []}
    for seed in SEEDS_OF_SLIPS:
        chance, planted = random.Random(seed), []
        folder = make_project(scratch / f"slips{seed}.casr", options.dataset, truths)
        with Project.open(folder) as project:
            for name, truth in truths.items():
                segments = list(truth)
                for at, own in enumerate(segments):
                    if chance.random() < SHARE_SLIPPED:
                        wrong = chance.choice([label for label in labels if label != own.label])
                        segments[at] = own._replace(label=wrong)
                        planted.append(
                            (name, Segmentation.from_segments(truth.length, [segments[at]]))
                        )
                add_truth(
                    project, name, Segmentation.from_segments(truth.length, segments), scratch
                )
            lists = Lists(folder)
            queries = {own.name: Query(Listing.LABELS, MAIN_TIER, own.id) for own in project.labels}
            untrained = {label: lists.ranked(own, EVERYTHING) for label, own in queries.items()}
            train_project(folder, {})
            for label, query in queries.items():
                clips = lists.ranked(query, EVERYTHING).clips
                doubted = sorted(clips, key=mean_chances(project, label, clips).get)
                orders = (doubted, untrained[label].clips, clips)
                for name, slip in (own for own in planted if own[1].names == [label]):
                    finder = Annotator({name: slip}, label)
                    for found, order in zip(places.values(), orders, strict=True):
                        hits = [clip.recording == name and bool(finder.met(clip)) for clip in order]
                        found.append(hits.index(True) / len(order))
    row("Order", "Slips", "Median place in the list", "In its first tenth", heading=True)
    for title, found in places.items():
        row(title, len(found), f"{np.median(found):.0%}", f"{np.mean(np.array(found) < 0.1):.0%}")


def wandering_features(steps, width, seed):
    chance = np.random.default_rng(seed)
    kinds = np.repeat(chance.integers(0, 9, steps // 40 + 1), 40)[:steps]
    rows = np.random.default_rng(0).standard_normal((9, width), np.float32)[kinds]
    return rows + 3 * chance.standard_normal(rows.shape, np.float32), kinds


def hours(options, scratch):
    """Time more like this on 50 hours of features, 350 wide and ten rows a second."""
    import psutil

    with Project.create(scratch / "hours.casr") as project:
        for number in range(50):
            path = scratch / f"hour{number}.npy"
            write_features(path, wandering_features(36_000, 350, number)[0], steps_per_second=10)
            project.add(path)
        project["hour0"].paint(0, 40, "a")
        query, lists = Query(Listing.ALIKE, MAIN_TIER, 1), Lists(project.folder)
        before, times, chance = psutil.Process().memory_info().rss, [], random.Random(0)
        for _ in range(1 + 110):
            start = time.process_time()
            page = lists.ranked(query, PAGE).clips
            times.append(time.process_time() - start)
            store_answers(project, query, {clip: chance.choice(["a", None]) for clip in page})
    row("Measure", "CPU time", heading=True)
    row("First page, with the index", f"{times[0]:.1f} s")
    row("Each later order", f"median {np.median(times[1:]):.2f} s, worst {max(times[1:]):.2f} s")
    row("Memory added", f"{(psutil.Process().memory_info().rss - before) / 2**20:.0f} MB")


def long_gop_project(scratch):
    """Eighty recordings of 1080p, with 250 frames between keyframes. Four have labels."""
    from benchmarks.video import write_footage

    video = write_footage((1920, 1080), 30)
    with Project.create(scratch / "window.casr") as project:
        for number in range(80):
            os.link(video, scratch / f"take{number}.mp4")
            recording = project.add(scratch / f"take{number}.mp4")
            rows, kinds = wandering_features(len(recording), 64, number)
            write_features(scratch / f"take{number}.npy", rows)
            project.add(scratch / f"take{number}.npy")
            if number < LABELLED:
                truth = Segmentation.from_classes(kinds % 3, ["a", "b", "c"])
                add_truth(project, recording.name, truth, scratch)
    train_project(project.folder, {"epochs": 5})
    return project.folder


def window(options, scratch):
    """Time real events until the window has been painted, while a training runs."""
    import psutil
    from PySide6.QtCore import QEventLoop, Qt, QTimer
    from PySide6.QtGui import QKeySequence
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    from casr_studio.gui.app.window import Window

    folder = options.dataset
    if folder is None:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # Torch stays out of this one.
            folder = pool.submit(long_gop_project, scratch).result()
    with Project.open(folder) as project:
        project.copy_to(folder := scratch / "timed.casr")
    application = QApplication([])
    sys.setswitchinterval(0.001)
    main = Window()
    main.resize(1366, 768)
    main.show()
    main.activateWindow()
    gallery, page, chance = main.controllers.gallery, main.gallery, random.Random(0)
    times, loading, memory = defaultdict(list), [], []

    def wait(seconds=0.0, until=lambda: True):
        loop, end = QEventLoop(), time.monotonic() + seconds
        while time.monotonic() < end or not until():
            QTimer.singleShot(10, loop.quit)
            loop.exec()

    def timed(title, act, *arguments):
        starts = time.perf_counter(), time.thread_time()
        act(*arguments)
        application.processEvents()
        times[title].append((time.perf_counter() - starts[0], time.thread_time() - starts[1]))
        wait(0.15)

    def press(title, keys):
        key = QKeySequence(keys)[0]
        timed(title, QTest.keyClick, main.focusWidget(), key.key(), key.keyboardModifiers())

    main.controllers.opener.open(folder)
    wait(1, lambda: main.idle)
    main.controllers.modeller.train({"epochs": 100_000})
    wait(10)
    gallery.open(Listing.SUGGESTIONS, main.session.labels[-1].name)
    for number in range(options.pages):
        start = time.perf_counter()
        wait(until=lambda: gallery.page.clips and all(map(page.grid.reels.get, gallery.page.clips)))
        loading.append(time.perf_counter() - start)
        for clip in chance.sample(gallery.page.clips, 2):
            where, plain = page.grid.box_of(clip).center(), Qt.KeyboardModifier.NoModifier
            timed("Click", QTest.mouseClick, page.grid, Qt.MouseButton.LeftButton, plain, where)
        for keys in ("Right", "1", "Left", "Space"):
            press("Arrow, Space or a label's key", keys)
        wait(until=lambda: gallery.is_ranked and not gallery.obstacle())
        press("Enter", "Return")
        if number % 2:
            wait(0.5)
            press("Undo or Redo", "Ctrl+Z")
            press("Undo or Redo", "Ctrl+Y")
        memory.append(psutil.Process().memory_info().rss / 2**20)
    for keys in ("Esc", "Shift+G") * 10:
        press("Leaving or returning", keys)
    assert main.controllers.modeller.is_training
    assert "torch" not in sys.modules
    main.close()
    row("Action", "Wall time, median / p95", "The window's thread, median / p95", heading=True)
    for title, own in times.items():
        cells = 1000 * np.percentile(own, [50, 95], axis=0).T
        row(title, *("{:.0f} / {:.0f} ms".format(*cell) for cell in cells))
    print(
        f"\nThe first page loads in {loading[0]:.1f} s, later ones in {np.median(loading):.1f} s."
    )
    print(
        f"Memory: {memory[len(memory) // 2]:.0f} MB half way, and {memory[-1]:.0f} MB at the end."
    )


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (rare, alike, slips, hours, window)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("dataset", type=Path, nargs="?")
    parser.add_argument("label", nargs="?")
    parser.add_argument("--fps", type=float, help="the rate of recordings whose files give none")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--splits", type=int, nargs="+", default=SPLITS)
    parser.add_argument("--pages", type=int, default=40)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["CASR_DATA_DIR"] = str(Path(temporary, "data"))
        measures[arguments.measure](arguments, Path(temporary).resolve())

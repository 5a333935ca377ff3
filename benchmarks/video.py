"""The player against OpenCV, on 1080p video with 250 frames between keyframes.

    xvfb-run -s "-screen 0 1920x1080x24" python -m benchmarks.video

The player is timed from the call until the exact frame has been painted in a 1280 × 720 window.
OpenCV is timed until it returns the frame, without drawing it.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from casr_studio.core.threads import usable_cores
from casr_studio.core.timebase import Timebase
from casr_studio.gui.player.player import Player
from casr_studio.gui.player.view import VideoView
from casr_studio.media.video.encoding import encoding

SECONDS, FPS = 30, 30
FRAMES = SECONDS * FPS
STEPS, SEEKS, OPENCV_SEEKS = 300, 100, 12
KEY_REPEAT_SECONDS = 1 / 30


def write_footage(size, seconds):
    """Write, once, a noisy hand-held view of moving discs: H.264, 250 frames between keyframes."""
    width, height = size
    path = Path(tempfile.gettempdir(), "casr-benchmarks", f"footage-{height}-{seconds}.mp4")
    if path.exists():
        return path
    random = np.random.default_rng(0)
    layers = [random.normal(0, 18, (rows, 2 * rows, 3)).astype(np.float32) for rows in (6, 40, 300)]
    scene = 128 + sum(cv2.resize(layer, (width + 80, height + 80)) for layer in layers)
    grains = [
        (scene + random.normal(0, 2, scene.shape)).clip(0, 255).astype(np.uint8) for _ in range(5)
    ]
    options = {"preset": "veryfast", "x264-params": "keyint=250:min-keyint=250:scenecut=0"}
    with encoding(path, size, 30, options) as encoder:
        for number in range(30 * seconds):
            x, y = 40 + 35 * np.sin([number / 23, number / 31])
            shift = np.array([[1, 0, -x], [0, 1, -y]])
            picture = cv2.warpAffine(grains[number % 5], shift, size)
            for disc in range(1, 7):
                place = (0.5 + 0.4 * np.sin(number / np.array([17, 29]) * disc**0.5 + disc)) * size
                cv2.circle(picture, place.astype(int), height // 12, (40 * disc, 90, 200), -1)
            encoder.write(av.VideoFrame.from_numpy_buffer(picture, "rgb24"), number / 30)
    return path


class TimedView(VideoView):
    def __init__(self, player):
        super().__init__(player)
        self.player, self.painted = player, []

    def paintEvent(self, event):
        super().paintEvent(event)
        if self.player.picture:
            self.painted.append((self.player.picture.frame, time.perf_counter()))


def wait(seconds):
    loop = QEventLoop()
    timer = QTimer(singleShot=True, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(loop.quit)
    timer.start(max(0, round(1000 * seconds)))
    loop.exec()


def time_moves(view, move, arguments, pause_seconds):
    times = []
    for argument in arguments:
        view.painted.clear()
        start = time.perf_counter()
        move(argument)
        while not (shown := [at for frame, at in view.painted if frame == view.player.frame]):
            wait(0.001)
        times.append(shown[0] - start)
        wait(start + pause_seconds - time.perf_counter())
    return times


def time_player(view, targets):
    """Hold each arrow key down after a jump and a second's look, then jump about."""
    player, results = view.player, []
    for step in (1, -1):
        time_moves(view, player.seek, [FRAMES // 2], 1)
        results.append(time_moves(view, player.step, [step] * STEPS, KEY_REPEAT_SECONDS))
    return [*results, time_moves(view, player.seek, targets, 0.1)]


def time_opencv(path, targets):
    capture = cv2.VideoCapture(str(path))

    def read(frame):
        start = time.perf_counter()
        if frame is not None:
            capture.set(cv2.CAP_PROP_POS_FRAMES, frame)
        capture.read()
        return time.perf_counter() - start

    read(FRAMES // 2)
    back = range(FRAMES // 2, FRAMES // 2 - STEPS, -STEPS // OPENCV_SEEKS)
    return [list(map(read, frames)) for frames in ([None] * STEPS, back, targets)]


def play(view, speed):
    """Return the speed reached, the pictures painted a second, and the p99 lag of a 5 ms timer."""
    player, ticks = view.player, []
    start = 30 if speed > 0 else FRAMES - 30
    time_moves(view, player.seek, [start], 1.5)
    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    view.painted.clear()
    timer.start()
    player.play(speed)
    wait(min(20 if speed == 1 else 6, (SECONDS - 3) / abs(speed)))
    player.pause()
    timer.stop()
    (first, began), (last, ended) = view.painted[0], view.painted[-1]
    pictures = len({frame for frame, _ in view.painted}) - 1
    lag = np.percentile(np.diff(ticks), 99) - 0.005
    return (last - first) / FPS / (ended - began), pictures / (ended - began), 1000 * lag


def start_training(folder):
    """Run `casr train` on random features, on all cores but one as the window does."""
    random = np.random.default_rng(0)
    for name in ("features", "groundTruth", "splits"):
        (folder / name).mkdir()
    (folder / "mapping.txt").write_text("0 a\n1 b\n")
    for name in "xyz":
        np.save(folder / "features" / name, random.normal(size=(256, 2000)).astype(np.float32))
        (folder / "groundTruth" / f"{name}.txt").write_text(("a\n" * 20 + "b\n" * 20) * 50)
    (folder / "splits" / "train.split1.bundle").write_text("x.txt\ny.txt\n")
    (folder / "splits" / "test.split1.bundle").write_text("z.txt\n")
    arguments = ["train", folder, "--epochs", "9000", "--out", folder / "run"]
    environment = os.environ | {"OMP_NUM_THREADS": str(max(1, usable_cores() - 1))}
    command = [sys.executable, "-m", "casr_studio.cli", *arguments]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, env=environment)
    process.stderr.readline()
    wait(8)
    if process.poll() is not None:
        sys.exit(process.stderr.read().decode())
    return process


def measure(path, folder, proxies, targets):
    view = TimedView(player := Player(proxies=proxies))
    view.resize(1280, 720)
    view.show()
    start = time.perf_counter()
    player.open(path, Timebase.uniform(FRAMES, FPS))
    while proxies and not player.proxy_ready:
        wait(0.05)
    if proxies:
        print(f"The proxy of {SECONDS} s took {time.perf_counter() - start:.1f} s.\n")
    moves = time_player(view, targets)
    plays = {f"{speed}×": play(view, speed) for speed in (-1, 4, 16, -16)}
    if proxies:
        with start_training(folder) as training:
            try:
                plays["1×, during training"] = play(view, 1)
            finally:
                training.kill()
    player.shutdown()
    view.close()
    return moves, plays


def main():
    application = QApplication([])
    path = write_footage((1920, 1080), SECONDS)
    targets = random.Random(0).sample(range(FRAMES), SEEKS)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CASR_CACHE_DIR"] = folder
        plain_moves, plain_plays = measure(path, Path(folder), False, targets[:OPENCV_SEEKS])
        moves, plays = measure(path, Path(folder), True, targets)
    columns = [moves, plain_moves, time_opencv(path, targets[:OPENCV_SEEKS])]

    print(f"Qt platform: {application.platformName()}\n")
    print("| Median / p95, ms | With the proxy | Without | OpenCV |\n|---|---|---|---|")
    for name, *cells in zip(["Step forward", "Step back", "Exact seek"], *columns, strict=True):
        figures = ("{:.1f} / {:.1f}".format(*1000 * np.percentile(c, [50, 95])) for c in cells)
        print(f"| {name} | {' | '.join(figures)} |")
    print("\n| Playing | Proxy | Speed reached | Pictures a second | p99 loop lag, ms |")
    print("|---|---|---|---|---|")
    for proxy, results in (("yes", plays), ("no", plain_plays)):
        for name, (speed, rate, lag) in results.items():
            print(f"| {name} | {proxy} | {speed:.2f}× | {rate:.1f} | {lag:.1f} |")
    print(f"\nDropped during training: {max(0, 1 - plays['1×, during training'][1] / FPS):.1%}")


if __name__ == "__main__":
    main()

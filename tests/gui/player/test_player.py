import random
import subprocess
import sys
import threading
from itertools import islice

import numpy as np
import psutil
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QWheelEvent
from PySide6.QtWidgets import QApplication

from casr_studio.core.files import cache_folder
from casr_studio.core.timebase import Timebase
from casr_studio.gui.player.player import Player
from casr_studio.gui.player.schedule import cues
from casr_studio.gui.player.thumbnails import Thumbnails
from casr_studio.gui.player.view import VideoView
from tests.videos import read_barcode, write_barcoded

FRAMES = 620
PATIENCE = {"timeout": 60_000}


@pytest.fixture(scope="module")
def slow_video(tmp_path_factory):
    """Slow enough to seek in for a proxy, which has two parts."""
    path = tmp_path_factory.mktemp("video") / "Vidéo 手术 #1 50%.a.mp4"
    return write_barcoded(path, FRAMES, size=(448, 192), gop=500, rotation=90, sound=True)


@pytest.fixture
def viewing(qtbot, tmp_path_factory):
    """Open a video in a view, and check in the end that no thread or file is left."""
    players, threads = [], set(threading.enumerate())

    def start(path, frames=FRAMES, **options):
        players.append(player := Player(**options))
        view = VideoView(player)
        qtbot.addWidget(view)
        view.resize(600, 400)
        view.show()
        player.open(path, Timebase.uniform(frames, 30))
        return player, view

    yield start
    for player in players:
        player.shutdown()
    assert set(threading.enumerate()) <= threads
    assert not [file for file in psutil.Process().open_files() if file.path.endswith(".mp4")]
    assert not list(cache_folder().rglob("*.part*"))


def barcode_in(image):
    image = image.convertToFormat(QImage.Format.Format_RGBX8888)
    return read_barcode(np.array(image.constBits()).reshape(image.height(), image.width(), 4))


def on_screen(view):
    return [barcode_in(view.grab(rect.toRect()).toImage()) for rect in view.picture_rects()]


def wait_for(qtbot, view, *frames):
    qtbot.waitUntil(lambda: on_screen(view) == list(frames), **PATIENCE)


@pytest.mark.parametrize("proxies", [False, True])
def test_the_picture_is_the_playheads_after_jumps_reversals_and_pauses(
    qtbot, viewing, slow_video, proxies
):
    player, view = viewing(slow_video, proxies=proxies)
    wait_for(qtbot, view, 0)
    qtbot.waitUntil(lambda: player.proxy_ready == proxies, **PATIENCE)
    chance = random.Random(1)
    for _ in range(12):
        target = chance.randrange(100, FRAMES - 100)
        chance.choice([player.seek, player.scrub])(target)
        assert player.frame == target
        if chance.random() < 0.5:
            wait_for(qtbot, view, target)
        for speed in chance.choice([(4,), (-4,), (4, -4), (-4, 4)]):
            player.play(speed)
            with qtbot.waitSignal(player.moved, **PATIENCE):
                pass
            qtbot.wait(chance.randrange(60))
            assert on_screen(view) == [player.frame]
        player.pause()
        paused = player.frame
        assert on_screen(view) == [paused]
        qtbot.wait(20)
        assert on_screen(view) == [player.frame] == [paused]
        player.step(step := chance.choice([-30, -1, 1, 30]))
        assert player.frame == min(max(paused + step, 0), FRAMES - 1)
        wait_for(qtbot, view, player.frame)


def test_a_damaged_proxy_gives_way_to_the_video(qtbot, viewing, slow_video):
    first, _ = viewing(slow_video)
    qtbot.waitUntil(lambda: first.proxy_ready, **PATIENCE)
    first.shutdown()
    for part in (cache_folder() / "proxies").iterdir():
        part.write_bytes(b"damaged")
    player, view = viewing(slow_video)
    player.seek(20)
    player.play(-4)
    qtbot.waitUntil(lambda: player.speed == 0, **PATIENCE)
    assert on_screen(view) == [0]


def test_a_cache_that_cannot_be_written_stops_nothing(qtbot, viewing, slow_video, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CASR_CACHE_DIR", str(slow_video))
        player, view = viewing(slow_video)
        player.seek(310)
        wait_for(qtbot, view, 310)


@pytest.mark.parametrize("speed", [1, -2])
def test_a_loop_repeats_and_sound_needs_no_device(qtbot, viewing, slow_video, speed):
    player, _ = viewing(slow_video, proxies=False)
    seen = []
    player.set_loop((10, 14))
    player.moved.connect(seen.append)
    player.play(speed)
    qtbot.waitUntil(lambda: len(seen) > 8, **PATIENCE)
    player.set_muted(True)
    assert set(seen) <= {10, 11, 12, 13}
    assert player.speed == speed


def test_without_a_video_the_clock_runs_to_the_end(qtbot):
    player, speeds = Player(), []
    player.speed_changed.connect(speeds.append)
    player.open(None, Timebase(40))
    player.play(99)
    qtbot.waitUntil(lambda: player.speed == 0, **PATIENCE)
    assert (player.frame, speeds) == (39, [16, 0])


def test_cues_follow_real_times_both_ways_and_round_a_loop():
    timebase = Timebase(4, np.array([0, 1, 3, 4, 8.0]))

    def first(*arguments):
        return [cue[:2] for cue in islice(cues(timebase, *arguments), 5)]

    assert first(0, 2, None) == [(0, 0), (0.5, 1), (1.5, 2), (2, 3)]
    assert first(3, -1, None) == [(0, 3), (4, 2), (5, 1), (7, 0)]
    assert first(0, 1, (1, 3)) == [(0, 0), (1, 1), (3, 2), (4, 1), (6, 2)]
    assert [cue.frame for cue in cues(Timebase.uniform(40, 30), 0, 16, None)] == [0, 16, 32, 39]


@pytest.mark.parametrize("cause", ["cannot be read", "has 5 frames, but had 620"])
def test_an_unusable_video_is_reported_and_leaves_a_clock(qtbot, viewing, tmp_path, cause):
    path = write_barcoded(tmp_path / "a.mp4", 5)
    if cause == "cannot be read":
        path.write_bytes(b"text")
    player, _ = viewing(path)
    with qtbot.waitSignal(player.failed, **PATIENCE) as failure:
        pass
    assert cause in failure.args[0]
    player.seek(7)
    assert player.frame == 7


def test_only_the_last_of_many_opened_videos_shows(qtbot, viewing, slow_video, tmp_path):
    player, view = viewing(tmp_path / "missing.mp4")
    other = write_barcoded(tmp_path / "other.mp4", 9, size=(140, 140))
    with qtbot.assertNotEmitted(player.failed):
        for _ in range(3):
            player.open(slow_video, Timebase.uniform(FRAMES, 30))
            player.open(other, Timebase.uniform(9, 30))
        player.seek(99)
        wait_for(qtbot, view, 8)
    assert view.picture_rects()[0].size().toTuple() == (400, 400)


def test_a_boundary_shows_the_frames_on_both_sides(qtbot, viewing, slow_video):
    _, view = viewing(slow_video)
    view.resize(1200, 400)
    view.show_boundary(500)
    wait_for(qtbot, view, 499, 500)
    view.show_boundary(None)
    wait_for(qtbot, view, 0)


def test_the_wheel_zooms_about_the_pointer_and_dragging_pans(qtbot, viewing, slow_video):
    _, view = viewing(slow_video, proxies=False)
    wait_for(qtbot, view, 0)
    (whole,), at = view.picture_rects(), QPointF(150, 200)
    button, keys = Qt.MouseButton, Qt.KeyboardModifier.NoModifier
    wheel = QWheelEvent(
        at, at, QPoint(), QPoint(0, 600), button.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(view, wheel)
    (zoomed,) = view.picture_rects()
    assert zoomed.width() > 3 * whole.width()
    assert (at.x() - zoomed.left()) / zoomed.width() == pytest.approx(0.25, abs=0.01)

    qtbot.mousePress(view, button.LeftButton, pos=QPoint(300, 200))
    qtbot.mouseMove(view, QPoint(260, 200))
    qtbot.mouseRelease(view, button.LeftButton, pos=QPoint(260, 200))
    assert view.picture_rects()[0].left() == pytest.approx(zoomed.left() - 40, abs=1)
    view.reset_zoom()
    assert view.picture_rects() == [whole]


def test_thumbnails_arrive_within_their_tolerance(qtbot, slow_video):
    thumbnails = Thumbnails()
    thumbnails.open(slow_video, Timebase.uniform(FRAMES, 30))
    for frame, tolerance, expected in [(37, 0, 37), (480, 30, 500), (9999, 0, FRAMES - 1)]:
        with qtbot.waitSignal(thumbnails.ready, **PATIENCE):
            assert thumbnails.image(frame, tolerance) is None
        assert barcode_in(thumbnails.image(frame, tolerance)) == expected
    assert barcode_in(thumbnails.image(40, 5)) == 37
    thumbnails.shutdown()


def test_importing_the_player_loads_no_video_or_sound_library():
    code = (
        "import sys, casr_studio.gui.player.view, casr_studio.gui.player.thumbnails;"
        "sys.exit(bool({'av', 'cv2', 'PySide6.QtMultimedia'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QPalette, QWheelEvent
from PySide6.QtWidgets import QApplication

from casr_studio.core.errors import InputError
from casr_studio.core.segmentation import Segment, Segmentation
from casr_studio.gui.heatmaps.panel import HeatmapPanel
from tests.timelines import timeline

COLOURS = {"a": "#ff0000", "b": "#0000ff"}


@pytest.fixture
def panel(qtbot):
    widget = HeatmapPanel()
    qtbot.addWidget(widget)
    widget.resize(330, 300)
    widget.show()
    yield widget
    widget.shutdown()


@pytest.fixture
def drawn(qtbot, panel):
    def wait():
        qtbot.waitUntil(lambda: panel.idle)
        return panel.plot.picture

    return wait


def place(panel, across, down):
    square = panel.plot.square
    return square.topLeft() + QPointF(square.width() * across, square.height() * down)


def test_each_empty_state_says_what_to_do(panel, drawn):
    assert drawn() is None
    assert "Drop a video" in panel.message.text()

    panel.set_recording(4, {})
    panel.set_tracks({"Truth": timeline("aabb"), "Corrections": timeline("....")}, COLOURS)
    for kind, advice in [("difference", "Two labelled tracks"), ("similarity", "feature file")]:
        panel.show_view(kind)
        assert drawn() is None
        assert panel.message.isVisible()
        assert advice in panel.message.text()


def test_adjacency_follows_edits_and_colours_its_strips(panel, drawn):
    panel.set_recording(3, {})
    panel.set_tracks({"Truth": timeline("aab")}, COLOURS)
    assert drawn().values.tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]

    panel.set_tracks({"Truth": timeline(".bb")}, COLOURS)
    assert drawn().values.tolist() == [[0, 1, 1], [1, 0, 0], [1, 0, 0]]
    assert drawn().top.tolist() == [[0, 0, 0, 0], [0, 0, 255, 255], [0, 0, 255, 255]]


def test_the_choosers_pick_two_tracks_whose_names_stay_text(qtbot, panel, drawn):
    panel.set_recording(3, {})
    panel.set_tracks({n: timeline(t) for n, t in [("A", "aab"), ("B", "aab"), ("<b>", "abb")]}, {})
    drawn()

    qtbot.keyClick(panel.kinds, Qt.Key.Key_Down)
    assert not drawn().values.any()
    qtbot.keyClick(panel.second, Qt.Key.Key_Down)

    assert drawn().values.tolist() == [[0, 1, 0], [1, 0, -1], [0, -1, 0]]
    assert "&lt;b&gt;" in panel.caption.text()


def test_features_load_once_off_the_gui_thread_and_lie_on_the_frames(panel, drawn):
    threads = []

    def load():
        threads.append(threading.current_thread())
        return np.array([[1.0, 0], [0, 1]]), np.array([0, 2, 4])

    for _ in range(2):
        panel.set_recording(5, {"Input": load})
        np.testing.assert_array_equal(drawn().values[0], [1, 1, 0, 0, np.nan])

    assert len(threads) == 1
    assert threads[0] is not threading.main_thread()


def test_unreadable_features_show_why(panel, drawn):
    def load():
        raise InputError("salad.npy has moved.")

    panel.set_recording(5, {"Input": load})

    assert drawn() is None
    assert panel.message.text() == "salad.npy has moved."


def test_a_long_recording_zooms_under_the_wheel_and_seeks_on_a_click(qtbot, panel, drawn):
    panel.set_recording(600_000, {})
    panel.set_tracks({"T": Segmentation.from_segments(600_000, [Segment(9, 300_000, "a")])}, {})
    assert max(drawn().values.shape) <= 330

    middle = place(panel, 0.5, 0.5)
    no_keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    wheel = QWheelEvent(
        middle, middle, QPoint(), QPoint(0, 1200), *no_keys, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(panel.plot.viewport(), wheel)
    columns = drawn().request.columns
    assert 250_000 < columns[0] < columns[-1] < 350_000

    with qtbot.waitSignal(panel.seek_requested) as seek:
        qtbot.mouseClick(panel.plot.viewport(), Qt.MouseButton.LeftButton, pos=middle.toPoint())
    assert seek.args[0] == pytest.approx(300_000, abs=2_000)

    panel.set_frame(300_000)
    panel.set_frame(500_000)
    assert drawn().request.columns[0] < 500_000 < drawn().request.columns[-1]


def test_the_picture_takes_the_palettes_colours(panel, drawn):
    panel.set_recording(4, {})
    panel.set_tracks({"Truth": timeline("aabb")}, COLOURS)
    drawn()
    palette = QPalette(QColor("#333333"), QColor("#222222"))
    palette.setColor(QPalette.ColorRole.Base, QColor("#111111"))

    panel.setPalette(palette)

    image = panel.plot.grab().toImage()
    assert image.pixelColor(place(panel, 0.9, 0.3).toPoint()).name() == "#111111"
    assert image.pixelColor(1, 1).name() == "#222222"

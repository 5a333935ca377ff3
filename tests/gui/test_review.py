"""Playing through a recording, with and without suggestions, at 15 frames a second."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QSlider, QTextBrowser

from casr_studio import Project
from casr_studio.core.tracks import CASR
from tests.gui.users import LEFT, PLAIN
from tests.predictions import suggest
from tests.timelines import drawn, timeline
from tests.videos import write_barcoded

FRAMES = 600


def runs(text):
    """Read 'a0 b200' as a up to frame 200, and b from there to the end."""
    starts = [int(word[1:]) for word in text.split()]
    lengths = np.diff([*starts, FRAMES])
    return "".join(word[0] * length for word, length in zip(text.split(), lengths, strict=True))


@pytest.fixture
def reviewing(user, tmp_path):
    """Open one recording for each suggestion, or for each None, with the labels a, b and c."""

    def begin(*suggestions, confidence=0.9):
        for number in range(len(suggestions)):
            features = np.repeat(np.eye(3, dtype=np.float32) * 5 - 1, [260, 140, 200], axis=1)
            np.save(tmp_path / f"take{number}.npy", features)
        user.drop(*sorted(tmp_path.glob("take*.npy")))
        user.choose("Model", "Retrain when a recording is done")
        user.session.project.labels.add("a", "b", "c")
        for number, text in enumerate(suggestions):
            if text:
                suggest(user.session.project, f"take{number}", runs(text), confidence)
        user.session.reload()
        user.wait()
        return user

    return begin


def people(user, name="take0"):
    return drawn(user.session.project[name].people())


def test_enter_plays_accepts_what_played_and_goes_on_to_the_next(reviewing, watch):
    user = reviewing("a0 b200 c400", "c0 a300")
    user.press("Return")
    watch(250)
    assert people(user) == runs(".0")
    user.press("Return")
    assert people(user) == runs(f"a0 b200 .{user.player.frame + 1}")
    watch(FRAMES - 1)
    user.press("Return")
    assert (people(user), user.session.project["take0"].done) == (runs("a0 b200 c400"), True)
    assert (user.session.recording.name, user.player.speed > 0) == ("take1", True)


def test_one_undo_takes_back_the_last_enter_and_returns_there(reviewing, watch):
    user = reviewing("a0 b200 c400", "c0 a300")
    user.press("Return")
    watch(FRAMES - 1)
    user.press("Return Ctrl+Z")
    assert (people(user), user.session.project["take0"].done) == (runs(".0"), False)
    assert (user.session.recording.name, user.player.speed) == ("take0", 0)
    assert len(user.window.bench.recordings.list.selectedIndexes()) == 1


def test_enter_in_a_recording_that_is_done_opens_the_next(reviewing):
    user = reviewing("a0 b200", "c0 a300")
    user.press("Ctrl+Shift+A Ctrl+D Return")
    assert (user.session.recording.name, user.session.project["take0"].done) == ("take1", True)


@pytest.mark.parametrize("leaving", ["Esc", "PgDown"])
def test_leaving_accepts_nothing_but_offers_to(reviewing, watch, leaving):
    user = reviewing("a0 b200 c400", "c0")
    user.press("Return")
    watch(250)
    user.press(leaving)
    assert people(user) == runs(".0")
    user.click("Accept them")
    assert people(user)[:250] == runs("a0 b200")[:250]
    assert set(people(user)[270:]) == {"."}


def test_quitting_asks_about_what_has_played(reviewing, watch, qtbot):
    user = reviewing("a0 b200 c400")
    folder = user.session.folder
    user.press("Return")
    watch(250)
    user.press("Ctrl+Q Return")
    qtbot.waitUntil(lambda: not user.window.isVisible())
    with Project.open(folder) as project:
        assert drawn(project["take0"].people())[:250] == runs("a0 b200")[:250]


def test_a_key_takes_no_label_that_is_not_on_show(reviewing):
    user = reviewing("a0 b200 c400", confidence=0.99)
    user.go(300)
    user.press("X")
    assert (user.window.bench.viewer.captions.chips, people(user)) == ([], runs(".0"))


def test_frames_that_were_skipped_are_not_accepted_but_come_back(reviewing, watch):
    user = reviewing("a0 b200 c400")
    user.press("Return")
    watch(100)
    unseen = user.player.frame + 1
    user.player.seek(500)
    watch(FRAMES - 1)
    user.press("Return")
    assert people(user) == runs(f"a0 .{unseen} c500")
    assert (user.player.frame, user.session.recording.done) == (unseen, False)


@pytest.mark.parametrize(("confidence", "least", "most"), [(0.99, 10, 12), (0.5, 39, 41)])
def test_sure_stretches_play_quickly(reviewing, watch, confidence, least, most):
    user = reviewing("a0 b300", confidence=confidence)
    user.press("Return")
    assert least < watch(FRAMES - 1) < most


@pytest.mark.parametrize("suggestion", [None, "a0 b90 c130 a210 b330 c500", "c0 a110 c290"])
def test_the_right_key_at_every_onset_gives_the_truth(reviewing, watch, suggestion):
    user = reviewing(suggestion)
    user.press("Return")
    for frame, key in ((0, "1"), (100, "2"), (300, "E"), (320, "3"), (321, "1")):
        watch(frame)
        user.press(key)
        user.wait()
    watch(FRAMES - 1)
    user.press("Return")
    assert people(user) == runs("a0 b100 _300 c320 a321")


def test_one_click_or_key_places_a_boundary(reviewing, watch):
    user = reviewing("a0 b240 c400")
    strip = user.window.bench.timeline.strip
    user.press("Return")
    watch(250)
    QTest.mouseClick(strip, LEFT, PLAIN, strip.box_of(4).center().toPoint())
    assert people(user) == runs("a0 b224 .241")
    user.press("Ctrl+Z")
    user.wait()
    user.press("Shift+Z")
    assert user.shown == runs("a0 b260 c400")
    assert user.player.speed > 0


def test_late_keys_are_allowed_for_only_once_the_user_agrees(reviewing, watch):
    user = reviewing(None)
    strip, keyed = user.window.bench.timeline.strip, {}

    def key_at(frame, key):
        watch(frame)
        user.press(key)
        keyed[frame] = user.player.frame

    user.press("Return 1")
    for frame, key in ((60, "2"), (120, "3"), (180, "1"), (240, "2")):
        key_at(frame, key)
        assert user.shown.index("abc"[int(key) - 1], frame - 30) == keyed[frame]
        QTest.mouseClick(strip, LEFT, PLAIN, strip.box_of(4).center().toPoint())
    user.click("Allow for that")
    key_at(300, "3")
    watch(400)
    user.press("Space 1")
    assert abs(user.shown.index("c", 250) - (keyed[300] - 16)) <= 3
    assert user.shown.index("a", 300) == user.player.frame


def test_a_click_at_the_strips_end_removes_a_short_false_start(reviewing, watch):
    user = reviewing("b0 a13")
    strip = user.window.bench.timeline.strip
    user.press("Return")
    watch(20)
    QTest.mouseClick(strip, LEFT, PLAIN, strip.box_of(4).center().toPoint())
    assert user.shown == runs("a0")


def test_a_new_model_changes_nothing_that_is_being_judged(reviewing, watch):
    user = reviewing("a0 b200 c400")
    user.press("Return")
    watch(250)
    suggest(user.session.project, "take0", runs("c0 a500"))
    user.session.reload()
    assert user.shown == runs("a0 b200 c400 a500")
    user.press("Esc")
    assert user.shown == runs("c0 a500")


def test_another_label_and_enter_leave_the_neighbours_unreviewed(reviewing):
    user = reviewing("a0 b200 c400")
    user.go(300)
    user.press("Z Return Esc")
    assert people(user) == runs(".0 a200 .400")


def test_relabelling_suggestions_spares_peoples_own_segments(reviewing):
    user = reviewing("a0 b200 a400")
    user.press("A End Shift+R")
    user.type("c")
    assert people(user) == runs("a0 .200 c400")


def test_hiding_suggestions_hides_the_models_tracks(reviewing):
    user = reviewing("a0 b200")
    assert user.window.size().toTuple() == (1366, 768)
    user.press("Shift+S")
    assert (user.shown, [lane.title for lane in user.session.lanes]) == (runs(".0"), ["My labels"])


def finish(user, truth):
    for start, stop, label, _ in timeline(runs(truth)):
        user.session.change(lambda recording, a=(start, stop, label): recording.paint(*a))
    user.press("Ctrl+D PgDown")
    user.wait()


def test_the_model_tab_says_how_right_the_first_suggestions_were(reviewing):
    user = reviewing("a0 b200 c370", "a0 b100", "a0 b200")
    project, panel = user.session.project, user.window.bench.record
    suggest(project, "take1", runs("a0 b200 c400"), examples=2)
    project.set_doubt(project["take2"], 0.3)
    user.click_tab(user.window.bench.side, "Model")
    user.press("A")
    suggest(project, "take0", runs("c0"), examples=2)
    finish(user, "a0 b200 c400")
    finish(user, "a0 b200 c400")
    assert panel.summary.text() == (
        "On the last 2 new recordings the model had 98% of the frames right, and 5 of 6 "
        "boundaries within half a second. That saves about 90% of the work."
    )
    assert panel.trend.points == {1: 570 / 600, 2: 1}
    first = panel.labels.topLevelItem(0)
    assert (first.text(0), first.text(1)) == ("c", "starts are off")
    user.press("PgUp")
    QTest.mouseClick(panel.next, LEFT)
    assert user.session.recording.name == "take2"


def test_suggestions_that_cost_work_are_held_back_until_they_save_it(reviewing):
    useless, right = "c0 b100 c200 a300 c400 a500", "a0 b300"
    user = reviewing(useless, right, right, right)
    finish(user, right)
    assert (user.shown, user.session.lane(CASR)) == (runs(".0"), None)
    assert "held back" in user.window.notices.texts[0]
    for name in ("take1", "take2"):
        suggest(user.session.project, name, runs(right), examples=2)
    finish(user, right)
    finish(user, right)
    assert user.shown == runs(right)


def test_suggestions_that_are_held_back_are_shown_on_request(reviewing):
    user = reviewing(*["c0 b100 c200 a300 c400 a500"] * 3)
    finish(user, "a0 b300")
    user.press("Shift+S")
    finish(user, "a0 b300")
    assert user.shown == runs("c0 b100 c200 a300 c400 a500")


def test_the_focus_layout_gives_the_picture_room_and_sliders_brighten_it(user, qtbot, tmp_path):
    user.drop(write_barcoded(tmp_path / "clip.mp4", 6))
    video = user.window.bench.viewer.video
    qtbot.waitUntil(lambda: user.player.picture is not None, timeout=30_000)
    usual = video.size()
    user.press("Tab")
    qtbot.waitUntil(lambda: video.width() * video.height() > 0.5 * 1366 * 768)
    user.press("Tab")
    qtbot.waitUntil(lambda: video.size() == usual)

    def grey():
        corner = video.picture_rects()[0].bottomRight().toPoint() - QPoint(9, 9)
        return QColor(video.grab().toImage().pixel(corner)).lightness()

    before = grey()
    user.choose("View", "Brightness and contrast…")
    popup = QApplication.activePopupWidget()
    for _ in range(8):
        QTest.keyClick(popup.findChild(QSlider), Qt.Key.Key_Right)
    popup.close()
    assert grey() > before + 20


def test_help_opens_the_tutorial_beside_the_window(user):
    user.choose("Help", "Tutorial")
    (dialog,) = user.window.findChildren(QDialog)
    assert "Drop the videos" in dialog.findChild(QTextBrowser).toPlainText()
    assert user.dialog is None

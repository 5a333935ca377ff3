import os
import subprocess
import sys

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QLineEdit

from casr_studio import Project
from casr_studio.core.files import log_file
from casr_studio.core.timebase import Timebase
from casr_studio.gui.actions.table import ENTRIES
from casr_studio.gui.controllers.navigation import parse_place
from tests.gui.users import LEFT, PLAIN
from tests.scenes import script_labels, write_features, write_lines
from tests.videos import write_barcoded


def test_a_whole_video_is_labelled_from_the_keyboard(user, tmp_path):
    user.drop(write_barcoded(tmp_path / "clip.mp4", 24, fps=6))
    user.press("T")
    user.type("a")
    user.press("Shift+Right T")
    user.type("b")
    user.press("Right*4 1 Right*6 E")
    assert user.shown == "aaaaaabbbbaaaaaa________"
    user.press("Right*2 I End O 2")
    assert user.shown == "aaaaaabbbbaaaaaa__bbbbbb"
    user.press("Home Down . . ,")
    assert user.shown == "aaaaaaabbbaaaaaa__bbbbbb"
    user.press("Down Right*2 S R")
    user.type("c")
    assert user.shown == "aaaaaaabbbaacccc__bbbbbb"
    user.press("M Up Del")
    assert user.shown == "aaaaaaabbb__cccccccccccc"
    user.press("V 2 N")
    user.type("=hard to see")
    user.press("End P")
    user.type("beep")
    user.export(tmp_path / "out", "table")

    with Project.create(tmp_path / "check.casr") as check:
        check.add(tmp_path / "clip.mp4")
        track = check.add(tmp_path / "out" / "clip.csv").tracks()["Truth"]
    assert list(track.segmentation) == [
        (0, 7, "a", ""),
        (7, 12, "b", "=hard to see"),
        (12, 24, "c", ""),
    ]
    assert track.points == ((23, "beep", ""),)


def test_a_labels_key_applies_at_the_frame_shown_while_playing(user_with, qtbot):
    user = user_with("a" * 3000 + "b")
    user.press("Space")
    qtbot.waitUntil(lambda: user.player.frame > 2)
    frame = user.player.frame
    user.press("2")
    assert user.player.speed == 1
    assert user.shown.index("b") == frame


def test_a_boundary_is_dragged_with_both_its_frames_on_show(user, qtbot, tmp_path):
    user.drop(
        write_barcoded(tmp_path / "clip.mp4", 20),
        write_lines(tmp_path / "clip.txt", "a" * 10 + "b" * 10),
    )
    user.drag("Corrections", 10, 14, release=False)
    qtbot.waitUntil(lambda: [p.frame for p in user.player.pair or ()] == [13, 14], timeout=30_000)
    QTest.mouseRelease(user.window.bench.timeline.lanes, LEFT, PLAIN, user.point("Corrections", 14))
    assert user.shown == "a" * 14 + "b" * 6
    assert user.player.pair is None


def test_dragging_snaps_to_other_tracks_and_scrolls_at_the_edge(user_with, qtbot):
    user = user_with("a" * 2000 + "b" * 2000)
    user.drag("Corrections", 1000, 1992)
    assert user.session.mark_out == 2000
    user.press("Esc Home =*4")
    view = user.window.bench.timeline.view
    user.drag("Corrections", 100, view.span, release=False)
    qtbot.waitUntil(lambda: user.session.mark_out > view.span + 50)
    QTest.mouseRelease(user.window.bench.timeline.lanes, LEFT)


def test_the_wheel_zooms_about_the_pointer(user_with):
    user = user_with("a" * 1000)
    where, view = QPointF(user.point("Truth", 700)), user.window.bench.timeline.view
    event = QWheelEvent(
        where,
        where,
        QPoint(),
        QPoint(0, 960),
        Qt.MouseButton.NoButton,
        PLAIN,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(user.window.bench.timeline.lanes, event)
    assert view.span < 200
    assert view.frame_at(where.x()) == pytest.approx(700, abs=1)


def test_clicking_selects_a_segment_only_until_the_playhead_moves(user_with):
    user = user_with("aaaaaaaabbbbbbbb")
    QTest.mouseClick(user.window.bench.timeline.lanes, LEFT, PLAIN, user.point("Corrections", 3.5))
    user.click_row(user.window.bench.labels.list, 1)
    assert user.shown == "b" * 16
    user.press("Ctrl+Z")
    QTest.mouseClick(user.window.bench.timeline.lanes, LEFT, PLAIN, user.point("Corrections", 3.5))
    user.press("Right 2")
    assert user.shown == "aaaabbbbbbbbbbbb"


def test_correcting_a_suggestion_spares_the_reviewed_frames_beside_it(user, tmp_path):
    user.drop(write_lines(tmp_path / "results" / "clip.txt", "aaaaaaaabbbbbbbb"))
    user.press("Right*4 I Right*3 O 2 End R")
    user.type("c")
    assert user.shown == "aaaabbbbcccccccc"
    user.press("Ctrl+Z Shift+S")
    assert user.shown == "....bbbb........"
    user.press("Shift+S Ctrl+D")
    user.press("Return")
    assert user.session.recording.labels() == list("aaaabbbbbbbbbbbb")


def test_note_and_delete_take_the_point_event_at_the_playhead(user_with):
    user = user_with("aaaa")
    user.press("Right P")
    user.type("beep")
    user.press("N")
    user.type("loud")
    assert user.session.corrections.track.points == ((1, "beep", "loud"),)
    user.press("Del")
    assert (user.session.corrections.track.points, user.shown) == ((), "aaaa")


def test_groups_are_proposed_and_must_be_named(user, tmp_path):
    user.drop(write_features(tmp_path / "clip.npy", script_labels(0, 300)))
    user.press("Ctrl+G")
    user.type("3")
    user.wait()
    assert len(user.session.corrections.shown.names) == 3
    user.press("A Return")
    user.type("first")
    user.export(tmp_path / "out")
    assert set((tmp_path / "out" / "clip.txt").read_text().split()) == {"first", "<unlabelled>"}
    assert user.session.project.labels.names == ["first"]


def test_enter_exports_after_the_focus_has_passed_over_the_buttons(user_with, tmp_path):
    user = user_with("aabb")
    user.press("Ctrl+E Tab*12")
    user.dialog.folder.line.setFocus()
    user.type(str(tmp_path / "out"))
    user.wait_for_files()
    assert (tmp_path / "out" / "clip.txt").exists()


def test_an_import_does_not_pull_the_recording_from_under_a_question(user_with, tmp_path):
    user = user_with("aabb")
    user.window.controllers.transfers.take([write_lines(tmp_path / "other.txt", "aab")])
    user.window.commands["relabel"].trigger()
    user.wait_for_files()
    user.type("c")
    assert [own.labels() for own in user.session.project] == [list("ccbb"), list("aab")]


def test_type_to_find_among_three_hundred_labels(user_with):
    user = user_with("aaaa")
    user.session.project.labels.ids(f"verb {number}" for number in range(300))
    user.session.reload()
    user.press("T")
    user.type("VERB 27")
    assert user.session.recording.labels() == ["verb 27"] * 4


def test_labels_are_renamed_merged_and_restored_from_their_panel(user_with):
    user = user_with("aabbcc")
    labels = user.window.bench.labels.list

    def choose(row, text):
        user.click_row(labels, row)
        user.right_click(labels.viewport(), QPoint(10, 10))
        user.choose(None, text)

    choose(0, "Rename…")
    user.type("x")
    choose(1, "Merge into…")
    user.type("x")
    assert user.shown == "xx|xxcc"
    user.press("Ctrl+Z")
    choose(2, "Change the key…")
    user.press("Q")
    user.press("Q")
    assert user.shown == "ccbbcc"


def test_labels_that_differ_in_case_are_offered_for_merging(user, tmp_path):
    user.drop(write_lines(tmp_path / "clip.txt", ["cut", "cut", "Cut"]))
    user.click("Merge them")
    assert user.session.recording.labels() == ["cut"] * 3


def test_a_key_is_remapped_and_stays_so(user_with):
    user = user_with("aaaa")
    user.press("F1")
    QTest.keyClicks(user.dialog.focusWidget(), "split")
    sheet = user.dialog.list
    user.click_row(sheet, 0)
    QTest.mouseDClick(
        sheet.viewport(), LEFT, PLAIN, sheet.visualItemRect(sheet.topLevelItem(0)).center()
    )
    user.press("Y Esc")
    user.quit()
    user.launch()
    user.click_row(user.window.welcome.recent, 0)
    user.press("Right S Right Y")
    assert user.shown == "aa|aa"


def test_every_action_has_its_own_keys():
    keys = [
        QKeySequence(key).toString() for entry in ENTRIES.values() for key in entry.keys.split()
    ]
    assert len(keys) == len(set(keys) - {""})


def test_no_key_fails_on_an_empty_window_or_an_unlabelled_recording(user, tmp_path):
    skipped = ("quit", "close_project", "retrain")
    for opened in (False, True):
        if opened:
            user.drop(write_features(tmp_path / "clip.npy", script_labels(0)))
        for name, entry in ENTRIES.items():
            if entry.keys and name not in skipped:
                user.press(entry.keys.split()[0])
                if user.dialog:
                    user.dialog.reject()
                user.window.bench.timeline.lanes.setFocus()
    assert user.session.recording.labels() == [None] * 120


def test_the_segment_table_sorts_filters_and_jumps(user_with):
    user = user_with("aabbbbaccc")
    user.click_tab(user.window.bench.side, "Segments")
    panel = user.window.bench.segments
    header = panel.table.horizontalHeader()
    QTest.mouseClick(header.viewport(), LEFT, PLAIN, QPoint(header.sectionPosition(2) + 20, 5))
    user.click_row(panel.table, 0)
    assert user.player.frame == 6
    QTest.keyClicks(panel.search, "C")
    user.click_row(panel.table, 0)
    assert (panel.table.model().rowCount(), user.player.frame) == (1, 7)


def test_undo_position_and_layout_survive_a_restart(user_with, tmp_path):
    user = user_with("aaaabbbb")
    user.drop(write_lines(tmp_path / "other.txt", "b" * 200))
    user.go(150)
    user.press("1 Right 2 = = Ctrl+Shift+L")
    span, colour = user.window.bench.timeline.view.span, user.window.palette().window().color()
    user.quit()
    user.launch()
    user.click_row(user.window.welcome.recent, 0)
    assert (user.session.recording.name, user.player.frame) == ("other", 151)
    assert (user.window.bench.timeline.view.span, user.window.palette().window().color()) == (
        span,
        colour,
    )
    user.click_tab(user.window.bench.side, "History")
    user.click_row(user.window.bench.history.list, 1)
    assert user.shown == "b" * 150 + "a" * 50
    user.press("PgUp Ctrl+Z")
    assert (user.session.recording.name, user.shown) == ("other", "b" * 200)


def test_recordings_are_searched_and_held_out(user, tmp_path):
    user.drop(*(write_lines(tmp_path / f"trial {n}.txt", "ab") for n in (1, 2, 10)))
    panel = user.window.bench.recordings
    assert [panel.list.model().index(row).data() for row in range(3)] == [
        "trial 1",
        "trial 2",
        "trial 10",
    ]
    user.press("Ctrl+F")
    user.type("10")
    user.right_click(panel.list.viewport(), QPoint(10, 10))
    user.choose(None, "Hold out for testing")
    assert [own.name for own in user.session.project if own.test] == ["trial 10"]


def test_two_annotators_tracks_are_compared_and_stepped_through(user_with, tmp_path):
    user = user_with("aaaabbbbaaaa")
    with Project.create(tmp_path / "Kim.casr") as theirs:
        theirs.add(write_lines(tmp_path / "kim" / "clip.txt", "aaabbbbbabaa"))
    user.drop(theirs.folder)
    user.press("Down Return")
    user.wait_for_files()
    user.press("F")
    first = user.player.frame
    user.press("F")
    assert (first, user.player.frame) == (3, 9)
    assert "κ = 0.67" in user.window.bench.scores.note.text()
    QTest.mouseDClick(user.window.bench.timeline.lanes, LEFT, PLAIN, user.point("Kim", 9.5))
    assert user.shown == "aaaabbbbabaa"


def test_a_further_track_takes_the_edits_while_it_is_chosen(user_with):
    user = user_with("aaaa")
    user.press("Ctrl+Shift+N")
    user.type("Mouse 2")
    user.press("Right*2 1")
    assert user.shown == "..aa"
    user.press("Ctrl+Down")
    assert user.shown == "aaaa"


def test_an_edit_from_another_program_appears_and_is_built_on(user_with, qtbot):
    user = user_with("aaaabbbb")
    with Project.open(user.session.folder) as elsewhere:
        elsewhere["clip"].paint(6, 8, "c")
        user.press("2")
        assert user.shown == "bbbbbbcc"
        elsewhere["clip"].undo()
    qtbot.waitUntil(lambda: user.shown == "aaaabbcc")


def test_an_edit_that_cannot_be_saved_visibly_does_not_apply(user_with):
    user = user_with("aabb")
    user.session.project._store.rows("PRAGMA query_only = ON")
    user.press("2")
    assert user.shown == "aabb"
    assert "could not be saved" in user.window.notices.problems[0]


def test_an_unexpected_error_is_logged_and_shown_and_work_goes_on(user_with):
    user = user_with("aabb")
    user.window.commands["split"].triggered.connect(lambda: 1 / 0)
    user.press("Right S 2")
    assert "ZeroDivisionError" in user.window.notices.problems[0]
    assert "ZeroDivisionError" in log_file().read_text()
    assert user.shown == "abbb"
    log_file().unlink()


def test_a_damaged_project_is_restored_on_request(user, tmp_path):
    with Project.create(tmp_path / "p.casr") as project:
        project.add(write_lines(tmp_path / "clip.txt", "aabb"))
    os.truncate(project.folder / "project.sqlite", 0)
    user.drop(project.folder)
    user.click("Restore the backup")
    assert user.shown == "aabb"


def test_lengths_that_do_not_fit_are_asked_about_and_bad_files_are_named(user, tmp_path):
    (tmp_path / "&amp;broken.mp4").write_bytes(b"x")
    features = write_features(tmp_path / "clip.npy", script_labels(0, 70), width=9)
    user.drop(write_barcoded(tmp_path / "clip.mp4", 100), features, tmp_path / "&amp;broken.mp4")
    assert "&amp;broken.mp4" in user.window.notices.problems[0]
    assert "clip.npy has 70 rows" in user.dialog.text.text()
    user.press("Return")
    user.wait_for_files()
    assert user.session.media.features.path == features


def test_save_as_goes_on_in_the_copy_and_moved_videos_are_found(user, qtbot, tmp_path):
    def choose_path(path):
        user.dialog.findChild(QLineEdit, "fileNameEdit").setFocus()
        user.type(str(path))

    user.drop(write_barcoded(tmp_path / "clip.mp4", 6))
    user.wait()
    user.press("T")
    user.type("a")
    user.press("Ctrl+Shift+S")
    choose_path(tmp_path / "study")
    assert (
        user.window.controllers.opener.recent()
        == [user.session.folder]
        == [tmp_path / "study.casr"]
    )

    user.quit()
    (tmp_path / "archive").mkdir()
    (tmp_path / "clip.mp4").rename(tmp_path / "archive" / "clip.mp4")
    user.launch()
    user.click_row(user.window.welcome.recent, 0)
    qtbot.waitUntil(lambda: bool(user.window.notices.problems))
    user.click("Find moved files…")
    choose_path(tmp_path / "archive")
    qtbot.waitUntil(lambda: user.player.picture is not None, timeout=30_000)
    assert (user.shown, user.window.notices.problems) == ("aaaaaa", [])


def test_a_refused_file_leaves_no_project_behind(user, tmp_path):
    (tmp_path / "broken.mp4").write_bytes(b"x")
    user.drop(tmp_path / "broken.mp4")
    assert "broken.mp4" in user.window.notices.problems[0]
    assert (user.session.project, user.window.controllers.opener.recent()) == (None, [])


def test_an_imported_file_is_replaced_only_when_the_user_says_so(user_with, tmp_path):
    user = user_with("aabb")
    user.press("2")
    user.export(tmp_path)
    user.press("Return")
    user.wait_for_files()
    assert (tmp_path / "clip.txt").read_text().split() == list("aabb")
    user.export(tmp_path)
    user.click("Replace")
    user.wait_for_files()
    assert (tmp_path / "clip.txt").read_text().split() == list("bbbb")


def test_markup_in_a_label_stays_text(user, tmp_path):
    user.drop(write_lines(tmp_path / "clip.txt", "aa"))
    user.press("T")
    user.type("<h1>b")
    user.press("Shift+R")
    marked = [own for own in user.window.findChildren(QLabel) if "<h1>" in own.text()]
    assert marked
    assert {own.textFormat() for own in marked} == {Qt.TextFormat.PlainText}


@pytest.mark.parametrize(
    ("text", "frame"),
    [
        ("120", 120),
        ("1,200", 1200),
        ("4s", 100),
        ("4.4", 110),
        ("4,48 s", 112),
        ("1:04", 1600),
        ("9:0:0", 1999),
    ],
)
def test_a_place_is_typed_as_a_frame_or_a_time(text, frame):
    assert parse_place(Timebase.uniform(2000, 25), text) == frame


def test_the_window_saves_a_screenshot_without_loading_torch(tmp_path):
    script = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); "
    script += "from casr_studio.gui.app.launch import main; main()"
    files = [
        write_lines(tmp_path / d / "clip.txt", t) for d, t in (("a", "aabb"), ("results", "abbb"))
    ]
    command = [sys.executable, "-c", script, *files, "--screenshot", tmp_path / "window.png"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Accuracy 75.0" in done.stdout
    assert done.stdout.endswith("False\n")
    assert (tmp_path / "window.png").stat().st_size > 10_000

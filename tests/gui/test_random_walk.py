"""Every action, in a seeded order, among edits, drops and removals. Nothing may get out of step."""

import random

import pytest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLineEdit, QListWidget

from casr_studio import Project
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.gui.actions.table import ENTRIES, MENUS
from casr_studio.gui.dialogs.comparing import CompareDialog
from casr_studio.gui.dialogs.exporting import ExportDialog
from casr_studio.workflows.export import export
from tests.scenes import script_labels, write_features, write_lines
from tests.videos import write_barcoded

FRAMES = 120
WORDS = ("cut", "mix", "2", "7", "stir", "=1+1", "<b>x", "")
LEAVING = ("quit", "demo")
"""These leave the project for good, and have tests of their own."""
MENU_OF = {e.name: title for title, menu in MENUS.items() for group in menu for e in group}
EDITING = [name for name, menu in MENU_OF.items() if menu in ("Edit", "Review")]


class Walker:
    def __init__(self, user, folder, seed):
        self.user, self.folder, self.random = user, folder, random.Random(seed)
        self.window, self.session = user.window, user.session

    def act(self, name):
        entry, user = ENTRIES[name], self.user
        if entry.keys:
            user.press(entry.keys.split()[0])
        elif self.window.commands[name].isEnabled():
            user.choose(MENU_OF[name], entry.title)

    def label(self, _):
        self.user.player.seek(self.random.randrange(FRAMES))
        self.user.press(f"{self.random.randint(1, 3)} Right*{self.random.randint(1, 4)}")

    def drop(self, _):
        seed = self.random.randrange(5)
        self.user.drop(write_lines(self.folder / f"take{seed}.txt", script_labels(seed + 10)))

    def use_a_context_menu(self, which):
        bench = self.window.bench
        view = {"recordings": bench.recordings.list, "labels": bench.labels.list}.get(which)
        if view and view.isVisible() and view.model().rowCount():
            self.user.right_click_row(view, self.random.randrange(view.model().rowCount()))
        elif not view and bench.isVisible():
            lane = self.random.choice(bench.timeline.lanes.shown)
            where = self.user.point(lane.name, 0)
            where.setX(20)
            self.user.right_click(bench.timeline.lanes, where)
        if menu := QApplication.activePopupWidget():
            texts = [own.text() for own in menu.actions() if own.text() and own.isEnabled()]
            self.user.choose(None, self.random.choice(texts))

    def settle(self):
        """Answer whatever is asked, or decline, until all is quiet."""
        user = self.user
        for tries in range(20):
            user.wait()
            if popup := QApplication.activePopupWidget():
                popup.close()
            if not (dialog := user.dialog):
                break
            if tries > 1 or isinstance(dialog, QFileDialog | CompareDialog):
                dialog.reject()
            elif isinstance(dialog, ExportDialog):
                dialog.folder.line.setFocus()
                user.type(str(self.folder / "from the dialog"))
            elif isinstance(dialog.focusWidget(), QLineEdit):
                user.type(self.random.choice(WORDS))
            elif isinstance(dialog.focusWidget(), QListWidget):
                user.press(self.random.choice(["Return", "Down Return", "Esc"]))
            else:
                user.press(self.random.choice(["Return", "Tab Space", "Esc"]))
        for dialog in self.window.findChildren(QDialog):
            dialog.reject()
        user.player.pause()
        if self.session.project is None:
            user.click_row(self.window.welcome.recent, 0)
        elif self.session.recording is None:
            user.press("Ctrl+Z")
        elif self.window.controllers.gallery.is_open and self.random.random() < 0.5:
            user.press("Shift+G")
        if isinstance(self.window.focusWidget(), QLineEdit):
            user.press("Esc")
        user.wait()

    def turn_the_heatmap(self, _):
        kinds = self.window.bench.heat.heatmaps.kinds
        kinds.setCurrentIndex(self.random.randrange(kinds.count()))

    def check(self):
        """What the lane shows as people's is what another reader finds, and what is exported."""
        session, lane = self.session, self.session.lane(self.session.track)
        with Project(session.folder) as stored:
            layers = stored[session.recording.name].corrections(session.track)
            assert lane.segmentation.restricted(lane.settled).merged() == layers.locked.merged()
            assert [label.name for label in session.labels] == stored.labels.names
            if len(layers.people):
                out, name = self.folder / "out", session.recording.name
                (file,) = export(stored, out, "frames", [name], track=session.track).files
                words = {None: "<unlabelled>", BLANK: BACKGROUND}
                wanted = [words.get(label, label) for label in layers.people.to_labels()]
                assert file.read_text().splitlines() == wanted


def peoples_work(project):
    recordings = {
        own.name: (own.done, own.test, own.people(), own.corrections().track.points)
        for own in project
    }
    return recordings, list(project.labels), list(project.tiers)


@pytest.mark.parametrize("seed", [0])
def test_shown_stored_and_exported_agree_and_all_can_be_undone(user, tmp_path, seed):
    files = [write_barcoded(tmp_path / "take0.mp4", FRAMES, fps=10)]
    for number in range(3):
        files.append(write_features(tmp_path / f"take{number}.npy", script_labels(number), number))
    intervals = ["start,stop,label", "0.5,2.5,cut", "4.0,7.5,mix", "9.0,11.0,cut"]
    files.append(write_lines(tmp_path / "take0.csv", intervals))
    user.drop(*files, write_lines(tmp_path / "take1.txt", script_labels(1)))
    user.session.project.set_setting("recipe", {"epochs": 1})
    user.press("Ctrl+T")
    user.wait()
    start, first_step = peoples_work(user.session.project), user.session.project.last_step()

    walker = Walker(user, tmp_path, seed)
    walk = [
        *((walker.act, name) for name in [*ENTRIES, *EDITING] if name not in LEAVING),
        *[(walker.label, None)] * 30,
        *[(walker.drop, None), (walker.turn_the_heatmap, None)] * 4,
        *[(walker.use_a_context_menu, which) for which in ("recordings", "labels", "lanes")] * 6,
    ]
    walker.random.shuffle(walk)
    for do, what in walk:
        print(do.__name__, what)  # Shown on a failure.
        do(what)
        walker.settle()
        walker.check()

    project = user.session.project
    end, last_step = peoples_work(project), project.last_step()
    assert end != start
    while project.last_step().number > first_step.number:
        user.press("Ctrl+Z")
    assert peoples_work(project) == start
    while project.last_step().number < last_step.number:
        user.press("Ctrl+Shift+Z")
    assert peoples_work(project) == end

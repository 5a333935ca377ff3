"""Panels need only a session and its controllers, and no window."""

import pytest
from PySide6.QtCore import QSettings
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from casr_studio import Project
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.panels.review import ReviewPanel
from casr_studio.gui.panels.scores import ScoresPanel
from tests.gui.users import LEFT, PLAIN
from tests.predictions import suggest
from tests.videos import write_barcoded


@pytest.fixture
def controllers(qtbot, tmp_path):
    project, parent = Project.create(tmp_path / "p.casr"), QWidget()
    project.add(write_barcoded(tmp_path / "clip.mp4", 40, fps=10)).paint(0, 10, "b")
    suggest(project, "clip", "b" * 5 + "a" * 20 + "c" * 15)
    controllers = Controllers(parent, QSettings(str(tmp_path / "settings.ini")))
    controllers.session.set_project(project)
    yield controllers
    controllers.shutdown()


def test_the_review_list_gives_times_and_a_click_goes_there(controllers, qtbot):
    panel = ReviewPanel(controllers.session, controllers.navigator)
    qtbot.addWidget(panel)
    panel.show()
    last = panel.places.topLevelItem(panel.places.topLevelItemCount() - 1)
    assert (last.text(0), last.text(1)) == ("c", "0:02")
    QTest.mouseClick(
        panel.places.viewport(), LEFT, PLAIN, panel.places.visualItemRect(last).center()
    )
    assert controllers.player.frame == 25


def test_the_scores_follow_an_edit(controllers, qtbot):
    panel = ScoresPanel(controllers.session)
    qtbot.addWidget(panel)
    panel.show()
    assert panel.table.topLevelItem(0).text(5) == "50.0"
    controllers.editor.paint(5, 10, "a")
    assert panel.table.topLevelItem(0).text(5) == "100"
    panel.shutdown()

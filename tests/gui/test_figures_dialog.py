import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from casr_studio import Project
from casr_studio.gui.figures.dialog import FiguresDialog
from casr_studio.workflows.figures import project_figure_data
from tests.workflows.tiny_datasets import write_dataset


@pytest.fixture
def dialog(qtbot, tmp_path):
    dataset = write_dataset(tmp_path / "toy")
    with Project.create(tmp_path / "p.casr") as project:
        for name in ("v1", "v2"):
            project.add(dataset / "features" / f"{name}.npy").paint(0, 10, "cut")
        widget = FiguresDialog(project_figure_data(project, "v1"))
        qtbot.addWidget(widget)
        widget.show()
        yield widget
        widget.close()


def settle(qtbot, dialog):
    qtbot.waitUntil(lambda: dialog.idle, timeout=60_000)


def test_a_figure_that_cannot_be_drawn_says_why(qtbot, dialog):
    dialog.show_figure("adjacency")
    settle(qtbot, dialog)

    assert dialog.message.isVisible()
    assert "Train or predict first" in dialog.message.text()
    assert not dialog.export_button.isEnabled()


def test_the_projects_time_budget_is_shown_and_exported(qtbot, dialog, tmp_path):
    dialog.show_figure("time-budget")
    qtbot.keyClick(dialog.scope, Qt.Key.Key_Down)
    settle(qtbot, dialog)
    assert dialog.preview.isVisible()
    assert not dialog.preview.image.isNull()
    assert dialog.table.model().index(0, 3).data() == "20"

    qtbot.mouseClick(dialog.export_button, Qt.MouseButton.LeftButton)
    with qtbot.waitSignal(dialog.exported, timeout=60_000):
        dialog.findChild(QFileDialog).fileSelected.emit(str(tmp_path / "budget.csv"))

    assert "(all),cut,2,20" in (tmp_path / "budget.csv").read_text()


def test_a_failed_export_is_reported(qtbot, dialog, tmp_path):
    (tmp_path / "file").touch()

    dialog.export(tmp_path / "file" / "timelines.png")
    settle(qtbot, dialog)

    assert "could not be written" in dialog.status.text()
    assert dialog.export_button.isEnabled()

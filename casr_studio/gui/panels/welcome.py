"""The first page, shown while there is no recording."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QTreeWidgetItem,
    QVBoxLayout,
)

from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.theme import ICON_FILE
from casr_studio.gui.widgets import plain_list, text_label, tooltip

_CENTRE = Qt.AlignmentFlag.AlignHCenter


class Welcome(QFrame):
    project_chosen = Signal(Path)

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("dropzone")
        logo = QLabel(pixmap=QIcon(str(ICON_FILE)).pixmap(72, 72))
        self.title = text_label("Drop videos here", "title")
        advice = text_label(
            "Features, label files, datasets and projects work too, in any order.\n"
            "Label a few, press Train, correct the suggestions, and export. "
            "Every edit is saved at once.",
            "faint",
        )
        advice.setAlignment(_CENTRE)
        buttons = QHBoxLayout()
        buttons.addStretch()
        for name in ("add_files", "add_folder", "open_project", "demo"):
            button = QPushButton(actions[name].text())
            button.setObjectName("primary" * (name == "add_files"))
            button.clicked.connect(actions[name].trigger)
            buttons.addWidget(button)
        buttons.addStretch()
        self.recent = plain_list(["Recent projects", "In"])
        self.recent.setFixedSize(420, 170)
        self.recent.setCursor(Qt.CursorShape.PointingHandCursor)
        self.recent.itemClicked.connect(
            lambda item: self.project_chosen.emit(item.data(0, Qt.ItemDataRole.UserRole))
        )
        layout = QVBoxLayout(self)
        layout.setSpacing(14)
        layout.addStretch()
        for widget in (logo, self.title, advice):
            layout.addWidget(widget, 0, _CENTRE)
        layout.addLayout(buttons)
        layout.addWidget(self.recent, 0, _CENTRE)
        layout.addStretch()

    def show_recent(self, folders: Sequence[Path]) -> None:
        self.recent.clear()
        for folder in folders:
            item = QTreeWidgetItem(
                self.recent, [folder.name.removesuffix(".casr"), folder.parent.name[:30]]
            )
            item.setData(0, Qt.ItemDataRole.UserRole, folder)
            item.setToolTip(0, tooltip(str(folder)))
        self.recent.setVisible(bool(folders))

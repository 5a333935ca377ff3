"""The row of buttons under the menus."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QSizePolicy, QToolBar, QToolButton, QWidget

from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.actions.table import ENTRIES
from casr_studio.gui.widgets import text_label

_GROUPS = (
    ("add_files", "export"),
    ("undo", "redo"),
    ("train", "train_with", "accept_and_next", "gallery", "predict", "figures"),
)
_AT_THE_END = ("focus", "theme", "keys")


class ToolBar(QToolBar):
    def __init__(self, actions: Actions) -> None:
        super().__init__("Tools", movable=False, iconSize=QSize(17, 17))
        self.toggleViewAction().setVisible(False)
        for group in _GROUPS:
            if group is not _GROUPS[0]:
                self.addSeparator()
            for name in group:
                self.addAction(actions[name])
                button = self.widgetForAction(actions[name])
                if isinstance(button, QToolButton) and ENTRIES[name].short:
                    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
                    button.setObjectName("primary" if name == "train" else "")
        space = QWidget()
        space.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(space)
        self.badge = self.addWidget(
            text_label("Synthetic demo: drawn videos, real training", "badge")
        )
        self.addActions([actions[name] for name in _AT_THE_END])

"""The annotators' tutorial, which is installed with the program."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage, QTextDocument
from PySide6.QtWidgets import QDialog, QTextBrowser, QVBoxLayout, QWidget

_PACKAGE = Path(__file__).parents[2]
# A wheel holds a copy of the manual inside the package, and a clone has it beside.
_PAGES = (
    _PACKAGE / "manual" / "docs" / "annotating.md",
    _PACKAGE.parent / "docs" / "annotating.md",
)
_WIDTH = 860


class _Page(QTextBrowser):
    def loadResource(self, kind: int, name: QUrl | str) -> object:
        """Fit the pictures to the page."""
        found = super().loadResource(kind, name)
        if kind != QTextDocument.ResourceType.ImageResource.value:
            return found
        image = QImage.fromData(found)
        ratio = self.devicePixelRatioF()
        width = min(image.width(), round((_WIDTH - 90) * ratio))
        fitted = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        fitted.setDevicePixelRatio(ratio)
        return fitted


def show_tutorial(parent: QWidget) -> None:
    """It does not block the window, so that the user can follow it there."""
    dialog = QDialog(parent)
    dialog.setWindowTitle("Tutorial")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    page = _Page(openExternalLinks=True)
    page.document().setDocumentMargin(16)
    page.setSource(QUrl.fromLocalFile(next(filter(Path.is_file, _PAGES), _PAGES[0])))
    QVBoxLayout(dialog).addWidget(page)
    dialog.resize(_WIDTH, min(760, parent.height()))
    dialog.show()

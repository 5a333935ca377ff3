"""A figure on white paper, and a model for its table."""

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRectF,
    Qt,
)
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from casr_studio.figures.tables import Rows

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class Preview(QWidget):
    """Fits an image to the widget. The paper stays white in a dark theme, as it is exported."""

    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()

    def set_image(self, image: QImage) -> None:
        self.image = image
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.white)
            if self.image.isNull():
                return
            ratio = self.devicePixelRatioF()
            fitted = self.image.scaled(
                self.rect().adjusted(8, 8, -8, -8).size() * ratio,
                Qt.AspectRatioMode.KeepAspectRatio,
                Qt.TransformationMode.SmoothTransformation,
            )
            fitted.setDevicePixelRatio(ratio)
            place = QRectF(0, 0, fitted.width() / ratio, fitted.height() / ratio)
            place.moveCenter(QRectF(self.rect()).center())
            painter.drawImage(place.topLeft().toPoint(), fitted)


class RowsModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._header: list[object] = []
        self._rows: Rows = []

    def set_rows(self, rows: Rows) -> None:
        self.beginResetModel()
        self._header, *self._rows = rows or [[]]
        self.endResetModel()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self._rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self._header)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        value = self._rows[index.row()][index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            return f"{value:,.2f}" if isinstance(value, float) else str(value)
        if role == Qt.ItemDataRole.TextAlignmentRole and not isinstance(value, str):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> object:
        if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return str(self._header[section]).replace("_", " ").capitalize()
        return None

"""What is running: a bar with the time left and Cancel, and the loss curves."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QStackedLayout, QWidget

from casr_studio.core.progress import Progress
from casr_studio.gui.theme import theme
from casr_studio.gui.widgets import text_label

if TYPE_CHECKING:
    from pyqtgraph import PlotWidget

_SECONDS_BEFORE_ESTIMATING = 1.5
_MOST_CURVES = 3


class JobBar(QWidget):
    """Shown in the status bar while something runs."""

    def __init__(self) -> None:
        super().__init__(visible=False)
        self.text = text_label()
        self.bar = QProgressBar(textVisible=False, maximum=1000)
        self.bar.setFixedWidth(130)
        self.cancel = QPushButton("Cancel")
        self.cancel.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.cancel.setStyleSheet("padding: 0 8px")
        self._since = (0.0, 1.0)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 8, 0)
        for widget in (self.text, self.bar, self.cancel):
            layout.addWidget(widget)

    def begin(self, title: str) -> None:
        self._since = (0.0, 1.0)
        self.text.setText(title)
        self.bar.setValue(0)
        self.show()

    def report(self, progress: Progress) -> None:
        now, share = time.monotonic(), progress.done / max(progress.total, 1e-9)
        # A job's phases each run from 0, and a resumed one starts part way.
        if share < self._since[1] or 1000 * share < self.bar.value():
            self._since = (now, share)
        elapsed, gained = now - self._since[0], share - self._since[1]
        left = ""
        if elapsed > _SECONDS_BEFORE_ESTIMATING and gained > 0:
            seconds = round(elapsed * (1 - share) / gained)
            left = f" · {seconds} s left" if seconds < 90 else f" · {seconds / 60:.0f} min left"
        stage = self.fontMetrics().elidedText(progress.stage, Qt.TextElideMode.ElideMiddle, 260)
        self.text.setText(stage + left)
        self.bar.setValue(int(1000 * share))
        self.show()


class CurvesPanel(QWidget):
    """Loss curves. pyqtgraph loads with the first point."""

    def __init__(self) -> None:
        super().__init__()
        self.curves: dict[str, list[float]] = {}
        self._plot: PlotWidget | None = None
        self._pages = QStackedLayout(self)
        empty = text_label(
            "Label a few spans, then press Train. The losses appear here.", "faint", wrap=True
        )
        empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages.addWidget(empty)

    def clear(self) -> None:
        self.curves = {}
        self._draw()

    def report(self, progress: Progress) -> None:
        for name, value in progress.curves.items():
            self.curves.setdefault(name, []).append(value)
        if progress.curves:
            self._draw()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._draw()

    def _draw(self) -> None:
        if self._plot is None and not self.curves:
            return
        import pyqtgraph

        if self._plot is None:
            self._plot = pyqtgraph.PlotWidget(background=None, enableMenu=False)
            self._plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self._plot.setMouseEnabled(False, False)
            self._plot.hideButtons()
            self._plot.setToolTip("Mean loss by epoch")
            self._plot.addLegend(offset=(-4, 1), verSpacing=-8)
            self._pages.setCurrentIndex(self._pages.addWidget(self._plot))
        plot, colours = self._plot.getPlotItem(), theme()
        shown = dict(list(self.curves.items())[-_MOST_CURVES:])
        lines = {line.name(): line for line in plot.listDataItems()}
        if list(lines) != list(shown) or plot.legend.labelTextColor() != QColor(colours.text):
            plot.clear()
            plot.legend.setLabelTextColor(colours.text)
            for side in ("left", "bottom"):
                plot.getAxis(side).setPen(colours.line)
                plot.getAxis(side).setTextPen(colours.faint)
            inks = (colours.faint, colours.accent, colours.warning)
            lines = {
                name: plot.plot(name=name, pen=pyqtgraph.mkPen(ink, width=1.5), antialias=True)
                for name, ink in zip(shown, inks, strict=False)
            }
        for name, values in shown.items():
            lines[name].setData(range(1, len(values) + 1), values)

"""Live loss curves. pyqtgraph loads with the first point."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from casr_studio.core.progress import Progress
from casr_studio.gui.theme import theme
from casr_studio.gui.widgets import text_label

if TYPE_CHECKING:
    from pyqtgraph import PlotWidget

_CASR_TERM = "CASR loss"


class CurvesPanel(QWidget):
    """The last two models' own losses on the left; the CASR term, on another scale, beside them."""

    def __init__(self) -> None:
        super().__init__()
        self.curves: dict[str, list[float]] = {}
        self._plots: list[tuple[QLabel, PlotWidget]] = []
        self._empty = text_label("Press Train, and the losses appear here.", "faint", wrap=True)
        self._empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(6, 4, 6, 2)
        self._grid.setVerticalSpacing(0)
        self._grid.addWidget(self._empty)
        self._soon = QTimer(self, singleShot=True, interval=250)
        self._soon.timeout.connect(self._draw)

    def clear(self) -> None:
        self.curves = {}
        self._draw()

    def report(self, progress: Progress) -> None:
        for name, value in progress.curves.items():
            self.curves.setdefault(name, []).append(value)
        if progress.curves and not self._soon.isActive():
            self._soon.start()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self._plots:
            self._soon.start()

    def _make_plots(self) -> None:
        from pyqtgraph import PlotWidget

        self._empty.hide()
        for column, share in enumerate((3, 2)):
            legend = QLabel(textFormat=Qt.TextFormat.RichText)
            legend.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            plot = PlotWidget(background=None, enableMenu=False)
            plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            plot.setMouseEnabled(False, False)
            plot.hideButtons()
            plot.setToolTip("Mean loss by epoch")
            self._grid.addWidget(legend, 0, column)
            self._grid.addWidget(plot, 1, column)
            self._grid.setColumnStretch(column, share)
            self._plots.append((legend, plot))
            plot.getPlotItem().setContentsMargins(0, 6, 6, 0)
        self._grid.setRowStretch(1, 1)

    def _draw(self) -> None:
        if self.curves and not self._plots:
            self._make_plots()
        colours = theme()
        own = [name for name in self.curves if not name.endswith(_CASR_TERM)][-2:]
        terms = [name for name in self.curves if name.endswith(_CASR_TERM)][-1:]
        groups = (
            zip(
                own,
                (name.rpartition(": ")[0] for name in own),
                (colours.faint, colours.accent),
                strict=False,
            ),
            zip(terms, ["CASR term"], [colours.warning], strict=False),
        )
        for (legend, plot), group in zip(self._plots, groups, strict=False):
            plot.clear()
            keys = []
            for name, title, ink in group:
                values = self.curves[name]
                plot.plot(range(1, len(values) + 1), values, pen=ink, antialias=True)
                keys.append(f'<span style="color: {ink}">■</span> {escape(title[-24:])}')
            legend.setText("&ensp;".join(keys))
            plot.setVisible(bool(keys))
            for side in ("left", "bottom"):
                plot.getAxis(side).setPen(colours.line)
                plot.getAxis(side).setTextPen(colours.faint)
                plot.getAxis(side).setStyle(maxTickLevel=1, maxTextLevel=0)

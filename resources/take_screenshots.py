"""Take the manual's screenshots from the synthetic demo: `make screenshots`."""

import os
import tempfile
from pathlib import Path

FOLDER = Path(__file__).with_name("screenshots")


def main() -> None:
    from PySide6.QtCore import QEventLoop, QTimer
    from PySide6.QtWidgets import QApplication, QDialog, QWidget

    from casr_studio.gui.app.window import Window
    from casr_studio.gui.dialogs.comparing import CompareDialog

    application = QApplication([])
    window = Window()
    window.resize(1440, 860)
    window.show()

    def save(name: str, widget: QWidget = window) -> None:
        calm = 0
        while calm < 15:
            loop = QEventLoop()
            QTimer.singleShot(100, loop.quit)
            loop.exec()
            calm = calm + 1 if window.idle and getattr(widget, "idle", True) else 0
        widget.grab().save(str(FOLDER / f"{name}.png"))

    def dialog_of(action: str) -> QDialog:
        window.commands[action].trigger()
        dialog = application.activeModalWidget()
        assert isinstance(dialog, QDialog)
        return dialog

    def review_the_start() -> None:
        start, stop, *_ = next(
            own for own in window.controllers.editor.shown if own.label == "cut_cucumber"
        )
        window.session.set_marks(0, start)
        window.controllers.editor.accept()
        window.player.seek((start + stop) // 2)

    window.controllers.modeller.demo_ready.connect(review_the_start)
    window.controllers.modeller.open_demo()
    save("window")

    window.switch_theme()
    window.bench.side.setCurrentWidget(window.bench.review)
    window.bench.results.setCurrentWidget(window.bench.curves)
    window.controllers.navigator.to_doubt(after_this=False)
    window.bench.viewer.video.show_boundary(window.player.frame)
    save("review")

    for name in ("figures", "compare"):
        dialog = dialog_of(name)
        if isinstance(dialog, CompareDialog):
            dialog.dataset.line.setText("/data/gtea")
            dialog.out.line.setText("/data/gtea-table-1")
        save(name, dialog)
        dialog.reject()
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"CASR_DATA_DIR": scratch, "QT_QPA_PLATFORM": "offscreen"}
        main()

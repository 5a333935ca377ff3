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
    from casr_studio.workflows.gallery import Listing

    application = QApplication([])
    window = Window()
    controllers = window.controllers
    window.resize(1366, 768)
    window.show()

    def settle(widget: QWidget = window) -> None:
        calm = 0
        while calm < 15:
            loop = QEventLoop()
            QTimer.singleShot(100, loop.quit)
            loop.exec()
            calm = calm + 1 if window.idle and getattr(widget, "idle", True) else 0

    def save(name: str, widget: QWidget = window) -> None:
        settle(widget)
        window.notices.clear()
        window.status.clearMessage()
        settle(widget)
        widget.grab().save(str(FOLDER / f"{name}.png"))

    def dialog_of(action: str) -> QDialog:
        window.commands[action].trigger()
        dialog = application.activeModalWidget()
        assert isinstance(dialog, QDialog)
        return dialog

    def review_up_to(label: str) -> None:
        """Accept the first actions, and stand in the middle of a later one."""
        start, stop, *_ = next(own for own in controllers.editor.shown if own.label == label)
        window.session.set_marks(0, controllers.editor.shown[4].start)
        controllers.editor.accept()
        window.player.seek((start + stop) // 2)

    def save_labelling() -> None:
        """Key the first actions of a recording as if nothing were known of it."""
        project, recording = window.session.project, window.session.recording
        assert project is not None
        assert recording is not None
        actions, before = list(recording.people())[:10], project.last_step()
        controllers.editor.start_from()
        controllers.editor.toggle_suggestions()
        window.commands["focus"].toggle()
        controllers.watching.start()
        for start, _, label, _ in actions:
            window.player.seek(start)
            controllers.editor.apply_label(label)
        window.player.seek((actions[-1].start + actions[-1].stop) // 2)
        save("labelling")
        controllers.review.stop()
        window.commands["focus"].toggle()
        controllers.undoer.go_to(before)

    def save_gallery() -> None:
        """Make a slip, let the gallery find it, and take it back."""
        session, gallery = window.session, controllers.gallery
        assert session.project is not None
        recording = next(iter(session.project))
        start, stop, right, _ = next(own for own in recording.people() if own.label == "stir_pan")
        session.change_project(lambda _: recording.paint(start, stop, "mix_salad"))
        gallery.open(Listing.LABELS, "mix_salad")
        settle(window.gallery)
        for clip in gallery.page.clips:
            if clip.recording == recording.name and start <= clip.start < stop:
                gallery.answer(clip, right)
        save("gallery")
        gallery.close()
        session.change_project(lambda project: project.undo())

    controllers.modeller.open_demo()
    settle()
    save_labelling()
    review_up_to("cut_cucumber")
    save("window")

    save_gallery()

    window.commands["theme"].trigger()
    window.bench.side.setCurrentWidget(window.bench.record)
    controllers.watching.start()
    controllers.navigator.to_boundary(-1)
    controllers.navigator.skip(1)
    save("review")
    controllers.review.stop()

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

"""The gallery's screenshot, from the synthetic demo."""

from collections.abc import Callable

from casr_studio.gui.app.window import Window
from casr_studio.workflows.gallery import Listing


def pose_gallery(window: Window, save: Callable[[str], None]) -> None:
    """Make a slip in the trained demo, let the gallery find it, and take it back.

    `save(name)` waits until the window is idle, and then saves its picture.
    """
    session, gallery = window.session, window.controllers.gallery
    recording = next(iter(session.project))
    start, stop, right, _ = next(own for own in recording.people() if own.label == "stir_pan")
    session.change_project(lambda _: recording.paint(start, stop, "mix_salad"))
    gallery.open(Listing.LABELS, "mix_salad")
    save("gallery")  # Only now are there clips.
    for clip in gallery.page.clips:
        if clip.recording == recording.name and start <= clip.start < stop:
            gallery.answer(clip, right)
    save("gallery")
    gallery.close()
    session.change_project(lambda project: project.undo())

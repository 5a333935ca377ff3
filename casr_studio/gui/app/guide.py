"""The sentence in the status bar that explains what is on screen."""

from casr_studio.core.tracks import CASR
from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.controllers.bundle import Controllers

_TRACKS = (
    "Backbone is the model's first answer. CASR refines it by learning which frames belong "
    "together, and the marks between them show what it changed."
)


def guide(c: Controllers, actions: Actions) -> str:
    layers, key = c.session.corrections, actions.key_text
    if c.gallery.is_open or layers is None:
        return ""
    if not c.watching.active:
        return _TRACKS if c.session.lane(CASR) and not actions["focus"].isChecked() else ""
    enter, is_over = key("accept_and_next"), c.player.frame == c.session.frames - 1
    if is_over:
        return f"{enter} accepts what has played. If that is all, it opens the next recording."
    late = c.editor.lateness
    parts = [
        f"A label's key: it started {late.seconds:.1f} s ago, or here if paused"
        if late.is_allowed
        else "A label's key: it starts here",
        f"{key('end_action')}: nothing happens from here",
        f"{enter}: accept what has played",
        f"{key('play')}: pause",
        f"{key('clear_marks')}: leave",
    ]
    return "   ·   ".join(parts)

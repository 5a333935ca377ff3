"""Edits that the window makes, for tests without one."""

from casr_studio.core import edits
from casr_studio.workflows.review import suggested


def edit(recording, change, *arguments, **options):
    """Apply a function of `core.edits` to what a track shows."""
    return recording.edit("Edit", lambda own: own.after(change(own.shown, *arguments)), **options)


def accept(recording, start, stop, project=None):
    """Accept frames as they are stored or, given the project, as the window shows them."""
    shown = suggested(project, recording).suggestion if project else None
    return edit(recording, edits.accept, edits.mask(len(recording), start, stop), suggestion=shown)


def release(recording, start, stop):
    return recording.edit("Unreview", lambda layers: layers.released(start, stop))


def last_step(project):
    return getattr(project.last_step(), "number", 0)

"""Write docs/keys.md and docs/cli.md from the action table and the commands' own help."""

from pathlib import Path

from typer.testing import CliRunner

from casr_studio.cli.main import app
from casr_studio.gui.actions.table import MENUS

DOCS = Path(__file__).parents[1] / "docs"

_KEYS = """# Keys and mouse

F1 lists these in the window, where a double click changes one. On macOS, Ctrl means Cmd.

A **label's key** starts that action at the playhead, playing or paused: it moves the label's
boundary there if one is near, and otherwise makes one. The action lasts until the next key, or
until a segment that people labelled. Where a span is marked, the key paints the span instead. The
first nine labels get 1 to 9; right-click a label to give it any free key.

Relabel, Delete, Accept and the like apply to the marked span, or else to the segment at the
playhead, as far as that is all reviewed or all suggested. Delete and Note take a point event at the
playhead first. With only one mark set, the playhead is the span's other end.

## Mouse

| Where | Action | Result |
|---|---|---|
| Ruler, or any track but the one being edited | Click or drag | Go there, or scrub |
| The track being edited | Click | Go there, and mark that segment until the playhead moves |
| The track being edited | Drag | Mark a span; then press a label's key, or click a label |
| A boundary there | Drag | Move it, with the frames on both sides on show |
| Either drag | Hold Shift | Do not snap to the playhead and the other tracks |
| The track being edited | Double click | Relabel the segment |
| Any other track | Double click | Copy that segment into the track being edited |
| The strip of frames | Click | Move the boundary there, and go back to the suggestions |
| An editable track's name | Click | Edit that track |
| A track's name | Right click | Start from it, use it as the truth, compare it, or remove it |
| Timeline, video or heatmap | Wheel | Zoom; with Shift, the timeline scrolls |
"""

_CLI = """# Command line

`casr-studio [PATH...] [--demo] [--screenshot FILE]` opens the window, as if the paths had been
dropped on it. `--screenshot` waits for the jobs, prints the scores, saves the window and exits; it
needs no display.

`casr` does the rest. Results go to standard output, and progress and notes to standard error. Bad
input gives a one-line error and the exit status 1; a wrong option gives the usage and 2.
"""


def keys_page() -> str:
    lines = [_KEYS]
    for menu, groups in MENUS.items():
        lines += [f"## {menu}", "", "| Key | Action |", "|---|---|"]
        for entry in (entry for group in groups for entry in group if entry.keys):
            keys = " or ".join(f"`{key}`" for key in entry.keys.split() if key != "Return")
            lines.append(f"| {keys} | {entry.title.rstrip('…')} |")
        lines.append("")
    return "\n".join(lines)


def cli_page() -> str:
    lines = [_CLI]
    for command in app.registered_commands:
        assert command.callback is not None
        name = command.callback.__name__.replace("_", "-")
        result = CliRunner().invoke(app, [name, "--help"], prog_name="casr", terminal_width=100)
        lines += [f"## `casr {name}`", "", "```text", result.output.rstrip(), "```", ""]
    return "\n".join(lines)


PAGES = {"keys.md": keys_page, "cli.md": cli_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")

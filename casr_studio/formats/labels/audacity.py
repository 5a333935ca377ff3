"""Audacity label tracks."""

import re

from casr_studio.formats.events import UNNAMED
from casr_studio.formats.labels.export import Export
from casr_studio.formats.labels.tables import segments
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import Table, guarded
from casr_studio.formats.parsing.text import one_line, write_text
from casr_studio.formats.sheet import Sheet

# Audacity writes six decimals, and follows a label with its frequencies after a backslash.
_ROW = re.compile(r"^ *-?\d+[.,]\d{6} *\t *-?\d+[.,]\d{6} *(\t(?!-?\d+[.,]\d{6})|[\r\n]|$)")


def is_track(source: Source) -> bool:
    return bool(_ROW.match(source.head.lstrip()))


def read(source: Source) -> list[Sheet] | None:
    if not is_track(source):
        return None
    rows = []
    for number, line in enumerate(source.lines(), 1):
        if line.strip() and not line.lstrip().startswith(("\\", "#")):
            start, stop, text = [*line.strip().split("\t", 2), "", ""][:3]
            rows.append((number, [start, stop, guarded(text.strip() or UNNAMED)]))
    header = ["start (s)", "end (s)", "label"]
    notes = [f"{source.name}: frequency ranges are not read."] if "\n\\" in source.text else []
    return segments.read_table(source, Table.of(source.name, header, iter(rows)), notes=notes)


def write(export: Export) -> None:
    export.respell(one_line, labels_only=True)
    events = export.timed_events(notes=False, tracks=False)
    lines = (f"{start:.6f}\t{stop:.6f}\t{label}\n" for start, stop, label, *_ in events)
    write_text(export.path, "".join(lines))

"""Which video each row of a table is of."""

from casr_studio.formats.names import VIDEO_SUFFIXES
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.table import Table
from casr_studio.formats.parsing.times import is_time

_VIDEO_ENDINGS = tuple(VIDEO_SUFFIXES)


def video_column(table: Table) -> int | None:
    """Find the column headed as videos are, or that holds video files. Names beat numbers."""
    found = [table.keys.index(key) for key in columns.VIDEO if key in table.keys]
    for column, key in enumerate(table.keys if table.lines else ()):
        if columns.is_time_heading(key) or key in (*columns.LABEL, *columns.NOTE):
            continue
        texts = table.texts(column)
        is_headed = columns.OTHER_VIDEO.fullmatch(key) and all(texts)
        if is_headed or all(text.lower().endswith(_VIDEO_ENDINGS) for text in texts):
            found.append(column)
    named = (column for column in found if not all(map(is_time, set(table.texts(column)))))
    return next(named, found[0]) if len(found) > 1 else next(iter(found), None)

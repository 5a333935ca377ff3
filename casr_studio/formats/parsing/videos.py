"""Which video each row of a table is of."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.segmentation import Ints
from casr_studio.core.streams import IMAGE_SUFFIXES
from casr_studio.formats.names import is_media
from casr_studio.formats.parsing import columns
from casr_studio.formats.parsing.layout import Layout
from casr_studio.formats.parsing.source import Source, by_video
from casr_studio.formats.parsing.table import Table, key_of
from casr_studio.formats.parsing.times import is_time

_IMAGE_ENDINGS = tuple(IMAGE_SUFFIXES)
_FLAGS = frozenset({"0", "1", "0.0", "1.0", "true", "false", "yes", "no", "on", "off"})


def video_column(table: Table) -> int | None:
    """Find the column headed as videos are, or that holds media files. Names beat numbers."""
    found = [table.keys.index(key) for key in columns.VIDEO if key in table.keys]
    less_sure = []
    for column, key in enumerate(table.keys if table.lines else ()):
        if columns.is_time_heading(key) or key in (*columns.LABEL, *columns.NOTE):
            continue
        texts = table.texts(column)
        is_headed = columns.OTHER_VIDEO.fullmatch(key) and all(texts)
        if is_headed or all(map(is_media, texts)):
            found.append(column)
        elif columns.MEDIA_FILE.fullmatch(key) and all(texts):
            less_sure.append(column)
    found = found or less_sure
    named = (column for column in found if not all(map(is_time, set(table.texts(column)))))
    return next(named, found[0]) if len(found) > 1 else next(iter(found), None)


def measured_videos(
    source: Source, layout: Layout, values: Mapping[int, NDArray[np.float64]]
) -> dict[str, Ints]:
    """Return each video's rows in a table of measurements that covers several, or else nothing."""
    possible = [
        column
        for column, heading in enumerate(layout.header if layout.headed else ())
        if column in layout.texts or columns.OTHER_VIDEO.fullmatch(key_of(heading))
    ]
    sample = Table(
        source.name,
        [layout.header[column] for column in possible],
        [[row[column] for row in layout.sample] for column in possible],
        range(len(layout.sample)),
    )
    if (found := video_column(sample)) is None:
        return {}
    table = source.table_from(layout.split, layout.first, layout.header)
    texts = table.texts(possible[found])
    names = {text.lower() for text in set(texts)} - {""}
    # A file for each row is a frame's image, and not a video.
    if not 1 < len(names) <= len(texts) / 2 or all(n.endswith(_IMAGE_ENDINGS) for n in names):
        return {}
    # A device may log whether it is recording.
    if names <= _FLAGS and not any((np.diff(values[clock]) < 0).any() for clock in layout.clocks):
        return {}
    videos = by_video(texts)
    return videos if len(videos.keys() - {""}) > 1 else {}

"""Tables with a row per segment."""

from casr_studio.formats.export import Export
from casr_studio.formats.sheet import Event, Sheet
from casr_studio.formats.source import Source
from casr_studio.formats.table import write_table


def read(source: Source) -> list[Sheet] | None:
    table = source.table(lambda keys: {"startframe", "stopframe", "label"} <= set(keys))
    if table is None:
        return None
    starts, stops = (table.numbers(table.keys.index(key)) for key in ("startframe", "stopframe"))
    texts = [table.texts(table.find(key)) for key in ("label", "track", "note")]
    return [source.sheet(list(map(Event, starts, stops, *texts)), in_seconds=False)]


def write_csv(export: Export) -> None:
    events = export.events()
    times = export.timebase.times
    columns = {
        "start_frame": [event.start for event in events],
        "stop_frame": [event.stop for event in events],
    }
    for edge in ("start", "stop"):
        frames = columns[f"{edge}_frame"]
        columns[f"{edge}_seconds"] = (
            [None] * len(events) if times is None else times[frames].round(6).tolist()
        )
    columns["label"] = [event.label for event in events]
    if len(export.tracks) > 1:
        columns["track"] = [event.track for event in events]
    if any(event.note for event in events):
        columns["note"] = [event.note for event in events]
    write_table(export.path, [list(columns), *zip(*columns.values(), strict=True)])

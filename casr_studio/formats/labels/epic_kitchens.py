"""EPIC-KITCHENS-100 annotations, whose frame columns count re-extracted images and are not used."""

from casr_studio.core.errors import InputError
from casr_studio.formats.labels.tables import segments
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.table import key_of
from casr_studio.formats.sheet import Sheet

_KEYS = {"narrationid", "videoid", "starttimestamp", "stoptimestamp"}


def read(source: Source) -> list[Sheet] | None:
    """Label each action with its verb and noun, and keep its narration as the note."""
    table = source.table(lambda keys: set(keys) >= _KEYS)
    if table is None:
        return None
    verb, noun = table.find("verb"), table.find("noun")
    if verb is None or noun is None:
        raise InputError(f"{source.name} has no verbs or nouns: the test files hold no labels.")
    chosen = source.options.label_column
    kept = ("video_id", "start_timestamp", "stop_timestamp", "narration", chosen)
    columns = [c for c, key in enumerate(table.keys) if key in {key_of(k or "") for k in kept}]
    pairs = zip(table.cells(verb), table.cells(noun), strict=True)
    labels = ("label", [f"{does.strip()} {to.strip()}" for does, to in pairs])
    others = ((table.header[column], table.cells(column)) for column in columns)
    return segments.read_table(source, table.with_columns([*others, labels]))

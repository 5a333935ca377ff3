"""XML, read without entities and to a bounded depth."""

import re
from collections.abc import Callable
from xml.parsers import expat

from casr_studio.core.errors import InputError

MOST_DEPTH = 64
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def walk_markup(
    content: str | bytes,
    file: str,
    on_element: Callable[[str, dict[str, str]], None] | None = None,
    on_text: Callable[[str, str], None] | None = None,
) -> None:
    """Report each element's tag with its attributes, then with each piece of its text."""
    open_tags: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        open_tags.append(tag)
        if len(open_tags) > MOST_DEPTH:
            raise InputError(f"{file} is nested more than {MOST_DEPTH} deep, as no label file is.")
        if on_element:
            on_element(tag, attributes)

    def refuse_entities(*_: object) -> None:
        raise InputError(f"{file} declares XML entities, which are unsafe. Remove its DOCTYPE.")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_tags.pop()
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse_entities
    if on_text:
        parser.CharacterDataHandler = lambda text: on_text(open_tags[-1], text)
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise InputError(
            f"{file}, line {error.lineno}: the XML is broken ({expat.ErrorString(error.code)}). "
            "Save it again from the program that made it."
        ) from error


def writable(text: str) -> str:
    """Replace the characters that XML cannot hold."""
    return _UNWRITABLE.sub(" ", text)

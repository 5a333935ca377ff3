"""XML, read without entities and to a bounded depth."""

import re
from collections.abc import Callable
from xml.parsers import expat

from casr_studio.core.errors import InputError

MOST_DEPTH = 64
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def walk_markup(
    content: str | bytes, file: str, on_element: Callable[[str, dict[str, str]], list[str] | None]
) -> None:
    """Report each element's tag and attributes. A list given back collects the element's text."""
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MOST_DEPTH:
            raise InputError(f"{file} is nested more than {MOST_DEPTH} deep, as no label file is.")
        if (text := on_element(tag, attributes)) is not None:
            parser.CharacterDataHandler = text.append

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1
        parser.CharacterDataHandler = None

    def refuse_entities(*_: object) -> None:
        raise InputError(f"{file} declares XML entities, which are unsafe. Remove its DOCTYPE.")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse_entities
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

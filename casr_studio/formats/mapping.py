"""mapping.txt, which names class ids, and .bundle files, which list a split's recordings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import InputError
from casr_studio.formats.events import UNLABELLED_WORD
from casr_studio.formats.names import bare_name
from casr_studio.formats.parsing.columns import LABEL
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.text import quoted, read_text, split_lines, unquoted, write_text

_ID_FIRST = re.compile(r'"?(?P<id>\d{1,9})(?:\.0*)?"?(?:[,;:|=]\s*|\s+(?:[:|=-]\s+)?)(?P<name>.+)')
_ID_LAST = re.compile(r'(?P<name>.*[^\s,;:|=])(?:\s*[,;:|=]\s*|\s+)"?(?P<id>\d{1,9})"?')
_LISTED = re.compile(r'"?(.+\.txt)"?\s*([,;\t]|$)', re.IGNORECASE)
_NEEDS_QUOTES = re.compile(r"[,;|]|^[:=-]\s")
_HELD_OUT = re.compile(r"(test(ing)?|val(id|idation)?|eval(uation)?)(s|set|list|split|fold)?")
_IDS = ("labelid", "classid", "id", "index")
_MOST_LINE_CHARACTERS = 500
MOST_NAME_CHARACTERS = 240
"""What is sure to fit on a line, quoted."""


def read_mapping(path: Path) -> tuple[str, ...]:
    """Return the names in the order of their ids. Title lines and comments are passed over."""
    lines = _lines(path)
    if table := Source(path).table(_heads_further_columns):
        ids, names_found = table.texts(0), map(quoted, table.texts(1))
        lines = dict(zip(table.lines, map("{} {}".format, ids, names_found), strict=True))
    matches = max(
        ([form.fullmatch(line) for line in lines.values()] for form in (_ID_FIRST, _ID_LAST)),
        key=lambda matches: sum(map(bool, matches)),
    )
    names: dict[int, str] = {}
    separators = _column_separators([match for match in matches if match])
    seen = set()
    for (number, line), match in zip(lines.items(), matches, strict=True):
        if match is None and not names:
            continue
        place = f"{path.name}, line {number}"
        if match is None:
            raise InputError(f"{place}: {line[:60]!r} is not an id and a name, such as '0 cut'.")
        index, name = int(match["id"]), unquoted(match["name"])
        if name == match["name"] and separators.intersection(name):
            raise InputError(
                f"{place}: {line[:60]!r} has more columns than an id and a name. Remove the "
                "others, or put quotation marks around a name that holds the separator."
            )
        if index in names or name in seen:
            repeated = f"id {index}" if index in names else f"name {name!r}"
            raise InputError(f"{place}: the {repeated} is used twice. Give each class its own.")
        names[index] = name
        seen.add(name)
    if not names:
        raise InputError(
            f"{path.name} names no classes. Each line needs an id and a name: '0 cut'."
        )
    if missing := set(range(len(names))) - set(names):
        raise InputError(
            f"{path.name} has no class {min(missing)}. Number the classes from 0, without gaps."
        )
    ordered = tuple(names[index] for index in range(len(names)))
    return ordered[:-1] if ordered[-1] == UNLABELLED_WORD else ordered


def _column_separators(matches: list[re.Match[str]]) -> set[str]:
    """Find the signs that are on every line, and so part columns rather than a name's words."""
    return {"\t"} | {sign for sign in ",;|" if all(sign in match[0] for match in matches)}


def _heads_further_columns(keys: list[str]) -> bool:
    return len(keys) > 2 and keys[0] in _IDS and keys[1] in LABEL and keys[2] not in LABEL


def write_mapping(path: Path, names: Sequence[str]) -> None:
    cells = (quoted(name) if _NEEDS_QUOTES.search(name) else name for name in names)
    write_text(path, "".join(f"{index} {cell}\n" for index, cell in enumerate(cells)))


def own_mapping(path: Path) -> Path:
    """Return where the names of one file's class ids are kept."""
    return path.with_name(f"{path.stem}.mapping.txt")


def find_mapping(near: Path) -> tuple[str, ...] | None:
    """Read the mapping of a file or folder: its own, or the nearest up to two folders above."""
    near = Path(near).absolute()
    folder = near if near.is_dir() else near.parent
    candidates = [] if near.is_dir() else [own_mapping(near)]
    for parent in (folder, *folder.parents[:2]):
        candidates += [parent / "mapping.txt", parent / "mapping.csv"]
    return next((read_mapping(path) for path in candidates if path.is_file()), None)


class BundleName(NamedTuple):
    """Whether a bundle lists held-out recordings, if its name says, and the split's number."""

    holds_out: bool | None
    split: int | None


def bundle_name(path: Path) -> BundleName:
    """Read a name such as test.split1.bundle by its words: latest.bundle says nothing."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", Path(path).name).lower()
    words = re.findall(r"[a-z]+", name)
    number = re.search(r"(?:split|fold)[_ -]?(\d{1,6})", name)
    holds_out = None
    if any(word.startswith("train") for word in words):
        holds_out = False
    elif any(map(_HELD_OUT.fullmatch, words)):
        holds_out = True
    return BundleName(holds_out, int(number[1]) if number else None)


def read_bundle(path: Path) -> tuple[str, ...]:
    """Return the recording names that a split lists, each once."""
    lines = list(_lines(path).values())
    matches = [_LISTED.match(line) for line in lines]
    if 2 * sum(map(bool, matches)) >= len(lines):
        # Among file names, a line of several words or with signs in it is a title.
        lines = [
            match[1] if match else line
            for line, match in zip(lines, matches, strict=True)
            if match or re.fullmatch(r"[\w.-]+", line)
        ]
    return tuple(dict.fromkeys(map(bare_name, lines)))


def _lines(path: Path) -> dict[int, str]:
    lines = {}
    for number, raw in enumerate(split_lines(read_text(path)), 1):
        line = unquoted(raw.strip().strip(",;").strip())
        if len(line) > _MOST_LINE_CHARACTERS:
            raise InputError(
                f"{path.name}, line {number} is too long to be a name. Check the file."
            )
        if line and not re.match(r"#(?!.*\.txt$)", line.lower()):
            lines[number] = line
    return lines

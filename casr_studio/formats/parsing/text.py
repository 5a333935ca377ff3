"""Text and JSON files, in and out, within the size that label files have."""

import json
import re
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import Any

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing

MOST_BYTES = 256 * 2**20
_REMEMBERED_BYTES = 8192
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    try:
        check_size(path, path.stat().st_size, most)
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path} could not be read: {error.strerror}. Check its path and permissions."
        ) from error


def check_size(path: Path, size: int, most: int = MOST_BYTES) -> None:
    if size > most:
        raise InputError(
            f"{path.name} holds more than {most // 2**20:,} MB, the most that is read from such "
            "a file. Split it into smaller files."
        )


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return text, with accents joined to their letters, and the encoding that was taken."""
    if encoding is None:
        encoding = (_remembered if len(data) <= _REMEMBERED_BYTES else _encoding_of)(data)
    if encoding is None:
        raise InputError(f"{path.name} is not text in a known encoding. Save it as UTF-8.")
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise InputError(f"{path.name} is not text in {encoding}. Save it as UTF-8.") from None
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").rstrip("\x1a")), encoding


def _encoding_of(data: bytes) -> str | None:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, compat_names=False)
    return found["encoding"]


# An import looks at all its files, and then reads them.
_remembered = lru_cache(maxsize=2048)(_encoding_of)


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    return decode(read_bytes(path, most), path)[0]


def split_lines(text: str) -> list[str]:
    """Split at any system's line ends, and at nothing else."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def one_line(text: str) -> str:
    return " ".join(text.split())


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def unquoted(text: str) -> str:
    """Take off the quotation marks that a spreadsheet puts around a whole cell."""
    match = _QUOTED.fullmatch(text)
    return match[1].replace('""', '"').strip() if match else text


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding, newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, ensure_ascii=False) + "\n")

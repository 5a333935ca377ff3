"""Text and JSON files, in and out, within the size that label files have."""

import json
import re
import unicodedata
from pathlib import Path
from typing import Any

from casr_studio.core.errors import InputError
from casr_studio.core.files import replacing

MOST_BYTES = 256 * 2**20
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
# What other scripts, Japanese kana and damaged UTF-8 become when they are read as Windows-1252.
_GARBLED = re.compile(r"[^\x00-\x7f]{4}|ƒ\S|Ã[\xa0-\xbf]")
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


def decode(data: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, with accents joined to their letters."""
    from charset_normalizer import from_bytes

    # Sampling one character keeps the library from preferring "tidier" text to valid UTF-8.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    text = str(match)
    if (
        match is None
        or _CONTROL.search(text, 0, 4096)
        or (match.encoding == "cp1252" and not data.isascii() and _GARBLED.search(text))
    ):
        raise InputError(f"{path.name} is not text in a known encoding. Save it as UTF-8.")
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").rstrip("\x1a"))


def composed(text: str) -> str:
    """Join accents to their letters, as `decode` does, in text from escapes or a workbook."""
    return (
        text
        if text.isascii()
        else unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    )


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    return decode(read_bytes(path, most), path)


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

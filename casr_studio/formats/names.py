"""Names: those that pair files up, those safe for files, and labels that are nearly the same."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\s*(\.|$))", re.IGNORECASE)
_MOST_NAME_BYTES = 180


def file_names(names: Iterable[str], *, plain: bool = False) -> dict[str, str]:
    """Give each name a stem that any system accepts, and that no other has in any letter case.

    A `plain` stem also has no dots or spaces, which the authors' loaders cut ids at.
    """

    def safe(name: str) -> str:
        stem = _UNSAFE.sub("_", re.sub(r"[.\s]", "_", name) if plain else name)
        stem = stem.encode(errors="replace")[:_MOST_NAME_BYTES].decode(errors="ignore")
        stem = stem.replace("?", "_").strip(". ") or "_"
        return f"_{stem}" if _DEVICE.match(stem) else stem

    return unique(names, safe, lambda stem: unicodedata.normalize("NFC", stem).casefold())


def unique(
    names: Iterable[str], cleaned: Callable[[str], str], key: Callable[[str], str] = str
) -> dict[str, str]:
    """Clean each name, and number those that then collide. A clean name keeps its spelling."""
    wanted = {name: cleaned(name) for name in names}
    taken: set[str] = set()
    for name in sorted(wanted, key=lambda name: wanted[name] != name):
        base, number = wanted[name], 1
        while key(wanted[name]) in taken:
            number += 1
            wanted[name] = f"{base}_{number}"
        taken.add(key(wanted[name]))
    return wanted


def composed(text: str) -> str:
    """Join accents to their letters, as decoding does, in text from escapes or a workbook."""
    return (
        text
        if text.isascii()
        else unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    )


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts 'trial 2' before 'Trial 10'."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold()), name


def similar_labels(labels: Iterable[str]) -> list[tuple[str, ...]]:
    """Group labels that differ only in case, spaces or underscores, in the order given."""
    groups = defaultdict(list)
    for label in dict.fromkeys(labels):
        groups[re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", label).casefold())].append(label)
    return [tuple(group) for group in groups.values() if len(group) > 1]


VIDEO_SUFFIXES = frozenset(
    {
        *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv"),
        *(".mts", ".m2ts", ".ts", ".ogv", ".3gp", ".mxf", ".gif", ".h264", ".asf", ".vob"),
    }
)
MEDIA_SUFFIXES = VIDEO_SUFFIXES | {
    *(".wav", ".mp3", ".flac", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".wma", ".seq")
}
"""Of what other tools label, whether or not we can play it."""
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".tab"})
FEATURE_SUFFIXES = TABLE_SUFFIXES | {".npy", ".npz", ".pt", ".pth", ".mat", ".h5", ".hdf5"}
LABEL_SUFFIXES = frozenset(
    {
        *(
            ".txt",
            ".csv",
            ".tsv",
            ".tab",
            ".xlsx",
            ".xls",
            ".ods",
            ".json",
            ".eaf",
            ".boris",
            ".gz",
        ),
        *(".annot", ".srt", ".vtt", ".labels", ".npy"),
    }
)
_SUFFIXES = MEDIA_SUFFIXES | FEATURE_SUFFIXES | LABEL_SUFFIXES


def is_media(file: str) -> bool:
    return file[file.rfind(".") :].lower() in MEDIA_SUFFIXES


def bare_name(file: str) -> str:
    """Return the last part of any system's path, without the suffixes of files that we read."""
    name = re.split(r"[/\\]", file.strip())[-1]
    while (dot := name.rfind(".")) > 0 and name[dot:].lower() in _SUFFIXES:
        name = name[:dot]
    return unicodedata.normalize("NFC", name)


def folders_of(file: str) -> tuple[str, ...]:
    """Return the folders in any system's path, as they are compared."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", file.strip().casefold()))[:-1]
    return tuple(part for part in parts if part not in ("", ".", ".."))


def pairing_key(name: str) -> str:
    """Reduce a recording's name to what must agree: not letter case, nor ActivityNet's 'v_'."""
    return name.casefold().removeprefix("v_")

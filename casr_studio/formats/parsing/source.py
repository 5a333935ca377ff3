"""A file being read: its content, parsed once however many formats look at it."""

import gzip
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.segmentation import Ints
from casr_studio.formats.events import BareEvent, Events
from casr_studio.formats.lanes import indices_by_text
from casr_studio.formats.names import bare_name, folders_of
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.parsing.table import MOST_CELLS, Row, Rows, Table, key_of, text_rows
from casr_studio.formats.parsing.text import MOST_BYTES, check_size, decode, read_bytes, split_lines
from casr_studio.formats.parsing.workbook import WORKBOOK_SIGNATURES, read_workbook
from casr_studio.formats.sheet import Sheet

HEAD_CHARACTERS = 2**18
_OPENING_ROWS = 200
_SEPARATORS = ("\t", ";", ",", "|", " ")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_MOST_JSON_CONTAINERS = 5_000_000
_MOST_LINES = 2_000_000


class Opening(NamedTuple):
    """The first rows of a file under one separator, or of one worksheet."""

    split: str
    rows: list[Row]


@dataclass
class Source:
    """With `most` set, only that many bytes are read, which is enough to tell a file's kind."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    most: int | None = None

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def data(self) -> bytes:
        if self.most is not None:
            data = self.first_bytes(self.most)
            # End on a whole character, in any encoding.
            return data if len(data) < self.most else data[: data.rfind(b"\n") & ~3]
        data = read_bytes(self.path)
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
            check_size(self.path, len(data))
        return data

    @cached_property
    def worksheets(self) -> dict[str, list[tuple[int, Row]]] | None:
        return read_workbook(self.path) if self.starts_with(*WORKBOOK_SIGNATURES) else None

    @cached_property
    def text(self) -> str:
        return self._decoded[0]

    @cached_property
    def _decoded(self) -> tuple[str, str]:
        if self.path.suffix.lower() == ".npy" or self.worksheets is not None:
            return "", "utf-8"
        return decode(self.data, self.path, self.options.encoding)

    @property
    def encoding_notes(self) -> tuple[str, ...]:
        """Say which encoding was guessed, once text has been read that is not Unicode."""
        text, encoding = vars(self).get("_decoded", ("", ""))
        if text.isascii() or encoding.startswith("utf") or self.options.encoding:
            return ()
        example = next((w for w in re.findall(r"\w+", text) if not w.isascii()), "")[:40]
        return (
            f"{self.name} is not Unicode, and was read as {encoding}, which gives {example!r}. "
            "If that is wrong, choose another encoding.",
        )

    def starts_with(self, *signatures: bytes) -> bool:
        return self._signature.startswith(signatures)

    def first_bytes(self, count: int) -> bytes:
        with self.path.open("rb") as file:
            return file.read(count)

    @property
    def is_whole(self) -> bool:
        return self.most is None or self.path.stat().st_size < self.most

    @cached_property
    def _signature(self) -> bytes:
        return self.first_bytes(16)

    @cached_property
    def head(self) -> str:
        return self.text[:HEAD_CHARACTERS]

    @cached_property
    def json(self) -> Any:
        """The parsed content, or None if this is not JSON."""
        named = self.path.suffix.lower() in (".json", ".boris") and '":' in self.head
        if not named and not _JSON_START.match(self.head):
            return None
        if self.text.count("[") + self.text.count("{") > _MOST_JSON_CONTAINERS:
            raise InputError(
                f"{self.name} has more than {_MOST_JSON_CONTAINERS:,} items. Split it."
            )
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{self.name}, line {error.lineno}, column {error.colno}: the JSON is broken "
                f"({error.msg}). Correct it, or export the file again."
            ) from error
        except RecursionError:
            raise InputError(f"{self.name} is nested too deeply to be a label file.") from None

    def has_keys(self, *keys: str) -> bool:
        return isinstance(self.json, dict) and all(key in self.json for key in keys)

    @cached_property
    def openings(self) -> list[Opening]:
        if self.worksheets is None:
            splits = {
                separator: text_rows(self.head, separator, self.name, whole=False)
                for separator in _SEPARATORS
                if separator in self.head and self.json is None
            }
        else:
            wanted = self.options.worksheet
            splits = {t: self.rows(t) for t in self.worksheets if wanted in (None, t)}
        openings = []
        for split, rows in splits.items():
            try:
                openings.append(Opening(split, [row for _, row in islice(rows, _OPENING_ROWS)]))
            except InputError:
                continue  # A wrong separator can leave one endless cell.
        return openings

    @cached_property
    def _keys(self) -> list[list[list[str]]]:
        """Each opening's rows as headings; those that start with digits cannot be a header."""
        return [
            [
                [key_of(cell) for cell in row[:200]] if _could_head(row) else []
                for row in opening.rows
            ]
            for opening in self.openings
        ]

    def lines(self) -> list[str]:
        self._check_lines()
        return split_lines(self.text)

    def _check_lines(self) -> None:
        if len(self.text) > _MOST_LINES and max(map(self.text.count, "\r\n")) > _MOST_LINES:
            raise InputError(f"{self.name} has more than {_MOST_LINES:,} lines. Split it.")

    def _check_cells(self, split: str) -> None:
        if len(self.text) > MOST_CELLS and self.text.count(split) > MOST_CELLS:
            raise InputError(f"{self.name} has more than {MOST_CELLS:,} cells. Split it.")

    def rows(self, split: str) -> Rows:
        if self.worksheets is None:
            self._check_cells(split)
            return text_rows(self.text, split, self.name)
        return iter(self.worksheets[split])

    def find_header(self, is_header: Callable[[list[str]], bool]) -> tuple[Opening, int] | None:
        """Find the first row, under any title rows, whose keys `is_header` accepts."""
        found = {}
        for opening, rows in zip(self.openings, self._keys, strict=True):
            index = next((i for i, keys in enumerate(rows) if keys and is_header(keys)), None)
            if index is not None:
                found[opening.split] = (opening, index)
        return self.only(found)

    def only(self, found: dict[str, Any]) -> Any:
        """Take what the likeliest separator gave, or ask which worksheet is meant."""
        if self.worksheets is not None and len(found) > 1:
            raise AmbiguousError(
                f"{self.name} has labels on several worksheets, which are read one at a time.",
                "worksheet",
                {title: f"{len(self.worksheets[title]):,} rows" for title in found},
            )
        return next(iter(found.values()), None)

    def table(self, is_header: Callable[[list[str]], bool]) -> Table | None:
        if (found := self.find_header(is_header)) is None:
            return None
        opening, index = found
        header, rows = opening.rows[index], opening.rows[index + 1 :][:2]
        if rows and all(
            len(r) == len(header) + 1 and r[0] == str(n) for n, r in enumerate(rows, 1)
        ):
            header = ["", *header] if _has_quoted_row_names(self.head) else header
        table = self.table_from(opening.split, index + 1, header)
        table.preamble.extend(opening.rows[:index])
        return table

    def table_from(self, split: str, first: int, header: Row) -> Table:
        """Read the rows from the `first` that is not empty onwards."""
        self._check_lines()
        body = self.body(split, first)
        if body and (table := Table.of_plain(self.name, header, body[0], split, body[1])):
            return table
        return Table.of(
            self.name, header, islice(self.rows(split), first, None), spaced=split == " "
        )

    def body(self, split: str, first: int) -> tuple[str, int] | None:
        """Return a text table from its `first` row onwards, and that row's line."""
        if self.worksheets is not None or split == " ":
            return None
        self._check_cells(split)
        start = next(islice(text_rows(self.head, split, self.name, whole=False), first, None), None)
        if start is None:
            return None
        text = self.text.replace("\r\n", "\n") if "\r" in self.text else self.text
        *above, body = text.split("\n", start[0] - 1)
        return (
            (body, start[0]) if len(above) == start[0] - 1 and "\r" not in "".join(above) else None
        )

    def sheet(
        self, events: Sequence[BareEvent] | Events, *, in_seconds: bool, **details: Any
    ) -> Sheet:
        return Sheet(self.name, self.options, Events.of(events), in_seconds, **details)


def by_video(videos: Sequence[str]) -> dict[str, Ints]:
    """Group indices by their video. Paths of one name are one, unless their folders differ."""
    if videos and videos.count(videos[0]) == len(videos):
        return {videos[0]: np.arange(len(videos))}
    spellings = defaultdict(list)
    for video in dict.fromkeys(videos):
        spellings[bare_name(video)].append(video)
    paths: dict[str, str] = {}
    for alike in spellings.values():
        by_folders = {folders_of(video): video for video in alike}
        only = max(alike, key=len) if len(by_folders.keys() - {()}) < 2 else None
        paths |= {video: only or by_folders[folders_of(video)] for video in alike}
    return indices_by_text(np.array([paths[video] for video in videos], object))


def _has_quoted_row_names(text: str) -> bool:
    """Tell R's write.table, which gives its row names no heading."""
    return '\n"1"' in text


def _could_head(row: Row) -> bool:
    return len(row) > 1 and not all(cell[:1].isdigit() for cell in row[:2])

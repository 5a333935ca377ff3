"""A label file being read: its content, parsed once however many formats look at it."""

import gzip
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from casr_studio.core.errors import InputError
from casr_studio.formats.options import ReadOptions
from casr_studio.formats.sheet import Event, Sheet
from casr_studio.formats.table import SEPARATORS, Rows, Table, find_table, text_rows
from casr_studio.formats.text import MOST_BYTES, check_size, decode, read_bytes

_HEAD_CHARACTERS = 2**16
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')


@dataclass
class Source:
    path: Path
    options: ReadOptions

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def data(self) -> bytes:
        data = read_bytes(self.path)
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
            check_size(self.path, len(data))
        return data

    @property
    def is_workbook(self) -> bool:
        return self.data.startswith(b"PK\x03\x04")

    @cached_property
    def text(self) -> str:
        return "" if self.is_workbook else decode(self.data, self.path)

    @cached_property
    def head(self) -> str:
        """The first lines, which are enough to tell a format."""
        return self.text[:_HEAD_CHARACTERS]

    @cached_property
    def json(self) -> Any:
        """The parsed content, or None if this is not JSON."""
        if not _JSON_START.match(self.head):
            return None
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

    def splittings(self, *, head: bool = False) -> Iterator[Rows]:
        """Yield the rows under each separator that the file has."""
        for separator in SEPARATORS:
            if separator in self.head:
                yield text_rows(self.head if head else self.text, separator, self.name)

    def table(self, is_header: Callable[[list[str]], bool]) -> Table | None:
        if find_table(self.name, self.splittings(head=True), is_header) is None:
            return None
        return find_table(self.name, self.splittings(), is_header)

    def sheet(self, events: Sequence[Event], *, in_seconds: bool, **details: Any) -> Sheet:
        return Sheet(self.name, self.options, events, in_seconds, **details)

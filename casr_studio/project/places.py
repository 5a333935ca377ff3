"""How a project points at files outside it."""

import json
import os
import posixpath
from functools import lru_cache
from pathlib import Path

from casr_studio.project.store import Store

_BYTES_COMPARED = 65_536


def place_of(path: Path, folder: Path, *, dated: bool = False) -> str:
    """Record a file both relative to the project and absolutely, since either may be moved.

    A `dated` place can also tell its file from a stranger at the relative path.
    """
    relative, absolute = _folder_places(os.path.realpath(path.parent), str(folder))
    date = [path.stat().st_mtime_ns] if dated and path.is_file() else []
    return json.dumps(
        [posixpath.normpath(f"{relative}/{path.name}"), posixpath.join(absolute, path.name), *date]
    )


@lru_cache(maxsize=256)
def _folder_places(parent: str, folder: str) -> tuple[str, str]:
    on_one_drive = Path(parent).anchor == Path(folder).anchor
    relative = Path(os.path.relpath(parent, folder) if on_one_drive else parent)
    return relative.as_posix(), Path(parent).as_posix()


def path_at(place: str, folder: Path) -> Path:
    """Find a recorded file; if it is missing, return where it should be."""
    relative, absolute, *date = json.loads(place)
    beside, original = Path(os.path.normpath(folder / relative)), Path(absolute)
    if beside == original or not original.exists():
        return beside
    if not beside.exists():
        return original
    is_unchanged = date == [original.stat().st_mtime_ns]
    return original if is_unchanged and _start(original) != _start(beside) else beside


def same_place(first: str, second: str, folder: Path) -> bool:
    """Tell whether two places, perhaps recorded before the project moved, are one file."""
    return first == second or bool(
        first and second and path_at(first, folder) == path_at(second, folder)
    )


def move_places(store: Store, old_folder: Path, new_folder: Path) -> None:
    """Record the streams as seen from a copy's folder. Those inside the project are copied too."""

    def moved(place: str) -> str:
        path = path_at(place, old_folder)
        if path.is_relative_to(old_folder):
            path = new_folder / path.relative_to(old_folder)
        return place_of(path, new_folder, dated=True)

    for key, place in store.rows("SELECT id, place FROM streams"):
        store.write("UPDATE streams SET place = ? WHERE id = ?", moved(place), key)
    sql = "SELECT id, json_extract(cells, '$.place') FROM changes WHERE table_name = 'streams'"
    for key, place in store.rows(sql):
        if place:
            sql = "UPDATE changes SET cells = json_set(cells, '$.place', ?) WHERE id = ?"
            store.write(sql, moved(place), key)


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_BYTES_COMPARED)

"""Build the desktop bundle, for the system this runs on, as a folder and an archive in dist/."""

import platform
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import PyInstaller.__main__
import torch
from notices import notices
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
WORK, DIST = ROOT / "build" / "bundle", ROOT / "dist"
ICON = ROOT / "casr_studio" / "gui" / "icon.svg"
_ICON_PIXELS = 1024


def draw_icon(path: Path) -> None:
    """PyInstaller derives Windows' and macOS's sizes from this picture."""
    reader = QImageReader(str(ICON))
    reader.setScaledSize(QSize(_ICON_PIXELS, _ICON_PIXELS))
    path.parent.mkdir(parents=True, exist_ok=True)
    if not reader.read().save(str(path)):
        sys.exit(f"error: {ICON} could not be drawn into {path}: {reader.errorString()}.")


def gather(folder: Path) -> None:
    """Add what PyInstaller leaves to us."""
    if sys.platform == "darwin":
        # The application holds a copy of the folder's contents. A file added to it would break
        # its signature, so the notices lie beside it.
        shutil.rmtree(folder)
        folder.mkdir()
        shutil.move(DIST / "CASR Studio.app", folder)
    if sys.platform == "linux":
        shutil.copy(ICON, folder / "casr-studio.svg")
        shutil.copy(ROOT / "resources" / "casr-studio.desktop", folder)
        shutil.copy(HERE / "add-to-menu.sh", folder)
    listed = (WORK / "casr-studio" / "sources.txt").read_text(encoding="utf-8")
    text = notices({Path(line) for line in listed.splitlines() if Path(line).is_absolute()})
    (folder / "NOTICES.txt").write_text(text, encoding="utf-8")


def pack(folder: Path) -> Path:
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    name = f"casr-studio-{version('casr-studio')}-{system}-{platform.machine().lower()}"
    # Only tar keeps links and the permission to run.
    kind = "zip" if sys.platform == "win32" else "gztar"
    return Path(shutil.make_archive(str(DIST / name), kind, DIST, folder.name))


def main() -> None:
    if torch.version.cuda:
        sys.exit(
            "error: this torch is a CUDA build, which would add gigabytes to the bundle. "
            "Install a CPU build first, as docs/installing.md describes."
        )
    draw_icon(WORK / "casr-studio.png")
    places = ["--workpath", str(WORK), "--distpath", str(DIST)]
    PyInstaller.__main__.run(["--noconfirm", *places, str(HERE / "casr-studio.spec")])
    folder = DIST / "casr-studio"
    gather(folder)
    archive = pack(folder)
    size = sum(file.lstat().st_size for file in folder.rglob("*") if not file.is_dir())
    print(f"{folder}: {size / 1e6:.0f} MB\n{archive}: {archive.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()

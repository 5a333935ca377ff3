"""PyInstaller's own hook, less the plugins that would bring in QML, PDF, GTK and embedded Linux."""

import re
from pathlib import Path

from PyInstaller.utils.hooks.qt import add_qt6_dependencies

_UNUSED = re.compile("virtualkeyboard|qpdf|gtk|egl|linuxfb|vnc|vkkhr|evdev|libinput|tslib|tuio")

hiddenimports, binaries, datas = add_qt6_dependencies(__file__)
binaries = [(file, to) for file, to in binaries if not _UNUSED.search(Path(file).name)]

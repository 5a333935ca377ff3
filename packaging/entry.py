"""What both of the bundle's programs run. Each knows itself by its file's name."""

import os
import sys
from pathlib import Path

# PyInstaller gives matplotlib a new folder at each start, where it would list all fonts again.
os.environ.pop("MPLCONFIGDIR", None)

if sys.argv[1:] == ["--unpack-arrays"]:
    from casr_studio.formats.streams.converter import main
elif Path(sys.executable).stem.lower() == "casr":
    from casr_studio.cli.main import main
else:
    from casr_studio.gui.app.launch import main

main()

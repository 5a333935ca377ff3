import configparser
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).resolve().parents[1]
PACKAGING = ROOT / "packaging"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="desktop entries are Linux's")


def test_the_wheel_holds_every_run_time_file_and_nothing_else(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])

    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "casr_studio").rglob("*") if path.is_file())
    manual = {name for name in packed if name.startswith("casr_studio/manual/")}
    code = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert packed - manual == code
    assert "casr_studio/manual/docs/annotating.md" in manual
    assert "casr_studio/manual/resources/screenshots/review.png" in manual
    assert "casr_studio/gui/icon.svg" in packed


def test_nothing_tells_users_to_install_the_project_by_its_bare_name():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("casr_studio/**/*.py")]
    by_name = re.compile(r"""pip install (-\S+ )*["']?casr.studio(?!\S* @ |-\d)""")

    assert [file.name for file in files if by_name.search(file.read_text("utf-8"))] == []


def test_notices_hold_the_gpl_and_the_licences_of_just_what_is_bundled():
    notices = runpy.run_path(str(PACKAGING / "notices.py"))["notices"]

    text = notices({Path(np.__file__)})

    assert "x264" in text
    assert "GNU GENERAL PUBLIC LICENSE" in text
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in text
    assert f"numpy {version('numpy')} (BSD" in text
    assert "NumPy Developers" in text
    assert f"pytest {version('pytest')}" not in text


def add_to_menu(folder, share, *arguments):
    folder.mkdir(exist_ok=True)
    shutil.copy(PACKAGING / "add-to-menu.sh", folder)
    shutil.copy(ROOT / "resources" / "casr-studio.desktop", folder)
    shutil.copy(ROOT / "casr_studio" / "gui" / "icon.svg", folder / "casr-studio.svg")
    command = ["sh", folder / "add-to-menu.sh", *arguments]
    environment = os.environ | {"XDG_DATA_HOME": str(share)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@linux_only
def test_the_menu_entry_starts_the_bundle_where_it_lies_and_can_be_removed(tmp_path):
    folder, share = tmp_path / "Zoë's tools & more", tmp_path / "share"

    assert add_to_menu(folder, share).returncode == 0
    file = configparser.ConfigParser(interpolation=None)
    file.read(share / "applications" / "casr-studio.desktop", "utf-8")
    entry = file["Desktop Entry"]
    assert shlex.split(entry["Exec"]) == [str(folder / "casr-studio"), "%F"]
    assert list(share.glob(f"icons/hicolor/*/apps/{entry['Icon']}.svg"))

    assert add_to_menu(folder, share, "--remove").returncode == 0
    assert [path for path in share.rglob("*") if path.is_file()] == []


@linux_only
def test_a_folder_that_a_menu_would_misread_is_refused(tmp_path):
    done = add_to_menu(tmp_path / "100%f", tmp_path / "share")

    assert done.returncode == 1
    assert "100%f" in done.stderr
    assert not (tmp_path / "share").exists()

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from casr_studio.cli.main import app
from tests.scenes import write_dataset
from tests.videos import write_barcoded

ROOT = Path(__file__).parents[1]
PAGES = [page for folder in ("", "docs", "models") for page in sorted((ROOT / folder).glob("*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_barcoded(tmp_path / "salad.mp4", 300)
    for example in blocks(page, "python"):
        exec(example, {})
    assert (tmp_path / "labels" / "salad.csv").exists()


def test_the_researchers_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(tmp_path / "gtea")
    for line in "".join(blocks("docs/researching.md", "sh")).splitlines():
        arguments = shlex.split(line)[1:]
        arguments += ["--epochs", "1"] * (arguments[0] in ("train", "compare"))
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, line
    assert list((tmp_path / "figures").glob("*.pdf"))
    assert list((tmp_path / "tables").glob("*.tex"))


def test_the_references_are_current():
    for name, page in runpy.run_path(ROOT / "resources" / "write_references.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_help_loads_no_heavy_library_and_gives_every_command_an_example():
    script = "import sys, casr_studio.cli.main; print({'torch', 'numpy', 'av'} & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "set()\n"
    assert all("Example: casr " in own.callback.__doc__ for own in app.registered_commands)

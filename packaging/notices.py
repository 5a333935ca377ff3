"""The bundle's licence notices, gathered from whatever its files came from."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Collection, Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

HERE = Path(__file__).resolve().parent
_LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
_NOT_TEXT = (".py", ".pyc", ".pyi", ".h")
_RULE = "=" * 100


def notices(sources: Collection[Path]) -> str:
    """Return the terms, a list of the components that own `sources`, then their licence files."""
    python = f"Python {sys.version.split()[0]} (PSF-2.0)"
    homes = (sysconfig.get_path("stdlib"), sys.base_prefix)
    components = {
        "CASR Studio (MIT)": [HERE.parent / "LICENSE"],
        python: [file for home in homes for file in Path(home).glob("LICENSE*")],
        **dict(sorted(_distributions(sources), key=lambda found: found[0].casefold())),
        **dict(_debian_packages(sources)),
        "The GNU licences": sorted((HERE / "licences").glob("*GPL*")),
    }
    parts = [_text(HERE / "licences" / "terms.txt"), "\n".join(components)]
    for title, files in components.items():
        if texts := dict.fromkeys(map(_text, files)):
            parts += [f"{_RULE}\n{title}\n{_RULE}", f"\n\n{'-' * 100}\n\n".join(texts)]
    return "\n\n".join(parts) + "\n"


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace").rstrip()


def _distributions(sources: Collection[Path]) -> Iterator[tuple[str, list[Path]]]:
    for found in distributions():
        files = [Path(str(file.locate())) for file in found.files or ()]
        if found.name != "casr-studio" and any(file in sources for file in files):
            named = (file for file in files if _LICENCE_FILE.match(file.name))
            texts = [file for file in named if file.suffix not in _NOT_TEXT]
            yield f"{found.name} {found.version} ({_licence_name(found)})", texts


def _licence_name(found: Distribution) -> str:
    fields = found.metadata
    classifiers = [line for line in fields.get_all("Classifier", []) if line.startswith("License")]
    names = (
        fields.get_all("License-Expression")
        or [line.rpartition(" :: ")[2] for line in classifiers]
        or [text.strip().partition("\n")[0] for text in fields.get_all("License", [])]
    )
    return ", ".join(names) or "see its text below"


def _debian_packages(sources: Collection[Path]) -> Iterator[tuple[str, list[Path]]]:
    """Name the packages whose libraries were copied, where the system can tell."""
    libraries = [file for file in sources if file.parts[1] in ("lib", "usr") and ".so" in file.name]
    if not libraries or shutil.which("dpkg-query") is None:
        return
    # dpkg may know /usr/lib/x as /lib/x, or the other way round.
    patterns = [f"*/{file.parent.name}/{file.name}" for file in libraries]
    command = ["dpkg-query", "--search", *patterns]
    listed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    for package in sorted({line.partition(":")[0] for line in listed.splitlines()}):
        yield f"{package} (system library)", [*Path("/usr/share/doc", package).glob("copyright")]

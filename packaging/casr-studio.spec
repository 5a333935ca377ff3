# PyInstaller's recipe for Linux, Windows and macOS. build.py runs it.
import re
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, copy_metadata

HERE, WORK = Path(SPECPATH), Path(workpath)
ROOT = HERE.parent
ICON = str(WORK.parent / "casr-studio.png")
UNUSED_MODULES = [
    *("dask", "distributed", "huggingface_hub", "transformers"),  # The extras.
    *("_pytest", "hypothesis", "mypy", "pip", "py", "pytest", "setuptools", "tkinter"),
    *("fsspec", "jinja2", "psutil", "tornado", "tqdm", "yaml"),
    *("torch.utils.benchmark", "torch.utils.tensorboard"),
    # torch itself imports a little of its test kit, so only the large parts go.
    *(f"torch.testing._internal.{name}" for name in ("common_methods_invocations", "opinfo")),
    "PySide6.QtDataVisualization",
]
UNUSED_FILES = re.compile(
    r"torch/(test/|bin/(?!torch_shm_manager)|lib/.*(test|backend_with_compiler|aoti_custom_ops))"
    r"|PySide6/(Qt/)?translations/|matplotlib/mpl-data/sample_data/|cv2/data/.*\.xml|hypothesis-"
)

# Jobs, backbones and figures are imported by name, so every module is listed.
files = [path.relative_to(ROOT) for path in sorted((ROOT / "casr_studio").rglob("*.*"))]
modules = [file for file in files if file.suffix == ".py" and not file.stem.startswith("__")]
others = [file for file in files if file.suffix not in (".py", ".pyc")]

analysis = Analysis(
    [str(HERE / "entry.py")],
    pathex=[str(ROOT)],
    hiddenimports=[".".join(file.with_suffix("").parts) for file in modules],
    datas=[
        *((str(ROOT / file), str(file.parent)) for file in others),
        *((str(ROOT / f), f"casr_studio/manual/{f}") for f in ("docs", "resources/screenshots")),
        *collect_data_files("qtawesome"),
        *copy_metadata("casr-studio"),
    ],
    hookspath=[str(HERE / "hooks")],
    hooksconfig={"matplotlib": {"backends": ["Agg", "PDF", "SVG"]}},
    excludes=UNUSED_MODULES,
)


def needed(entries):
    return [
        (name, source, kind)
        for name, source, kind in entries
        # direct_url.json holds the path of the checkout.
        if Path(name).name != "direct_url.json"
        and not UNUSED_FILES.match(Path(source if kind == "SYMLINK" else name).as_posix())
    ]


archive = PYZ(analysis.pure)
contents = needed(analysis.binaries + analysis.datas)
programs = [
    EXE(
        archive,
        analysis.scripts,
        [("X utf8", None, "OPTION")],
        exclude_binaries=True,
        name=name,
        console=console,
        icon=None if sys.platform == "linux" else ICON,
    )
    for name, console in (("casr-studio", False), ("casr", True))
]
folder = COLLECT(*programs, contents, name="casr-studio")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="CASR Studio.app",
        icon=ICON,
        bundle_identifier="casr-studio",
        version=version("casr-studio"),
        # The console program beside it would otherwise be started, or keep it out of the Dock.
        info_plist={
            "CFBundleExecutable": "casr-studio",
            "LSBackgroundOnly": False,
            "NSHighResolutionCapable": True,
        },
    )

# build.py gathers the licences of these files.
sources = [source for _, source, kind in analysis.pure + contents if kind != "SYMLINK"]
(WORK / "sources.txt").write_text("\n".join(sources), encoding="utf-8")

"""The `casr` command. Each command's module loads its heavy libraries only when it runs."""

import sys
from io import TextIOWrapper
from typing import Annotated

import typer

import casr_studio
from casr_studio.cli.compare import compare
from casr_studio.cli.convert import convert
from casr_studio.cli.evaluate import evaluate
from casr_studio.cli.extract import extract
from casr_studio.cli.import_checkpoint import import_checkpoint
from casr_studio.cli.plot import plot
from casr_studio.cli.predict import predict
from casr_studio.cli.projects import add, export
from casr_studio.cli.simulate import simulate
from casr_studio.cli.terminal import notice, remedy
from casr_studio.cli.train import refine, train
from casr_studio.core.errors import AmbiguousError, CasrError, OverwriteError
from casr_studio.core.threads import keep_torch_from_spinning, make_parsing_thread_safe

app = typer.Typer(
    help="Train, apply and score temporal action segmentation models, and convert labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(train, refine, predict, evaluate, compare, plot),
    *(import_checkpoint, extract, convert, simulate, add, export),
):
    app.command()(command)


def _takes(flag: str) -> bool:
    """Tell whether the command that is running has an option, before a message offers it."""
    commands = getattr(typer.main.get_command(app), "commands", {})
    running = next((commands[word] for word in sys.argv[1:] if word in commands), None)
    return running is not None and any(flag in parameter.opts for parameter in running.params)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"casr {casr_studio.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # On Windows a redirected stream would otherwise refuse most of the world's file names.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    keep_torch_from_spinning()
    make_parsing_thread_safe()
    try:
        app(prog_name="casr")
    except AmbiguousError as error:
        flag = "--" + error.option.replace("_", "-")
        notice(f"error: {error} {remedy(error, f'{flag} ') if _takes(flag) else ''}".rstrip())
        sys.exit(1)
    except OverwriteError as error:
        notice(f"error: {error} Write elsewhere, or replace it with --overwrite.")
        sys.exit(1)
    except (CasrError, OSError) as error:
        notice(f"error: {error}")
        sys.exit(1)

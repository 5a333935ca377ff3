"""The `casr` command. Each command's module loads its heavy libraries only when it runs."""

import sys

import typer

from casr_studio.cli.terminal import notice
from casr_studio.core.errors import AmbiguousError, CasrError

app = typer.Typer(
    help="Train, apply and score temporal action segmentation models, and convert labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app()
    except AmbiguousError as error:
        choices = "|".join(error.choices) or "VALUE"
        notice(f"error: {error} Use --{error.option.replace('_', '-')} {choices}.")
        sys.exit(1)
    except (CasrError, OSError) as error:
        notice(f"error: {error}")
        sys.exit(1)

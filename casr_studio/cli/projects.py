"""`casr add` and `casr export`: a project's way in and out, without the window."""

from pathlib import Path
from typing import Annotated

import typer

from casr_studio.cli.terminal import notice, progress_bar, remedy
from casr_studio.core.errors import InputError
from casr_studio.core.words import counted

ProjectFolder = Annotated[Path, typer.Argument(metavar="PROJECT", help="A project's folder.")]


def add(
    folder: ProjectFolder,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Files or folders of videos, features or labels."),
    ],
    answer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Settle what a file leaves open, as in fps=30."),
    ] = None,
) -> None:
    """Add videos, features, labels or a colleague's project, making the project if it is new.

    Example: casr add salads.casr videos/ observations.boris
    """
    from casr_studio.project.project import Project
    from casr_studio.project.store import is_project
    from casr_studio.workflows.importing.apply import add_files
    from casr_studio.workflows.importing.merging import merge_project

    answers = dict(text.partition("=")[::2] for text in answer or ())
    opened = Project.open(folder) if is_project(folder) else Project.create(folder)
    with opened as project, progress_bar() as monitor:
        files = [path for path in paths if not is_project(path)]
        outcome = add_files(project, files, monitor=monitor, answers=answers)
        for path in filter(is_project, paths):
            with Project.open(path) as other:
                outcome.problems += map(InputError, merge_project(project, other, monitor))
        total = len(project)
    for line in outcome.notes:
        notice(line)
    for path in outcome.checkpoints:
        notice(f"{path.name} is a model, and was left out. Drop it on the window to add it.")
    errors = [str(problem) for problem in outcome.problems]
    errors += [f"{e} {remedy(e, f'--answer {e.option}=')}" for _, e in outcome.questions]
    for error in errors:
        notice(f"error: {error}")
    notice(f"{folder} has {counted(total, 'recording')}.")
    raise typer.Exit(1 if errors else 0)


def export(
    folder: ProjectFolder,
    recordings: Annotated[
        list[str] | None, typer.Argument(metavar="[RECORDING]...", help="By default, all.")
    ] = None,
    *,
    out: Annotated[Path, typer.Option(help="The folder to write into.")],
    to: Annotated[
        str, typer.Option("--format", help="A format of casr convert, or dataset, video or clips.")
    ] = "frames",
    track: Annotated[
        list[str] | None,
        typer.Option(help="A tier or track to write, or * for all. Default: each tier's labels."),
    ] = None,
    suggestions: Annotated[
        bool,
        typer.Option(
            "--suggestions/--reviewed-only",
            help="Also write the suggestions that nobody reviewed, or only people's labels.",
        ),
    ] = False,
    done_only: Annotated[
        bool, typer.Option("--done-only", help="Only the recordings that are marked done.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that the project did not write.")
    ] = False,
) -> None:
    """Write a project's labels as files, a dataset, labelled videos or clips.

    Example: casr export salads.casr --format table --out labels
    """
    from casr_studio.project.project import Project
    from casr_studio.workflows.export import export as write
    from casr_studio.workflows.overwriting import OverwriteError

    with Project.open(folder) as project, progress_bar() as monitor:
        try:
            result = write(
                project,
                out,
                to,
                recordings or None,
                track=track or (),
                suggestions=suggestions,
                done_only=done_only,
                overwrite=overwrite,
                monitor=monitor,
            )
        except OverwriteError as error:
            raise InputError(f"{error} Choose another folder, or use --overwrite.") from None
    for line in [*result.notes, result.summary()]:
        notice(line)

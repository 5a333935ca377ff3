"""`casr add` and `casr export`: a project's way in and out, without the window."""

import glob
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from casr_studio.cli.terminal import notice, progress_bar, remedy
from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor, Part
from casr_studio.core.words import counted

if TYPE_CHECKING:
    from casr_studio.workflows.importing.apply import Outcome
    from casr_studio.workflows.importing.look import Drop

_OF_ONE_FILE = ("recording", "offset", "columns")

ProjectFolder = Annotated[Path, typer.Argument(metavar="PROJECT", help="A project's folder.")]


def add(
    folder: ProjectFolder,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Files or folders of videos, features or labels."),
    ],
    answer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FILES:]NAME=VALUE",
            help="Settle what files leave open, as in fps=30 or '*.csv:kind=both'.",
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Print what each file would become, and change nothing."),
    ] = False,
) -> None:
    """Add videos, features, labels, a run or a colleague's project to a project, new or not.

    Example: casr add salads.casr videos/ observations.boris
    """
    from casr_studio.analysis.typesetting import as_text
    from casr_studio.project.project import Project
    from casr_studio.workflows.importing.apply import Outcome, apply
    from casr_studio.workflows.importing.entries import HEADINGS
    from casr_studio.workflows.importing.merging import merge_project
    from casr_studio.workflows.importing.plan import plan

    with ExitStack() as stack, progress_bar() as monitor:
        drop = _looked_at([path for path in paths if not Project.exists(path)], answer or [])
        project = stack.enter_context(Project.open(folder)) if Project.exists(folder) else None
        planned = plan(project, drop, monitor=Part(monitor, 0, 0.7))
        if dry_run:
            outcome, summary = Outcome.of(planned), "Nothing was changed."
        else:
            project = project or stack.enter_context(Project.create(folder))
            outcome = apply(project, planned, Part(monitor, 0.7, 1))
            for path in filter(Project.exists, paths):
                with Project.borrow(path) as other:
                    outcome.problems += map(InputError, merge_project(project, other, monitor))
            for path in outcome.checkpoints:
                _add_model(folder, path, outcome, monitor)
            summary = f"{folder} has {counted(len(project), 'recording')}."
    if dry_run:
        typer.echo(as_text([HEADINGS, *planned.table()], len(HEADINGS)))
    for line in outcome.notes:
        notice(line)
    errors = [str(problem) for problem in outcome.problems]
    for request, question in outcome.questions:
        # Any other answer may well serve every file.
        file = f"{glob.escape(request.path.name)}:" if question.option in _OF_ONE_FILE else ""
        errors.append(f"{question} {remedy(question, f'--answer {file}{question.option}=')}")
    for error in errors:
        notice(f"error: {error}")
    notice(summary)
    raise typer.Exit(1 if errors else 0)


def _add_model(folder: Path, path: Path, outcome: "Outcome", monitor: Monitor) -> None:
    from casr_studio.workflows.train import add_run

    try:
        outcome.notes += add_run(folder, path, monitor=monitor)
    except InputError as error:
        outcome.problems.append(error)
    else:
        outcome.notes.append(f"{path.name} is now one of the runs.")


def _looked_at(paths: list[Path], answers: list[str]) -> "Drop":
    from casr_studio.workflows.importing.look import look

    parts = [
        (*name.rpartition(":")[::2], value)
        for name, _, value in (a.partition("=") for a in answers)
    ]
    drop = look(paths, {option: value for files, option, value in parts if not files})
    for files, option, value in (part for part in parts if part[0]):
        if not (meant := [request for request in drop.requests if request.path.match(files)]):
            raise InputError(f"No file that is being added matches {files!r}. Check the answer.")
        drop = drop.answered(meant, option, value)
    return drop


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

    with Project.open(folder) as project, progress_bar() as monitor:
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
    for line in [*result.notes, result.summary()]:
        notice(line)

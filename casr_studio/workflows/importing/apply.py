"""The last step of importing: write a plan, as one transaction and one step of the history."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from casr_studio.core.errors import AmbiguousError, CasrError, InputError, StoreError
from casr_studio.core.progress import SILENT, Monitor, Part, Progress
from casr_studio.formats.detect import Kind
from casr_studio.project.project import Project
from casr_studio.workflows.importing.entries import Entry, Plan
from casr_studio.workflows.importing.look import Request, look
from casr_studio.workflows.importing.plan import plan


class Question(NamedTuple):
    """A file that was not imported. Add `request.answered(error.option, choice)` to go on."""

    request: Request
    error: AmbiguousError


@dataclass
class Outcome:
    """`recordings` gained something. `checkpoints` need torch, and are left to the caller."""

    recordings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[CasrError] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    checkpoints: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, planned: Plan) -> "Outcome":
        """Return what applying a plan comes to, if nothing fails on the way."""
        entries = planned.entries
        return cls(
            list(dict.fromkeys(name for entry in entries for name in entry.recordings)),
            list(dict.fromkeys([*planned.drop.notes, *(n for own in entries for n in own.notes)])),
            [*planned.drop.problems, *(problem for own in entries for problem in own.problems)],
            [Question(entry.request, entry.question) for entry in entries if entry.question],
            [entry.request.path for entry in entries if entry.request.kind is Kind.CHECKPOINT],
        )


def apply(project: Project, planned: Plan, monitor: Monitor = SILENT) -> Outcome:
    """Write every entry. One that the project refuses is left out alone; cancelling undoes all."""
    entries = []
    with project.step(planned.description):
        for done, entry in enumerate(planned.entries):
            monitor.report(Progress("Adding", done, len(planned.entries)))
            try:
                with project.transaction():
                    for change in entry.changes:
                        change.apply(project)
            except StoreError:
                raise
            except CasrError as error:
                entry = Entry(entry.request, problems=[error])
            entries.append(entry)
    return Outcome.of(Plan(planned.drop, entries))


def add_files(
    project: Project,
    items: Iterable[Path | Request],
    current: str | None = None,
    monitor: Monitor = SILENT,
    answers: Mapping[str, str] | None = None,
) -> Outcome:
    """Look, plan and apply. Labels that name no recording are offered to `current`."""
    drop = look(items, answers, Part(monitor, 0, 0.1))
    return apply(
        project, plan(project, drop, current, Part(monitor, 0.1, 0.8)), Part(monitor, 0.8, 1)
    )


def add_file(project: Project, path: Path, answers: Mapping[str, str]) -> str:
    """Import one file or folder, raise its first problem, and return its first recording."""
    outcome = add_files(project, [path], answers=answers)
    for error in [*outcome.problems, *(question.error for question in outcome.questions)]:
        raise error
    if not outcome.recordings:
        raise InputError(f"{path.name} belongs to no recording. Add its video or features.")
    return outcome.recordings[0]

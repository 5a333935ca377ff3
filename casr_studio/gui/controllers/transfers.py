"""Files coming into the project and going out of it, with the questions that they raise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, QSettings, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QWidget
from shiboken6 import isValid

from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor
from casr_studio.core.tracks import CORRECTIONS
from casr_studio.core.words import counted
from casr_studio.formats.names import bare_name, similar_labels
from casr_studio.gui.controllers.opening import Opener
from casr_studio.gui.dialogs.asking import ask_choice, ask_paths, ask_text, confirm
from casr_studio.gui.jobs.file_jobs import FileJobs
from casr_studio.gui.state.session import Session
from casr_studio.project.project import Project

if TYPE_CHECKING:
    from casr_studio.gui.dialogs.exporting import ExportChoice
    from casr_studio.workflows.export import Exported
    from casr_studio.workflows.importing.apply import Outcome, Question
    from casr_studio.workflows.importing.entries import Plan
    from casr_studio.workflows.importing.look import Drop, Request

Result = TypeVar("Result")


class Transfers(QObject):
    """The readers and writers load on first use, on the file_jobs' threads where they can."""

    imported = Signal(list)
    """Files were added. It carries the checkpoints among them, which need the helper."""

    def __init__(
        self,
        window: QWidget,
        session: Session,
        opener: Opener,
        settings: QSettings,
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._opener = window, session, opener
        self._settings = settings
        self.incoming, self.outgoing = FileJobs(self), FileJobs(self)
        self._questions: list[Question] = []
        self._edited_since_drop = False
        session.project_changed.connect(self._questions.clear)
        session.edited.connect(lambda: setattr(self, "_edited_since_drop", True))

    @property
    def open_questions(self) -> list[str]:
        return [str(question.error) for question in self._questions]

    def take(self, paths: Sequence[Path], *, review: bool = True) -> None:
        """Open or merge any project among the paths, and add the rest, after a `review`."""
        paths = [Project.folder_of(path) for path in paths]
        projects = [path for path in paths if Project.exists(path)]
        files = [path for path in paths if path not in projects]

        def rest() -> None:
            for other in projects[1:]:
                self._merge(other)
            if files:
                self._add(files, review=review)

        earlier = None if projects or self._session.project else self._opener.project_with(files)
        if earlier:
            self._offer_project(earlier, rest)
        elif not projects:
            rest()
        elif not self._session.project or projects[0].resolve() == self._session.folder:
            self._opener.open(projects[0], rest)
        else:
            choices = {"open": "Open it", "merge": "Merge its labels into this project, as tracks"}

            def chosen(choice: str) -> None:
                if choice == "open":
                    self._opener.open(projects[0], rest)
                else:
                    self._merge(projects[0])
                    rest()

            ask_choice(
                self._window, "Project", f"{projects[0].name} is a project.", choices, chosen
            )

    def _offer_project(self, folder: Path, add: Callable[[], None]) -> None:
        def chosen(choice: str) -> None:
            if choice == "open":
                self._opener.open(folder, add)
            else:
                add()

        name = folder.name.removesuffix(".casr")
        choices = {"open": f"Go on with {name}", "new": "Start a new project, without its labels"}
        text = f"The project {name} already has some of these files."
        ask_choice(self._window, "Project", text, choices, chosen)

    def ask_for_files(self) -> None:
        ask_paths(self._window, "Add files", QFileDialog.FileMode.ExistingFiles, self.take)

    def ask_for_folder(self) -> None:
        ask_paths(self._window, "Add a folder", QFileDialog.FileMode.Directory, self.take)

    def ask_to_merge(self) -> None:
        mode = QFileDialog.FileMode.Directory
        ask_paths(self._window, "A colleague's project", mode, lambda paths: self._merge(paths[0]))

    def ask_to_relink(self) -> None:
        def relink(paths: list[Path]) -> None:
            def work(project: Project, monitor: Monitor) -> list[str]:
                from casr_studio.workflows.importing.attaching import relink

                return relink(project, paths[0], monitor)

            self._run(self.incoming, work, partial(self._report, "Every file was found."))

        ask_paths(self._window, "Where are the files now?", QFileDialog.FileMode.Directory, relink)

    def ask_to_export(self) -> None:
        from casr_studio.gui.dialogs.exporting import ExportDialog

        session = self._session
        assert session.project is not None
        usual = Path.home() / f"{session.project.name} labels"
        folder = Path(session.project.setting("export_folder", usual))
        last = str(self._settings.value("export_format", "frames"))
        ExportDialog(self._window, session, folder, last, self._export).open()

    def shutdown(self) -> None:
        self.incoming.shutdown()
        self.outgoing.shutdown()

    def _run(
        self,
        file_jobs: FileJobs,
        work: Callable[[Project, Monitor], Result],
        then: Callable[[Result], None],
    ) -> None:
        """Work on the open project in the background. `then` is skipped if it has closed."""
        folder = self._session.folder

        def opened(monitor: Monitor) -> Result:
            with Project(folder) as project:
                return work(project, monitor)

        def finish(result: Result) -> None:
            if self._session.project and self._session.folder == folder:
                self._session.reload()
                then(result)
            else:
                self._session.tell(
                    [f"{folder.name} was closed while files were being read or written. Check it."]
                )

        file_jobs.run(opened, finish)

    def _report(self, success: str, problems: list[str]) -> None:
        self._session.notices_outdated.emit()
        if problems:
            self._session.complain(*problems)
        else:
            self._session.tell([success])

    def _add(self, items: Sequence[Path | Request], *, review: bool = False) -> None:
        is_new, self._edited_since_drop = self._session.project is None, False
        if is_new:
            first = (items[0] if isinstance(items[0], Path) else items[0].path).resolve()
            self._opener.start(
                bare_name(first.name) if len(items) == 1 or first.is_dir() else first.parent.name
            )
        current = self._session.recording.name if self._session.recording else None

        from casr_studio.workflows.importing.apply import Outcome, apply
        from casr_studio.workflows.importing.look import look
        from casr_studio.workflows.importing.plan import Readings, plan

        readings = Readings()

        def planned(drop: Drop, project: Project, monitor: Monitor) -> Plan:
            return plan(project, drop, current, monitor, readings)

        def added(drop: Drop, project: Project, monitor: Monitor) -> Outcome:
            # The project may have changed while the plan was shown.
            return apply(project, planned(drop, project, monitor), monitor)

        def work(project: Project, monitor: Monitor) -> Plan | Outcome:
            first = planned(look(items, monitor=monitor), project, monitor)
            return first if review and first.deserves_a_look else apply(project, first, monitor)

        def show(result: Plan | Outcome) -> None:
            if not isinstance(result, Outcome):
                self._review(
                    result,
                    lambda drop, then: self._run(self.incoming, partial(planned, drop), then),
                    lambda drop: self._run(self.incoming, partial(added, drop), show),
                ).rejected.connect(lambda: show(Outcome()))
                return
            if is_new and self.incoming.idle and not result.questions and not result.checkpoints:
                self._opener.discard_if_empty()
            self._show_outcome(result)

        self._run(self.incoming, work, show)

    def _review(
        self,
        first: Plan,
        replan: Callable[[Drop, Callable[[Plan], None]], None],
        add: Callable[[Drop], None],
    ) -> QDialog:
        from casr_studio.gui.dialogs.importing import PlanDialog

        def show(planned: Plan) -> None:
            if isValid(dialog):
                dialog.show_plan(planned)

        dialog = PlanDialog(self._window, first, lambda drop: replan(drop, show), add)
        dialog.open()
        return dialog

    def _show_outcome(self, outcome: Outcome) -> None:
        session, names = self._session, outcome.recordings
        # Someone who has gone on working must not find their next key in another recording.
        busy = self._edited_since_drop or QApplication.activeModalWidget() is not None
        if (
            names
            and not busy
            and (session.recording is None or session.recording.name not in names)
        ):
            session.show_recording(names[0])
        if names:
            session.hinted.emit(f"Read the files of {counted(len(names), 'recording')}.")
            self._offer_to_merge_labels()
        self._session.tell(outcome.notes)
        session.complain(*map(str, outcome.problems))
        asking = bool(self._questions)
        self._questions += outcome.questions
        if not asking:
            self._ask_next()
        if names or outcome.checkpoints:
            self.imported.emit(outcome.checkpoints)

    def _offer_to_merge_labels(self) -> None:
        groups = similar_labels(label.name for label in self._session.labels)

        def merge() -> None:
            if project := self._session.project:
                with project.step("Merge the labels that differ only in case or spaces"):
                    for first, *others in similar_labels(project.labels.names):
                        for other in others:
                            project.labels.merge(other, first)
                self._session.reload()

        lines = [f"{' and '.join(map(repr, g))} differ only in case or spaces." for g in groups]
        self._session.tell(lines, ("Merge them", merge))

    def _ask_next(self) -> None:
        if not self._questions:
            return
        from casr_studio.formats.options import ReadOptions
        from casr_studio.workflows.importing.answers import WAIT

        error = self._questions[0].error
        # One answer serves every file of a folder that raises the same question.
        alike = [
            question
            for question in self._questions
            if (question.error.option, list(question.error.choices))
            == (error.option, list(error.choices))
            and question.request.path.parent == self._questions[0].request.path.parent
        ]
        text = str(error)
        if len(alike) > 1:
            text += f"\n\nThe answer also applies to {len(alike) - 1:,} more files in that folder."

        def answer(value: str) -> None:
            if value.strip() and not error.choices:
                ReadOptions().answered(error.option, value)
            elif not error.choices and error.option != "fps":
                raise InputError("Type a number, or cancel to leave the file out.")
            self._add(
                [q.request.answered(error.option, value if value.strip() else WAIT) for q in alike]
            )

        def move_on() -> None:
            self._questions[:] = [q for q in self._questions if q not in alike]
            self._ask_next()

        if error.choices:
            form = ask_choice(self._window, "Import", text, error.choices, answer)
        else:
            wait = "\n\nLeave this empty to wait for the video." * (error.option == "fps")
            form = ask_text(self._window, "Import", text + wait, answer)
        form.finished.connect(move_on)

    def _merge(self, other: Path) -> None:
        def work(project: Project, monitor: Monitor) -> list[str]:
            from casr_studio.workflows.importing.merging import merge_project

            with Project.borrow(other) as theirs:
                return merge_project(project, theirs, monitor)

        def show(problems: list[str]) -> None:
            name = other.resolve().name.removesuffix(".casr")
            self._session.compare(name, CORRECTIONS)
            self._report(
                f"{name}'s labels are now tracks. F steps through the disagreements.", problems
            )
            self._offer_to_merge_labels()

        self._run(self.incoming, work, show)

    def _export(self, choice: ExportChoice, overwrite: bool = False) -> None:
        from casr_studio.core.errors import OverwriteError
        from casr_studio.workflows.export import export

        self._settings.setValue("export_format", choice.format)

        def work(project: Project, monitor: Monitor) -> Exported | OverwriteError:
            try:
                return export(project, **choice._asdict(), overwrite=overwrite, monitor=monitor)
            except OverwriteError as error:
                return error

        def show(result: Exported | OverwriteError) -> None:
            if isinstance(result, OverwriteError):
                confirm(self._window, str(result), "Replace", partial(self._export, choice, True))
                return
            browse = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(choice.folder))
            self._session.tell([result.summary(), *result.notes], ("Show the folder", browse))

        self._run(self.outgoing, work, show)

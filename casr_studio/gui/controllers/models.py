"""Starting the jobs that need the helper process: features, training, predicting, the demo."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from casr_studio.core.errors import InputError
from casr_studio.gui.controllers.opening import Opener
from casr_studio.gui.dialogs.asking import ask_choice, ask_text, confirm
from casr_studio.gui.jobs.worker import Job, Worker
from casr_studio.gui.panels.notices import Notices
from casr_studio.gui.state.session import Session

if TYPE_CHECKING:
    from casr_studio.features.extraction import Extractor
    from casr_studio.workflows.compare.tables import Report

_QUIET_MILLISECONDS_BEFORE_RETRAINING = 20_000


class Modeller(QObject):
    training_began = Signal()
    trained = Signal()
    demo_ready = Signal()

    def __init__(
        self, window: QWidget, session: Session, worker: Worker, opener: Opener, notices: Notices
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._worker = window, session, worker
        self._opener, self._notices = opener, notices
        self.retrains_by_itself = False
        self.retraining_delay = QTimer(
            self, singleShot=True, interval=_QUIET_MILLISECONDS_BEFORE_RETRAINING
        )
        self.retraining_delay.timeout.connect(self._retrain_when_free)
        session.edited.connect(self._note_edit)
        session.project_changed.connect(self.retraining_delay.stop)

    def after_import(self, checkpoints: list[Path]) -> None:
        project = self._session.project
        if project and any(own.has_video and not own.has_features for own in project.summaries()):
            self._submit("Extracting features", "project_features:extract_missing")
        for path in checkpoints:
            tell = partial(self._session.hinted.emit, f"{path.name} is now one of the runs.")
            self._submit(f"Importing {path.name}", "train:add_run", path, then=tell)

    def train(self, settings: dict[str, Any] | None = None) -> None:
        project = self._session.project
        assert project is not None
        if not any(own.progress and not own.test for own in project.summaries()):
            raise InputError(
                "There is nothing to train on yet. Label a few spans of a recording that is not "
                "marked as test, or drop label files."
            )
        if settings is not None:
            project.set_setting("recipe", settings)
        self._teach("Training", "train_pair", project.setting("recipe", {}))

    def ask_to_train(self) -> None:
        from casr_studio.gui.dialogs.models import TrainDialog

        assert self._session.project is not None
        TrainDialog(self._window, self._session.project.setting("recipe", {}), self.train).open()

    def retrain(self) -> None:
        self._teach("Retraining", "retrain_pair")

    def ask_to_refine(self) -> None:
        from casr_studio.gui.dialogs.models import run_titles

        assert self._session.project is not None
        titles = run_titles(self._session.project, without_casr=True)
        if not titles:
            raise InputError("Refining needs a run without CASR. Train, or drop a checkpoint.")
        text = "Fine-tune this run with CASR. The Backbone arm gets the same extra steps."
        refine = partial(self._teach, "Refining", "refine_pair")
        ask_choice(self._window, "Refine", text, titles, refine)

    def ask_to_predict(self) -> None:
        from casr_studio.gui.dialogs.models import PredictDialog, run_titles

        project, recording = self._session.project, self._session.recording
        assert project is not None
        assert recording is not None
        if not run_titles(project):
            raise InputError("There is no model yet. Press Train, or drop a run or a checkpoint.")
        predict = partial(self._submit, "Predicting", "predict:predict_project")
        PredictDialog(self._window, project, recording.name, predict).open()

    def ask_to_extract(self) -> None:
        from casr_studio.gui.dialogs.models import ExtractDialog

        def extract(extractor: Extractor) -> None:
            download = extractor.needs_download
            start = partial(
                self._submit,
                "Extracting features",
                "project_features:extract_again",
                extractor,
                download,
            )
            if download:
                text = f"{extractor.model} is not on this computer. Fetch it from huggingface.co?"
                confirm(self._window, text, "Download", start)
            else:
                start()

        ExtractDialog(self._window, extract).open()

    def ask_to_propose(self) -> None:
        recording = self._session.recording
        assert recording is not None
        advice = "Each group is a kind of segment. Shift+R names the one at the playhead."

        def propose(text: str) -> None:
            if not re.fullmatch(r"([2-9]|[1-9]\d)?", text.strip()):
                raise InputError("Type a number from 2 to 99, or nothing.")
            arguments = (recording.name, int(text) if text.strip() else None)
            tell = partial(self._notices.tell, [advice])
            self._submit(
                "Proposing segments", "project_features:propose_segments", *arguments, then=tell
            )

        text = "How many kinds of action are there? Leave it empty to let the data decide."
        ask_text(self._window, "Propose segments", text, propose)

    def ask_to_compare(self) -> None:
        from casr_studio.gui.dialogs.comparing import CompareDialog, show_report

        def show(report: Report) -> None:
            show_report(self._window, report)

        def start(comparison: object) -> None:
            self.training_began.emit()
            function = "casr_studio.workflows.compare.comparison:compare"
            self._worker.submit(Job("Comparing", function, (comparison,), show))

        project = self._session.project
        CompareDialog(self._window, project.folder if project else None, start).open()

    def open_demo(self) -> None:
        self._opener.start("Demo")
        session = self._session
        assert session.project is not None
        session.project.set_setting("synthetic", True)
        folder = session.folder

        def train(held_out: str) -> None:
            if session.project and session.folder == folder:
                session.reload()
                session.show_recording(held_out)
                self._teach("Training", "train_pair", {}, then=partial(self._show_demo, held_out))

        function = "casr_studio.demo.project:fill_demo"
        self._worker.submit(Job("Drawing the demo's videos", function, (folder,), train))

    def _show_demo(self, name: str) -> None:
        """Let the user correct the model, as if the truth were unknown."""
        recording = self._session.recording
        if recording and recording.name == name and not recording.history.head:
            self._session.change(lambda own: own.start_from("CASR"))
            self.demo_ready.emit()

    def _teach(
        self, title: str, function: str, *arguments: object, then: Callable[[], None] | None = None
    ) -> None:
        def finish() -> None:
            self.trained.emit()
            if then:
                then()

        self.training_began.emit()
        self._submit(title, f"train:{function}", *arguments, then=finish)

    def _submit(
        self, title: str, function: str, *arguments: object, then: Callable[[], None] | None = None
    ) -> None:
        """Queue a workflow that takes the project's folder, and returns lines about problems."""
        session, folder = self._session, self._session.folder

        def finish(problems: list[str]) -> None:
            self._notices.tell(problems, problem=True)
            if session.project and session.folder == folder:
                session.reload()
                if then:
                    then()

        name = f"casr_studio.workflows.{function}"
        self._worker.submit(Job(title, name, (folder, *arguments), finish))

    def _note_edit(self) -> None:
        recording = self._session.recording
        if self.retrains_by_itself and recording and not recording.test:
            self.retraining_delay.start()

    def _retrain_when_free(self) -> None:
        if self._worker.jobs:
            self.retraining_delay.start()
        elif self.retrains_by_itself and self._session.project:
            self.retrain()

"""The status bar: hints, what is running, and the device."""

from PySide6.QtWidgets import QSizePolicy, QStatusBar

from casr_studio.core.progress import Progress
from casr_studio.gui.app.crashes import report_unexpected
from casr_studio.gui.jobs.file_jobs import FileJobs
from casr_studio.gui.jobs.helper import Message
from casr_studio.gui.jobs.worker import Job, Worker
from casr_studio.gui.panels.jobs import JobBar
from casr_studio.gui.panels.notices import Notices
from casr_studio.gui.widgets import text_label, tooltip
from casr_studio.workflows.device import report_device

_HINT_MILLISECONDS = 6000


class StatusBar(QStatusBar):
    def __init__(self, worker: Worker, file_jobs: list[FileJobs], notices: Notices) -> None:
        super().__init__(sizeGripEnabled=False)
        self._worker, self._file_jobs, self._notices = worker, file_jobs, notices
        self.files, self.job = JobBar(), JobBar()
        self.others = text_label(style="faint")
        self.device = text_label(style="faint")
        self.device.setContentsMargins(8, 2, 10, 2)
        for widget in (self.others, self.files, self.job, self.device):
            self.addPermanentWidget(widget)
        self.guide = text_label(style="faint")
        self.guide.setContentsMargins(4, 0, 0, 0)
        self.guide.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.addWidget(self.guide, 1)
        self.files.hide()
        self.job.hide()
        for own in file_jobs:
            own.progressed.connect(self._show_file_job)
            own.emptied.connect(self.files.hide)
            self.files.cancel.clicked.connect(own.cancel)
        self.job.cancel.clicked.connect(worker.cancel)
        worker.changed.connect(self._show_queue)
        worker.progressed.connect(self._show_progress)
        worker.ended.connect(self._show_ending)
        self._shown: Job | None = None

    def hint(self, text: str) -> None:
        self.showMessage(text, _HINT_MILLISECONDS)

    def find_device(self) -> None:
        self.device.setText("Device: …")
        job = Job.calling("Finding the device", report_device, then=self._show_device)
        job.quiet = True
        self._worker.submit(job)

    def _show_device(self, report: tuple[str, str]) -> None:
        name, warning = report
        self.device.setText(f"Device: {name}" + " ⚠" * bool(warning))
        self.device.setToolTip(tooltip(warning or "Training and prediction run here."))
        if warning:
            self._notices.complain(warning)

    def _show_file_job(self, progress: Progress) -> None:
        if not all(own.idle for own in self._file_jobs):
            self.files.report(progress)

    def _show_queue(self) -> None:
        jobs = [job for job in self._worker.jobs if not job.quiet]
        if not jobs:
            self.job.hide()
        elif jobs[0] is not self._shown:
            self.job.begin(jobs[0].title)
        self._shown = jobs[0] if jobs else None
        self.others.setText(f"{len(jobs) - 1} waiting" if len(jobs) > 1 else "")

    def _show_progress(self, progress: Progress) -> None:
        if self._shown:
            self.job.report(progress)

    def _show_ending(self, job: Job, ending: Message, value: object) -> None:
        if ending == Message.FAILED:
            self._notices.complain(str(value))
        elif ending == Message.CRASHED:
            report_unexpected(self._notices, str(value))
        elif not job.quiet:
            self.hint(
                f"{job.title}: {ending}."
                + " Start it again to resume." * (ending == Message.CANCELLED)
            )

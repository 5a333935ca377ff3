"""The names of `casr_studio` that join a project or a model to the workflows."""

from os import PathLike
from pathlib import Path

from casr_studio.project import project
from casr_studio.project.recording import Recording


class Project(project.Project):
    """An open project, for one thread. Several threads and programs may each open their own."""

    def add(self, path: str | PathLike[str], **options: object) -> Recording:
        """Add a video, feature, label or probability file to the recording of its name.

        `options` answer an `AmbiguousError`, such as `align="stretch"` or `fps=30`. A file or
        folder that covers several recordings returns the first.
        """
        from casr_studio.workflows.importing.apply import add_file

        return self[add_file(self, Path(path), {k: str(v) for k, v in options.items()})]

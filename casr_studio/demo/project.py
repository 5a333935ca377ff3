"""The demo: a project of synthetic videos, made on the spot."""

from pathlib import Path

from casr_studio.core.progress import SILENT, Monitor
from casr_studio.core.tracks import Origin, Track
from casr_studio.demo.videos import render_demo
from casr_studio.project import track_list
from casr_studio.project.places import place_of
from casr_studio.project.project import Project
from casr_studio.workflows.importing.attaching import attach_video


def fill_demo(folder: Path, monitor: Monitor = SILENT) -> str:
    """Render videos with their truth into an empty project, and return a test recording's name."""
    videos = render_demo(folder / "videos", monitor)
    with Project.open(folder) as project, project.step("Add the demo's videos"):
        project.labels.ids(sorted({name for video in videos for name in video.truth.names}))
        for path, truth, test in videos:
            recording = attach_video(project, path.stem, path)
            track = Track("Truth", truth, origin=Origin(place_of(path, folder)))
            track_list.add_imported(recording, track, folder)
            recording.test = test
    return next(video.path.stem for video in videos if video.test)

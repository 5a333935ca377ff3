"""The demo: a project of synthetic videos, made on the spot."""

from pathlib import Path

from casr_studio.core.labels import BACKGROUND
from casr_studio.core.progress import SILENT, Monitor
from casr_studio.core.tracks import Origin, Track
from casr_studio.demo.videos import render_demo
from casr_studio.project import track_list
from casr_studio.project.places import place_of
from casr_studio.project.project import Project
from casr_studio.workflows.importing.attaching import attach_video


def fill_demo(folder: Path, monitor: Monitor = SILENT) -> str:
    """Render videos into an empty project, and return a test recording's name.

    Only the first has labels to train on, as in a project that has just begun. The test recordings
    have theirs to be scored against, and the others are left to review.
    """
    videos = render_demo(folder / "videos", monitor)
    with Project.open(folder) as project, project.step("Add the demo's videos"):
        names = {name for video in videos for name in video.truth.names}
        project.labels.ids(sorted(names - {BACKGROUND}))
        for path, truth, test in videos:
            recording = attach_video(project, path.stem, path)
            recording.test = test
            if test or path == videos[0].path:
                actions = truth.take(truth.labels != BACKGROUND)
                origin = Origin(place_of(path, folder))
                track = Track("Truth", actions, gaps_blank=True, origin=origin)
                track_list.add_imported(recording, track, folder)
    return next(video.path.stem for video in videos if video.test)

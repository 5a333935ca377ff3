import subprocess
import sys
import time
from threading import Event

import numpy as np
import pytest
from PySide6.QtCore import QSize
from PySide6.QtGui import QContextMenuEvent, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from casr_studio.core.errors import InputError, StoreError
from casr_studio.core.progress import SILENT
from casr_studio.gui.actions.table import ENTRIES, Needs
from casr_studio.gui.gallery import reels
from casr_studio.gui.gallery.footage import Footage
from casr_studio.media.video import proxy
from casr_studio.media.video.reader import open_video
from casr_studio.project.verdicts import Verdicts
from casr_studio.workflows.gallery import Clip, Listing
from tests.galleries import add_recordings, predict, really
from tests.gui.users import LEFT, PLAIN
from tests.scenes import write_lines
from tests.videos import read_barcode, write_barcoded


@pytest.fixture
def truths(project, tmp_path):
    return add_recordings(project, tmp_path, 4)


@pytest.fixture
def gallery(user):
    user.window.gallery.grid.speed = 30
    return user.window.controllers.gallery


@pytest.fixture
def suggested(user, gallery, project, truths):
    """The user is looking at the suggestions of 'cut'."""
    for name, labels in truths.items():
        predict(project, name, labels)
    open_project(user, project)
    user.go(truths["take0"].index("cut"))
    user.click("Gallery")
    wait(user)


def open_project(user, project):
    user.drop(project.folder)
    user.wait()


def wait(user):
    user.wait()
    user.qtbot.wait(1)
    user.wait()


def wait_until(user, condition):
    user.qtbot.waitUntil(condition, timeout=120_000)


def click(user, clip, double=False):
    grid = user.window.gallery.grid
    QTest.mouseClick(grid, LEFT, PLAIN, grid.box_of(clip).center())
    if double:
        QTest.mouseDClick(grid, LEFT, PLAIN, grid.box_of(clip).center())


def labels_of(project, clip):
    return set(project[clip.recording].people().to_labels()[clip.start : clip.stop])


def labelled_frames(project):
    return sum(recording.people().labelled_frames for recording in project)


def pixels(image):
    image = image.convertToFormat(QImage.Format.Format_RGB888)
    rows = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1)
    return rows[:, : 3 * image.width()].reshape(image.height(), -1, 3).copy()


def test_undo_takes_back_a_mark_and_shows_an_older_edit_where_it_was(user, gallery, suggested):
    project = user.session.project
    user.session.change_project(lambda _: project["take3"].paint(0, 9, "mix"))
    wait(user)
    click(user, clip := gallery.page.clips[0])
    user.press("Ctrl+Z")
    assert (gallery.page.answers, labelled_frames(project)) == ({}, 9)
    user.press("Ctrl+Y")
    assert gallery.page.answers == {clip: None}
    user.press("Ctrl+Z Ctrl+Z")
    assert labelled_frames(project) == 0
    assert (gallery.is_open, user.session.recording.name) == (False, "take3")


def test_a_page_is_judged_undone_and_redone(user, gallery, project, suggested):
    page, steps = list(gallery.page.clips), project.count_steps()
    assert len(page) == 8
    click(user, page[0])
    user.press("Right Space Right 2 Right E Right Space Space")
    assert user.window.gallery.accept.text() == "Accept 4, relabel 2, reject 2 (Enter)"

    user.press("Return")
    wait(user)

    said = [{None}, {None}, {"mix"}, {""}, *[{"cut"}] * 4]
    assert [labels_of(project, clip) for clip in page] == said
    assert labelled_frames(project) == sum(clip.stop - clip.start for clip in page[2:])
    assert project.count_steps() == steps + 1
    following = list(gallery.page.clips)
    assert following
    assert not set(following) & set(page)

    user.press("Ctrl+Z")
    assert (gallery.page.clips, len(gallery.page.answers)) == (page, 4)
    assert (labelled_frames(project), user.window.gallery.isVisible()) == (0, True)
    user.press("Ctrl+Y")
    assert gallery.page.clips == following
    assert [labels_of(project, clip) for clip in page] == said


def test_the_suggestions_end_with_a_page_of_their_own(user, gallery, project, truths):
    predict(project, "take0", truths["take0"])
    open_project(user, project)
    user.press("Shift+G")
    wait(user)
    assert [clip.suggested for clip in gallery.page.clips] == [True] * 4
    user.press("Return")
    wait(user)
    assert [clip.suggested for clip in gallery.page.clips] == [False] * 8
    assert user.window.gallery.question.text().startswith("No more are suggested.")


def test_undo_right_after_enter_takes_back_that_page(
    user, gallery, project, suggested, monkeypatch
):
    page, last, add = list(gallery.page.clips), project.last_step(), Verdicts.add
    monkeypatch.setattr(Verdicts, "add", lambda *own: (time.sleep(0.05), add(*own)))
    user.press("Return Ctrl+Z")
    wait(user)
    assert (gallery.page.clips, project.last_step(), labelled_frames(project)) == (page, last, 0)


def test_a_page_that_cannot_be_stored_comes_back(user, gallery, project, suggested, monkeypatch):
    def refuse(*_):
        raise StoreError("The disk is full.")

    page = list(gallery.page.clips)
    monkeypatch.setattr(Verdicts, "add", refuse)
    user.press("Space Return")
    wait(user)
    assert user.window.notices.problems == ["The disk is full."]
    assert (gallery.page.clips, len(gallery.page.answers), labelled_frames(project)) == (page, 1, 0)


def test_the_page_is_whole_and_no_key_edits_the_hidden_recording(user, gallery, project, suggested):
    window, steps = user.window, project.count_steps()
    window.resize(1366, 768)
    wait(user)
    assert window.size() == QSize(1366, 768)
    assert all(window.gallery.grid.rect().contains(tile.box) for tile in window.gallery.grid.tiles)
    frame = user.player.frame
    keys = [
        key for own in ENTRIES.values() if own.needs is Needs.TIMELINE for key in own.keys.split()
    ]
    for key in ["1", "2", "3", *keys]:
        if key not in ("Return", "Enter", "Esc", "O", "T", "R"):
            user.press(key)
    user.choose("Edit", "Split here")
    window.commands.menus["Edit"].close()
    wait(user)
    assert (project.count_steps(), user.player.frame, user.dialog) == (steps, frame, None)

    user.press("Esc 2")
    assert window.bench.isVisible()
    assert project["take0"].labels()[frame] == "mix"


def test_only_what_has_played_is_accepted(user, gallery, project, suggested, monkeypatch):
    user.window.gallery.grid.speed = 0
    user.press("PgDown")
    wait_until(user, lambda: 0 < len(gallery.verdicts()) == len(gallery.page.clips))
    user.press("Return")
    assert labelled_frames(project) == 0

    go_on, pictures = Event(), Footage.pictures

    def slow(footage, clip, *rest):
        if clip in gallery.page.clips[3:]:
            go_on.wait(60)
        return pictures(footage, clip, *rest)

    user.press("Ctrl+Down Esc")
    user.wait()
    monkeypatch.setattr(Footage, "pictures", slow)
    user.window.gallery.grid.speed = 30
    try:
        user.press("Shift+G")
        wait_until(user, lambda: len(gallery.verdicts()) == 3 and not gallery.obstacle())
        page, shown = list(gallery.page.clips), list(gallery.verdicts())
        user.press("Return")
        wait_until(user, lambda: gallery.idle)
    finally:
        go_on.set()
    assert labelled_frames(project) == sum(clip.stop - clip.start for clip in shown)
    assert set(page) - set(shown) <= set(gallery.page.clips)


def test_a_double_click_opens_a_clip_and_the_page_waits(user, gallery, suggested):
    page = list(gallery.page.clips)
    click(user, page[1])
    click(user, page[5], double=True)

    assert user.window.bench.isVisible()
    assert (user.session.recording.name, user.player.frame) == (page[5].recording, page[5].start)
    user.press("Shift+G")
    assert (gallery.page.clips, gallery.page.answers) == (page, {page[1]: None})


def test_a_new_model_leaves_the_page_on_show_alone(user, gallery, project, truths, suggested):
    page, upcoming = list(gallery.page.clips), list(gallery.upcoming)
    for name in truths:
        predict(project, name, ["cut"] * 10 + ["mix"] * 350)
    wait_until(user, lambda: gallery.upcoming != upcoming)
    assert gallery.page.clips == page


def test_a_marked_example_finds_more_and_rejecting_all_writes_nothing(
    user, gallery, project, truths
):
    open_project(user, project)
    user.press("Shift+M")
    assert not gallery.is_open
    start = truths["take0"].index("pour")
    user.go(start)
    user.press("I")
    user.go(start + 59)
    user.press("O Shift+M")
    user.type("tip")
    wait(user)

    page = list(gallery.page.clips)
    assert user.window.gallery.grid.tiles[0].is_example
    assert {really(truths, clip) for clip in page} == {"pour"}
    user.press("Return")
    wait(user)
    assert all(labels_of(project, clip) == {"tip"} for clip in page)

    before, page = labelled_frames(project), set(gallery.page.clips)
    user.press("A Return")
    wait(user)
    assert labelled_frames(project) == before
    assert not page & set(gallery.page.clips)


def test_a_slip_in_an_imported_truth_needs_its_right_label(
    user, gallery, project, truths, tmp_path
):
    start = next(n for n in range(60, 300, 60) if "cut" not in truths["take1"][n - 1 : n + 61])
    slipped = truths["take1"][:start] + ["cut"] * 60 + truths["take1"][start + 60 :]
    right = project.labels[truths["take1"][start]]
    for name, labels in (truths | {"take1": slipped}).items():
        project.add(write_lines(tmp_path / f"{name}.txt", labels))
    open_project(user, project)
    labels = user.window.bench.labels
    user.click_row(labels.list, 0)
    labels.list.customContextMenuRequested.emit(labels.list.rect().center())
    user.choose(None, "Check its segments for slips")
    wait(user)

    wrong = [clip for clip in gallery.page.clips if really(truths, clip) != "cut"]
    click(user, wrong[0])
    user.press("Return")
    assert "instead" in user.window.status.currentMessage()
    user.press(right.key)
    grid = user.window.gallery.grid
    where = grid.box_of(wrong[1]).center()
    QApplication.sendEvent(grid, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, where, where))
    user.choose(None, f"It is {right.name}\t{right.key}")
    user.press("Return")
    wait(user)
    assert project["take1"].labels() == truths["take1"]


def test_more_like_this_waits_for_the_features(user, gallery, project, tmp_path):
    project.add(write_barcoded(tmp_path / "bars.mp4", 200)).paint(0, 40, "a")
    open_project(user, project)
    user.press("Shift+M")
    wait_until(user, lambda: "once they are extracted" in user.window.gallery.grid.message)
    wait_until(user, lambda: bool(gallery.page.clips))
    assert gallery.page.query.listing is Listing.ALIKE


def test_clips_with_nothing_to_show_are_never_accepted(user, gallery, project, tmp_path):
    np.save(tmp_path / "wide.npy", np.random.default_rng(0).normal(size=(64, 200)))
    project.add(tmp_path / "wide.npy").paint(0, 30, "a")
    open_project(user, project)
    user.press("Shift+M")
    wait(user)
    assert "no video" in user.window.gallery.grid.reels.get(gallery.page.clips[0]).problem
    user.press("Return")
    wait(user)
    assert labelled_frames(project) == 30
    assert "Nothing is left" in user.window.gallery.grid.message
    user.press("Ctrl+W")
    assert user.window.welcome.isVisible()


def test_memory_holds_only_the_pages_in_use(user, gallery, suggested, monkeypatch):
    monkeypatch.setattr(reels, "_BYTES_KEPT", 0)
    first, loaded = list(gallery.page.clips), user.window.gallery.grid.reels
    assert all(map(loaded.get, gallery.upcoming))
    user.press("PgDown")
    wait(user)
    assert not any(map(loaded.get, first))


@pytest.mark.parametrize("parts", [0, 1])
def test_a_clip_shows_its_own_frames(qapp, project, tmp_path, monkeypatch, parts):
    monkeypatch.setattr(proxy, "_SLOW_SEEK_PIXELS", 0)
    monkeypatch.setattr(proxy, "_PART_FRAMES", 50)
    media = project.add(write_barcoded(tmp_path / "bars.mp4", 150, gop=50)).media
    with open_video(media.video) as video:
        for _ in range(parts):
            proxy.Proxy(video).make_part(video, 0, SILENT)
    with Footage() as footage:
        images = footage.pictures(Clip("bars", 37, 97, media), QSize(160, 160), SILENT)
    numbers = [read_barcode(pixels(image)) for image in images]
    assert (numbers[0], numbers[-1], images[0].width()) == (37, 96, 160)
    assert set(np.diff(numbers)) <= {2, 3}


@pytest.mark.parametrize("axes", ["xy", "xyz"])
def test_poses_without_a_video_move_as_points(qapp, project, tmp_path, axes):
    header = ",".join(f"{part}_{axis}" for part in ("nose", "hip", "tail") for axis in axes)
    places = [(0, 0, 5), (4, 30, 5), (9, 60, 6)]
    rows = [
        f"{frame},"
        + ",".join(
            "" if frame > 100 or (frame, y) == (5, 0) else str(value)
            for x, y, z in places
            for value in (x + 3 * frame, y, z)[: len(axes)]
        )
        for frame in range(300)
    ]
    media = project.add(write_lines(tmp_path / "rat.csv", [f"frame,{header}", *rows])).media
    with Footage() as footage:
        images = footage.pictures(Clip("rat", 0, 30, media), QSize(200, 150), SILENT)
        with pytest.raises(InputError, match="found nobody"):
            footage.pictures(Clip("rat", 180, 210, media), QSize(200, 150), SILENT)
    middles = [np.argwhere(pixels(image)[..., 2] > 120)[:, 1].mean() for image in images]
    assert (np.diff(middles) > 0).all()


def test_the_gallery_needs_no_torch():
    modules = "casr_studio.gui.gallery.footage, casr_studio.workflows.gallery_lists"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

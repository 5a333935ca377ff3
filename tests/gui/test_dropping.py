import pytest

from casr_studio.gui.dialogs.importing import PlanDialog
from tests.misreads import CASES, check_project, write_case
from tests.scenes import write_lines
from tests.videos import write_barcoded


def cells(dialog, row):
    model = dialog.table.model()
    return [model.index(row, column).data() for column in range(model.columnCount())]


def choose(user, box, value):
    box.setFocus()
    user.press(f"Down*{box.findData(value) - box.currentIndex()}")
    user.wait_for_files()


def type_in(user, option, text):
    user.dialog.fields[option].setFocus()
    user.type(text)
    user.wait_for_files()


@pytest.mark.parametrize("name", CASES)
def test_a_drop_gives_each_case_its_right_result(user, tmp_path, case_folder, name):
    user.drop(*write_case(name, tmp_path / "in", case_folder), agree=False)
    option, _, value = CASES[name].answer.partition("=")
    if option == "recording":
        type_in(user, option, value)
    elif option:
        choose(user, user.dialog.kind if option == "kind" else user.dialog.answer, value)
    if user.dialog:
        assert not len(user.session.project)
        user.click("Add")
        user.wait_for_files()
    assert (user.dialog, user.window.notices.problems) == (None, [])
    check_project(name, user.session.project)


def test_a_plain_drop_of_videos_needs_no_click(user, tmp_path):
    user.drop(*(write_barcoded(tmp_path / f"{name}.mp4", 4) for name in "ab"), agree=False)
    assert (user.dialog, user.session.project.names) == (None, ["a", "b"])


def test_cancelling_the_plan_leaves_nothing(user, tmp_path):
    user.drop(*(write_lines(tmp_path / f"{name}.txt", "xxyy") for name in "ab"), agree=False)
    assert isinstance(user.dialog, PlanDialog)
    user.press("Escape")
    assert (user.session.project, user.window.controllers.opener.recent()) == (None, [])


def test_a_correction_applies_to_all_like_files(user, tmp_path):
    for name in "ab":
        write_barcoded(tmp_path / f"{name}.mp4", 10, fps=10)
        write_lines(tmp_path / f"{name}.csv", ["start (s),end (s),label", "0.1,0.3,<b>x"])
    user.drop(*tmp_path.iterdir(), agree=False)
    user.click_row(user.dialog.table, 2)
    type_in(user, "offset", "soon")
    assert "not an offset" in user.dialog.problem.text()
    type_in(user, "offset", "0.5")
    type_in(user, "tier", "Left paw")
    assert cells(user.dialog, 3)[2:] == ["b", "Left paw", "Frames 6 to 8 of 10", "1 event: '<b>x'"]
    user.click("Add")
    user.wait_for_files()
    project = user.session.project
    assert [own.people(project.tiers.named("Left paw"))[1][:2] for own in project] == [(6, 8)] * 2
    user.press("Ctrl+Z")
    assert project.names == []

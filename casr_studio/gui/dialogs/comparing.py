"""Setting up a comparison of backbones with and without CASR, and showing its table."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QGridLayout, QSpinBox, QTreeWidgetItem, QWidget

from casr_studio.core.errors import InputError
from casr_studio.gui.dialogs.asking import FolderField, Form
from casr_studio.gui.dialogs.models import RecipeFields
from casr_studio.gui.widgets import plain_list, text_label
from casr_studio.learning.recipes import make_recipe
from casr_studio.nets.catalogue import CATALOGUE
from casr_studio.workflows.compare.comparison import Comparison
from casr_studio.workflows.compare.tables import Report

_TEXT = (
    "Each backbone is trained with and without CASR on every split. The dataset may be a project, "
    "an MS-TCN folder, or a folder of folds. Starting again with the same results folder resumes. "
    "To sweep a number, type several with spaces between."
)


class CompareDialog(Form):
    def __init__(
        self, parent: QWidget, project: Path | None, then: Callable[[Comparison], object]
    ) -> None:
        super().__init__(
            parent, "Compare backbones", _TEXT, "Compare", lambda: then(self._choice())
        )
        self.dataset = FolderField(project or "")
        self.out = FolderField((project or Path.home()) / "comparison")
        self.backbones = {name: QCheckBox(entry.title) for name, entry in CATALOGUE.items()}
        self.backbones[make_recipe().backbone].setChecked(True)
        grid = QGridLayout()
        for index, box in enumerate(self.backbones.values()):
            grid.addWidget(box, *divmod(index, 3))
        self.seeds = QSpinBox(minimum=1, maximum=100, value=Comparison.seeds)
        self.rows.addRow("Dataset", self.dataset)
        self.rows.addRow("Results folder", self.out)
        self.rows.addRow("Backbones", grid)
        self.rows.addRow("Seeds", self.seeds)
        self.recipe = RecipeFields(self.rows, {}, skip={"casr", "backbone", "seed"})
        self.setMinimumWidth(560)

    def _choice(self) -> Comparison:
        backbones = [name for name, box in self.backbones.items() if box.isChecked()]
        if not backbones:
            raise InputError("Choose at least one backbone.")
        values = self.recipe.values()
        name, preset = values.pop("name"), values.pop("preset", None)
        sweep = {
            f: v.split() if isinstance(v, str) else [v] for f, v in values.items() if v is not True
        }
        for field, tried in sweep.items():
            for value in tried:
                make_recipe(name, backbones[0], preset, **{field: value})
        paths = [self.dataset.path()], self.out.path()
        return Comparison(*paths, backbones, name, preset, self.seeds.value(), sweep=sweep)


def show_report(parent: QWidget, report: Report) -> None:
    form = Form(parent, "Comparison", report.caption, "Close", lambda: None)
    form.cancel.hide()
    header, *rows = report.rows
    table = plain_list(header)
    table.header().setSectionResizeMode(table.header().ResizeMode.ResizeToContents)
    table.header().setSectionResizeMode(0, table.header().ResizeMode.ResizeToContents)
    table.setStyleSheet("QTreeView::item, QHeaderView::section { padding: 3px 9px; }")
    bold = table.font()
    bold.setBold(True)
    for row in rows:
        item = QTreeWidgetItem(table, row)
        for column in range(len(row)) if any(cell.startswith("Gain") for cell in row) else ():
            item.setFont(column, bold)
    form.rows.addRow(table)
    where = f"CSV, Markdown and LaTeX tables are in {report.files[0].parent}."
    form.rows.addRow(text_label(where, "faint", wrap=True))
    form.resize(max(table.header().length() + 60, 1000), min(260 + 26 * len(rows), 640))
    form.open()

"""Dialogs for training settings, choosing a run, and extracting features."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from importlib.util import find_spec
from typing import Any

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from casr_studio.core.errors import InputError
from casr_studio.features.extraction import DEFAULT_MODEL, Extractor
from casr_studio.gui.dialogs.asking import Form
from casr_studio.learning.recipes import Recipe, make_recipe
from casr_studio.learning.runs import RECORD, describe_run, read_run
from casr_studio.nets.catalogue import CATALOGUE, PRESETS
from casr_studio.project.project import Project

_CHOICES: dict[str, dict[str | None, str]] = {
    "name": {"default": "Default: follows the data", "paper": "The authors' own"},
    "backbone": {name: entry.title for name, entry in CATALOGUE.items()},
    "preset": {None: "None"} | {name: name for name in PRESETS},
}
_TITLES = {"name": "Recipe", "casr_weight": "CASR weight", "sub_batch_size": "Sub-batch size"}


class RecipeFields:
    """A row for each field of `Recipe`, so that a new field appears by itself."""

    def __init__(self, rows: QFormLayout, start: Mapping[str, Any], skip: Collection[str]) -> None:
        self.fields: dict[str, QComboBox | QCheckBox | QLineEdit] = {}
        for name, info in Recipe.model_fields.items():
            if name in skip:
                continue
            field: QComboBox | QCheckBox | QLineEdit
            if name in _CHOICES:
                field = QComboBox()
                for value, title in _CHOICES[name].items():
                    field.addItem(title, value)
                field.setCurrentIndex(max(field.findData(start.get(name, info.default)), 0))
            elif info.annotation is bool:
                field = QCheckBox()
                field.setChecked(start.get(name, info.default))
            else:
                usual = "automatic" if info.default is None or name == "seed" else str(info.default)
                field = QLineEdit(str(start.get(name, "")), placeholderText=usual)
            field.setToolTip(info.description or "")
            rows.addRow(_TITLES.get(name, name.replace("_", " ").capitalize()), field)
            self.fields[name] = field

    def values(self) -> dict[str, Any]:
        """Return the fields that are filled in, as they were typed."""
        values = {name: _value(field) for name, field in self.fields.items()}
        return {name: value for name, value in values.items() if value not in (None, "")}

    def settings(self) -> dict[str, Any]:
        """Return the arguments for `make_recipe`, once it has accepted them."""
        make_recipe(**self.values())
        return self.values()


def _value(field: QComboBox | QCheckBox | QLineEdit) -> Any:
    if isinstance(field, QComboBox):
        return field.currentData()
    return field.isChecked() if isinstance(field, QCheckBox) else field.text().strip()


class TrainDialog(Form):
    def __init__(
        self, parent: QWidget, start: Mapping[str, Any], then: Callable[[dict[str, Any]], object]
    ) -> None:
        text = (
            "A backbone is trained, and then CASR's refiner. Under the authors' recipe, CASR is "
            "a second training with the paper's loss. "
            "The Train button keeps these settings for this project."
        )
        super().__init__(parent, "Train", text, "Train", lambda: then(self.recipe.settings()))
        self.recipe = RecipeFields(self.rows, start, skip={"casr"})


def run_titles(project: Project, *, without_casr: bool = False) -> dict[str, str]:
    """Describe the project's runs, newest first."""
    titles = {}
    for name, tracks, *_ in reversed(project.predictions.runs()):
        folder = project.predictions.run_folder(name)
        try:
            run = read_run(folder)
        except InputError:
            continue  # Its folder was deleted, so it is no longer a choice.
        if not (without_casr and run.has_casr):
            made = datetime.fromtimestamp((folder / RECORD).stat().st_mtime)
            titles[name] = f"{' and '.join(tracks)}: {describe_run(run)}; {made:%d %b %H:%M}"
    return titles


class PredictDialog(Form):
    """Passes on the runs (None for the latest), the recordings (None for all), and `raw`."""

    def __init__(
        self,
        parent: QWidget,
        project: Project,
        current: str,
        then: Callable[[list[str] | None, list[str] | None, bool], object],
    ) -> None:
        def predict() -> None:
            then(self.run.currentData(), self.scope.currentData(), self.raw.isChecked())

        text = "This replaces what the Backbone or CASR track shows. Reviewed frames never change."
        super().__init__(parent, "Predict", text, "Predict", predict)
        self.run, self.scope = QComboBox(), QComboBox()
        titles = run_titles(project)
        if len(project.predictions.latest()) > 1:
            self.run.addItem("The latest Backbone and CASR", None)
        for name, title in titles.items():
            self.run.addItem(title, [name])
        if new := project.predictions.unpredicted():
            self.scope.addItem(f"The {len(new):,} without a prediction", new)
        self.scope.addItem(f"All {len(project):,}", None)
        self.scope.addItem(f"Only {current}", [current])
        self.rows.addRow("Run", self.run)
        self.rows.addRow("Recordings", self.scope)
        self.raw = QCheckBox("The network's own output, without the decoder")
        self.rows.addRow("", self.raw)


class ExtractDialog(Form):
    def __init__(self, parent: QWidget, then: Callable[[Extractor], object]) -> None:
        text = (
            "Every video gets these features in place of those it has, and models must be trained "
            "again. Motion needs no download, and suits a fixed camera. An image model helps "
            "where the object names the action, and is slow without a GPU."
        )
        super().__init__(parent, "Extract features", text, "Extract", lambda: then(self._choice()))
        self.motion = QCheckBox("Motion and coarse appearance")
        self.motion.setChecked(True)
        self.pretrained = QCheckBox("A pretrained image model")
        self.model = QLineEdit(DEFAULT_MODEL)
        self.model.setEnabled(False)
        self.model.setToolTip("A name on the Hugging Face hub, or a folder that holds the model")
        self.pretrained.toggled.connect(self.model.setEnabled)
        if find_spec("transformers") is None:
            self.pretrained.setEnabled(False)
            self.model.setText("Install CASR Studio with its [pretrained] extra")
        self.rows.addRow(self.motion)
        self.rows.addRow(self.pretrained, self.model)

    def _choice(self) -> Extractor:
        model = self.model.text().strip() if self.pretrained.isChecked() else ""
        return Extractor(self.motion.isChecked(), model)

"""The light and dark themes, and icons that follow them."""

from dataclasses import asdict, dataclass
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontDatabase, QIcon, QPalette
from PySide6.QtWidgets import QApplication

ICON_FILE = Path(__file__).with_name("icon.svg")


@dataclass(frozen=True)
class Theme:
    window: str
    panel: str
    well: str
    raised: str
    line: str
    text: str
    faint: str
    accent: str
    on_accent: str
    chosen: str
    warning: str
    danger: str


THEMES = {
    "dark": Theme(
        *("#14161a", "#1d2026", "#111317", "#2a2e37", "#323741", "#e6e9ee"),
        *("#939bab", "#5ea2ff", "#0b1524", "#27405f", "#f2b24a", "#ff7369"),
    ),
    "light": Theme(
        *("#e8ebf0", "#ffffff", "#f1f3f7", "#eceff4", "#d0d6df", "#1b2029"),
        *("#5d6778", "#1766d6", "#ffffff", "#d6e6fd", "#b36b00", "#d1342a"),
    ),
}

_STYLE = """
QMainWindow, QMenuBar, QToolBar, QStatusBar {{ background: {window}; border: none; }}
QMenuBar::item {{ padding: 4px 9px; background: transparent; border-radius: 4px; }}
QMenuBar::item:selected {{ background: {chosen}; }}
QMenu {{ background: {panel}; border: 1px solid {line}; padding: 4px; }}
QMenu::item {{ padding: 4px 20px 4px 10px; border-radius: 4px; }}
QMenu::item:selected {{ background: {chosen}; }}
QMenu::item:disabled {{ color: {faint}; }}
QMenu::separator {{ height: 1px; background: {line}; margin: 4px 6px; }}
QToolBar {{ spacing: 2px; padding: 0 6px 3px 6px; }}
QToolBar::separator {{ width: 1px; background: {line}; margin: 6px; }}
QStatusBar::item {{ border: none; }}
QStatusBar {{ color: {faint}; }}
QToolTip {{ background: {raised}; color: {text}; border: 1px solid {line}; padding: 4px; }}
QSplitter::handle {{ background: {window}; }}
QDialog {{ background: {panel}; }}
#card, QTabWidget::pane {{ background: {panel}; border: none; border-radius: 6px; }}
QTabBar::tab {{ color: {faint}; padding: 6px 9px 4px 9px; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {accent}; }}
QTabBar::tab:hover {{ color: {text}; }}
QToolButton {{ border: none; border-radius: 5px; padding: 4px; }}
QToolButton:hover {{ background: {line}; }}
QToolButton:checked, QToolButton:pressed {{ background: {chosen}; }}
QPushButton {{ background: {raised}; border: 1px solid {line}; border-radius: 5px;
    padding: 4px 12px; }}
QPushButton:hover, QPushButton:focus {{ border-color: {accent}; }}
QPushButton:default, #primary {{ background: {accent}; color: {on_accent}; border-color: {accent};
    font-weight: 600; }}
QToolButton#primary {{ padding: 4px 10px 4px 6px; }}
QPushButton:disabled, #primary:disabled {{ background: {raised}; color: {faint};
    border-color: {line}; }}
QLineEdit, QPlainTextEdit {{ background: {well}; border: 1px solid {line}; border-radius: 5px;
    padding: 3px 4px; }}
QComboBox {{ background: {raised}; border: 1px solid {line}; border-radius: 5px;
    padding: 2px 0 2px 6px; combobox-popup: 0; }}
QComboBox::drop-down {{ border: none; width: 18px; }}
QComboBox::down-arrow {{ image: url("{art}/arrow.svg"); width: 11px; height: 11px; }}
QComboBox QAbstractItemView {{ border: 1px solid {line}; }}
QLineEdit:focus, QComboBox:focus, QComboBox:hover {{ border-color: {accent}; }}
QCheckBox::indicator {{ width: 13px; height: 13px; border: 1px solid {faint}; border-radius: 3px; }}
QCheckBox::indicator:checked {{ background: #1766d6; border-color: {accent};
    image: url("{art}/tick.svg"); }}
QCheckBox:focus {{ color: {accent}; }}
QAbstractItemView {{ background: {panel}; border: none; outline: none;
    selection-background-color: {chosen}; selection-color: {text}; }}
QTreeView::item {{ padding: 1px 0; }}
QTreeView::item:selected {{ background: {chosen}; color: {text}; }}
QHeaderView::section {{ background: {panel}; color: {faint}; border: none;
    border-bottom: 1px solid {line}; padding: 3px 2px; }}
QScrollArea, QScrollArea > QWidget > QWidget {{ background: transparent; border: none; }}
QScrollBar {{ background: transparent; border: none; }}
QScrollBar:vertical {{ width: 9px; }}
QScrollBar:horizontal {{ height: 9px; }}
QScrollBar::handle {{ background: {line}; border-radius: 3px; margin: 1px; min-height: 24px;
    min-width: 7px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
QProgressBar {{ background: {line}; border: none; border-radius: 2px; max-height: 5px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 2px; }}
#faint {{ color: {faint}; }}
#heading {{ color: {faint}; font-weight: 600; }}
#title {{ font-size: 22pt; font-weight: 600; }}
#warning {{ color: {warning}; }}
#badge {{ color: {warning}; border: 1px solid {warning}; border-radius: 9px; padding: 1px 9px;
    margin: 4px; }}
#dropzone {{ border: 2px dashed {line}; border-radius: 14px; background: {panel}; }}
#notice, #problem {{ background: {raised}; border: 1px solid {accent}; border-radius: 6px; }}
#problem {{ border-color: {danger}; }}
"""


def theme() -> Theme:
    """Return the theme in use."""
    return THEMES["dark" if QApplication.palette().window().color().lightness() < 128 else "light"]


def system_theme() -> str:
    light = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Light
    return "light" if light else "dark"


def apply_theme(name: str) -> None:
    application, colours = QApplication.instance(), THEMES[name]
    assert isinstance(application, QApplication)
    if application.styleSheet() and colours is theme():
        return
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours.raised), QColor(colours.panel))
    for roles, colour in (
        ((role.Base,), colours.panel),
        ((role.AlternateBase,), colours.well),
        ((role.Text, role.WindowText, role.ButtonText, role.ToolTipText), colours.text),
        ((role.Highlight, role.Link, role.Accent), colours.accent),
        ((role.HighlightedText,), colours.on_accent),
        ((role.PlaceholderText,), colours.faint),
        ((role.Mid,), colours.line),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colours.faint))
    if not application.styleSheet():
        application.setStyle("Fusion")
        font = application.font()
        if font.family() in ("Sans Serif", "DejaVu Sans") and QFontDatabase.hasFamily("Inter"):
            font.setFamily("Inter")
            application.setFont(font)
    application.setPalette(palette)
    application.setStyleSheet(_STYLE.format(art=ICON_FILE.parent.as_posix(), **asdict(colours)))


def icon(name: str, colour: str = "", when_on: str = "") -> QIcon:
    """Return a Material Design icon, by default in the colour of text."""
    import qtawesome

    inks = {"color": colour or theme().text, "color_disabled": theme().line}
    return QIcon(qtawesome.icon(f"mdi6.{name}", on=f"mdi6.{when_on or name}", **inks))


def ink_on(colour: QColor) -> QColor:
    """Return the text colour that reads best on a label's colour."""
    brightness = 0.299 * colour.red() + 0.587 * colour.green() + 0.114 * colour.blue()
    return QColor("#10131a" if brightness > 120 else "#ffffff")

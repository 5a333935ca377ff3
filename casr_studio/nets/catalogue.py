"""The backbones and their authors' training settings. Imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from casr_studio.core.errors import InputError, did_you_mean

PRESETS = ("gtea", "50salads", "breakfast")


@dataclass(frozen=True)
class Settings:
    """How a backbone's authors train it, always with Adam."""

    epochs: int
    seed: int
    learning_rate: float = 5e-4
    weight_decay: float = 0.0
    """Coupled L2, not AdamW."""
    plateau_patience: int | None = None
    """Halve the rate once the epoch's training loss has stalled for longer; None is constant."""
    channel_dropout: float = 0.0
    """The share of input channels zeroed for a whole piece; the rest are rescaled."""
    pieces_per_step: int = 1
    stride: int = 1
    """Keep every such frame, and repeat the prediction."""
    window: int = 1
    """Max-pool this many frames into a step, which takes their most frequent label."""
    vary_window: bool = False
    """Half of the time, draw the window log-uniformly between half and twice its size."""
    padded_length: int = 0
    """Split recordings into pieces of at most this many steps, for `Size`; 0 keeps them whole."""
    test_windows: tuple[int, ...] = (1,)
    """Average the predictions at these windows; one that is listed twice counts double."""


@dataclass(frozen=True)
class Entry:
    """A backbone: its title, its class as `module:name`, and its authors' settings."""

    title: str
    network: str
    settings: Settings
    presets: Mapping[str, Settings] = field(default_factory=dict)
    """The datasets on which the authors' settings differ from `settings`."""
    least_pieces: int = 1
    """Pieces that a step needs under any recipe, as batch normalisation needs several."""
    refinements: int = 2
    """Its refinement stages under the default recipe."""


def _salads_halved(settings: Settings) -> dict[str, Settings]:
    return {"50salads": replace(settings, stride=2)}


def _transformer(title: str, network: str, seed: int) -> Entry:
    usual = Settings(120, seed, weight_decay=1e-5, plateau_patience=3, channel_dropout=0.3)
    presets = {
        "gtea": replace(usual, channel_dropout=0.5),
        "breakfast": replace(usual, learning_rate=1e-4),
    }
    return Entry(title, network, usual, presets | _salads_halved(usual))


def _tcn(title: str, network: str, epochs: int, seed: int) -> Entry:
    return Entry(title, network, Settings(epochs, seed), _salads_halved(Settings(epochs, seed)))


def _c2f(rate: float, decay: float, pieces: int, window: int, length: int, *test: int) -> Settings:
    return Settings(
        500,
        42,
        rate,
        decay,
        pieces_per_step=pieces,
        window=window,
        vary_window=True,
        padded_length=length,
        test_windows=test,
    )


CATALOGUE = {
    "mstcn2": replace(
        _tcn("MS-TCN++", "casr_studio.nets.backbones.mstcn:MsTcn2", 100, 1538574472), refinements=1
    ),
    "asrf": _tcn("ASRF", "casr_studio.nets.backbones.asrf:Asrf", 50, 0),
    "c2f-tcn": Entry(
        "C2F-TCN",
        "casr_studio.nets.backbones.c2f:C2fTcn",
        _c2f(5e-4, 3e-4, 11, 4, 600, 3, 4, 4, 4, 5),
        {
            "50salads": _c2f(3e-4, 1e-3, 20, 20, 960, *range(20, 40)),
            "breakfast": _c2f(1e-4, 3e-3, 100, 10, 1200, *range(7, 16)),
        },
        least_pieces=4,
    ),
    "cetnet": _transformer("CETNet", "casr_studio.nets.backbones.transformers:CetNet", 695392),
    "mstcn": _tcn("MS-TCN", "casr_studio.nets.backbones.mstcn:MsTcn", 50, 1538574472),
    "asformer": _transformer(
        "ASFormer", "casr_studio.nets.backbones.transformers:AsFormer", 19980125
    ),
}


def find_entry(backbone: str) -> Entry:
    if backbone not in CATALOGUE:
        raise InputError(
            f"Unknown backbone {backbone!r}.{did_you_mean(backbone, CATALOGUE)} "
            f"The backbones are {', '.join(CATALOGUE)}."
        )
    return CATALOGUE[backbone]


def paper_settings(backbone: str, preset: str | None = None) -> Settings:
    """Return the authors' settings: their usual ones, or those for one of their datasets."""
    entry = find_entry(backbone)
    if preset is not None and preset not in PRESETS:
        raise InputError(
            f"Unknown preset {preset!r}.{did_you_mean(preset, PRESETS)} "
            f"The presets are {', '.join(PRESETS)}."
        )
    return entry.presets.get(preset or "", entry.settings)

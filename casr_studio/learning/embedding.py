"""A pretrained image model as a source of features."""

import json
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError

from casr_studio.core.errors import InputError
from casr_studio.learning.devices import choose_device


class ImageModel:
    """A vision model in a folder saved by transformers. No code or pickle in it is ever run."""

    def __init__(self, folder: Path, device: str | None = None) -> None:
        from transformers import AutoModel, logging

        logging.disable_progress_bar()
        self._folder, self._device = folder, choose_device(device)
        try:
            settings = json.loads((folder / "preprocessor_config.json").read_bytes())
            self._mean, self._spread = (
                255 * torch.tensor(settings[key], device=self._device).reshape(-1, 1, 1)
                for key in ("image_mean", "image_std")
            )
            model = AutoModel.from_pretrained(
                folder, local_files_only=True, trust_remote_code=False, use_safetensors=True
            )
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise self._unusable(error) from error
        self._model = model.to(self._device, torch.float32).eval()

    def _unusable(self, error: Exception) -> InputError:
        cause = str(error).partition("\n")[0].rstrip(".")
        return InputError(
            f"{self._folder} holds no usable image model ({cause}). Choose a folder with "
            "config.json, preprocessor_config.json and model.safetensors, as DINOv2 has."
        )

    @torch.inference_mode()
    def embed(self, pictures: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Turn pictures × height × width × RGB into pictures × the model's width."""
        pixels = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2)
        try:
            hidden = self._model(
                pixel_values=(pixels - self._mean) / self._spread
            ).last_hidden_state
        except (ValueError, TypeError, AttributeError) as error:
            raise self._unusable(error) from error
        # A transformer's first token sums up the picture; a convolutional map is averaged.
        summary = hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))
        return summary.cpu().numpy().copy()

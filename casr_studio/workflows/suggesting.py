"""What a model proposes for the frames that nobody has reviewed."""

from casr_studio.analysis.decoding import Priors, decode
from casr_studio.core.prediction import Prediction
from casr_studio.core.segmentation import Segmentation


def suggest(prediction: Prediction, priors: Priors | None, locked: Segmentation) -> Segmentation:
    """Label every step of the prediction, around the steps that `locked` labels."""
    return decode(prediction, priors, locked)

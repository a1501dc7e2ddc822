"""Quality control, normalisation and gene selection."""

from cellbits.preprocess.expression import Normalisation
from cellbits.preprocess.preparation import prepare

__all__ = ["Normalisation", "prepare"]

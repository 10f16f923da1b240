"""Apply a trained model to new scans. Nothing here imports Lightning or Hydra."""

from anc_lightning.inference.model import Model, load_model

__all__ = ["Model", "load_model"]

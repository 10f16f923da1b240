"""The methods: networks, which map slices (B, 1, H, W) in [0, 1] to logits, and estimators."""

from anc_lightning.models.anc import ANC

__all__ = ["ANC"]

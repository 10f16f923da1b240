"""Plain networks. Each maps slices of shape (B, 1, H, W), in [0, 1], to logits."""

from anc_lightning.models.anc import ANC

__all__ = ["ANC"]

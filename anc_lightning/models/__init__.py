"""The methods: networks, which map slices (B, 1, H, W) in [0, 1] to logits, and estimators."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anc_lightning.models.anc import ANC

__all__ = ["ANC"]


def __getattr__(name: str) -> Any:
    # Networks need torch, which takes seconds to import. The audit's controls do not.
    if name == "ANC":
        from anc_lightning.models.anc import ANC

        return ANC
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

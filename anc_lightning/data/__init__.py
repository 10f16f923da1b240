"""From files to preprocessed slices, their groups, their folds and their augmented views."""

from typing import TYPE_CHECKING, Any

from anc_lightning.data.loading import load_slices
from anc_lightning.data.segmentation.mask import lung_mask

if TYPE_CHECKING:
    from anc_lightning.data.views import expand

__all__ = ["expand", "load_slices", "lung_mask"]


def __getattr__(name: str) -> Any:
    # `expand` needs torch, which takes seconds to import. Reading slices does not.
    if name == "expand":
        from anc_lightning.data.views import expand

        return expand
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

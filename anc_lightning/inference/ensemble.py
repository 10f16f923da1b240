"""A saved model's members, loaded: networks or estimators, behind one interface."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from anc_lightning.base.errors import UserError, blaming
from anc_lightning.base.source import source_digest
from anc_lightning.data.typical import looks
from anc_lightning.inference.saved import SavedModel
from anc_lightning.models.building import foreign_targets
from anc_lightning.study.learnt import read_typical, untrusted

if TYPE_CHECKING:
    from anc_lightning.inference.networks import Networks

_ESTIMATED_AT_ONCE = 64


def _refuse_edited_code(saved: SavedModel) -> None:
    """The weights would load into it, and give other answers than those that were validated."""
    for module, trained in saved.description.own_code.items():
        if source_digest(module, with_ours=False) not in (trained, ""):  # "" fails to import, later
            raise UserError(
                f"{module}, or code that it imports, has changed since {saved.description.method} "
                "was trained. Restore it, or train again. If the change cannot affect this model, "
                "add --edited (in Python, edited=True)."
            )


class Ensemble:
    """`layer` is the one that heatmaps explain, if not the model's own choice.

    `edited` allows the user's own code to differ from what was trained.
    """

    def __init__(
        self,
        saved: SavedModel,
        trust: bool = False,
        device: str = "auto",
        layer: str | None = None,
        edited: bool = False,
    ) -> None:
        self.saved, self.description = saved, (own := saved.description)
        self.classes = own.classes
        self.probability_columns = [f"p_{name}" for name in own.classes]
        self._typical = [read_typical(member.folder) for member in saved.members]
        way_out = "Run the command where its code can be imported, or upgrade anc-lightning"
        with blaming(f"{own.method} of {saved.source}", way_out):
            if not trust and (foreign := list(foreign_targets([own.network, own.features]))):
                raise untrusted(saved.source, foreign)
            if trust and not edited:
                _refuse_edited_code(saved)
            # Each takes seconds to import, and does without the other's libraries.
            if own.network:
                from anc_lightning.inference.networks import Networks

                self._networks = Networks(saved, device, layer)
            else:
                from anc_lightning.inference.estimators import Estimators

                self._estimators = Estimators(saved, trust, edited)
        self.batch_size = self._networks.batch_size if own.network else _ESTIMATED_AT_ONCE

    @property
    def networks(self) -> "Networks":
        if not self.description.network:
            raise UserError(
                f"{self.description.method} is no network, so it has no heatmaps and no ONNX form. "
                "Leave that option out."
            )
        return self._networks

    @cached_property
    def has_heatmaps(self) -> bool:
        return bool(self.description.network and self._networks.find_gradcam())

    def probabilities(
        self, pixels: NDArray[np.uint8], facts: Sequence[Mapping[str, object]] = ()
    ) -> NDArray[np.float64]:
        """(N, classes) for preprocessed slices (N, size, size), as `load_slices` gives them."""
        size = self.description.size
        if pixels.dtype != np.uint8 or pixels.shape[1:] != (size, size):
            raise UserError(
                f"the model takes a uint8 array (N, {size}, {size}), not {pixels.dtype} "
                f"{pixels.shape}. Use load_slices(path, size={size}, crop={self.description.crop})."
            )
        if self.description.network:
            return self._networks.probabilities(pixels)
        return self._estimators.probabilities(pixels, facts)

    def distances(self, pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
        """Over 1 for a slice that is unlike the training slices."""
        values = looks(pixels)
        return np.mean([typical.distance(values) for typical in self._typical], axis=0)

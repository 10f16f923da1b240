"""The paper's 18-way augmentation (section 3.1): 542 views of a slice, made a batch at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import kornia
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from anc_lightning.base.errors import UserError, did_you_mean

OPERATIONS = (
    "gaussian_noise",
    "salt_and_pepper",
    "speckle",
    "horizontal_shear",
    "vertical_shear",
    "rotation",
    "gamma",
    "translation",
    "scaling",
)


@dataclass(frozen=True)
class Views:
    """Numbered views: the slice, then each operation's images, then all of that for its mirror.

    Grey levels are on a scale of 0 to 1. A limit is the furthest that an operation goes either
    way from no change. Random draws come from torch's global generator.
    """

    operations: Sequence[str] = OPERATIONS
    per_operation: int = 30
    gaussian_variance: float = 0.01
    salt_and_pepper_density: float = 0.05
    speckle_variance: float = 0.05
    shear_limit: float = 0.15
    rotation_limit: float = 30.0
    gamma_limit: float = 0.6
    translation_limit: float = 20 / 256
    scaling_limit: float = 0.3

    def __post_init__(self) -> None:
        for name in self.operations:
            if name not in OPERATIONS:
                raise UserError(
                    f"augmentation.operations has no {name}. {did_you_mean(name, OPERATIONS)}"
                )
        if self.per_operation < 2 or self.per_operation % 2:
            raise UserError("augmentation.per_operation must be even, and 2 or more.")
        for key, value in vars(self).items():
            top = 180 if key == "rotation_limit" else 1
            if key not in ("operations", "per_operation") and not 0 <= value < top:
                raise UserError(f"augmentation.{key}={value} must be from 0 to under {top}.")

    @classmethod
    def from_settings(cls, augmentation: Mapping[str, Any]) -> "Views":
        return cls(**{k: v for k, v in augmentation.items() if k not in ("name", "enabled")})

    def __len__(self) -> int:
        return 2 * (1 + len(self.operations) * self.per_operation)

    def __call__(self, slices: Tensor, views: NDArray[np.integer]) -> Tensor:
        """Show each of `slices` (B, 1, H, W) in its view, on the device that holds them."""
        mirrored, number = np.divmod(views, len(self) // 2)
        names = np.repeat(
            ["none", *self.operations], [1] + [self.per_operation] * len(self.operations)
        )
        operation, level = names[number], self._levels()[(number - 1) % self.per_operation]
        matrices = self._matrices(operation, level, *slices.shape[-2:])

        def on_device(values: NDArray[np.generic]) -> Tensor:
            return torch.from_numpy(values).to(slices.device, non_blocking=slices.is_cuda)

        def warp(batch: Tensor, rows: NDArray[np.intp]) -> Tensor:
            size = (batch.shape[-2], batch.shape[-1])
            return kornia.geometry.warp_affine(batch, on_device(matrices[rows]), size)

        def gamma(batch: Tensor, rows: NDArray[np.intp]) -> Tensor:
            exponents = (1 + level[rows] * self.gamma_limit).astype(np.float32)
            # Kornia would copy a plain gain to the device, and wait there for every queued kernel.
            return kornia.enhance.adjust_gamma(batch, on_device(exponents), batch.new_ones(1))

        # The choices are made on the host, so that the device never has to report back.
        steps = [
            (mirrored == 1, lambda batch, _: kornia.geometry.hflip(batch)),
            (operation == "gaussian_noise", lambda batch, _: self._gaussian_noise(batch)),
            (operation == "salt_and_pepper", lambda batch, _: self._salt_and_pepper(batch)),
            (operation == "speckle", lambda batch, _: self._speckle(batch)),
            (operation == "gamma", gamma),
            ((matrices != np.eye(2, 3)).any((1, 2)), warp),
        ]
        shown = slices.clone()
        for chosen, change in steps:
            if len(rows := np.flatnonzero(chosen)):
                index = on_device(rows)
                shown[index] = change(shown[index], rows)
        return shown.clamp_(0, 1)

    def _levels(self) -> NDArray[np.float64]:
        """Even steps from -1 to 1, without the 0 that would change nothing."""
        half = self.per_operation // 2
        return np.delete(np.linspace(-1, 1, 2 * half + 1), half)

    def _matrices(
        self, operation: NDArray[np.str_], level: NDArray[np.float64], height: int, width: int
    ) -> NDArray[np.float32]:
        """One 2 x 3 matrix a slice, about its centre, so that one warp serves five operations."""

        def amount(name: str, limit: float) -> NDArray[np.float64]:
            return np.where(operation == name, level * limit, 0.0)

        angle = np.radians(amount("rotation", self.rotation_limit))
        diagonal = np.cos(angle) + amount("scaling", self.scaling_limit)
        upper = np.sin(angle) + amount("horizontal_shear", self.shear_limit)
        lower = -np.sin(angle) + amount("vertical_shear", self.shear_limit)
        linear = np.stack([diagonal, upper, lower, diagonal], axis=1).reshape(-1, 2, 2)

        extent = np.array([width, height])
        shift = (2 * torch.rand(len(level), 2).numpy() - 1) * self.translation_limit * extent
        centre = (extent - 1) / 2
        offset = centre - linear @ centre + shift * (operation == "translation")[:, None]
        return np.concatenate([linear, offset[:, :, None]], axis=2).astype(np.float32)

    def _gaussian_noise(self, batch: Tensor) -> Tensor:
        return batch + math.sqrt(self.gaussian_variance) * torch.randn_like(batch)

    def _salt_and_pepper(self, batch: Tensor) -> Tensor:
        draw, half = torch.rand_like(batch), self.salt_and_pepper_density / 2
        return batch.masked_fill(draw < half, 0.0).masked_fill(draw > 1 - half, 1.0)

    def _speckle(self, batch: Tensor) -> Tensor:
        half_width = math.sqrt(3 * self.speckle_variance)
        return batch * torch.empty_like(batch).uniform_(1 - half_width, 1 + half_width)


def expand(image: NDArray[np.uint8], seed: int = 0) -> NDArray[np.uint8]:
    """All 542 views of a uint8 image (H, W), as a uint8 array (542, H, W).

    View 0 is the image, followed by 30 views for each of `OPERATIONS`. The mirror starts at 271.
    """
    image = np.asarray(image)
    if image.ndim != 2 or image.dtype != np.uint8:
        raise UserError(f"expand needs a uint8 array (H, W), not {image.dtype} {image.shape}.")
    views = Views()
    original = torch.from_numpy(image / np.float32(255))
    expanded = np.empty((len(views), *image.shape), np.uint8)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        for numbers in np.array_split(np.arange(len(views)), 32):  # bounds the float32 copies
            shown = views(original.expand(len(numbers), 1, -1, -1), numbers)
            expanded[numbers] = shown[:, 0].mul_(255).round_().numpy()
    return expanded

"""Synthetic chest CT: seeded slices, several per patient, with ground-glass lesions and masks.

Anatomy is drawn in Hounsfield units on a field from -1 to 1, with y pointing at the bed. Nothing
but the lesions depends on the label. Lung density, body size and a mattress with the density of
ground glass vary widely, so that counting grey pixels does not find the lesions.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from anc_lightning.data.readers.radiology import LUNG_WINDOW

SIDE = 256
AIR, FAT, MUSCLE, BLOOD, BONE = -1000, -110, 45, 60, 650

Field = NDArray[np.float32]
_Y, _X = np.meshgrid(*[np.linspace(-1, 1, SIDE, dtype=np.float32)] * 2, indexing="ij")


@dataclass(frozen=True)
class Anatomy:
    """What the slices of one patient share."""

    x: Field  # coordinates in which the trunk is a circle of radius 1
    y: Field
    below: Field  # depth under the patient's back
    mattress: float
    fat: float
    heart: float
    lung_density: float
    gravity: float  # how much denser the lungs are towards the back
    vessels: float
    noise: float


def draw_patient(
    seed: int, patient: int, slices: int, diseased: bool
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """One patient's slices in the lung window, top to bottom, and their lesion masks."""
    # Lesions have a stream of their own: with or without them, the patient is the same.
    rng, lesion_rng = np.random.default_rng([seed, patient]).spawn(2)
    anatomy = _anatomy(rng)
    images, masks = [], []
    for level in (np.arange(slices) + rng.random(slices)) / slices:
        body, lungs = _chest(anatomy, level, rng)
        opacity = _lesions(lungs, lesion_rng) if diseased else np.zeros_like(body)
        tissue = anatomy.lung_density + anatomy.gravity * anatomy.y + 18 * _texture(rng, 48)
        tissue += opacity * (lesion_rng.uniform(380, 530) + 55 * _texture(lesion_rng, 64))
        tissue += _vessels(anatomy, rng) * (BLOOD - tissue)
        hounsfield = ndimage.gaussian_filter(np.where(lungs, tissue, body), 0.7)
        hounsfield += anatomy.noise * rng.standard_normal(body.shape, np.float32)
        images.append(np.interp(hounsfield, LUNG_WINDOW, (0, 255)).round().astype(np.uint8))
        masks.append(lungs & (opacity > 0.5))
    return np.stack(images), np.stack(masks)


def _texture(rng: np.random.Generator, cells: int) -> Field:
    """Smooth noise of about unit variance, with `cells` bumps across the field."""
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _anatomy(rng: np.random.Generator) -> Anatomy:
    width, depth = rng.uniform(0.8, 0.95), rng.uniform(0.62, 0.76)
    left, top, tilt = rng.uniform(-0.03, 0.03), rng.uniform(-0.13, -0.04), rng.uniform(-0.06, 0.06)
    x = (_X - left + tilt * (_Y - top)) / width + 0.014 * _texture(rng, 5)
    y = (_Y - top - tilt * (_X - left)) / depth + 0.014 * _texture(rng, 5)

    below = _Y - top - depth + rng.uniform(0.1, 0.25) * _X**2
    return Anatomy(
        x,
        y,
        below,
        mattress=rng.uniform(0.01, 0.22),
        fat=rng.uniform(0.02, 0.15),
        heart=rng.uniform(0.7, 1.3),
        lung_density=rng.uniform(-920, -720),
        gravity=rng.uniform(10, 110),
        vessels=rng.uniform(0.4, 1.6),
        noise=rng.uniform(10, 28),
    )


def _bed(anatomy: Anatomy, rng: np.random.Generator) -> Field:
    """The air around the trunk, the table, and a mattress as dense as ground glass."""
    below = anatomy.below
    surroundings = np.full_like(_X, AIR)
    # The mattress gives way under the patient, and rises at their sides.
    mattress = (below > -rng.uniform(0.03, 0.25)) & (below < anatomy.mattress) & (abs(_X) < 0.9)
    foam = anatomy.lung_density + rng.uniform(190, 590) + 110 * _texture(rng, 6)
    surroundings[mattress] = foam[mattress]
    shell = abs(abs(below - anatomy.mattress - 0.03) - 0.03) < 0.008
    surroundings[shell & (abs(_X) < 0.9)] = 200
    return surroundings


def _chest(
    anatomy: Anatomy, level: float, rng: np.random.Generator
) -> tuple[Field, NDArray[np.bool_]]:
    """All but the inside of the lungs, at a level from 0 (the carina) to 1 (the ventricles)."""
    x, y = anatomy.x, anatomy.y

    def oval(left: float, top: float, width: float, depth: float) -> NDArray[np.bool_]:
        return ((x - left) / width) ** 2 + ((y - top) / depth) ** 2 < 1

    radius = (abs(x) ** 2.4 + abs(y) ** 2.4) ** (1 / 2.4)
    cavity = 0.86 + 0.03 * level - anatomy.fat
    body = np.where(radius < 1, FAT, _bed(anatomy, rng))
    body[(radius < 1 - anatomy.fat) | (abs(radius - 0.99) < 0.01)] = MUSCLE
    ribs = np.sin(9 * np.arctan2(y, abs(x)) + rng.uniform(0, 2 * np.pi)) > 0.1
    body[ribs & (abs(radius - cavity - 0.055) < 0.025)] = BONE

    heart = anatomy.heart * (0.19 + 0.15 * level)
    organs = oval(0.03 + 0.1 * level, -0.24, heart, 0.2 + 0.75 * heart)
    organs |= oval(0.14, 0.3, 0.085, 0.11)  # descending aorta
    mediastinum = (abs(x - 0.02) < 0.05 + 0.06 * (y > -0.3)) | oval(0, 0.68, 0.17, 0.34)
    body[mediastinum & (radius < cavity)] = FAT
    body[organs] = BLOOD
    body[oval(0, 0.53, 0.115, 0.14) | oval(0, 0.76, 0.15, 0.06) | oval(0, 0.83, 0.025, 0.1)] = BONE
    body[oval(0, 0.53, 0.095, 0.115)] = 120  # marrow
    body[oval(0, 0.72, 0.042, 0.055)] = MUSCLE  # spinal canal
    body[oval(0, -cavity - 0.05, 0.09, 0.035)] = BONE  # sternum
    if level < 0.5:  # main bronchi
        body[oval(-0.03 - 0.14 * level, 0.15, 0.04, 0.04)] = AIR
        body[oval(0.05 + 0.1 * level, 0.14, 0.035, 0.04)] = AIR

    room = (radius < cavity) & ~organs & ~mediastinum
    return body, ndimage.gaussian_filter(room.astype(np.float32), 4) > 0.55


def _vessels(anatomy: Anatomy, rng: np.random.Generator) -> Field:
    """Trees that branch out of each hilum and dip through the slice, and vessels seen end-on."""
    canvas = Image.new("L", (2 * SIDE, 2 * SIDE))  # twice the size, for soft thin lines
    pen = ImageDraw.Draw(canvas)

    def branch(start: complex, heading: float, width: float) -> None:
        end = start + rng.uniform(14, 30) * np.exp(1j * heading)
        if width > 4.5 or rng.random() < 0.6:
            line = [start.real, start.imag, end.real, end.imag]
            pen.line(line, fill=int(min(255, 70 + 40 * width)), width=round(width))
        if width > 1.6:
            branch(end, heading + rng.normal(0, 0.22), 0.8 * width)
            if rng.random() < 0.6:
                branch(end, heading + rng.choice([-0.7, 0.7]), 0.55 * width)

    for side in (-1, 1):
        row, column = divmod(np.hypot(anatomy.x - 0.17 * side, anatomy.y - 0.08).argmin(), SIDE)
        for fan in np.linspace(-1.1, 1.1, 5) + rng.normal(0, 0.2, 5):
            branch(2 * complex(column, row), fan + np.pi * (side < 0), rng.uniform(4, 8))
    for left, top in rng.uniform(0, 2 * SIDE, (round(420 * anatomy.vessels), 2)):
        pen.circle((left, top), 0.8 + rng.exponential(0.6), fill=int(rng.uniform(90, 230)))
    return np.asarray(canvas.reduce(2), np.float32) / np.float32(255)


def _lesions(lungs: NDArray[np.bool_], rng: np.random.Generator) -> Field:
    """The opacity, 0 to 1, of one or two ragged patches at the outer back of the lungs."""
    depth = ndimage.distance_transform_edt(lungs)
    is_outer = (depth > min(12, depth.max() / 2)) & (depth < 22) & (abs(_X) > 0.3)
    sites = np.flatnonzero(is_outer & (_Y > -0.05))
    ragged = 0.16 * _texture(rng, 20)
    opacity = np.zeros_like(_X)
    for site in rng.choice(sites, rng.integers(1, 3)):
        width, height = rng.uniform(0.11, 0.145, 2)
        distance = np.hypot((_X - _X.flat[site]) / width, (_Y - _Y.flat[site]) / height)
        opacity = np.maximum(opacity, np.clip(0.5 + 2.2 * (1 - distance + ragged), 0, 1))
    return opacity

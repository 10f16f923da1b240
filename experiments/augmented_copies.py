"""Measure how many augmented copies are found, and how many pictures are wrongly tied.

usage: python experiments/augmented_copies.py DATA, where DATA is laid out as ANC_TEST_DATA is.
Prints CSV.
"""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageOps

from anc_lightning.data.dataset import Files, load_dataset
from anc_lightning.data.decoding import facts_of
from anc_lightning.data.duplicates import find_duplicates
from anc_lightning.data.folds import Split, assign_folds
from anc_lightning.data.groups import find_groups
from anc_lightning.data.preprocessing import Crop, preprocess
from anc_lightning.data.readers.headers import RawSlice
from anc_lightning.data.similarity import signature

Picture = Image.Image
SLICES = 300
SMOOTH = Image.Resampling.BILINEAR


def mirrored(picture: Picture, _: Generator) -> Picture:
    return ImageOps.mirror(picture)


def quartered(picture: Picture, rng: Generator) -> Picture:
    return picture.rotate(90 * int(rng.integers(1, 4)), expand=True)


def turned(picture: Picture, rng: Generator) -> Picture:
    return picture.rotate(rng.uniform(-20, 20), SMOOTH)


def widened(picture: Picture, rng: Generator) -> Picture:
    """Turned by any angle, in a frame that grows to hold it."""
    return picture.rotate(rng.uniform(0, 360), SMOOTH, expand=True)


def zoomed(picture: Picture, rng: Generator) -> Picture:
    """Up to a fifth of each side is cut, anywhere."""
    cut = rng.uniform(0, 0.2)
    corner = rng.uniform(0, cut, 2)
    box = np.r_[corner, corner + 1 - cut] * np.tile(picture.size, 2)
    return picture.resize(picture.size, SMOOTH, tuple(box))


def mixed(picture: Picture, rng: Generator) -> Picture:
    """Zoomed, perhaps mirrored, turned, lit otherwise, made square and saved as JPEG."""
    picture = zoomed(mirrored(picture, rng) if rng.random() < 0.5 else picture, rng)
    picture = ImageEnhance.Brightness(turned(picture, rng)).enhance(rng.uniform(0.85, 1.15))
    picture.resize((224, 224)).save(file := io.BytesIO(), "JPEG", quality=75)
    return Image.open(file)


RECIPES: dict[str, list[Callable[[Picture, Generator], Picture]]] = {
    "mirrored and turned": [mirrored, quartered, turned],
    "any angle": [widened],
    "zoomed": [zoomed],
    "mixed": [mixed, mixed],
}
SETS = {
    "ucsd-covid-ct": ("ucsd", None),
    "radiopaedia": ("auto", "lesion"),
    "sars-cov-2-ct-128": ("sars_cov_2", None),
    "wuhan-pneumonia": ("auto", "COVID"),
}


def sample(source: Files, positive: str | None) -> tuple[list[Picture], pd.Series]:
    """Pictures at random, and their patients."""
    with TemporaryDirectory() as cache:
        dataset = load_dataset(source, 32, Crop(), positive, Path(cache))
    rows = dataset.catalogue.drop_duplicates("digest").sample(frac=1, random_state=0)[:SLICES]
    greys = (preprocess(dataset.raw(row), None, Crop(), "") for row in rows.index)
    return list(map(Image.fromarray, greys)), rows.patient


def measure(originals: list[Picture], patients: pd.Series, recipe: str) -> dict[str, int]:
    """The ids are hidden, and each original has a random label that its copies share."""
    rng = np.random.default_rng(0)
    copies = [change(picture, rng) for change in RECIPES[recipe] for picture in originals]
    images = list(map(np.asarray, originals + copies))
    origin = np.arange(len(images)) % len(originals)
    catalogue = pd.DataFrame([facts_of(RawSlice(image, {})) for image in images]).assign(
        path=np.arange(len(images)).astype(str),
        label=rng.choice(["a", "b"], len(originals))[origin],
        format=[picture.format or "PNG" for picture in originals + copies],
        patient="",
        site="",
    )
    signatures = np.stack(list(map(signature, images)))
    groups = find_groups(catalogue, signatures)
    folds = assign_folds(catalogue.assign(group=groups), Split("patient", 10, 0), 0)
    sets = find_duplicates(catalogue, signatures)
    listed = -1 - np.arange(len(images))
    for number, rows in enumerate(sets):
        listed[rows] = number
    divided = pd.DataFrame({"folds": folds, "listed": listed}).groupby(origin).nunique() > 1
    return {
        "originals": len(originals),
        "slices": len(images),
        "across_folds": divided.folds.sum(),
        "largest_group": np.bincount(groups).max(),
        "not_listed_whole": divided.listed.sum(),
        "sets_of_two_originals": sum(len(set(origin[rows])) > 1 for rows in sets),
        "sets_of_two_patients": sum(patients.iloc[origin[rows]].nunique() > 1 for rows in sets),
    }


def main() -> None:
    rows = []
    for name, (layout, positive) in SETS.items():
        drawn = sample(Files(layout, Path(sys.argv[1], name)), positive)
        rows += [{"dataset": name, "copies": how, **measure(*drawn, how)} for how in RECIPES]
    print(pd.DataFrame(rows).to_csv(index=False), end="")


if __name__ == "__main__":
    main()

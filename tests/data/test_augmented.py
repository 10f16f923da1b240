from functools import cache

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageOps

from anc_lightning.data import duplicates, neighbours, poses
from anc_lightning.data.augmented import find_augmented
from anc_lightning.data.duplicates import find_duplicates
from anc_lightning.data.groups import find_groups
from anc_lightning.data.links import confirmed
from anc_lightning.data.phantom import draw_patient
from anc_lightning.data.similarity import signature

SMOOTH = Image.Resampling.BILINEAR
CHANGES = {
    "mirrored": ImageOps.mirror,
    "upside down": ImageOps.flip,
    "quarter turn": lambda picture: picture.rotate(90, expand=True),
    "slight turn": lambda picture: picture.rotate(1, SMOOTH),
    "white corners": lambda picture: picture.rotate(-13, SMOOTH, fillcolor=255),
    "wider frame": lambda picture: picture.rotate(35, SMOOTH, expand=True),
    "zoomed": lambda picture: picture.crop((4, 8, 0.86 * picture.width, 0.9 * picture.height)),
    "shifted": lambda picture: picture.rotate(0, translate=(9, -6)),
    "all at once": lambda picture: (
        ImageOps.mirror(picture).rotate(8, SMOOTH).resize((100, 100)).point(lambda v: 0.8 * v)
    ),
}


def describe(pictures, **columns):
    names = [f"{number:04}" for number in range(len(pictures))]
    width, height = np.array([picture.size for picture in pictures], str).T
    facts = {"path": names, "digest": names, "width": width, "height": height}
    catalogue = pd.DataFrame(facts | {"patient": names, "format": "PNG"} | columns)
    return catalogue, np.stack([signature(np.asarray(picture)) for picture in pictures])


@cache
def chests():
    """Two slices each of three patients."""
    slices = [image for patient in range(3) for image in draw_patient(5, patient, 2, False)[0]]
    return [Image.fromarray(image).reduce(2) for image in slices]


@pytest.mark.parametrize("size", [(128, 128), (160, 112)])
@pytest.mark.parametrize("change", CHANGES)
def test_an_augmented_copy_is_listed_and_grouped_with_its_original_alone(change, size):
    originals = [picture.resize(size) for picture in chests()]
    described = describe(originals + list(map(CHANGES[change], originals)))
    assert find_duplicates(*described) == [[row, row + 6] for row in range(6)]
    of_originals, of_copies = find_groups(*described).reshape(2, 3, 2)
    assert np.array_equal(of_originals, of_copies)
    assert len(set(of_originals.ravel())) == sum(len(set(patient)) for patient in of_originals)


def test_many_copies_make_one_set_without_their_original():
    turned = [picture.rotate(angle, SMOOTH) for picture in chests() for angle in (-9, 14)]
    quarters = [picture.rotate(90 * n) for picture in turned for n in range(4)]
    assert find_duplicates(*describe(quarters)) == np.arange(48).reshape(6, 8).tolist()


def test_a_large_set_is_searched_a_cell_at_a_time(monkeypatch):
    monkeypatch.setattr(neighbours, "_CELL", 119)  # so cells of 15
    monkeypatch.setattr(poses, "_CANDIDATES", 8)
    cells = np.random.default_rng(0).integers(0, 256, (60, 20, 20), np.uint8)
    originals = [Image.fromarray(cell).resize((64, 64)) for cell in cells]
    turned = [ImageOps.mirror(picture).rotate(11, SMOOTH) for picture in originals]
    sets = find_augmented(*describe(originals + turned)).copies
    assert pd.factorize(sets)[0].tolist() == [*range(60)] * 2


def test_bare_outlines_are_not_stretched_into_copies():
    pictures = [Image.new("L", (256, 256)) for _ in range(12)]
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 200)
    for picture in pictures:
        radii = 1 + 0.015 * rng.normal(size=2) @ np.cos(np.outer([3, 4], angles) + rng.random())
        sides = rng.uniform(70, 95) * np.cos(angles), rng.uniform(50, 70) * np.sin(angles)
        ImageDraw.Draw(picture).polygon((128 + radii * sides).T.ravel().tolist(), 200)
    assert len(set(find_augmented(*describe(pictures)).kin)) == 12


def test_the_slices_of_one_scan_are_not_augmented_copies():
    pictures = [chests()[0], ImageOps.mirror(chests()[0]), chests()[2]]
    assert find_duplicates(*describe(pictures, scan=["a", "b", "c"])) == [[0, 1]]
    assert find_duplicates(*describe(pictures, scan=["a", "a", "c"])) == []


def test_thin_slices_are_not_listed_and_each_is_compared_with_only_a_few(monkeypatch):
    levels = np.array(chests()[:3:2] * 50)
    noisy = levels + np.random.default_rng(0).normal(0, 12, levels.shape).astype(np.float32)
    compared, correlation = [], duplicates._correlation
    monkeypatch.setattr(
        duplicates, "_correlation", lambda a, b: compared.append(len(a)) or correlation(a, b)
    )
    assert find_duplicates(*describe(list(map(Image.fromarray, noisy)))) == []
    assert 100 < sum(compared) <= 16 * 100  # of 2,450 pairs of near-duplicates


def test_a_row_gives_up_and_no_link_within_a_set_is_tested():
    left, right = np.array([[0, 0, 0, 1, 1, 2], [3, 4, 5, 2, 3, 1]])
    losses, tested = np.array([1, 1, 0, 0, 0, 0]), []
    sets = confirmed(np.arange(6), (left, right), lambda at: tested.extend(at) or losses[at], 2)
    assert pd.factorize(sets)[0].tolist() == [0, 1, 1, 1, 2, 3]
    assert 2 not in tested


def test_real_slices_stay_with_their_mirrored_and_turned_copies(real_data):
    files = sorted((real_data / "sars-cov-2-ct-128").glob("*/*.png"))[::8][:300]
    originals = [Image.open(file).copy() for file in files]
    angles = np.random.default_rng(0).uniform(-20, 20, 300)
    turned = [picture.rotate(a, SMOOTH) for picture, a in zip(originals, angles, strict=True)]
    pictures = [*originals, *map(ImageOps.mirror, originals), *turned]
    groups = find_groups(*describe(pictures, patient="")).reshape(3, 300)
    assert np.mean((groups != groups[0]).any(axis=0)) < 0.02
    assert np.bincount(groups.ravel()).max() < 90

import hashlib
import io
from functools import cache
from unittest.mock import patch

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics.cluster import pair_confusion_matrix

from anc_lightning.data import near_duplicates, neighbours
from anc_lightning.data.augmented import find_augmented
from anc_lightning.data.blanks import find_blank
from anc_lightning.data.dataset import Files, load_dataset
from anc_lightning.data.duplicates import find_duplicates
from anc_lightning.data.folds import Split, assign_folds
from anc_lightning.data.groups import find_groups, is_inferred
from anc_lightning.data.linkage import agglomerate
from anc_lightning.data.phantom import draw_patient
from anc_lightning.data.preprocessing import Crop
from anc_lightning.data.similarity import part, signature
from anc_lightning.data.vectors import directions, squared_distances

PATIENTS = np.arange(24).repeat(4)
seeds = st.integers(0, 2**32 - 1)


def describe(images, **columns):
    catalogue = pd.DataFrame(
        {
            "path": [f"{number}.png" for number in range(len(images))],
            "patient": "",
            "digest": [hashlib.sha256(image.tobytes()).hexdigest() for image in images],
            "width": [str(image.shape[1]) for image in images],
            "height": [str(image.shape[0]) for image in images],
            "format": "PNG",
        }
    )
    return catalogue.assign(**columns), np.stack([signature(image) for image in images])


@cache
def phantom():
    return [image for patient in range(24) for image in draw_patient(3, patient, 4, False)[0]]


@cache
def described_phantom():
    return describe(phantom())


@cache
def augmented_phantom():
    return find_augmented(*described_phantom())


def unrelated(count, seed=0):
    cells = np.random.default_rng(seed).integers(0, 256, (count, 12, 12), np.uint8)
    return [resized(image, 60, 48) for image in cells]


def resized(image, width, height):
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))


def recompressed(image, quality):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def air(seed, noise=15):
    y, x = np.ogrid[-1:1:256j, -1:1:256j]
    inside = np.random.default_rng(seed).normal(-1000, noise, (256, 256))
    return np.where(x**2 + y**2 < 1, inside, -1350)


def same_sets(left, right):
    return np.array_equal(pd.factorize(left)[0], pd.factorize(right)[0])


def recall_and_precision(patients, groups):
    (_, extra), (missed, kept) = pair_confusion_matrix(patients, groups)
    return kept / (kept + missed), kept / (kept + extra)


@given(
    st.sampled_from(["u1", "i2", ">u2", "i4", "f4", "f8"]).flatmap(
        lambda dtype: arrays(
            dtype, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=st.integers(0, 255)
        )
    )
)
@pytest.mark.filterwarnings("error")
def test_a_signature_ignores_the_images_type_offset_and_scale(image):
    assert signature(image).shape == signature(phantom()[0]).shape
    assert np.array_equal(signature(image), signature(image.astype(float) * 4 - 1024))


@pytest.mark.parametrize("margin", [0, 60])
def test_hidden_patients_are_found_again(margin):
    groups = find_groups(*describe([np.pad(image, margin) for image in phantom()]))
    recall, precision = recall_and_precision(PATIENTS, groups)
    assert recall > 0.9
    assert precision > 0.6


def test_a_second_source_is_not_lumped_together():
    other = [resized(255 - image, 200, 150) for image in phantom()[:32]]
    groups = find_groups(*describe(other + phantom()[32:]))
    assert recall_and_precision(PATIENTS, groups)[0] > 0.9
    assert len(set(groups[:32])) > 4  # the limit on size alone would leave four


@pytest.mark.parametrize("count", [1, 2, 12, 24, 40])
@pytest.mark.parametrize("margin", [0, 20])
def test_unrelated_pictures_stay_apart(count, margin):
    images = [np.pad(image // 8 + 200, margin) for image in unrelated(count)]
    assert find_groups(*describe(images)).tolist() == list(range(count))


def test_look_alikes_never_fill_over_a_tenth_of_the_set():
    catalogue, signatures = described_phantom()
    # Patients have four slices, of which a group may hold three.
    assert np.bincount(find_groups(catalogue[:36], signatures[:36])).max() == 3


def test_groups_follow_neither_order_nor_names():
    catalogue, signatures = described_phantom()
    order = np.random.default_rng(0).permutation(len(catalogue))
    shuffled = catalogue.iloc[order].assign(path=catalogue.path.to_numpy())
    groups = find_groups(shuffled, signatures[order])
    assert same_sets(groups, find_groups(catalogue, signatures)[order])


@pytest.mark.parametrize("column", ["patient", "scan"])
def test_ids_are_trusted_over_looks(column):
    catalogue, signatures = described_phantom()
    halves = np.arange(len(catalogue)) // 2
    catalogue = catalogue.assign(**{column: halves.astype(str)})
    expected = halves.copy()
    for links in near_duplicates.near_duplicates(signatures):
        for left, right in zip(*links, strict=True):
            expected[expected == expected[right]] = expected[left]
    assert len(set(expected)) > 30
    assert same_sets(find_groups(catalogue, signatures), expected)
    assert not is_inferred(catalogue).any()


@given(seeds)
def test_slices_without_ids_join_known_patients_but_never_tie_two(seed):
    catalogue, signatures = described_phantom()
    hidden = np.random.default_rng(seed).random(len(catalogue)) < 0.4
    catalogue = catalogue.assign(patient=np.where(hidden, "", PATIENTS.astype(str)))
    # Patient ids have no part in the search for augmented copies, which would be most of the time.
    with patch("anc_lightning.data.groups.find_augmented", return_value=augmented_phantom()):
        groups = find_groups(catalogue, signatures)
    assert np.array_equal(is_inferred(catalogue), hidden)
    assert same_sets(groups[~hidden], PATIENTS[~hidden])
    assert recall_and_precision(PATIENTS, groups)[0] > 0.9


@given(seeds)
def test_linkage_agrees_with_scipys(seed):
    rng = np.random.default_rng(seed)
    weights, rows = rng.random(190) * (rng.random(190) < 0.3), np.arange(20)
    groups = agglomerate(rows, rows, coo_array(squareform(weights)), rows < 0, 0.2, 20)
    assert same_sets(groups, fcluster(linkage(1 - weights, "average"), 0.8, "distance"))


@given(seeds)
def test_distances_are_exact_so_threads_cannot_change_them(seed):
    vectors = directions(np.random.default_rng(seed).integers(0, 256, (8, 16, 16)))
    vectors = np.vstack([vectors, -vectors]).astype(np.float32)
    assert np.array_equal(squared_distances(vectors), cdist(vectors, vectors, "sqeuclidean"))


@pytest.mark.parametrize(("cell", "least"), [(600, 1), (100, 0.97)])
def test_neighbours_are_found_a_cell_at_a_time(monkeypatch, cell, least):
    monkeypatch.setattr(neighbours, "_CELL", cell)
    points = np.random.default_rng(0).integers(0, 1000, (600, 4)).astype(np.float32)
    exact = cdist(points, points, "sqeuclidean").astype(np.float32)

    def distances(rows):
        assert len(rows) <= cell
        return exact[np.ix_(rows, rows)]

    found = neighbours.nearest(distances, points, 5)
    assert np.array_equal(found.distances, np.take_along_axis(exact, found.rows, 1))
    assert np.mean(found.distances == np.sort(exact)[:, 1:6]) >= least


def test_near_duplicates_in_blocks_are_those_of_all_pairs(monkeypatch):
    monkeypatch.setattr(near_duplicates, "_BLOCK", 7)
    _, signatures = described_phantom()
    plain = part(signatures, "thumbnail").reshape(len(signatures), -1).astype(float)
    plain = (plain - plain.mean(1, keepdims=True)) / plain.std(1, keepdims=True)
    excess = np.minimum(np.corrcoef(plain) - 0.985, np.corrcoef(plain - plain.mean(0)) - 0.95)
    found = np.zeros_like(excess, bool)
    for links in near_duplicates.near_duplicates(signatures):
        found[links] = True
    clear = abs(excess) > 0.001  # of rounding to whole numbers
    assert found[clear].any()
    assert np.array_equal(found[clear], np.triu(excess > 0, 1)[clear])


@pytest.mark.parametrize(
    ("copy", "format"),
    [
        (np.copy, "PNG"),
        (lambda image: image.astype(np.uint16) * 200, "PNG"),
        (lambda image: resized(image, 100, 100), "PNG"),
        (lambda image: resized(image, 512, 400), "PNG"),
        (lambda image: image[1:, :-1], "PNG"),
        (lambda image: recompressed(image, 30), "JPEG"),
        (lambda image: recompressed(resized(image, 128, 128), 60), "JPEG"),
    ],
)
def test_copies_are_listed_and_grouped_but_their_neighbours_are_not_listed(copy, format):
    catalogue, signatures = describe(
        phantom()[:32] + [copy(image) for image in phantom()[:8]],
        patient=[*PATIENTS[:32].astype(str), *"abcdefgh"],
        format=["PNG"] * 32 + [format] * 8,
    )
    assert find_duplicates(catalogue, signatures) == [[row, 32 + row] for row in range(8)]
    groups = find_groups(catalogue, signatures)
    assert np.array_equal(groups[:8], groups[32:])


def test_a_jpeg_saved_again_is_a_copy():
    images = [recompressed(image, 95) for image in phantom()[:20]]
    described = describe([*images, recompressed(images[0], 80)], format="JPEG")
    assert find_duplicates(*described) == [[0, 20]]


def test_the_slices_of_one_scan_are_copies_only_if_identical():
    first = phantom()[0]
    images = [first, first, first // 2 * 2, *phantom()[4:20]]
    assert find_duplicates(*describe(images, scan="")) == [[0, 1, 2]]
    assert find_duplicates(*describe(images, scan="one")) == [[0, 1]]


def test_blank_slices_are_found_and_tie_nobody_together():
    noise = np.random.default_rng(0).integers(0, 256, (64, 64))
    black = np.zeros((50, 50), np.uint8)
    blanks = [black, black, air(0), air(1), air(0, noise=0), air(0, noise=0), noise]
    catalogue, signatures = describe(blanks + phantom()[::4] + unrelated(5))
    assert find_blank(signatures).tolist() == list(range(len(blanks)))
    assert find_duplicates(catalogue, signatures) == []
    assert len(set(find_groups(catalogue, signatures)[: len(blanks)])) == len(blanks)
    assert find_groups(catalogue[:7], signatures[:7]).tolist() == list(range(7))


def test_the_same_noise_twice_is_one_acquisition():
    described = describe([air(0), air(0), air(1)])
    assert find_groups(*described).tolist() == [0, 0, 1]
    assert find_duplicates(*described) == []


def named_duplicates(names, catalogue, signatures, groups, most):
    sets = find_duplicates(catalogue, signatures)
    assert all(len(set(groups[rows])) == 1 for rows in sets)
    assert len(sets) < most
    return [{names[row].rpartition("/")[2] for row in rows} for rows in sets]


def test_ucsd_without_ids_loses_its_inflation_and_shows_its_duplicates(real_data, tmp_path):
    dataset = load_dataset(Files("ucsd", real_data / "ucsd-covid-ct"), 32, Crop(), None, tmp_path)
    truth = dataset.catalogue
    catalogue, signatures = describe(list(map(dataset.raw, truth.index)), format=truth.format)
    groups = find_groups(catalogue, signatures)
    pixels = dataset.pixels.reshape(len(truth), -1)
    distances = cdist(pixels, pixels)

    def accuracy(units, run):
        folds = assign_folds(truth.assign(group=units), Split("patient", 10, 0), run)
        nearest = np.where(folds[:, None] == folds, np.inf, distances).argmin(axis=1)
        return np.mean(dataset.labels[nearest] == dataset.labels)

    by_slice, by_patient, inferred = (
        np.mean([accuracy(units, run) for run in range(3)])
        for units in (truth.index, truth.group, groups)
    )
    assert by_slice - inferred >= 0.8 * (by_slice - by_patient) > 0.05
    assert recall_and_precision(truth.patient, groups)[1] > 0.4
    assert np.bincount(groups).max() <= len(groups) / 10
    duplicates = named_duplicates(truth.path, catalogue, signatures, groups, 15)
    assert {"kjr-21-e24-p5-29.png", "71%0.jpg"} in duplicates
    assert {"kjr-21-e24-p5-31.png", "71%1.jpg"} in duplicates
    recut = {"p25-1543.png", "p24-1533-6.png"}  # two figures of one article, under two patient ids
    assert {f"2020.03.22.20040782-{name}" for name in recut} in duplicates
    assert len(find_blank(signatures)) == 0


def test_sars_cov_2_keeps_runs_of_files_together_and_shows_its_duplicates(real_data):
    files = sorted((real_data / "sars-cov-2-ct-128/COVID").iterdir())
    files.sort(key=lambda file: len(file.name))  # file numbers run roughly along the scans
    catalogue, signatures = describe([np.asarray(Image.open(file)) for file in files])
    groups = find_groups(catalogue, signatures)
    assert np.mean(groups[1:] == groups[:-1]) > 0.5
    assert np.bincount(groups).max() < 60
    duplicates = named_duplicates([f.stem for f in files], catalogue, signatures, groups, 150)
    assert {"Covid (128)", "Covid (129)"} in duplicates
    assert {"Covid (134)", "Covid (135)"} in duplicates
    assert {"Covid (1135)", "Covid (1173)"} in duplicates  # cut differently


def test_thin_slices_saved_as_pictures_are_not_copies(real_data):
    volume = nibabel.load(real_data / "formats/nifti/pulmonary_report_ct_cropped.nii.gz")
    catalogue, signatures = describe(list(volume.get_fdata().clip(-1350, 150).T))
    assert sum(len(first) for first, _ in near_duplicates.near_duplicates(signatures)) > 20
    assert find_duplicates(catalogue, signatures) == []

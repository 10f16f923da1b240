import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from anc_lightning.base.errors import UserError
from anc_lightning.data import building, load_slices
from anc_lightning.data.classes import positive_class
from anc_lightning.data.dataset import Files, load_dataset
from anc_lightning.data.preprocessing import Crop


def load(root, size=32, crop=0, layout="folders"):
    return load_dataset(Files(layout, root), size, Crop(*[crop] * 4), None, Path("cache"))


def group_of(dataset, ending):
    return dataset.catalogue.group[dataset.catalogue.path.str.endswith(ending)].item()


def test_each_row_has_its_own_files_pixels_label_and_patient(pictures):
    root = pictures(per_patient=2)
    for junk in ("COVID/.DS_Store", "COVID/Thumbs.db", "README.md", "__MACOSX/COVID/._img0.png"):
        (root / junk).parent.mkdir(parents=True, exist_ok=True)
        (root / junk).write_text("junk")
    dataset = load(root, crop=3)
    assert (len(dataset.pixels), dataset.catalogue.group.nunique()) == (12, 6)
    for row in dataset.catalogue.itertuples():
        assert row.path.startswith(f"{dataset.classes[dataset.labels[row.Index]]}/{row.patient}/")
        assert np.array_equal(dataset.pixels[row.Index], load_slices(root / row.path, 32, 3)[0])


def test_the_cache_spares_decoding_and_survives_damage(pictures, monkeypatch):
    root = pictures()
    first = load(root)
    with monkeypatch.context() as patch:
        patch.delattr(building, "list_files")
        assert np.array_equal(load(root).pixels, first.pixels)
    (file,) = Path("cache").iterdir()
    file.write_bytes(file.read_bytes()[:5000])
    assert np.array_equal(load(root).pixels, first.pixels)


def test_changed_added_and_removed_files_are_noticed(pictures):
    root = pictures()
    file = root / "COVID/a.bmp"
    ids = [load(root).id]
    for angle in (0, 180):  # the same size, and the same time of modification
        Image.open(root / "COVID/img0.png").rotate(angle).save(file)
        os.utime(file, (0, 0))
        ids.append(load(root).id)
    file.unlink()
    assert (len(set(ids)), load(root).id) == (3, ids[0])
    assert len(list(Path("cache").iterdir())) == 1


def test_identity_follows_content_and_labels_but_not_names_or_settings(pictures):
    root = pictures()
    original = load(root).id
    (root / "COVID/img0.png").rename(root / "COVID/zzz.png")
    assert load(root.rename("moved"), size=40, crop=2).id == original
    Path("moved/COVID/zzz.png").rename("moved/Normal/zzz.png")
    relabelled = load(Path("moved")).id
    Image.open("moved/Normal/zzz.png").rotate(180).save("moved/Normal/zzz.png")
    assert len({original, relabelled, load(Path("moved")).id}) == 3


def test_copies_tie_their_patients_together_even_across_classes(pictures):
    root = pictures(per_patient=2)
    original = Image.open(root / "COVID/patient-COVID-0/img0.png")
    original.resize((150, 110)).save(root / "Normal/patient-Normal-2/copy.jpg", quality=60)
    dataset = load(root)
    assert group_of(dataset, "COVID-0/img1.png") == group_of(dataset, "Normal-2/img5.png")
    assert dataset.catalogue.group.nunique() == 5


def test_a_shared_margin_does_not_make_slices_duplicates(pictures):
    root = pictures()
    for file in root.rglob("*.png"):
        faint = np.asarray(Image.open(file)) // 8 + 200
        Image.fromarray(np.pad(faint, 20)).save(file)
    Image.open(root / "COVID/img0.png").resize((200, 176)).save(root / "COVID/copy.png")
    dataset = load(root)
    assert group_of(dataset, "COVID/img0.png") == group_of(dataset, "copy.png")
    assert dataset.catalogue.group.nunique() == 12


def test_unreadable_files_are_named_together(pictures):
    root = pictures()
    (root / "COVID/scan.dcm").write_bytes(b"not a picture")
    (root / "Normal/img1.png").write_bytes((root / "Normal/img1.png").read_bytes()[:200])
    with pytest.raises(UserError, match=r"scan\.dcm.*img1\.png"):
        load(root)


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("COVID", "non-COVID"),
        ("CT_COVID", "CT_NonCOVID"),
        ("covid", "noncovid"),
        ("COVID-19", "non_covid"),
        ("Pneumonia", "Normal"),
        ("lesion", "HC"),
        ("abnormal", "normal"),
        ("not normal", "normal"),
        ("positive", "negative"),
        ("yes", "no"),
        ("nodule", "no_nodule"),
        ("tumour", "No Finding"),
    ],
)
def test_a_plain_positive_class_is_found_in_either_order(positive, negative):
    assert positive_class([positive, negative], None) == positive
    assert positive_class([negative, positive], None) == positive


@pytest.mark.parametrize(
    "classes",
    [["A", "B"], ["1", "2"], ["COVID", "CAP"], ["HC", "Normal"], ["non-solid", "calcified"]],
)
def test_an_unclear_positive_class_is_never_guessed(classes):
    with pytest.raises(UserError, match=r"dataset\.positive"):
        positive_class(classes, None)
    assert positive_class(classes, classes[1].upper()) == classes[1]


def test_ucsd_has_its_published_patients_split_and_duplicates(real_data):
    dataset = load(real_data / "ucsd-covid-ct", layout="ucsd")
    catalogue = dataset.catalogue
    assert catalogue.groupby("label").patient.nunique().to_dict() == {"COVID": 213, "NonCOVID": 171}
    assert catalogue.groupby(["label", "part"]).size().tolist() == [98, 191, 60, 105, 234, 58]
    assert group_of(dataset, "/kjr-21-e24-p5-29.png") == group_of(dataset, "/71%0.jpg")
    assert group_of(dataset, "/kjr-21-e24-p5-31.png") == group_of(dataset, "/71%1.jpg")
    # One article shows four slices twice, framed differently and under two patient ids.
    for panel, number in {1: 1542, 5: 1544, 6: 1543, 7: 1546}.items():
        assert group_of(dataset, f"p24-1533-{panel}.png") == group_of(dataset, f"p25-{number}.png")
    assert catalogue.group.nunique() == 384 - 2 - 4


def test_ucsd_without_a_patients_row_is_refused(real_data):
    root = shutil.copytree(real_data / "ucsd-covid-ct", Path("ucsd"), copy_function=shutil.copyfile)
    table = root / "NonCOVID-CT-MetaInfo.csv"
    table.write_text(table.read_text().replace(",", ";").replace("0;0.jpg;crawled_patient_0", ""))
    with pytest.raises(UserError, match=r"gives no patient for 0\.jpg\."):
        load(root, layout="ucsd")

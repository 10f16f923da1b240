import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import openpyxl
import pytest

from anc_lightning.base.errors import UserError
from anc_lightning.data.layouts import download


@pytest.fixture
def github(pictures, monkeypatch, tmp_path):
    """A small imitation of the set, served from this machine under GitHub's paths."""
    data = pictures("repository/copy/Data", ["CT_COVID", "CT_NonCOVID"], count=3)
    each = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in data.rglob("*.png"))
    monkeypatch.setattr(download, "DIGEST", hashlib.sha256("".join(each).encode()).hexdigest())
    lists = data.parent / "Classification_Authors_Based_Data_Split"
    lists.mkdir()
    (lists / "train.py").touch()
    for label in ("COVID", "NonCOVID"):
        for number, part in enumerate(["train", "val", "test"]):
            (lists / f"{part}CT_{label}.txt").write_text(f"img{number}.png\r\n")
    shutil.make_archive(f"www/{download.ARCHIVE.removesuffix('.zip')}", "zip", "repository")
    info = Path("www", download.INFO)
    info.mkdir(parents=True)
    book = openpyxl.Workbook()
    for row in [("File name", "Patient ID"), ("img0", "a "), ("img1.png", "b"), ("img2", "c")]:
        book.active.append(row)
    book.save(info / "COVID-CT-MetaInfo.xlsx")
    rows = "".join(f"{n},img{n}.png,n{n}\n" for n in range(3))
    (info / "NonCOVID-CT-MetaInfo.csv").write_text(f",image name,patient id\n{rows}")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_ucsd_is_downloaded_once_with_its_terms(github, train):
    arguments = [
        "dataset=ucsd",
        f"dataset.server={github}",
        "cache=cache",
        "protocol.split=official",
    ]
    assert "has no licence" in train(*arguments).err
    assert not list(Path("cache").rglob("*.py"))
    shutil.rmtree("www")
    assert "Downloading" not in train(*arguments).err


@pytest.mark.parametrize("fault", ["digest", "archive", "table"])
def test_a_failed_download_says_how_to_give_a_path_and_keeps_nothing(github, monkeypatch, fault):
    if fault == "digest":
        monkeypatch.setattr(download, "DIGEST", "0" * 64)
    elif fault == "archive":
        Path("www", download.ARCHIVE).write_text("<html>Sign in</html>")
    else:
        shutil.rmtree(Path("www", download.INFO))
    cause = {"digest": "digest", "archive": "not a zip", "table": "404"}[fault]
    with pytest.raises(UserError, match=rf"{cause}.*dataset\.path=PATH"):
        download.fetch_ucsd(Path("cache"), github)
    assert not list(Path("cache").iterdir())


def test_ucsds_layout_is_recognised_also_with_its_classes_zipped(github, load):
    root = download.fetch_ucsd(Path("downloads"), github)
    plain = load(root)
    assert sorted(plain.catalogue.patient) == ["a", "b", "c", "n0", "n1", "n2"]
    for folder in list((root / "Images-processed").iterdir()):
        shutil.make_archive(folder, "zip", folder.parent, folder.name)
        shutil.rmtree(folder)
    zipped = load(shutil.make_archive("master", "zip", "downloads"))
    assert zipped.id == plain.id
    assert zipped.raw(0).shape == (48, 60)


def test_the_digest_is_that_of_the_real_set(real_data):
    assert download.content_digest(real_data / "ucsd-covid-ct/Images-processed") == download.DIGEST


def test_sars_cov_2_is_read_from_kaggles_zip_or_folder(pictures, load):
    pictures("kaggle/archive", ["COVID", "non-COVID"])
    zipped = load(shutil.make_archive("archive", "zip", "kaggle/archive"), layout="sars_cov_2")
    assert zipped.id == load("kaggle", layout="sars_cov_2").id
    assert (zipped.positive, len(zipped.pixels)) == ("COVID", 12)
    assert "COVID has 6 files here, and 1,252 as published." in zipped.notes
    with pytest.raises(UserError, match="no COVID and non-COVID"):
        load(pictures(), layout="sars_cov_2")

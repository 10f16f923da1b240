"""Download UCSD's COVID-CT set into the cache, in its publishers' layout."""

import hashlib
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from anc_lightning.base.errors import UserError, first_line
from anc_lightning.data.archives import checked_entries, extract, move_into_place
from anc_lightning.data.layouts.ucsd import IMAGES, SPLITS, TABLES, TERMS

# The publishers' repository is reported to be offline. These commits hold copies of its files.
ARCHIVE = (
    "najdamikolaj00/COVID-19-CT-Classification/archive/e67dcc117b78b4635895cf6d70d539ca59cea1dc.zip"
)
INFO = "tonydosreis/deeplearning-covid19/raw/1362e936d3805ee4602316681ead43b7d391633a/Info"
# Of the images and not of the archive, whose bytes GitHub may change.
DIGEST = "fb260cf03db67022e946eb6c8d5ae1650b8881bab4f5e8c1011c1786cd857aa1"


def fetch_ucsd(cache: Path, server: str) -> Path:
    """The folder that holds the set. Only the first call uses the network."""
    folder = cache / "ucsd-covid-ct"
    if folder.is_dir():
        return folder
    print(f"{TERMS}\nDownloading about 106 MB from {server} to {folder}.", file=sys.stderr)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache, prefix=".") as temporary:
            _assemble(server.rstrip("/"), Path(temporary), Path(temporary) / "set")
            move_into_place(Path(temporary) / "set", folder)
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        # requests describes a failed connection in several lines' worth of nested objects.
        cause = type(error).__name__ if len(first_line(error)) > 200 else first_line(error)
        raise UserError(
            f"cannot download UCSD's COVID-CT from {server} ({cause}). Try again, or get a copy "
            "and give its folder or zip as dataset.path=PATH."
        ) from error
    return folder


def content_digest(folder: Path) -> str:
    files = (file for file in folder.rglob("*") if file.is_file())
    each = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return hashlib.sha256("".join(each).encode()).hexdigest()


def _assemble(server: str, downloads: Path, folder: Path) -> None:
    archive = _get(f"{server}/{ARCHIVE}", downloads / "archive.zip")
    with zipfile.ZipFile(archive) as opened:
        entries = checked_entries(opened, archive)
        wanted = {place: entry for path, entry in entries.items() if (place := _place(path))}
        extract(opened, wanted, folder)
    if content_digest(folder / IMAGES) != DIGEST:
        raise ValueError("the images' digest is not that of the published set")
    for label, table in TABLES.items():
        if not all((folder / file).is_file() for file in SPLITS[label].values()):
            raise ValueError("the archive lacks a list of the official split")
        _get(f"{server}/{INFO}/{table}", folder / table)


def _place(path: PurePosixPath) -> PurePosixPath | None:
    """Where a file of the archive belongs. The rest of that repository is left behind."""
    for label in TABLES:
        if path.parent.parts[-2:] == ("Data", f"CT_{label}"):
            return PurePosixPath(IMAGES, f"CT_{label}", path.name)
        for file in map(PurePosixPath, SPLITS[label].values()):
            if path.name == file.name and "Classification_Authors_Based_Data_Split" in path.parts:
                return file
    return None


def _get(url: str, target: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")  # or it advises on a hash that cannot be known
    downloader = pooch.HTTPDownloader(timeout=30, chunk_size=2**16)
    return Path(pooch.retrieve(url, None, target.name, target.parent, downloader=downloader))

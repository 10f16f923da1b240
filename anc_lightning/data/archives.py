"""Unpack a zip into the cache, once, after checking every entry."""

import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from anc_lightning.base.errors import UserError, first_line
from anc_lightning.base.files import digest
from anc_lightning.data.finding import MAX_FILES, is_junk, stamp

MAX_BYTES = 2**39  # 512 GiB, unpacked
# Scans shrink to a half or so, and masks far more. Only a bomb is both huge and this compressed.
MAX_RATIO, _ANY_RATIO_UP_TO = 100, 2**30


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def locate(root: Path, path: str, cache: Path) -> Path:
    """Where `root / path` is on disk, if the root or a folder on the way is in fact a zip."""
    found = unpack(root, cache) if is_zip(root) else root
    for part in PurePosixPath(path).parts:
        found = (unpack(found, cache) if is_zip(found) else found) / part
    return found


def unpack(archive: Path, cache: Path) -> Path:
    """The folder that holds an archive's files. It appears whole or not at all."""
    copies = cache / "archives" / digest(str(archive.resolve()))
    folder = copies / stamp(archive)
    if folder.is_dir():
        return folder
    try:
        with zipfile.ZipFile(archive) as opened:
            entries = checked_entries(opened, archive)
            copies.mkdir(parents=True, exist_ok=True)
            for outdated in set(copies.glob("[!.]*")) - {folder}:
                shutil.rmtree(outdated, ignore_errors=True)
            _check_space(archive, copies, sum(entry.file_size for entry in entries.values()))
            with tempfile.TemporaryDirectory(dir=copies, prefix=".") as temporary:
                extract(opened, entries, Path(temporary) / "files")
                move_into_place(Path(temporary) / "files", folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(
            f"cannot unpack {archive} ({first_line(error)}). Download it again, or unpack it "
            "yourself and give the folder."
        ) from error
    return folder


def checked_entries(opened: zipfile.ZipFile, archive: Path) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """An archive's files, by where they would go. zipfile never reads past a declared size."""

    def refuse(cause: str) -> UserError:
        return UserError(f"{archive} {cause}. If you trust it, unpack it and give the folder.")

    listed = opened.infolist()
    size = sum(entry.file_size for entry in listed)
    if len(listed) > MAX_FILES or size > MAX_BYTES:
        raise refuse(f"is over the limit of {MAX_FILES:,} entries or {MAX_BYTES >> 30} GiB")
    if size > max(_ANY_RATIO_UP_TO, MAX_RATIO * archive.stat().st_size):
        raise refuse(f"unpacks to {size >> 20:,} MiB, over the limit of {MAX_RATIO} times its size")
    entries = {}
    for entry in listed:
        name = entry.filename.replace("\\", "/")
        path = PurePosixPath(name)
        outside = path.is_absolute() or ".." in path.parts or re.search("(^|/)[A-Za-z]:", name)
        if outside or stat.S_ISLNK(entry.external_attr >> 16):
            raise refuse(f"has an entry that is a link or points outside its folder, {name!r}")
        if entry.flag_bits & 1:
            raise refuse("needs a password")
        if not name.endswith("/") and not any(map(is_junk, path.parts)):
            if path in entries:
                raise refuse(f"holds {name!r} twice")
            entries[path] = entry
    return entries


def extract(
    opened: zipfile.ZipFile, entries: dict[PurePosixPath, zipfile.ZipInfo], folder: Path
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path, entry in entries.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        # Exclusive, or names that differ only in case would overwrite each other on macOS.
        with opened.open(entry) as source, (folder / path).open("xb") as target:
            shutil.copyfileobj(source, target)


def move_into_place(finished: Path, folder: Path) -> None:
    try:
        finished.rename(folder)
    except OSError:
        if not folder.is_dir():  # otherwise another process was quicker
            raise


def _check_space(archive: Path, folder: Path, size: int) -> None:
    if size > shutil.disk_usage(folder).free:
        raise UserError(
            f"{archive} unpacks to {size >> 20:,} MiB, more than is free in {folder}. "
            "Set cache=FOLDER to a larger disk."
        )

"""Find the files under a path, tell scans from the rest, and notice when any of them changes."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from anc_lightning.base.errors import UserError

MAX_FILES = 2_000_000
HALF_A_VOLUME = "a part of a volume in two files"

_JUNK = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini"}
# A folder of only these is no class or patient. Other files are told by their first bytes.
_DOCUMENT = re.compile(
    r".*\.(bat|cmd|css|csv|db|dll|docx?|exe|html?|ico|inf|ini|ipynb|jar|js|json|log|md|ods|pdf|py"
    r"|rtf|sh|tsv|txt|xls[mx]?|xml|ya?ml)|dicomdir|licen[cs]e|lockfile|readme|version",
    re.IGNORECASE,
)
# Half of a volume in two files, which is read through the other half.
_HALF = re.compile(r".*\.(hdr|z?raw)(\.gz)?", re.IGNORECASE)
_VOLUME = "nii|img|nrrd|nhdr|mh[ad]"
_MASK = re.compile(
    r"(^|[/_ -])(masks?|segmentations?)/|(^|/)(labels?(t[rs])?|gt|ground.?truth)/"
    rf"|((^|[/_. -])(masks?|seg|segmentation|gt)(_\d+)?\.({_VOLUME}|png|jpe?g|tiff?|bmp)"
    rf"|(^|[/_. -])labels?\.({_VOLUME}))(\.gz)?$",
    re.IGNORECASE,
)


def is_junk(name: str) -> bool:
    """What operating systems and spreadsheets leave behind."""
    return name.lower() in _JUNK or name.startswith(("._", "~$", ".~lock."))


def reason_to_skip(path: str) -> str:
    """Why a file that was found in a folder is no scan, going by its name. Empty if it may be."""
    name = PurePosixPath(path).name
    if name.startswith("."):
        return "a hidden file"
    if _DOCUMENT.fullmatch(name):
        return "a document or program"
    if _HALF.fullmatch(name):
        return HALF_A_VOLUME
    if "/ihe_pdi/" in f"/{path.lower()}":  # the standard name of a DICOM disc's web pages
        return "a disc's preview"
    return "named as a mask" if _MASK.search(path) else ""


def walk(root: Path) -> list[str]:
    """The files under a folder, relative to it and in natural order: 2.png before 10.png."""
    paths = [path for path, _ in _entries(root)]
    for path in paths:
        if re.search("[\ud800-\udfff]", path):
            raise UserError(f"in {root}, the name {path!a} is not UTF-8. Rename each such file.")
    return sorted(paths, key=natural)


def natural(text: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), text), text


def stamp(path: Path) -> str:
    """Changes whenever a file at or under `path` is written, added, renamed or removed."""
    if not path.is_dir():
        lines = [_state(path)]
    else:
        lines = sorted(f"{name}\0{_state(entry)}" for name, entry in _entries(path))
    return hashlib.sha256(os.fsencode("\0".join(lines))).hexdigest()[:16]


def _state(file: Path | os.DirEntry[str]) -> str:
    try:
        status = file.stat()
    except OSError:
        return "missing"
    # The time of change, unlike that of modification, cannot be set back by `cp -p` or unzip.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _entries(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    pending: list[tuple[Path, str, tuple[Path, ...]]] = [(root, "", ())]
    count = 0
    while pending:
        folder, prefix, above = pending.pop()
        if (real := folder.resolve()) in above:
            raise UserError(f"{folder} is a link to a folder that holds it. Remove the link.")
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_junk(entry.name):
                    continue
                if not entry.is_dir():
                    if (count := count + 1) > MAX_FILES:
                        raise UserError(
                            f"{root} is over the limit of {MAX_FILES:,} files. Give a part of it."
                        )
                    yield prefix + entry.name, entry
                elif not entry.name.startswith("."):
                    pending.append((Path(entry), f"{prefix}{entry.name}/", (*above, real)))

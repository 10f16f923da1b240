"""Put a command's results in a folder, all at once and never over what is there unasked."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.base.files import write_json

_MANIFEST = ".results.json"


def check_output(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--out {folder} is a file. Name a folder.")
    if not overwrite and (held := sorted(path.name for path in folder.glob("[!.]*"))):
        raise UserError(
            f"--out {folder} already holds {first_few(held, 3)}. Name another folder, or add "
            "--overwrite."
        )


@contextmanager
def output_folder(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, whose files then take the place of the last results in `folder`."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".unfinished-") as name:
            yield (scratch := Path(name))
            check_output(folder, overwrite)  # again, since another command may have been quicker
            _remove_results(folder)
            new = sorted(path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
            write_json(folder / _MANIFEST, [path.as_posix() for path in new])
            for path in new:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / path).replace(folder / path)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # if nothing came of it


def _remove_results(folder: Path) -> None:
    """Only the files that the last command wrote: the user may keep their own here."""
    with suppress(FileNotFoundError, ValueError):
        files = [
            (folder / name).resolve() for name in json.loads((folder / _MANIFEST).read_bytes())
        ]
        inside = [file for file in files if folder.resolve() in file.parents]
        for file in inside:
            file.unlink(missing_ok=True)
        for emptied in {file.parent for file in inside} - {folder.resolve()}:
            with suppress(OSError):
                os.removedirs(emptied)  # which stops at `folder`, since that has the manifest

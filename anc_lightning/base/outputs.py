"""Put a command's results in a folder, all at once and never over what is there unasked."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from anc_lightning.base.errors import UserError, first_few


def check_output(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--out {folder} is a file. Name a folder.")
    if not overwrite and (held := sorted(path.name for path in folder.glob("[!.]*"))):
        raise UserError(
            f"--out {folder} already holds {first_few(held, 3)}. Name another folder, or add "
            "--overwrite."
        )


@contextmanager
def output_folder(folder: Path, overwrite: bool, names: Collection[str]) -> Iterator[Path]:
    """Yield a scratch folder, whose content then takes the place of any of `names` in `folder`."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".unfinished-") as scratch:
            yield Path(scratch)
            check_output(folder, overwrite)  # again, since another command may have been quicker
            for old in (folder / name for name in names):
                if old.is_dir() and not old.is_symlink():
                    shutil.rmtree(old)
                old.unlink(missing_ok=True)
            for new in Path(scratch).iterdir():
                new.rename(folder / new.name)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # if nothing came of it

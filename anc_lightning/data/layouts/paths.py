"""Find the file that a table's cell means, though it was typed by hand or on Windows."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from anc_lightning.data.finding import reason_to_skip
from anc_lightning.data.spelling import fold, without_extension


def path_finder(beside: Path, base: Path, files: Sequence[str] = ()) -> Callable[[str, bool], str]:
    """From a typed path to the one on disk, relative to `base`; empty unless there is just one.

    It is looked for from `beside`, the table's folder, then from `base`. A bare name may also be
    that of one of `files`, with or without its extension. The second argument says that a scan is
    wanted, and not a mask.
    """
    beside, base = beside.resolve(), base.resolve()
    anywhere = _by_name(files)
    bare: dict[str, list[str]] = defaultdict(list)
    for name, paths in anywhere.items():
        bare[name.removesuffix(".gz").rpartition(".")[0]] += paths

    @cache
    def names(folder: Path) -> dict[str, list[str]]:
        return _by_name(path.name for path in folder.iterdir()) if folder.is_dir() else {}

    def on_disk(start: Path, typed: Path) -> Path | None:
        if os.path.exists(start / typed):  # noqa: PTH110 (Path's own raises on a long name)
            return start / typed
        for part in typed.parts:
            alike = [part] if part in ("..", "/") else names(start).get(fold(part), [])
            if part not in alike and len(alike) != 1:
                return None
            start /= part if part in alike else alike[0]
        return start

    def find(text: str, is_scan: bool) -> str:
        typed = Path(text.replace("\\", "/"))
        if found := on_disk(beside, typed) or on_disk(base, typed):
            # One spelling for each file, so that one that is named twice is noticed.
            return Path(os.path.relpath(found, base)).as_posix()
        alike = anywhere.get(fold(text)) or bare.get(fold(text), [])
        if is_scan and all(map(reason_to_skip, alike)):
            # In nnU-Net's layout, LUNG_001 is the name of the mask of LUNG_001_0000.
            alike = bare.get(f"{fold(without_extension(text))}_0000", alike)
        return alike[0] if len(alike) == 1 else ""

    return find


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    alike = defaultdict(list)
    for path in paths:
        alike[fold(path.rpartition("/")[2])].append(path)
    return alike

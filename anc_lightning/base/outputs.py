"""Decide what a command may replace: only the files that the same command wrote there before.

Each folder of results has a manifest that lists them. Any other file is the user's.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.base.files import flush_to_disk, naming, write_json

STUDY_INDEX = "study.json"
_STUDY_FOLDERS = ("datasets", "splits", "fits", "unfinished", "report", "audit")
_SCRATCH = ".unfinished-"
_LEFTOVER = re.compile(rf"{re.escape(_SCRATCH)}\w{{8}}|\.[0-9a-f]{{32}}\.\w+")


@dataclass(frozen=True)
class Kind:
    """What one command writes."""

    command: str
    manifest: str
    always: str  # a file that tells this command's manifest from another's
    names: str  # a pattern for its files, so that a user's is noticed before the work starts
    way_out: str
    recognises: Callable[[Path], bool] = lambda file: False  # one that no manifest lists


def _is_audit(file: Path) -> bool:
    """An audit without a manifest is known by its contents."""
    marks = {
        "index.html": [b"<title>Audit of ", b"audit.json, beside it, has every list in full"],
        "audit.json": [b'{\n  "dataset": ', b'"control_details"', b'"duplicates_across_split"'],
    }
    return all(map(file.read_bytes().__contains__, marks[file.name]))


_REPORT_NAMES = (
    r"index\.html|methods\.txt|tables\.(md|tex)"
    r"|(table[5-8](-tests|-further|-patients|-datasets)?|sites|leakage|explanations|paper)\.(md|csv|tex)"
    r"|((patient-)?(predictions|summary|comparisons)|runs|site-summary|misclassified|tuning)\.csv"
    r"|(fig03-preprocessing|fig11-augmentation|fig12-roc|fig13-ablation|fig14-methods"
    r"|fig15-heatmaps|curves|confusion|calibration|misclassified)(-\d+-[\w+-]*)?\.(png|pdf)"
)
_OTHER_STUDY, _OTHER_OUT = "keep the study in another folder", "name another folder with --out"
REPORT = Kind("report", ".manifest.json", "methods.txt", _REPORT_NAMES, _OTHER_STUDY)
AUDIT = Kind(
    "audit", ".manifest.json", "audit.json", r"index\.html|audit\.json", _OTHER_STUDY, _is_audit
)
RESULTS = Kind(
    "predict",
    ".results.json",
    "summary.txt",
    r"(patient-)?predictions\.csv|summary\.txt",
    _OTHER_OUT,
)
EXPORT = Kind("export", ".results.json", "model.json", r"model\.json|MODEL_CARD\.md", _OTHER_OUT)


@dataclass
class Output:
    """A folder for one command's files. Without `overwrite` it must be new or empty."""

    folder: Path
    kind: Kind
    overwrite: bool = True
    inputs: list[Path] = field(default_factory=list)  # files and folders that the command reads

    def manifest(self) -> dict[str, Any]:
        """The `files` that were last written here, and their `stamp`. Empty if it is damaged."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads((self.folder / self.kind.manifest).read_bytes())
            stored = {"files": stored} if isinstance(stored, list) else stored
            return {
                "files": list(filter(self._is_inside, stored["files"])),
                "stamp": stored.get("stamp"),
            }
        return {"files": [], "stamp": None}

    def _is_inside(self, name: str) -> bool:
        file = self.folder / name
        return file.parent.resolve().is_relative_to(self.folder.resolve()) and not file.is_dir()

    def check(self, new: Iterable[str] = ()) -> set[str]:
        """Refuse if writing here could cost the user a file. Gives the files that may go."""
        folder, kind = self.folder, self.kind
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file, not a folder. Move it, or {kind.way_out}.")
        # Before the manifest is read: another process lists its files before it writes them.
        held = sorted(path.name for path in folder.glob("[!.]*"))
        earlier = set(self.manifest()["files"])
        if earlier and kind.always not in earlier:
            raise UserError(
                f"{folder} holds what another command wrote ({first_few(sorted(earlier), 3)}), "
                f"which {kind.command} never replaces. Move it, or {kind.way_out}."
            )
        if held and not self.overwrite:
            raise UserError(
                f"--out {folder} already holds {first_few(held, 3)}. Name another folder, or add "
                "--overwrite."
            )
        # In any letter case, since Windows and macOS take Paper.tex for paper.tex.
        wanted = {*new, *(n for n in held if re.fullmatch(kind.names, n, re.IGNORECASE))} - earlier
        unlisted = [name for name in sorted(wanted) if self._is_taken(name)]
        if foreign := [name for name in unlisted if not self._is_recognised(name)]:
            raise UserError(
                f"{folder} holds {first_few(foreign, 3)}, which {kind.command} would replace but "
                f"has no record of writing. Move or delete each, or {kind.way_out}."
            )
        self._spare_inputs(earlier)
        return earlier | set(unlisted)

    def _is_taken(self, name: str) -> bool:
        """By a file or a link, or by a file where one of its folders belongs."""
        above = (self.folder / parent for parent in Path(name).parents)
        return os.path.lexists(self.folder / name) or any(map(Path.is_file, above))

    def _is_recognised(self, name: str) -> bool:
        file = self.folder / name
        return (
            bool(re.fullmatch(self.kind.names, name))
            and file.is_file()
            and self.kind.recognises(file)
        )

    def _spare_inputs(self, names: set[str]) -> None:
        inputs = {path.resolve() for path in self.inputs} if names else set()
        for name in sorted(names):
            file = (self.folder / name).resolve()
            if not inputs.isdisjoint([file, *file.parents]):
                raise UserError(
                    f"{self.folder / name} is among the inputs, and the new results would replace "
                    f"it. Copy it elsewhere, or {self.kind.way_out}."
                )

    @contextmanager
    def writing(self, stamp: str | None = None) -> Iterator[Path]:
        """Yield a scratch folder, whose files then take the place of the earlier ones."""
        self.check()
        is_new = not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with (
                naming(self.folder),
                tempfile.TemporaryDirectory(dir=self.folder, prefix=_SCRATCH) as name,
            ):
                yield (scratch := Path(name))
                self._replace(scratch, stamp)
        finally:
            if is_new:
                with suppress(OSError):
                    self.folder.rmdir()  # if nothing came of it

    def write(self, files: Mapping[str, bytes], stamp: str | None = None) -> None:
        with self.writing(stamp) as scratch:
            for name, content in files.items():
                (scratch / name).write_bytes(content)
                flush_to_disk(scratch / name)

    def _replace(self, scratch: Path, stamp: str | None) -> None:
        folder, manifest = self.folder, self.folder / self.kind.manifest
        new = {p.relative_to(scratch).as_posix() for p in scratch.rglob("*") if p.is_file()}
        earlier = self.check(new)  # again, since the folder may have changed meanwhile
        # Listed first, so that the next command can remove the files of one that was cut short.
        write_json(manifest, {"files": sorted(earlier | new), "stamp": None})
        for name in earlier:
            (folder / name).unlink(missing_ok=True)
        for emptied in {(folder / name).parent for name in earlier} - {folder}:
            with suppress(OSError):
                os.removedirs(emptied)  # which stops at `folder`, since that has the manifest
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(folder / name)
        write_json(manifest, {"files": sorted(new), "stamp": stamp})

    def remove_leftovers(self) -> None:
        """What a killed command left half written. Only for the holder of the folder's lock."""
        for path in self.folder.glob(".*"):
            if _LEFTOVER.fullmatch(path.name):
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)


def refuse_study(out: Path) -> None:
    """`--out` may be a new folder in a study, but not the study or one of its own."""
    real = out.resolve()
    for folder in [real, *real.parents]:
        within = real.relative_to(folder).parts[:1]
        if (folder / STUDY_INDEX).is_file() and set(within) <= set(_STUDY_FOLDERS):
            raise UserError(f"--out {out} belongs to the study {folder}. Name another folder.")


def check_new_study(folder: Path) -> None:
    """The rest of a study lies in folders that are named by ids, and so replaces nothing."""
    # Taking the lock empties its file, and W&B puts links in the place of its logs.
    names = [".lock", ".locks", "jobs", "wandb", "wandb/debug.log", "wandb/debug-internal.log"]
    for file in (folder / name for name in [*names, *_STUDY_FOLDERS] if name != "audit"):
        if file.is_file() and not file.is_symlink() and file.stat().st_size:
            raise UserError(f"{file} is in the way of a new study. Move it, or {_OTHER_STUDY}.")

"""Write and read the folder of an exported model. docs/architecture.md describes the format."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from anc_lightning import __version__
from anc_lightning.base.errors import UserError
from anc_lightning.base.files import write_json
from anc_lightning.base.privacy import without_paths
from anc_lightning.inference.saved import Description, Member, SavedModel
from anc_lightning.study.labels import differences
from anc_lightning.study.learnt import COPY_AGAIN, ESTIMATOR, TYPICAL, WEIGHTS
from anc_lightning.study.pictures import read_hashes, write_hashes
from anc_lightning.study.store import check_format, reading

FORMAT = 1
INDEX, MEMBERS, ONNX, CARD = "model.json", "members", "model.onnx", "MODEL_CARD.md"
_SLICES, _PARTS = "slices.json", ("trained_on", "validated_on", "held_out")


def write_export(model: SavedModel, folder: Path) -> None:
    own = model.description
    config = own.network or own.features
    if paths := [change.partition("=")[0] for change in differences(config, without_paths(config))]:
        raise UserError(
            f"{own.method} cannot stand alone, since its setting {paths[0]} holds a path. "
            "Predict from the study."
        )
    for member in model.members:
        target = _member_folder(folder, member.fold)
        target.mkdir(parents=True)
        for name in (WEIGHTS if own.network else ESTIMATOR, TYPICAL):
            shutil.copyfile(member.folder / name, target / name)
        digests = {part: sorted(getattr(member, part)) for part in _PARTS}
        write_json(target / _SLICES, digests)
    if model.hashes:
        write_hashes(folder, model.hashes)
    folds = [member.fold for member in model.members]
    index = {"format": FORMAT, "version": __version__, "folds": folds}
    write_json(folder / INDEX, index | asdict(own))


def read_export(folder: Path, fold: int | None) -> SavedModel:
    with reading(folder / INDEX, COPY_AGAIN) as file:
        index = json.loads(file.read_bytes())
        version = index.pop("format")
    check_format(folder, version, FORMAT)
    with reading(folder / INDEX, COPY_AGAIN):
        del index["version"]
        folds = list(map(int, index.pop("folds")))
        description = Description(**index)
    if fold not in (None, *folds):
        raise UserError(f"{folder} has no fold {fold}. Set --fold to one of {folds}.")
    members = []
    for own in folds if fold is None else [fold]:
        with reading(_member_folder(folder, own) / _SLICES, COPY_AGAIN) as file:
            digests = json.loads(file.read_bytes())
            members.append(Member(file.parent, own, *(frozenset(digests[k]) for k in _PARTS)))
    return SavedModel(folder, description, members, None, [], read_hashes(folder, COPY_AGAIN))


def _member_folder(folder: Path, fold: int) -> Path:
    return folder / MEMBERS / f"fold{fold}"

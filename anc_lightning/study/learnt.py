"""The files that hold what a fit learnt. A study and an export store them alike, without pickle."""

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import numpy

from anc_lightning.base.errors import UserError, first_few
from anc_lightning.data.typical import Typical
from anc_lightning.study.estimator_types import is_estimator_part
from anc_lightning.study.store import reading

if TYPE_CHECKING:
    from torch import nn

WEIGHTS, ESTIMATOR, TYPICAL = "weights.safetensors", "estimator.skops", "typical.safetensors"
COPY_AGAIN = "Copy or export the model again."


def write_weights(folder: Path, network: "nn.Module", origin: str) -> None:
    import torch
    from safetensors.torch import save

    # Copies, since safetensors refuses channels-last tensors and shared ones.
    weights = {
        name: value.cpu().clone(memory_format=torch.contiguous_format)
        for name, value in network.state_dict().items()
    }
    (folder / WEIGHTS).write_bytes(save(weights, {"origin": origin}))


def read_weights(folder: Path, network: "nn.Module") -> None:
    from safetensors.torch import load_file

    with reading(folder / WEIGHTS, COPY_AGAIN) as file:
        weights = load_file(file)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise UserError(
            f"{file} does not fit {type(network).__name__}, whose code or settings "
            "have changed since it was trained. Restore them, or train again."
        ) from error


def write_estimator(folder: Path, fitted: dict[str, Any]) -> None:
    import skops.io

    skops.io.dump(fitted, folder / ESTIMATOR, compression=zipfile.ZIP_DEFLATED)


def read_estimator(folder: Path, trust: bool) -> dict[str, Any]:
    import skops.io

    with reading(folder / ESTIMATOR, COPY_AGAIN) as file:
        unknown = skops.io.get_untrusted_types(file=file)
        foreign = [name for name in unknown if not is_estimator_part(name)]
        if trust or not foreign:
            return skops.io.load(file, trusted=unknown)
    raise untrusted(file, foreign)


def write_typical(folder: Path, typical: Typical) -> None:
    (folder / TYPICAL).write_bytes(numpy.save(typical._asdict()))


def read_typical(folder: Path) -> Typical:
    with reading(folder / TYPICAL, COPY_AGAIN) as file:
        return Typical(**numpy.load_file(file))


def untrusted(where: Path, names: list[str]) -> UserError:
    return UserError(
        f"{where} names {first_few(names)}, and loading it would run that code. If you trust "
        "where it came from, add --trust (in Python, trust=True)."
    )

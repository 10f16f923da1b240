"""Describe an NRRD volume, with its voxels in the same file or beside it."""

from pathlib import Path

import numpy as np

from anc_lightning.data.readers.volumes import Volume, data_file


def recognises(start: bytes) -> bool:
    return start.startswith(b"NRRD000")


def describe(path: Path) -> Volume:
    import nrrd

    header = nrrd.read_header(str(path))
    if name := header.get("data file", header.get("datafile")):
        data_file(path, name.removeprefix("./"))
    shape = tuple(header["sizes"].tolist())
    steps, origin = np.eye(3), np.zeros(3)
    if oriented := "space directions" in header:
        directions = np.asarray(header["space directions"], np.float64)
        in_space = np.isfinite(directions).all(1)  # an axis of layers or colours has no direction
        shape = (*np.compress(in_space, shape).tolist(), *np.compress(~in_space, shape).tolist())
        directions = directions[in_space][:3, :3]
        steps[: len(directions), : directions.shape[1]] = directions
        origin[: directions.shape[1]] = header.get("space origin", origin)[: directions.shape[1]]
    elif "spacings" in header:
        steps = np.diag(np.nan_to_num([*header["spacings"], 1, 1][:3], nan=1))
    space = header.get("space", "").upper()
    letters = "".join(word[0] for word in space.split("-")) if "-" in space else space
    signs = {"RAS": [-1, -1, 1], "LAS": [1, -1, 1]}.get(letters[:3], [1, 1, 1])
    return Volume(
        "NRRD", shape, steps * signs, origin * signs, oriented, lambda: nrrd.read(str(path))[0]
    )

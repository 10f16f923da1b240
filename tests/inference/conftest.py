from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import anc_lightning.export
import anc_lightning.predict
from tests.conftest import train_in


@pytest.fixture(scope="session")
def trained(tmp_path_factory, write_pictures):
    """A network, an estimator and a control on eight patients, with an uneven crop."""
    folder = tmp_path_factory.mktemp("secret-home")
    scans = write_pictures(folder / "secret-ward", ("COVID", "NonCOVID"), count=12, per_patient=3)
    train_in(
        folder,
        *["-m", "model=anc,rbfnn,control_histogram"],
        *["dataset=custom", f"dataset.path={scans}", "dataset.crop=[2,10,6,4]", "dataset.slices=4"],
        *["protocol=demo", "protocol.size=32", "protocol.epochs=6", "protocol.folds=2"],
        *["protocol.validation=0", "logger.mode=disabled", "report.page=false", "study=study"],
        "cache=cache",
    )
    stored = pd.read_csv(folder / "study/report/predictions.csv")
    stored["path"] = [str(scans / path) for path in stored.path]
    return SimpleNamespace(study=folder / "study", scans=scans, stored=stored)


@pytest.fixture
def predict(command):
    def call(*arguments, out="out", status=0):
        result = command(anc_lightning.predict.main, *map(str, arguments), "--out", out)
        assert result.status == status, result.err
        if (file := Path(out) / "predictions.csv").exists():
            result.slices = pd.read_csv(file, keep_default_na=False)
        return result

    return call


@pytest.fixture
def export(command):
    def call(*arguments, out="export", status=0):
        result = command(anc_lightning.export.main, *map(str, arguments), "--out", out)
        assert result.status == status, result.err
        return result

    return call

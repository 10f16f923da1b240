import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest


def summary_runs():
    return [
        run for run in Path("study/wandb").glob("offline-run-*") if any(run.rglob("*.table.json"))
    ]


def test_a_sweep_ends_with_one_summary_run_that_names_no_file(train, pictures, tmp_path):
    root = pictures("secret-ward", count=8, per_patient=2)
    sweep = ["-m", "model=rbfnn,elm_ba", "dataset=custom", f"dataset.path={root}"]
    for _ in range(2):
        train(*sweep, "logger.mode=offline", "report.page=true")
    (run,) = summary_runs()
    (table,) = (json.loads(file.read_text()) for file in run.rglob("table8_*.table.json"))
    logged = pd.DataFrame(table["data"], columns=table["columns"])
    assert logged.mcc.tolist() == pytest.approx(pd.read_csv("study/report/table8.csv").mcc.tolist())
    pictures = Path("study/report").glob("*.png")
    figures = {file.read_bytes() for file in pictures if "fig03" not in file.name}
    assert figures == {file.read_bytes() for file in run.rglob("*.png")}
    uploaded = [*run.glob("*.wandb"), *filter(Path.is_file, (run / "files").rglob("*"))]
    content = b"".join(file.read_bytes() for file in uploaded)
    for secret in ("secret-ward", "patient-COVID", "img0", str(tmp_path), f"{Path.home()}/"):
        assert secret.encode() not in content


@pytest.mark.slow
def test_an_offline_study_is_synced_later_and_its_workspace_saved_once(
    train, start_train, service, monkeypatch
):
    environment, received = service
    train("-m", "model=rbfnn", "logger.mode=offline")
    assert not received
    Path("study").rename("moved")
    with monkeypatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        runs = Path("moved/wandb").glob("offline-run-*")
        sync = [sys.executable, "-m", "wandb", "sync", *runs]
        subprocess.run(sync, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    assert sum("table8_" in path for path, _ in received) == 1

    for _ in range(2):
        online = start_train(
            "-m", "model=rbfnn", "study=moved", "logger.mode=online", **environment
        )
        out, err = online.communicate()
        assert (online.returncode, err) == (0, "")
        assert "0 to run" in out
        assert "/lab/anc-lightning?nw=" in out
    (view,) = (json.loads(body) for _, body in received if b"upsertView" in body)
    spec = view["variables"]["spec"]
    for part in (
        "tables/table8",
        "validation/loss",
        "method.value",
        "gradcam/held-out-wrong",
        '"moved"',
    ):
        assert part in spec

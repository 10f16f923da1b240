import json
import os
import re
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest

from anc_lightning.training import tracking
from anc_lightning.training.tracking import Tracker


def leet(*arguments):
    command = [sys.executable, "-m", "wandb", "leet", *arguments]
    quiet = os.environ | {"WANDB_ERROR_REPORTING": "false"}  # or it sends telemetry
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, env=quiet)


def test_a_fit_that_failed_once_leaves_one_run(train, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "log_held_out", None)
        train("logger.mode=offline", status=1)
    (failed,) = Path("study/wandb").glob("offline-run-*")
    assert json.loads(leet("summary", failed))["exit_code"] == 1
    train("logger.mode=offline")
    (finished,) = Path("study/wandb").glob("offline-run-*")
    assert json.loads(leet("summary", finished))["exit_code"] == 0


@pytest.mark.parametrize("midway", [False, True])
@pytest.mark.slow
def test_training_goes_on_while_wandb_is_down_and_is_synced_later(
    train, service, monkeypatch, midway
):
    environment, received = service
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tracking, "_PATIENCE", 4.0)
    monkeypatch.setattr(tracking, "_offline_until", 0.0)
    log_held_out = Tracker.log_held_out
    with monkeypatch.context() as outage:

        def go_down(*arguments):
            outage.setattr(BaseHTTPRequestHandler, "parse_request", hang_up)
            return arguments and log_held_out(*arguments)

        def hang_up(handler):
            handler.close_connection = True

        outage.setattr(Tracker, "log_held_out", go_down) if midway else go_down()
        try:
            result = train("-m", "model=rbfnn", "logger.mode=online")
        finally:
            sys.modules["wandb"].teardown()
    assert result.err.count("W&B cannot be reached") == 1  # not a wait for each fit
    assert "wandb sync" in result.out
    runs = list(Path("study/wandb").glob("offline-run-*"))
    assert (len(runs), list(Path("study/wandb").glob("run-*"))) == (3, [])  # with the summary

    received.clear()
    sync = [sys.executable, "-m", "wandb", "sync", *runs]
    subprocess.run(sync, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    assert (
        len({path for path, body in received if b"held_out/mcc" in body and "file_stream" in path})
        == 2
    )
    assert sum("/roc_" in path for path, _ in received) == 2


@pytest.mark.slow
def test_each_fit_is_an_offline_run_without_paths_or_patients(pictures, start_train, tmp_path):
    root = pictures("secret-ward", count=8, per_patient=2)
    process = start_train(
        "+experiment=ablation_na",
        "dataset=custom",
        f"dataset.path={root}",
        f"study={tmp_path / 'trial'}",
        "protocol.epochs=2",
        "logger.mode=offline",
        # As a logged-in user's shell might have it. Nothing listens on this address.
        WANDB_MODE="online",
        WANDB_API_KEY="0" * 40,
        WANDB_BASE_URL="http://127.0.0.1:9",
    )
    out, err = process.communicate()
    assert (process.returncode, err) == (0, "")
    assert "wandb sync" in out
    runs = [run for run in Path("trial/wandb").glob("offline-*") if not any(run.rglob("tables"))]
    assert len(runs) == 4

    names = set()
    for run in runs:
        (log,) = run.glob("*.wandb")
        uploaded = [log, *filter(Path.is_file, (run / "files").rglob("*"))]
        content = b"".join(file.read_bytes() for file in uploaded)
        for secret in (
            "secret-ward",
            "patient-COVID",
            "img0",
            str(tmp_path),
            sys.prefix,
            f"{Path.home()}/",
        ):
            assert secret.encode() not in content
        if len(host := socket.gethostname()) > 6:  # a short name may occur by chance
            assert host.encode() not in content
        logged = json.loads(leet("summary", run))
        records = leet("inspect", run)
        grouping = re.findall(r'^ *(?:run_group|job_type): +"(.*)"', records, re.MULTILINE)
        names.add((*grouping[:2], logged["config"]["fold"]))
        assert logged["exit_code"] == 0

        method = logged["config"]["method"]
        (fit,) = Path("trial").glob(f"fits/*/{method}-*/run0-fold{logged['config']['fold']}")
        last = pd.read_csv(fit / "curves.csv").iloc[-1]
        for curve in ("train/loss", "train/mcc", "validation/loss", "validation/auc"):
            assert logged["history_keys"][curve]["count"] == 2
            assert logged["history_keys"][curve]["last"] == pytest.approx(last[curve])
        media = [file for file in uploaded if file.suffix == ".png"]
        assert {"confusion", "roc", "progress"} < {file.name.split("_")[0] for file in media}
        overlays = {file.read_bytes() for file in fit.glob("overlays/*.png")}
        assert len(overlays) >= 3
        assert overlays == {file.read_bytes() for file in media if file.parent.name == "gradcam"}
    assert names == {
        ("trial", method, fold) for method in ("anc", "anc+no_attention") for fold in (0, 1)
    }


def test_the_heatmaps_scores_reach_each_run_and_the_summary(train):
    train("-m", "logger.mode=offline")
    reported = pd.read_csv("study/report/explanations.csv", index_col="explainer")
    (table,) = Path("study/wandb").rglob("explanations*.table.json")
    sent = json.loads(table.read_text())
    assert pd.DataFrame(sent["data"], columns=sent["columns"]).energy.tolist() == pytest.approx(
        reported.energy.tolist()
    )
    runs = [run for run in Path("study/wandb").glob("offline-*") if run not in table.parents]
    logged = [json.loads(leet("summary", run))["history_keys"] for run in runs]
    folds = [keys["explanations/centre_energy"]["last"] for keys in logged]
    assert sum(folds) / 2 == pytest.approx(reported.energy.centre)

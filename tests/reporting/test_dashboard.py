import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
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


@pytest.fixture
def service():
    """Answers on loopback as much of W&B's API as a run and a saved view need."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_PUT(self):
            self.do_POST()

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            received.append((self.path, body))
            asked = json.loads(body).get("variables") or {} if self.path == "/graphql" else {}
            project = {"id": "1", "name": "anc-lightning", "entity": {"id": "1", "name": "lab"}}
            files = [
                {"name": name, "uploadUrl": f"http://127.0.0.1:{self.server.server_port}/{name}"}
                for name in asked.get("files", [])
            ]
            data = {
                "viewer": {"id": "1", "entity": "lab", "username": "lab", "flags": "{}"},
                "serverInfo": {"features": []},
                "upsertBucket": {
                    "bucket": {"id": "1", "name": asked.get("name"), "project": project}
                },
                "createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files},
                "upsertView": {"view": {"id": "1", "name": asked.get("name")}, "inserted": True},
            }
            answer = json.dumps({"data": data}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield {"WANDB_BASE_URL": address, "WANDB_API_KEY": "0" * 40}, received
        server.shutdown()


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

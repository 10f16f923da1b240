import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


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

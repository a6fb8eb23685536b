"""A stand-in for the Hub on loopback, which serves folders as repositories."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40


@contextmanager
def serve_hub(repositories):
    class Handler(BaseHTTPRequestHandler):
        def find(self):
            path = self.path.partition("?")[0]
            name = "/".join(path.removeprefix("/api/models").split("/")[1:3])
            if name not in repositories:
                return None
            files = {file.name: file.read_bytes() for file in repositories[name].iterdir()}
            if "/resolve/" in path:
                return files.get(path.rpartition("/")[2])
            listing = [
                {
                    "type": "file",
                    "path": file,
                    "size": len(body),
                    "oid": etag(body),
                }
                for file, body in files.items()
            ]
            info = {"id": name, "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}
            return json.dumps(listing if "/tree/" in path else info).encode()

        def do_HEAD(self):
            body = self.find()
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", etag(body or b""))
            self.end_headers()
            return body or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def etag(body):
    return hashlib.sha1(body).hexdigest()


@contextmanager
def serve_uploads():
    """Takes repositories, commits and a Space's settings. Yields its address and what it holds."""
    held = {"repositories": {}, "variables": {}, "volumes": [], "buckets": {}}

    def act(method, path, body):
        if path == "/api/whoami-v2":
            return {"name": "owner"}
        if path == "/api/validate-yaml":
            return {}
        asked = json.loads(body) if body and "/commit/" not in path else {}
        if path == "/api/repos/create":
            name = f"{asked['organization']}/{asked['name']}"
            held["repositories"].setdefault(name, asked | {"files": {}})
            return {"url": f"{address}/{name}"}
        _, _, kind, owner, short, *rest = path.split("/")
        name, action = f"{owner}/{short}", (rest or [""])[0]
        if kind == "buckets":
            private = held["buckets"].setdefault(name, asked).get("visibility") == "private"
            counts = {"createdAt": "2026-01-01T00:00:00.000Z", "size": 0, "totalFiles": 0}
            return {"url": f"{address}/buckets/{name}", "id": name, "private": private, **counts}
        repository = held["repositories"][name]
        if action == "preupload":
            way = {"uploadMode": "regular", "shouldIgnore": False}
            return {"files": [{"path": file["path"], **way} for file in asked["files"]]}
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    repository["files"][line["value"]["path"]] = base64.b64decode(
                        line["value"]["content"]
                    )
                elif line["key"] == "deletedFile":
                    del repository["files"][line["value"]["path"]]
            return {"commitUrl": f"{address}/{name}/commit/{COMMIT}", "commitOid": COMMIT}
        if action == "variables":
            if method == "POST":
                held["variables"][asked["key"]] = {"value": asked["value"]}
            return held["variables"]
        if action == "volumes":
            held["volumes"] = asked["volumes"]
        elif action == "hardware":
            repository["hardware"] = asked["flavor"]
        elif action == "settings":
            repository.update(asked)
        return {
            "id": name,
            "private": repository["visibility"] == "private",
            "siblings": [{"rfilename": file} for file in repository["files"]],
            "stage": "RUNNING",
            "hardware": {"requested": repository.get("hardware")},
            "volumes": held["volumes"],
        }

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            signed_in = self.headers.get("Authorization") == "Bearer stand-in"
            reply = json.dumps(
                act(self.command, self.path.partition("?")[0], body) if signed_in else {}
            ).encode()
            self.send_response(200 if signed_in else 401)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_PUT = answer

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address, held
        server.shutdown()

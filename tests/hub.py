"""A stand-in for the Hub on loopback, which serves folders as repositories."""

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

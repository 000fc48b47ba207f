"""A proxy in front of `vmm serve`, with which a test delays, changes or replaces its answers."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import TIMEOUT_S


class Hold:
    """Answers that have been fetched from the server, and wait for release()."""

    def __init__(self):
        self.is_reached, self.is_released = threading.Event(), threading.Event()
        self.is_sent = threading.Event()

    def release(self):
        self.is_released.set()
        assert self.is_sent.wait(TIMEOUT_S)


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy, line = self.server, f"{self.command} {self.path}"
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        hold, edit = (next((value for pattern, value in list(rules.items())
                            if re.search(pattern, line)), None)
                      for rules in (proxy.holds, proxy.edits))
        proxy.requests.append((line, json.loads(body or "null")))
        answer = proxy.client.call(self.command, self.path, body, self.headers["X-API-Key"])
        if edit:
            answer.status, value = edit(answer)
            answer.body = json.dumps(value).encode()
        if hold:
            hold.is_reached.set()
            hold.is_released.wait(TIMEOUT_S)
        with contextlib.suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in answer.headers.items():
                if name not in ("Content-Length", "Transfer-Encoding"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)
        if hold:
            hold.is_sent.set()

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


class ScriptedProxy(ThreadingHTTPServer):
    """Patterns match "METHOD PATH". An edit takes the real answer, and gives a status and JSON."""

    request_queue_size = 64

    def __init__(self, client):
        super().__init__(("127.0.0.1", 0), Handler)
        self.client, self.holds, self.edits, self.requests = client, {}, {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def hold(self, pattern):
        self.holds[pattern] = Hold()
        return self.holds[pattern]

    def __exit__(self, *_):
        for hold in self.holds.values():
            hold.is_released.set()
        self.shutdown()
        self.server_close()

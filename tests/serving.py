"""Starts `vmm serve`, and speaks to it with no SDK."""

import base64
import http.client
import json
import os
import socket
import struct

from harness import TIMEOUT_S, plant, read_until

KEY = "e2b_0123456789abcdef0123456789abcdef"
STOPPED = 3


class Answer:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def messages(self):
        """Of a Connect stream. The last is its end."""
        found, rest = [], self.body
        while rest:
            size = struct.unpack(">I", rest[1:5])[0]
            found.append(json.loads(rest[5:5 + size]))
            rest = rest[5 + size:]
        return found

    def refuses(self, status, *phrases):
        assert self.status == status, self.body
        assert [phrase for phrase in phrases if phrase not in self.json["message"]] == [], self.body


def envelope(message):
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


class Client:
    def __init__(self, port, connect=None):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.connect = connect or (
            lambda: socket.create_connection(("127.0.0.1", port), TIMEOUT_S))

    def call(self, method, path, body=None, key=KEY, **headers):
        """A body that is a dict is sent as JSON, and an underscore in a header as a dash."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.sock = self.connect()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body,
                           {**({"X-API-Key": key} if key else {}), **headers})
        answer = Answer(connection.getresponse())
        connection.close()
        return answer

    def begin(self, text):
        """A connection on which these bytes have been sent."""
        connection = self.connect()
        connection.sendall(text.encode() if isinstance(text, str) else text)
        return connection

    @staticmethod
    def finish(connection):
        response = http.client.HTTPResponse(connection)
        response.begin()
        return Answer(response)

    def create(self, template="base", **more):
        answer = self.call(
            "POST", "/v2/sandboxes", {"templateID": template, "timeout": 3000, **more}
        )
        assert answer.status == 201, answer.body
        return Inside(self, answer.json)


class Inside:
    """A client that has only one sandbox's token."""

    def __init__(self, client, grant):
        self.client, self.grant, self.name = client, grant, grant["sandboxID"]
        self.headers = {"E2b-Sandbox-Id": self.name, "X-Access-Token": grant["envdAccessToken"]}

    def call(self, method, path, body=None, **headers):
        return self.client.call(method, path, body, key=None, **{**self.headers, **headers})

    def begin(self, line, body=b"", **headers):
        lines = [f"{name.replace('_', '-')}: {value}\r\n"
                 for name, value in {**self.headers, **headers}.items()]
        return self.client.begin(f"{line} HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + body)

    def ask(self, method, message):
        return self.call("POST", f"/{method}", message, Content_Type="application/json")

    def stream(self, method, message):
        return self.call("POST", f"/{method}", envelope(message),
                         Content_Type="application/connect+json")

    def begin_stream(self, method, message):
        """Returns once it has started."""
        body = envelope(message)
        connection = self.begin(f"POST /{method}", body, Content_Length=len(body),
                                Content_Type="application/connect+json")
        read_until(connection, b'"start"')
        return connection

    def run(self, script):
        """Its status and its output."""
        *messages, end = self.stream("process.Process/Start", start(script)).messages
        assert end == {}
        pieces = [message["event"]["data"].popitem()[1] for message in messages
                  if "data" in message["event"]]
        return (messages[-1]["event"]["end"]["exitCode"],
                b"".join(map(base64.b64decode, pieces)).decode())


def start(script):
    return {"process": {"cmd": "/bin/sh", "args": ["-c", script]}, "stdin": False}


def own_name(number):
    """As the server would name a sandbox."""
    return f"i{number:020}"


def plant_stopped(vmm, name, number=1, labels=(), **fields):
    """NUMBER gives its id and its age."""
    directory = plant(vmm, name, id=f"{number:020}", state=STOPPED, created_at_ms=number * 1000,
                      **fields)
    record = (directory / "record").read_text()[:-1]
    (directory / "record").write_text(
        record + "".join(f"config.labels={label}\0" for label in labels) + "\0")
    return name


def plant_own(vmm, number=1, labels=(), **fields):
    """A stopped sandbox that the server has made. Returns its name."""
    return plant_stopped(vmm, own_name(number), number, ["vmm.serve.template=t", *labels], **fields)


def serve(vmm, *words, env=os.environ, **options):
    process = vmm.begin(
        "serve", "--listen", "0", *words, env={**env, "E2B_API_KEY": KEY}, **options
    )
    client = Client(int(read_until(process.stderr, b"\n").rpartition(b":")[2]))
    client.process = process
    return client

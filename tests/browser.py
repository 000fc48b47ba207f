"""Drives headless Chromium over its DevTools pipe.

    python3 tests/browser.py PAGE.html PICTURE.png [WIDTH [HEIGHT [light|dark]]]

takes a picture. A height of 0 is that of the whole page.
"""

import base64
import json
import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import TIMEOUT_S, unshared

# Chromium's own sandbox does not start as root, and these pages are the tests' own.
FLAGS = ["--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-breakpad",
         "--disable-dev-shm-usage", "--hide-scrollbars", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
         # This keeps a sandboxed frame in its page's process, where one session can see it.
         "--disable-features=IsolateSandboxedIframes"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}


class Browser:
    """It is in an empty network namespace, unless it is to reach servers on the LOOPBACK."""

    def __init__(self, loopback=False):
        self.home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.unread, self.last_id, self.pages = b"", 0, {}
        self.process = subprocess.Popen(
            [*([] if loopback else unshared("--net", "true")),
             "sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "-",
             "chromium", *FLAGS, f"--user-data-dir={self.home.name}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=tempfile.TemporaryFile(),
            env={"PATH": os.environ["PATH"], "HOME": self.home.name})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """It ends when its pipe does."""
        self.process.communicate(timeout=TIMEOUT_S)
        self.home.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "Chromium is silent"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended, or is not installed"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message and message.get("sessionId") in self.pages:
            self.pages[message["sessionId"]].hear(message["method"], message["params"])
        return message

    def call(self, method, session=None, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params}
        request.update({"sessionId": session} if session else {})
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.last_id:
            continue
        assert "error" not in answer, answer
        return answer["result"]


class Page:
    """A tab that has loaded URL. If it FOLLOWS_FRAMES, its selectors are for the latest frame."""

    def __init__(self, browser, url, width=1280, height=900, scheme="light", follows_frames=True):
        self.browser, self.is_loaded, self.context = browser, False, None
        self.follows_frames, self.frame_context = follows_frames, None
        self.complaints, self.requests = [], []
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = browser.call("Target.attachToTarget", targetId=self.target,
                                    flatten=True)["sessionId"]
        browser.pages[self.session] = self
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(width, height)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.load("Page.navigate", url=url)

    def load(self, method="Page.reload", **params):
        self.is_loaded = False
        self.call(method, **params)
        while not self.is_loaded:
            self.browser.receive()
        self.settle()

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def hear(self, event, details):
        if event == "Page.loadEventFired":
            self.is_loaded = True
        elif event == "Runtime.executionContextCreated":
            context = details["context"]
            if context["auxData"]["frameId"] != self.target:
                self.frame_context = context["id"]
            if context["auxData"]["frameId"] == self.target or self.follows_frames:
                self.context = context["id"]
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.complaints.append(details)
        assert event not in ("Inspector.targetCrashed", "Page.javascriptDialogOpening"), details

    def close(self):
        self.browser.call("Target.closeTarget", targetId=self.target)
        del self.browser.pages[self.session]

    def run(self, function, *arguments):
        """The result of a JavaScript function."""
        answer = self.call("Runtime.callFunctionOn", functionDeclaration=function,
                           arguments=[{"value": value} for value in arguments],
                           executionContextId=self.context, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        """Waits until what the last action has queued is on the screen."""
        self.run("async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame) }")

    def texts(self, selector):
        """What each match shows, with one space for each run of white space."""
        found = self.run("s => [...document.querySelectorAll(s)].map("
                         "e => e.innerText ?? e.textContent)", selector)
        return [" ".join(text.split()) for text in found]

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def count(self, selector):
        return self.run("s => document.querySelectorAll(s).length", selector)

    def is_shown(self, selector):
        return self.run("s => Boolean(document.querySelector(s)?.checkVisibility())", selector)

    def click(self, selector, containing=""):
        """With the mouse, on the first match that has this text."""
        x, y = self.run("""(selector, text) => {
            const found = [...document.querySelectorAll(selector)].find(
                element => element.textContent.includes(text));
            found.scrollIntoView({ block: "center" });
            const box = found.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }""", selector, containing)
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def press(self, key):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key,
                      windowsVirtualKeyCode=KEY_CODES[key], text="\r" if key == "Enter" else "")
        self.settle()

    def enter(self, selector, value):
        """Gives a field or a menu a new value."""
        self.run("""(selector, value) => {
            const field = Object.assign(document.querySelector(selector), { value });
            for (const event of ["input", "change"])
                field.dispatchEvent(new Event(event, { bubbles: true }));
        }""", selector, value)
        self.settle()

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def photograph(self, path, whole=False):
        if whole:
            self.resize(*self.run("() => [innerWidth, document.documentElement.scrollHeight]"))
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


def main(html, picture, width="1280", height="0", scheme="light"):
    with Browser() as browser:
        page = Page(browser, Path(html).resolve().as_uri(), int(width), int(height) or 900, scheme)
        page.photograph(picture, whole=height == "0")
    return page.complaints or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Drives headless Chromium through its DevTools protocol, over a pair of pipes."""

import base64
import contextlib
import itertools
import json
import os
import select
import shutil
import subprocess

FLAGS = [
    *["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"],
    *["--disable-background-networking", "--disable-component-update", "--disable-sync"],
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
PATIENCE_S = 120


@contextlib.contextmanager
def chromium(folder):
    """A tab of a browser that keeps its files in `folder`. `CHROMIUM` may name the program."""
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "these tests need Chromium: run `scripts/setup.sh page`, or set CHROMIUM"
    # The browser reads descriptor 3 and writes descriptor 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *FLAGS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(
        [*command, f"--user-data-dir={folder}", "about:blank"], **pipes
    ) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    """A script error, a complaint in the log or a request for more than the page fails."""

    def __init__(self, process):
        self._process, self._received, self._ids = process, b"", itertools.count(1)
        self._session, self._url = {}, None
        target = self._send("Target.createTarget", url="about:blank")
        self._session = self._send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._send(f"{domain}.enable")
        self._send("Emulation.setFocusEmulationEnabled", enabled=True)

    def open(self, path, width=1400, height=900, scheme="light"):
        self._url = path.as_uri()
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self._send("Emulation.setDeviceMetricsOverride", **size)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self._send("Emulation.setEmulatedMedia", features=[preference])
        self._send("Page.navigate", url=self._url)
        self.evaluate(
            "new Promise(done => document.readyState == 'complete' ? done() : onload = done)"
        )
        self._await_frame()

    def evaluate(self, expression):
        answer = self._send(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The value of `expression` for each element `e` that the selector finds."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def click(self, selector, text=""):
        """Scrolls to the first such element that has the text, and clicks it with the mouse."""
        index = [text in found for found in self.texts(selector)].index(True)
        element = f"document.querySelectorAll({json.dumps(selector)})[{index}]"
        self.evaluate(f"{element}.scrollIntoViewIfNeeded()")
        box = self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        self.drag((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    def drag(self, *points):
        """Presses the mouse at the first point, and lets go at the last."""
        moves = [("mouseMoved", point) for point in points[1:]]
        self._send("Input.dispatchMouseEvent", type="mouseMoved", x=points[0][0], y=points[0][1])
        for kind, (x, y) in [("mousePressed", points[0]), *moves, ("mouseReleased", points[-1])]:
            self._send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, text):
        self._send("Input.insertText", text=text)

    def press(self, key):
        self._send("Input.dispatchKeyEvent", type="keyDown", key=key)

    def screenshot(self):
        self._await_frame()
        return base64.b64decode(self._send("Page.captureScreenshot")["data"])

    def _await_frame(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def _send(self, method, **params):
        message = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != message["id"]:
            event = answer.get("method")
            assert event not in ("Runtime.exceptionThrown", "Log.entryAdded"), answer
            if event == "Network.requestWillBeSent":
                assert answer["params"]["request"]["url"] == self._url
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        pipe = self._process.stdout
        while b"\0" not in self._received:
            assert select.select([pipe], [], [], PATIENCE_S)[0], "Chromium does not answer"
            chunk = pipe.read(1 << 20)
            assert chunk, "Chromium has ended"
            self._received += chunk
        message, self._received = self._received.split(b"\0", 1)
        return json.loads(message)

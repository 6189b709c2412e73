"""Headless Chromium, through as much of the WebDriver protocol as the tests need."""

import json
import os
import re
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from programs import LOOPBACK, PATIENCE_S, program

ENTER, ESCAPE, TAB, RIGHT, DOWN = "\ue007", "\ue00c", "\ue004", "\ue014", "\ue015"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # it will not start as root otherwise
]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def show(page, site, /, **fragment):
    page.open(site.url(fragment))
    page.wait_for("h1")


@contextmanager
def chromium(folder):
    options = {"binary": program("chromium"), "args": [*FLAGS, f"--user-data-dir={folder / 'profile'}"]}
    log = folder / "chromedriver.log"
    with log.open("w") as output:
        driver = subprocess.Popen([program("chromedriver"), "--port=0"], stdout=output, stderr=output)
    try:
        port = eventually(lambda: re.search(r"successfully on port (\d+)\.", log.read_text()))[1]
        with closing(Browser(int(port), options)) as browser:
            yield browser
    finally:
        driver.terminate()
        driver.wait()


class Browser:
    def __init__(self, port, options):
        self._port, self._session = port, "/session"
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
        self._session += "/" + self.call("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def call(self, path, method="POST", **body):
        with closing(HTTPConnection(LOOPBACK, self._port, timeout=PATIENCE_S)) as connection:
            connection.request(method, self._session + path, json.dumps(body) if method == "POST" else None)
            value = json.load(response := connection.getresponse())["value"]
        assert response.status == 200, value["message"]
        return value

    def close(self):
        self.call("", "DELETE")

    def devtools(self, command, **parameters):
        return self.call("/goog/cdp/execute", cmd=command, params=parameters)

    def emulate(self, width, height, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 700}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)
        self.devtools(
            "Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}]
        )

    def open(self, url):
        self.call("/url", url=url)

    def evaluate(self, expression, *arguments):
        return self.call("/execute/sync", script=f"return {expression}", args=arguments)

    def texts(self, selector):
        found = "[...document.querySelectorAll(arguments[0])].map((e) => e.innerText ?? e.textContent)"
        return [" ".join(text.split()) for text in self.evaluate(found, selector)]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def wait_for(self, selector, text=""):
        deadline = time.monotonic() + PATIENCE_S
        while not any(text in each for each in self.texts(selector)):
            assert time.monotonic() < deadline, f"no {text!r} in {selector}: {self.text('body')}"
            time.sleep(0.02)

    def click(self, selector):
        [element] = self.call("/element", using="css selector", value=selector).values()
        self.call(f"/element/{element}/click")

    def press(self, keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def complaints(self):
        """The console's errors since the last call, other than failed requests."""
        entries = self.call("/se/log", type="browser")
        return [e["message"] for e in entries if e["level"] == "SEVERE" and e["source"] != "network"]

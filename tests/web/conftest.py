import pytest

from bayesd.web import ranking
from web.browser import chromium
from web.served import Served

# The page's waits end ten times sooner. Its requests get their full time.
HASTE = """
for (const name of ["setTimeout", "setInterval"]) {
  const real = window[name];
  window[name] = (work, ms, ...rest) => real(work, ms / 10, ...rest);
}
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        browser.devtools("Page.addScriptToEvaluateOnNewDocument", source=HASTE)
        yield browser


@pytest.fixture
def page(running):
    running.emulate(1280, 700)
    yield running
    running.open("about:blank")
    assert running.complaints() == []


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "REST_RATIO", 0)
    started = []

    def serve(**options):
        started.append(Served(tmp_path, **options).start())
        return started[-1]

    yield serve
    for each in started:
        each.stop()


@pytest.fixture
def site(serve):
    """p1 is in alarm, and p2 is quiet."""
    return serve().report("p2", "south", hot=False).report("p1", hot=True, noisy=True, shaking=False)

"""The page in headless Chromium, under the server's own Content-Security-Policy."""

import pytest

from bayesd.config import advice
from bayesd.core import finish
from web.browser import DOWN, ENTER, ESCAPE, RIGHT, TAB, eventually, show

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;%41"


def refreshes(site, count=2):
    """Wait until the page has drawn what the site holds now."""
    wanted = site.requests.count("/api/fleet") + count
    eventually(lambda: site.requests.count("/api/fleet") >= wanted)


def node(name):
    return f'.node[data-node="{name}"]'


def focused(page, selector):
    return page.evaluate("document.activeElement.matches(arguments[0])", selector)


def test_a_large_fleet_can_be_paged_and_searched(page, serve):
    site = serve()
    for number in range(10_000):
        site.report(f"p{number}", f"zone{number % 7}", hot=number == 7777, noisy=number == 7777)
    show(page, site)
    assert page.text("h1") == "1 asset needs attention"
    assert (page.texts(".row .name")[:2], len(page.texts(".row"))) == (["p7777", "p0"], 50)
    page.click(".pager button:last-child")
    page.wait_for(".pager", "51\N{EN DASH}100 of 10,000")
    page.press("/p4242")
    eventually(lambda: page.texts(".row .name") == ["p4242"])
    page.click(".row")
    page.wait_for(".alarms", "No active alarm")
    page.click(".back")
    eventually(lambda: page.texts(".row .name") == ["p4242"])


def test_an_alarm_comes_with_all_that_an_operator_needs(page, site):
    site.wait(90).command(
        "enter", "p1", node="Quiet", state="false", lasts="2h", by="dana", note="I heard it"
    )
    show(page, site, asset="p1")
    assert page.text(".alarm.attention") == "Probable bearing fault 90% CRITICAL fault, for 1 min"
    assert page.text(".action .verdict") == "Send a crew"
    assert page.texts(".action tbody tr") == ["crew 300", "wait 901"]
    assert "Read the ammeter" in page.text(".action .remark")
    assert page.evaluate("document.querySelector('.action a').href") == "https://example.org/fault?site=p1"
    assert page.text(".explanation").startswith("Fault, and nothing else")
    assert page.texts(".findings .against tr")[1] == "Shaking is false \N{MINUS SIGN}6.8 dB 1 min"
    assert "Quiet is false I heard it dana" in page.text(".entered")
    assert "hot true 1 min 10 min Hot" in page.texts(".sensors tr")
    assert "raise 70%" in page.text(".plot")
    assert "fault raised 90%" in page.text(".history")
    assert page.text(".node.alarmed.critical .name") == "Fault"
    assert page.texts(".node.finding .name") == ["Hot", "Noisy", "Shaking", "Quiet"]
    page.click(".alarm.warning")
    page.wait_for(".findings", "Findings on heat")


def test_a_sensor_that_disagrees_is_named(page, site):
    show(page, site.report("p3", hot=False, noisy=True, shaking=False), asset="p3")
    assert "Disagrees with the other sensors noisy" in page.text(".remark.unusual")


def test_each_state_of_the_life_cycle_appears_as_it_happens(page, site):
    show(page, site, asset="p1")
    assert "suppressed A consequence of fault." in page.text(".alarm.warning")
    site.wait(500).report("p1", shaking=False).wait(200)
    page.wait_for(".alarm.critical", "degraded")
    assert page.text(".alarm.critical .chance") == "90%"
    assert "0.2% on what is left" in page.text(".alarm.critical")
    assert "Noisy is true held" in page.text(".findings")
    assert "noisy lost was true" in page.text(".sensors")
    site.report("p1", hot=False, noisy=False)
    page.wait_for(".alarm.critical", "latched")
    site.report("p1", hot=True, noisy=True).command("ack", "p1", alarm="fault")
    page.wait_for(".alarm.critical .tag", "acknowledged")
    assert page.texts(".attention") == []
    site.command("shelve", "p1", alarm="fault", lasts="1h")
    page.wait_for(".alarm.critical", "shelved Until")
    site.report("p1", quiet=True)
    page.wait_for("main .banner", "rules these findings out")


def test_a_what_if_does_not_promise_that_a_degraded_alarm_would_clear(page, site):
    site.wait(500).report("p1", shaking=False).wait(200)
    show(page, site, asset="p1", **{"set.Overload": "false"})
    assert page.texts(".outcome tbody tr")[0] == "fault 90% 99.4%"


def test_a_what_if_is_marked_and_leaves_the_daemon_alone(page, site):
    before = finish(site.core.snapshot())
    show(page, site, asset="p1")
    page.click(node("Noisy"))
    page.click(".option")
    page.wait_for(".what-if", "Noisy is false")
    assert "fault low enough to clear 90% 1.0%" in page.texts(".hypothetical .outcome tr")
    assert page.texts(".verdict") == ["Send a crew", "Wait"]
    assert page.text(".hypothetical .node.supposed .name") == "Noisy"
    assert (page.text(".alarm.critical .chance"), finish(site.core.snapshot())) == ("90%", before)
    page.press(ESCAPE)
    assert page.texts(".what-if, .hypothetical, .supposed") == []
    assert page.text(f"{node('Fault')} .value") == "90%"


@pytest.mark.parametrize(
    ("fragment", "says"),
    [
        ({"asset": "p9"}, 'there is no asset "p9"'),
        ({"asset": "p1", "alarm": "gone"}, "Show its worst alarm"),
        ({"asset": "p1", "set.Quiet": "true"}, "Hypothetical outcome The model rules these findings out"),
        ({"asset": "p1", "set.Hott": "true", "node": "constructor"}, 'did you mean "Hot"'),
        ({"page": "99999999999"}, "past the end"),
    ],
)
def test_a_link_that_no_longer_works_says_why(page, site, fragment, says):
    show(page, site, **fragment)
    assert says in page.text("main")
    assert page.texts("header .banner") == []


def test_a_model_too_costly_to_survey_is_drawn_with_its_findings(page, serve, monkeypatch):
    monkeypatch.setattr(advice, "SURVEY_BUDGET", 1)
    show(page, serve().report("p1", hot=True), asset="p1", node="Fault")
    assert page.text(".node.finding .value") == "true"
    assert "too large" in page.text(".network")
    assert len(page.texts(".option:disabled")) == 2


def test_old_data_never_passes_for_the_present(page, site):
    show(page, site, asset="p1")
    assert "Live" in page.text(".clock")
    site.stop()
    page.wait_for("[role=alert]", "Not live: bayesd does not answer")
    assert (page.text(".clock"), len(page.texts("main.old .alarm"))) == ("", 2)
    assert page.evaluate("document.title").startswith("Not live")
    site.core.disconnected(site.moment)
    site.start()
    page.wait_for("[role=alert]", "not receiving from its broker")
    assert "Live" not in page.text(".clock")
    with site.turn:
        site.core.connected(site.moment)
    page.wait_for(".clock", "Live")
    assert page.texts(".banner, .old") == []


def test_a_daemon_that_hangs_is_noticed_before_the_request_gives_up(page, site):
    show(page, site)
    with site.turn:
        page.evaluate("void (Date.now = ((real) => () => real() + performance.now() * 10)(Date.now))")
        page.wait_for("[role=alert]", "Not live: waiting")


def test_a_hidden_tab_asks_for_nothing(page, site):
    show(page, site)
    hide = (
        "Object.defineProperty(document, 'hidden', {value: arguments[0], configurable: true})"
        ".dispatchEvent(new Event('visibilitychange'))"
    )
    page.evaluate(hide, True)
    page.evaluate("void (window.fetch = ((real) => (...a) => (window.asked = true) && real(...a))(fetch))")
    page.evaluate("new Promise((done) => setTimeout(done, 6000))")  # three of its periods
    assert page.evaluate("[window.asked, document.title]") == [None, "Paused · gw1 · bayesd"]
    site.report("p2", "south", hot=True, noisy=True)
    page.evaluate(hide, False)
    page.wait_for("h1", "2 assets need attention")


def test_a_row_keeps_the_focus_and_the_window_its_place_while_the_order_changes(page, site):
    for number in range(3, 45):
        site.report(f"p{number}", hot=False)
    show(page, site)
    row = 'a.row[href$="=p30"]'
    scrolled = page.evaluate("document.querySelector(arguments[0]).focus() ?? scrollY", row)
    site.report("p30", hot=True, noisy=True, shaking=True)
    eventually(lambda: page.texts(".row .name")[:3] == ["p30", "p1", "p2"])
    assert focused(page, row)
    assert page.evaluate("scrollY") == scrolled > 0
    site.report("p30", hot=False, noisy=False, shaking=False).command("ack", "p30", alarm="fault")
    eventually(lambda: page.texts(".row .name")[:2] == ["p1", "p2"])
    assert focused(page, row)


def test_a_refresh_leaves_controls_as_they_are(page, site):
    show(page, site, asset="p2")
    page.click(".alarms summary")
    page.click("select")
    place = (
        "[scrollY, document.querySelector('.alarms details').open, !!document.querySelector('select:open')]"
    )
    before = page.evaluate(place)
    site.wait(5)
    refreshes(site)
    assert page.evaluate(place) == before == [before[0], False, True]
    assert focused(page, "select")


def test_the_keyboard_alone_reaches_a_what_if(page, site):
    show(page, site)

    def tab_to(selector):
        assert any(page.press(TAB) or focused(page, selector) for _ in range(30))

    tab_to(".row")
    page.press(ENTER)
    page.wait_for(".node")
    tab_to(".node")
    page.press(RIGHT + DOWN)
    chosen = page.evaluate("document.activeElement.dataset.node")
    assert chosen in ("Hot", "Noisy", "Shaking")
    tab_to(".option")
    page.press(ENTER)
    page.wait_for(".what-if", f"{chosen} is false")
    assert focused(page, ".option")


def test_text_from_outside_stays_text(page, serve):
    site = serve().report(HOSTILE, HOSTILE, hot=True, noisy=True, says=f"{HOSTILE}\u202e</td>")
    site.command("ack", HOSTILE, alarm="fault", by=HOSTILE, note=HOSTILE)
    site.command("enter", HOSTILE, node="Shaking", state="true", lasts="1h", by=HOSTILE, note=HOSTILE)
    show(page, site, find=HOSTILE)
    assert page.texts(".row .name, .row .labels b") == [HOSTILE] * 2
    assert page.texts("img") == []
    page.click(".row")
    page.wait_for(".node")
    assert page.texts("h1, .labels b, q, bdi") == [HOSTILE] * 6
    assert f"{HOSTILE}\\u202e</td>".casefold() in page.text(".sensors").casefold()
    assert page.texts("img") == []


@pytest.mark.parametrize("fragment", [{}, {"asset": "w" * 100, "node": "Hot", "set.Hot": "false"}])
def test_a_phone_needs_no_scrolling_sideways(page, serve, fragment):
    page.emulate(360, 740)
    show(page, serve().report("w" * 100, "z" * 100, hot=True, noisy=True, says="x" * 900), **fragment)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_only_what_is_abnormal_has_colour(page, serve, scheme):
    page.emulate(1280, 700, scheme)
    site = serve().report("p1", shaking=True)  # rare, but no fault is likely
    show(page, site, asset="p1")
    channels = """[...document.querySelectorAll('body, body :not(.swatch)')].map((e) => getComputedStyle(e))
        .flatMap((s) => [s.backgroundColor, s.color, s.borderColor, s.fill, s.stroke])
        .map((colour) => colour.match(/^rgb\\((.*?)\\)/)?.[1].split(',').map(Number)).filter(Boolean)"""
    colours = page.evaluate(channels)
    assert (max(colours[0]) < 128) == (scheme == "dark")
    assert max(max(rgb) - min(rgb) for rgb in colours) < 40
    site.report("p1", hot=True, noisy=True)
    page.wait_for(".alarm.attention")
    assert max(max(rgb) - min(rgb) for rgb in page.evaluate(channels)) > 100


def test_it_works_under_a_sub_path(page, serve):
    site = serve(prefix="/plant/bayesd").report("p1", hot=True)
    show(page, site)
    page.click(".row")
    page.wait_for(".node")
    loaded = page.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assert all(name.startswith(site.url().rstrip("#")) for name in loaded)

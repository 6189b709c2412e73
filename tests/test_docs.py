"""The examples in the docs run as written."""

import doctest
import re
import shlex
import shutil

import pytest

from bayesd.cli.arguments import make_parser
from bayesd.config import load_site
from commands import bayesd
from model_files import loaded
from networks import ROOT
from sites import STORM_CONFIG, Scenario, write_site

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@each_page
def test_every_command_line_is_one_that_bayesd_takes(page):
    for line in re.findall(
        r"^(?:\$ |sudo )?bayesd ([^>&\n]*)", "".join(blocks(page, "(?:sh|console)")), re.M
    ):
        assert make_parser().parse_args(shlex.split(line, comments=True)).module


@pytest.mark.parametrize(
    ("page", "number"),
    [("integrations", 0), ("integrations", 1), ("operations", 0), ("fleets", 2), ("scaling", 0)],
)
def test_a_fragment_fits_the_storm_example(tmp_path, page, number):
    fragment = blocks(f"docs/{page}.md", "toml")[number].replace("NeighboursOnBattery", "Lightning")
    assert load_site(write_site(tmp_path, re.sub(r"\[mqtt]\nurl.*", "", STORM_CONFIG) + fragment))


def test_both_inventories_mean_the_same(tmp_path):
    config = f'fleet.inventory = "sites.%s"\n{STORM_CONFIG}'
    fleets = []
    for language in ("csv", "toml"):
        text = blocks("docs/fleets.md", language)[0].replace("InputVoltage", "LongOutage")
        (tmp_path / f"sites.{language}").write_text(re.sub("100,? 132", "100", text))
        fleet = load_site(write_site(tmp_path, config % language)).fleet
        fleets.append(
            (fleet.aliases, [(each.labels, repr(each.kind.alarms)) for each in fleet.listed.values()])
        )
    assert fleets[0] == fleets[1]


def test_the_drift_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "config/pump", tmp_path / "config/pump").parents[1])
    command, *shown = blocks("docs/drift.md", "console")[0].splitlines()
    printed = bayesd(*command.split()[2:]).out.splitlines()
    assert [re.sub(r"[\d.]+", "", line) for line in printed] == [
        re.sub(r"[\d.]+", "", line) for line in shown
    ]
    sensors = "".join(
        f'sensors.{name} = {{ topic = "t", field = "{name}", max_age = "1m" }}\n'
        for name in ("vibration", "bearing", "speed", "air")
    )
    config = sensors + "".join(blocks("docs/drift.md", "toml")).replace("VibrationRisen", "A")
    assert len(load_site(write_site(tmp_path, config)).kinds[0].sensors) == 6


def test_the_library_examples(monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, tried = doctest.testfile("docs/library.md", module_relative=False)
    assert (failed, tried > 10) == (0, True)


def test_the_advice_example_fits_the_storm_model(tmp_path):
    example = blocks("docs/advice.md", "toml")[0]
    keys, _, sections = example.partition("\n\n")
    site = Scenario(tmp_path, f"{keys}\n{STORM_CONFIG}\n{sections}")
    [event] = site.repeat("sites/north/s1/ups", {"status": "OB"}, until=1200).events
    assert (event.decision.action, event.check_next.node) == ("send_crew", "Lightning")


def test_the_native_example_means_what_it_says(tmp_path):
    example = blocks("docs/models.md", "toml")[0]
    nodes = loaded(tmp_path, "m.toml", example).nodes
    assert nodes["Overheated"].table[..., 1].tolist() == [[0.001, 0.05], [0.6, 0.6]]
    assert nodes["Noise"].table[1, 0].tolist() == [0.2, 0.5, 0.3]

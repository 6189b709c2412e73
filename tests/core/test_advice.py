"""What an event says beyond its probability, beside enumeration."""

import itertools
import json
import math

import numpy as np
import pytest

import oracle
from bayesd.config import advice as advice_config
from bayesd.config import load_site
from bayesd.core.advice import adviser
from networks import STORM, random_rows
from sites import Scenario, write_site

STATES = ("a", "b", "c")


def inline(states):
    return "{" + ", ".join(f'{node} = "{state}"' for node, state in states.items()) + "}"


class RandomSite:
    """Seven nodes, of which the last four have sensors. One of those is unreliable, and one sends nothing."""

    def __init__(self, folder, seed):
        rng, names, model = np.random.default_rng(seed), [f"N{n}" for n in range(7)], ""
        states = {name: STATES[: rng.integers(2, 4)] for name in names}
        for index, name in enumerate(names):
            parents = [names[i] for i in rng.permutation(index)[:2]]
            rows = random_rows(rng, (math.prod(len(states[p]) for p in parents), len(states[name])), 0) + 0.01
            keys = {"states": states[name], "parents": parents, "table": (rows.T / rows.sum(1)).T.tolist()}
            model += f"[nodes.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())

        def some_states():
            return {
                str(n): str(rng.choice(states[n])) for n in rng.permutation(names[:3])[: rng.integers(1, 3)]
            }

        self.when, self.hidden, self.checkable = some_states(), names[:3], ["N2", "N5", "N6"]
        self.actions = {
            action: [({}, rng.uniform(0, 9)), *((some_states(), rng.uniform(-20, 100)) for _ in range(3))]
            for action in ("go", "wait", "call")
        }
        config = "checks = { N2.cost = 1, N5 = {} }\n"
        config += f"alarms.fault = {{ when = {inline(self.when)}, raise_at = 1e-9 }}\n"
        for name in names[3:]:
            config += f'sensors.{name} = {{ topic = "t", field = "{name}", max_age = "1h" }}\n'
            config += (
                f'evidence.{name} = {{ sensor = "{name}", reliability = {0.8 if name == "N5" else 1} }}\n'
            )
        for action, ((_, base), *extras) in self.actions.items():
            plus = ", ".join(f"{{ when = {inline(when)}, cost = {cost} }}" for when, cost in extras)
            config += f"actions.{action} = {{ cost = {base}, plus = [{plus}] }}\n"
        readings = {name: str(rng.choice(states[name])) for name in names[3:6]}
        site = Scenario(folder, config, model)
        [self.event] = site.send("t", readings).events
        self.network, wrong = site.site.kinds[0].plan.network, 0.2 / (len(states["N5"]) - 1)
        self.evidence = readings | {"N5": [0.8 if s == readings["N5"] else wrong for s in states["N5"]]}

    def chance(self, states, evidence=None):
        return oracle.probability(self.network, self.evidence if evidence is None else evidence, states)

    def outcomes(self, node):
        """The probability of each state of the node, with the evidence once that is seen."""
        return [(self.chance({node: s}), self.evidence | {node: s}) for s in self.network.nodes[node].states]

    def costs(self, evidence=None):
        return {
            a: sum(c * self.chance(when, evidence) for when, c in terms) for a, terms in self.actions.items()
        }

    def usual(self, node):
        return self.network.nodes[node].states[oracle.posterior(self.network, {}, [node]).argmax()]


@pytest.fixture(params=range(12))
def random_site(request, tmp_path):
    return RandomSite(tmp_path, request.param)


def test_weights_explanation_and_causes_agree_with_enumeration(random_site):
    site, event = random_site, random_site.event

    def decibels(evidence):
        return 10 * math.log10(site.chance(site.when, evidence) / (1 - site.chance(site.when, evidence)))

    without = {node: {n: f for n, f in site.evidence.items() if n != node} for node in site.evidence}
    weights = {node: decibels(site.evidence) - decibels(rest) for node, rest in without.items()}
    assert {entry.node: entry.weight_db for entry in event.evidence} == pytest.approx(weights, abs=1e-9)

    worlds = itertools.product(*(site.network.nodes[node].states for node in site.hidden))
    best = max((dict(zip(site.hidden, world, strict=True)) for world in worlds), key=site.chance)
    assert event.explanation.states == {n: state for n, state in best.items() if state != site.usual(n)}
    assert event.explanation.probability == pytest.approx(site.chance(best), abs=1e-9)

    unusual = [(n, s) for n in site.hidden for s in site.network.nodes[n].states if s != site.usual(n)]
    causes = sorted(((site.chance({n: s}), site.chance({n: s}, {}), n, s) for n, s in unusual), reverse=True)
    found = [(pytest.approx(c.probability), pytest.approx(c.prior), c.node, c.state) for c in event.causes]
    assert found == [cause for cause in causes if cause[0] >= 0.01]


def test_the_next_check_and_the_decision_agree_with_enumeration(random_site):
    site, event = random_site, random_site.event

    def doubt(evidence):
        p = site.chance(site.when, evidence)
        return -sum(share * math.log2(share) for share in (p, 1 - p) if share > 1e-15)

    bits = {n: doubt(None) - sum(p * doubt(seen) for p, seen in site.outcomes(n)) for n in site.checkable}
    best = max(bits, key=bits.get)
    expected = (best, pytest.approx(bits[best], abs=1e-9)) if bits[best] >= 0.01 else None
    assert (event.check_next and (event.check_next.node, event.check_next.bits)) == expected

    costs, decision = site.costs(), event.decision
    assert (decision.action, decision.expected_costs) == (min(costs, key=costs.get), pytest.approx(costs))
    worths = {
        node: min(costs.values()) - sum(p * min(site.costs(seen).values()) for p, seen in site.outcomes(node))
        for node in site.checkable
    }
    least = 0.001 * max(map(abs, costs.values()))
    best = max((n for n in worths if worths[n] > least), key=lambda n: worths[n] - (n == "N2"), default=None)
    first = decision.check_first
    assert (first and (first.node, first.worth)) == (best and (best, pytest.approx(worths[best])))


PANEL_MODEL = "nodes.Fault.table = [0.99, 0.01]\n" + "".join(
    f'nodes.S{n} = {{ parents = ["Fault"], table = [[0.98, 0.02], [0.02, 0.98]] }}\n' for n in range(5)
)
PANEL = (
    "".join(
        f'sensors.s{n} = {{ topic = "{{asset}}", field = "[{n}]", max_age = "1m" }}\n'
        f'evidence.S{n}.sensor = "s{n}"\n'
        for n in range(5)
    )
    + """
actions.crew.cost = 100
actions.wait.plus = { when.Fault = true, cost = 1000 }
[alarms.fault]
when.Fault = true
raise_at = 1e-12
runbook = "https://example.org/{alarm}?site={asset}"
"""
)


@pytest.mark.parametrize(
    ("readings", "liars"),
    [
        ([1, 1, 1, 0, 1], ["s3"]),
        ([0, 1, 0], ["s1"]),
        ([1], []),  # the first sign of a rare fault
        ([1, 0], []),
        ([1, 1, 0, 0], []),
        ([1, 1, 1, 1, 1], []),
    ],
)
def test_a_sensor_that_disagrees_with_all_the_others_is_named(tmp_path, readings, liars):
    site = Scenario(tmp_path, PANEL, PANEL_MODEL)
    [event] = site.send("x", readings).events
    assert [dissent.sensor for dissent in event.disagrees] == liars
    for dissent in event.disagrees:
        others = {e.node: e.state for e in event.evidence if e.node not in dissent.findings}
        expected = oracle.probability(site.site.kinds[0].plan.network, others, dissent.findings)
        assert dissent.probability == pytest.approx(expected)


def test_silence_does_not_turn_the_advice_into_waiting(tmp_path):
    site = Scenario(tmp_path, PANEL.replace("1e-12", "0.5"), PANEL_MODEL).send("x", [1, 1, 1]).at(100)
    actions = [(event.alarm, event.event, event.decision and event.decision.action) for event in site.events]
    assert actions == [
        ("fault", "raised", "crew"),
        ("fault", "degraded", "crew"),
        ("silent", "raised", None),
    ]


def test_a_site_that_goes_dark_is_not_explained_by_readings_that_had_long_lapsed(tmp_path):
    site = Scenario(tmp_path, PANEL.replace("1e-12", "0.99"), PANEL_MODEL).send("x", [0, 1, 1])
    [event] = site.repeat("x", [0], until=600).at(700).list_events("silent")
    assert (event.alarm, len(event.evidence), event.causes) == ("silent", 3, ())


def test_an_assets_name_stays_text_in_the_runbook_link(tmp_path):
    [event] = Scenario(tmp_path, PANEL, PANEL_MODEL).send("a&b={alarm} é", [1]).events
    assert event.runbook == "https://example.org/fault?site=a%26b%3D%7Balarm%7D%20%C3%A9"


def test_the_fingerprint_follows_the_models_numbers_and_not_its_layout(tmp_path):
    reordered = "# a comment\n" + "\n".join(reversed(PANEL_MODEL.splitlines()))
    models = PANEL_MODEL, reordered, PANEL_MODEL.replace("0.99, 0.01", "0.98, 0.02")
    first, same, other = (Scenario(tmp_path, PANEL, model).send("x", [1]).events[0].model for model in models)
    assert first == same != other


def test_a_model_that_is_too_costly_still_gives_the_event(tmp_path, monkeypatch):
    monkeypatch.setattr(advice_config, "SURVEY_BUDGET", 100)
    [event] = Scenario(tmp_path, PANEL, PANEL_MODEL).send("x", [1]).events
    assert (event.decision, event.omitted) == (None, adviser.ALL_OMITTED.omitted)
    assert event.evidence[0].weight_db == pytest.approx(10 * math.log10(49))


def test_a_part_that_is_too_costly_is_left_out_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(adviser, "PART_S", 5e-5)
    [event] = Scenario(tmp_path, PANEL, PANEL_MODEL).send("x", [1, 1, 1, 0, 1]).events
    assert (event.omitted, event.decision.action) == (("disagrees",), "crew")


def test_in_a_flood_like_findings_share_advice_and_the_rest_go_without(tmp_path, monkeypatch):
    monkeypatch.setattr(adviser, "FLOOD_S", 1e-9)
    site = Scenario(tmp_path, PANEL, PANEL_MODEL).send("a", [1]).send("b", [1]).send("c", [0])
    assert [bool(event.decision) for event in site.at(1).send("d", [0]).events] == [True, True, False, True]


def test_the_costs_of_a_miss_and_a_false_alarm_set_the_threshold(tmp_path):
    config = PANEL.replace("raise_at = 1e-12", "miss_cost = 900\nfalse_alarm_cost = 100")
    [alarm] = load_site(write_site(tmp_path, config, PANEL_MODEL)).kinds[0].alarms
    assert (alarm.raise_at, alarm.clear_at) == (0.1, 0.05)


def test_a_certain_alarm_has_no_next_check(tmp_path):
    config = """sensors.s = { topic = "t", max_age = "1m" }
        evidence = { BatteryPower = { sensor = "s", reliability = 0.99 }, LongOutage.sensor = "s" }
        alarms.on_battery = { when.BatteryPower = true, raise_at = 0.9 }"""
    [event] = Scenario(tmp_path, config, STORM.read_text()).send("t", 1).events
    assert (event.probability, event.check_next) == (1, None)


def test_an_event_of_a_model_with_counts_says_how_sure_it_is(tmp_path):
    def doubt(counts):
        model = PANEL_MODEL.replace("table = [[", f"counts = {counts}, table = [[")
        [event] = Scenario(tmp_path, PANEL, model).send("x", [1]).events
        assert event.doubt.interval[0] < event.probability < event.doubt.interval[1]
        return event.doubt

    few, many = doubt(100), doubt(10_000)
    assert np.ptp(few.interval) > 5 * np.ptp(many.interval)
    assert few.reducible_bits > 30 * many.reducible_bits
    assert Scenario(tmp_path, PANEL, PANEL_MODEL).send("x", [1]).events[0].doubt is None

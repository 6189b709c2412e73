"""A temporal model in the core: what is counted, and when."""

import msgspec
import pytest

import every_part
from bayesd.config import load_site
from bayesd.core import Core, finish
from bayesd.core.snapshots.renames import Renames
from bayesd.core.snapshots.steps import restore_steps
from bayesd.core.temporal.steps import Steps
from bayesd.errors import ConfigError
from gateways import size
from sites import MODEL, Scenario, write_site

WEAR = """
step = "1m"
nodes.Fault = { mttf = "100h", mttr = "1h" }
nodes.Sign = { parents = ["Fault"], table = [[0.8, 0.2], [0.2, 0.8]] }
"""
CONFIG = """
sensors.s = { topic = "{asset}", max_age = "15m" }
evidence.Sign = { sensor = "s" }
alarms.fault = { when.Fault = true, raise_at = 0.8, clear_at = 0.5 }
"""


def filtered(site, signs):
    """The engine's own answer, for a sign or None in each step."""
    belief = site.site.kinds[0].plan.network.compile().start()
    for step, sign in enumerate(signs):
        if step:
            belief.advance()
        if sign is not None:
            belief.observe("Sign", "true" if sign else "false")
    return pytest.approx(belief.marginal("Fault")[1], rel=1e-9)


def chance(site):
    return site.state().probabilities["fault"]


@pytest.mark.parametrize("per_step", [1, 7])
@pytest.mark.parametrize("max_age", ["15m", "20s"])
def test_a_sensor_that_reports_in_every_step_counts_once_in_each(tmp_path, per_step, max_age):
    site, signs = Scenario(tmp_path, CONFIG.replace("15m", max_age), WEAR), [1, 1, 0, 1, 1, 1, 0]
    for step, sign in enumerate(signs):
        for repeat in range(per_step):
            assert chance(site.at(60 * step + 5 + repeat).send("x", sign)) == filtered(
                site, signs[: step + 1]
            )


def test_slow_reading_counts_once_and_ages(tmp_path):
    site = Scenario(tmp_path, CONFIG, WEAR).at(5).send("x", 1)
    for step in range(1, 10):
        assert chance(site.at(60 * step + 5)) == filtered(site, [1] + [None] * step)
    assert chance(site.at(605).send("x", 1)) == filtered(site, [1] + [None] * 9 + [1])
    assert chance(site.at(3605)) == filtered(site, [1] + [None] * 9 + [1] + [None] * 50)


def test_readings_far_apart_do_not_add_up_as_if_they_were_close(tmp_path):
    model = WEAR.replace("[0.8, 0.2], [0.2, 0.8]", "[0.97, 0.03], [0.1, 0.9]")
    site = Scenario(tmp_path, CONFIG.replace("15m", "7h"), model)
    chances = [chance(site.at(5 + 6 * 3600 * n).send("x", 1)) for n in range(4)]
    assert chances[-1] == filtered(site, [1, *([None] * 359 + [1]) * 3])
    assert max(chances) < 1.1 * chances[0]


def test_a_window_counts_once_for_its_length(tmp_path):
    site = Scenario(tmp_path, CONFIG.replace('"s" }', '"s", stat = "any", window = "10m" }'), WEAR)
    site.at(5).send("x", 1).repeat("x", 1, until=25 * 60 + 5, every=10)
    assert chance(site) == filtered(site, [1 if step in (9, 19, 25) else None for step in range(26)])


@pytest.mark.parametrize("struck_at", [125, 545, 605, 665])
def test_a_sign_still_tells_once_it_has_left_its_window(tmp_path, struck_at):
    config = CONFIG.replace('"s" }', '"s", stat = "any", window = "10m" }')
    site = Scenario(tmp_path, config, WEAR.replace("[0.8, 0.2], [0.2, 0.8]", "[0.9999, 0.0001], [0.5, 0.5]"))
    site.at(5).repeat("x", 0, until=struck_at - 1, every=10).at(struck_at).send("x", 1)
    assert min(chance(site.at(struck_at + 10 * n).send("x", 0)) for n in range(1, 100)) > 0.4


def test_a_belief_that_fades_in_silence_clears_nothing_even_as_the_sensor_returns(tmp_path):
    site = Scenario(tmp_path, CONFIG, WEAR).at(5).repeat("x", 1, until=600).at(86400)
    assert chance(site) < 0.02
    assert site.send("x", 1).transitions("fault") == ["raised", "degraded"]
    assert site.repeat("x", 1, until=87000).transitions("fault")[2:] == ["restored"]
    assert site.repeat("x", 0, until=88000).transitions("fault")[3:] == ["cleared"]


def test_nor_does_it_when_the_last_word_was_against(tmp_path):
    site = Scenario(tmp_path, CONFIG.replace("15m", "2m"), WEAR).at(5).repeat("x", 1, until=600)
    assert site.at(665).send("x", 0).at(86400).transitions("fault") == ["raised", "degraded"]


def test_an_alarm_on_a_dark_asset_is_degraded_at_once_and_can_be_closed(tmp_path):
    site = Scenario(tmp_path, CONFIG.replace("15m", "2m"), WEAR).at(5).repeat("x", 1, until=600).at(900)
    assert chance(site) > 0.8
    assert site.transitions("fault") == ["raised", "degraded"]
    assert site.command("close", alarm="fault").ok


@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_finding_by_hand_is_carried_on_unless_it_is_withdrawn(tmp_path, withdrawn):
    site = Scenario(tmp_path, CONFIG + 'checks.Fault = { summary = "Look" }', WEAR).at(5).send("x", 0)
    assert site.at(70).command("enter", node="Fault", state=True, lasts="5m").ok
    assert chance(site.at(300)) == 1
    assert not withdrawn or site.command("withdraw", node="Fault").ok
    assert chance(site.at(400)) == pytest.approx(0 if withdrawn else 1, abs=0.1)


@pytest.mark.parametrize(("max_age", "expected"), [("6h", ["raised", "degraded"]), ("never", ["raised"])])
def test_fading_belief_degrades_alarm_only_after_reading_expires(tmp_path, max_age, expected):
    site = Scenario(tmp_path, CONFIG.replace("15m", max_age), WEAR).at(5).repeat("x", 1, until=600)
    assert site.at(5 * 3600).transitions("fault") == ["raised"]
    assert site.at(86400).transitions("fault") == expected


@pytest.mark.parametrize("parents", ["", 'parents = ["Other"], '])
def test_nor_does_it_while_only_a_cause_or_an_unrelated_sensor_reports(tmp_path, parents):
    config = CONFIG + 'sensors.o = { topic = "{asset}/o", max_age = "5m" }\nevidence.Other.sensor = "o"'
    model = WEAR.replace("{ mttf", f"{{ {parents}mttf") + "nodes.Other.table = [0.5, 0.5]"
    site = Scenario(tmp_path, config, model).at(5).repeat("x", 1, until=600).at(665).send("x", 0)
    assert site.repeat("x/o", 0, until=40000).transitions("fault")[-1] == "degraded"


@pytest.mark.parametrize(
    "evidence",
    [
        'sensor = "both"',
        'sensor = "s", stat = "any", window = "5m"',
        'sensor = "s", stat = "duration", bins = [1]',
    ],
)
def test_one_reading_does_not_add_up_through_a_window_or_an_expression(tmp_path, evidence):
    others = 'sensors.o = { topic = "{asset}/o", max_age = "5m" }\nsensors.both.expr = "s and o"'
    config = CONFIG.replace("15m", "2h").replace('sensor = "s"', evidence) + others
    site = Scenario(tmp_path, config, WEAR).at(5).send("x", 1).repeat("x/o", 1, until=3600, every=10)
    assert chance(site) < 0.1


def test_a_cause_in_the_first_step_weighs_as_in_any_other(tmp_path):
    model = """step = "1m"
    nodes.Sign.table = [0.9, 0.1]
    nodes.Fault = { parents = ["Sign"], states = ["failed", "ok"], mttf = ["3000d", "2h"], mttr = "2d" }
    """
    site = Scenario(tmp_path, CONFIG.replace("Fault = true", 'Fault = "failed"'), model).at(5).send("x", 1)
    assert chance(site) == pytest.approx(2 / 3002 + 1 / 120, rel=0.01)


def test_windowed_explanation_explains_signs_of_every_step(tmp_path):
    rows = "[0.95, 0.05]" + ", [0.1, 0.9]" * 3
    model = WEAR.replace('["Fault"], table = [[0.8, 0.2], [0.2, 0.8]', f'["Other", "Fault"], table = [{rows}')
    config = CONFIG + 'sensors.o = { topic = "{asset}/o", max_age = "1h" }\n'
    config += 'evidence.Other = { sensor = "o", stat = "any", window = "10m" }'
    site = Scenario(tmp_path, config, model + "nodes.Other.table = [0.99, 0.01]").at(5).send("x/o", 1)
    assert chance(site.repeat("x", 1, until=1800)) == pytest.approx(1 / 101)


@pytest.mark.parametrize("max_age", ["6h", "never"])
def test_a_sensor_that_returns_and_still_says_fault_clears_nothing(tmp_path, max_age):
    site = Scenario(tmp_path, CONFIG.replace("15m", max_age), WEAR).at(5).repeat("x", 1, until=600)
    assert "cleared" not in site.at(5 * 3600).send("x", 1).transitions("fault")


def test_a_rival_cause_of_a_dead_sign_clears_nothing(tmp_path):
    model = WEAR.replace('["Fault"], table = [', '["Other", "Fault"], table = [[0.8, 0.2], [0.2, 0.8], ')
    config = CONFIG + 'sensors.o = { topic = "{asset}/o", max_age = "5m" }\nevidence.Other.sensor = "o"'
    site = Scenario(tmp_path, config, model + "nodes.Other.table = [0.5, 0.5]")
    site.at(5).repeat("x", 1, until=600).at(665).send("x", 0)
    assert site.repeat("x/o", 0, until=40000).transitions("fault")[-1] == "degraded"


def test_an_alarm_on_a_count_clears_once_the_events_stop(tmp_path):
    config = CONFIG.replace('"s" }', '"s", stat = "count", window = "2m", bins = [1] }')
    site = Scenario(tmp_path, config + 'sensors.o = { topic = "{asset}/o", max_age = "5m" }', WEAR)
    site.at(5).repeat("x", 1, until=1800).repeat("x/o", 1, until=7200)
    assert site.transitions("fault")[-1] == "cleared"


def test_a_held_window_counts_no_more_often_than_a_live_one(tmp_path):
    config = CONFIG.replace('"s" }', '"s", stat = "any", window = "1h" }')
    config += 'sensors.b = { topic = "{asset}/b", max_age = "5m" }\nevidence.B.sensor = "b"'
    site = Scenario(
        tmp_path, config, WEAR + 'nodes.B = { parents = ["Fault"], table = [[0.7, 0.3], [0.3, 0.7]] }'
    )
    site.at(5).send("x", 1).repeat("x/b", 1, until=3600).repeat("x/b", 0, until=5400)
    assert (site.transitions("fault")[0], site.transitions("fault")[-1]) == ("raised", "cleared")


def test_years_are_crossed_in_few_strides(tmp_path):
    site = Scenario(tmp_path, CONFIG, WEAR).at(5).send("x", 1).at(3e8)
    assert (chance(site), site.core.counts.inferences < 1200) == (pytest.approx(1 / 101), True)


def test_the_past_survives_a_reload_with_other_numbers_or_renamed_states(tmp_path):
    site = Scenario(tmp_path, CONFIG, WEAR).at(5).repeat("x", 1, until=605)
    before = chance(site)
    site.core = finish(
        site.core.reconfigured(load_site(write_site(tmp_path, CONFIG, WEAR.replace("100h", "99h"))), [])
    )
    assert site.core.inspect("x", site.moment).probabilities["fault"] == pytest.approx(before, abs=1e-4)
    other = WEAR.replace("{ mttf", '{ states = ["ok", "true"], mttf')
    site.core = finish(site.core.reconfigured(load_site(write_site(tmp_path, CONFIG, other)), []))
    assert site.core.inspect("x", site.moment).probabilities["fault"] == pytest.approx(before, abs=1e-4)


def test_the_past_survives_other_carried_nodes_coming_moving_and_going(tmp_path):
    site, other = (
        Scenario(tmp_path, CONFIG, WEAR).at(5).repeat("x", 1, until=605),
        'nodes.Other.mttf = "1d"\n',
    )
    for model in (WEAR + other, WEAR.replace("nodes.Fault", other + "nodes.Fault"), WEAR):
        site.core = finish(site.core.reconfigured(load_site(write_site(tmp_path, CONFIG, model)), []))
        assert site.core.inspect("x", site.moment).probabilities["fault"] == pytest.approx(chance(site))


def test_a_shortened_step_takes_effect(tmp_path):
    site = Scenario(tmp_path, CONFIG, WEAR.replace('"1m"', '"1h"')).at(5).send("x", 1)
    site.core = finish(site.core.reconfigured(load_site(write_site(tmp_path, CONFIG, WEAR)), []))
    assert site.repeat("x", 1, until=900).transitions("fault") == ["raised"]


def test_an_alarm_can_look_ahead(tmp_path):
    site = Scenario(tmp_path, CONFIG.replace("raise_at", 'within = "6h", raise_at'), WEAR).at(5).send("x", 1)
    belief = load_site(write_site(tmp_path, CONFIG, WEAR)).kinds[0].plan.start()
    belief.observe("Sign", "true")
    assert chance(site) == pytest.approx(belief.forecast({"Fault": "true"}, 360))
    assert chance(site) > 2 * belief.marginal("Fault")[1]


@pytest.mark.parametrize(
    ("config", "model", "message"),
    [
        (
            CONFIG.replace("Sign", "A").replace("raise_at", 'within = "1h", raise_at'),
            MODEL,
            "needs a temporal model",
        ),
        (f'step = "1s"{CONFIG}', WEAR, "step: the model has a step of its own"),
    ],
)
def test_a_faulty_use_of_time_is_named(tmp_path, config, model, message):
    with pytest.raises(ConfigError, match=message):
        load_site(write_site(tmp_path, config, model))


@pytest.mark.parametrize("seed", range(size(1, 3)))
def test_a_restored_core_goes_on_exactly(tmp_path, seed):
    model = 'step = "10s"\n' + every_part.MODEL.replace(
        "table = [0.7, 0.3]", 'mttf = "2m"\nnodes.Fault.mttr = "1m"'
    )
    site = load_site(write_site(tmp_path, every_part.CONFIG, model))
    cores, stories = [Core(site, "e"), Core(site, "e")], ([], [])
    for index, (moment, message) in enumerate(every_part.traffic(seed, 400)):
        for core, told in zip(cores, stories, strict=True):
            core.receive([message], moment)
            told += [
                (e.id, e.time, e.alarm, e.event, e.probability and round(e.probability, 8))
                for e in core.take_events()
            ]
        if index % 3 == 0:
            cores[1] = finish(cores[1].reconfigured(site, []))
    assert len(stories[0]) > 30
    assert stories[0] == stories[1]


# The prediction for the next step is below `clear_at`, however certain the fault is in this one.
VOLATILE = """
step = "1m"
nodes.Fault = { table = [0.9, 0.1], previous = ["Fault"], transition = [[0.9, 0.1], [0.7, 0.3]] }
nodes.Sign = { parents = ["Fault"], table = [[0.999, 0.001], [0.01, 0.99]] }
nodes.B = { parents = ["Fault"], table = [[0.6, 0.4], [0.4, 0.6]] }
"""
DELAYED = CONFIG.replace("raise_at", 'raise_after = "10m", raise_at')
SECOND_SENSOR = 'sensors.b = { topic = "{asset}/b", max_age = "2m" }\nevidence.B.sensor = "b"\n'


@pytest.mark.parametrize("period_s", [60, 240])
def test_step_boundary_neither_restarts_delay_nor_degrades_alarm(tmp_path, period_s):
    site = Scenario(tmp_path, DELAYED, VOLATILE).at(5).send("x", 1)
    assert site.repeat("x", 1, until=604, every=period_s).transitions("fault") == []
    assert site.at(605).transitions("fault") == ["raised"]
    assert site.repeat("x", 1, until=3000, every=period_s).transitions("fault") == ["raised"]
    assert site.at(3065).send("x", 0).transitions("fault") == ["raised", "cleared"]


def test_order_of_sensors_within_step_neither_restarts_delay_nor_clears(tmp_path):
    site = Scenario(tmp_path, DELAYED + SECOND_SENSOR, VOLATILE)
    for step in range(20):
        site.at(60 * step + 5).send("x/b", 0).at(60 * step + 30).send("x", 1)
    assert [(event.event, event.time[14:19]) for event in site.list_events("fault")] == [("raised", "10:30")]


@pytest.mark.parametrize("period_s", [240, 3600])
def test_lost_supporting_sensor_does_not_postpone_raise(tmp_path, period_s):
    site = Scenario(tmp_path, DELAYED + SECOND_SENSOR, VOLATILE)
    for time in range(5, 606, 60):
        site.at(time).send("x", 1)
        if time % period_s == 5:
            site.send("x/b", 1)
    assert site.transitions("fault") == ["raised"]


def test_gap_pauses_delay_in_temporal_model(tmp_path):
    site = Scenario(tmp_path, DELAYED.replace("15m", "90s"), VOLATILE).at(5).send("x", 1)
    site.repeat("x", 1, until=305).at(695).send("x", 1)  # 390 s of the delay have run
    assert site.repeat("x", 1, until=904).transitions("fault") == []
    assert site.at(906).transitions("fault") == ["raised"]


def test_late_samples_clear_degraded_alarm(tmp_path):
    config = CONFIG.replace('"15m"', '"5m", field = "v", time = "t"')
    site = Scenario(tmp_path, config, WEAR)
    for step in [*range(10), *range(60, 80)]:
        site.at(60 * step + 95).send("x", {"t": site.wall_offset + 60 * step + 5, "v": step < 10})
    assert site.transitions("fault") == ["raised", "degraded", "cleared"]


def test_step_boundary_does_not_clear_evidence_conflict(tmp_path):
    exact = 'parents = ["Fault"], table = [[1, 0], [0, 1]]'
    model = WEAR.split("nodes.Sign")[0] + f"nodes.Sign = {{ {exact} }}\nnodes.B = {{ {exact} }}"
    site = Scenario(tmp_path, CONFIG + SECOND_SENSOR, model)
    for step in range(5):
        site.at(60 * step + 5).send("x", 0).send("x/b", 1)
    assert site.transitions("evidence_conflict") == ["raised"]
    assert site.send("x/b", 0).transitions("evidence_conflict") == ["raised", "cleared"]


def test_exact_readings_in_different_steps_do_not_conflict(tmp_path):
    exact = 'parents = ["Fault"], table = [[1, 0], [0, 1]]'
    model = WEAR.split("nodes.Sign")[0] + f"nodes.Sign = {{ {exact} }}\nnodes.B = {{ {exact} }}"
    site = Scenario(tmp_path, CONFIG + SECOND_SENSOR, model).at(5).send("x", 0).at(300).send("x/b", 1)
    assert (chance(site), site.transitions()) == (1, ["raised"])


def test_format_1_state_keeps_uncounted_findings(tmp_path):
    site = Scenario(tmp_path, CONFIG, WEAR).at(5).send("x", 1).at(65).send("x", 1).at(125)
    asset = site.core.viewer.assets["x"]
    belief = asset.kind.plan.start()
    belief.observe("Sign", "true")
    belief.advance()
    pasts = belief.carried().tobytes(), belief.past.tobytes()
    stored = [{"Fault": ["false", "true"]}, 180.0, pasts, {}, {}, {"Sign": ["true", 65.0]}, {}, {}, {}]
    asset.steps, renames = Steps(60.0), Renames({}, {"Fault": "Fault", "Sign": "Sign"})
    restore_steps(asset, msgspec.msgpack.encode(stored), 125.0, lambda value, _: value, renames)
    assert chance(site.at(185).send("x", 0)) == filtered(site, [1, 1, None, 0])


def test_shared_reading_older_than_asset_counts_in_first_step(tmp_path):
    config = CONFIG.replace('"{asset}"', '"shared"') + 'sensors.o = { topic = "{asset}/o", max_age = "5m" }'
    site = Scenario(tmp_path, config, WEAR).at(5).send("shared", 1).at(305).send("x/o", 1)
    assert chance(site.at(425)) == filtered(site, [1, None, None])


def test_cusum_counts_once_for_each_run(tmp_path):
    evidence = '"s", stat = "cusum", target = 0, slack = 0.5, bins = [30] }'
    site = Scenario(tmp_path, CONFIG.replace('"s" }', evidence), WEAR).at(5).send("x", 0)
    site.repeat("x", 0, until=305).send("x", 1000).repeat("x", 1000, until=1205)
    assert chance(site) == filtered(site, [None] * 4 + [0] + [None] * 15 + [1])


@pytest.mark.parametrize("has_second_fault", [False, True])
def test_views_and_advice_count_an_aged_finding_once(tmp_path, has_second_fault):
    second_fault = """
    nodes.Other = { mttf = "20h", mttr = "2h" }
    nodes.Sign = { parents = ["Fault", "Other"], table = [[0.8, 0.2], [0.4, 0.6], [0.2, 0.8], [0.1, 0.9]] }
    """
    model = WEAR.split("nodes.Sign")[0] + second_fault if has_second_fault else WEAR
    site = Scenario(tmp_path, CONFIG, model).at(5).send("x", 1).at(305)
    expected, viewer = filtered(site, [1] + [None] * 5), site.core.viewer
    detail = viewer.detail(viewer.assets["x"], "fault")
    assert detail.findings == {"Sign": "true"}
    assert detail.beliefs["Fault"]["true"] == expected
    assert detail.reasons["fault"].advice.causes[0].probability == pytest.approx(
        max(detail.beliefs[node]["true"] for node in detail.beliefs if node != "Sign"), abs=1e-3
    )
    assert viewer.what_if(viewer.assets["x"], {}, "fault").probabilities["fault"] == expected
    supposed = viewer.what_if(viewer.assets["x"], {"Sign": "false"}, "fault")
    assert supposed.probabilities["fault"] == filtered(site, [1] + [None] * 4 + [0])

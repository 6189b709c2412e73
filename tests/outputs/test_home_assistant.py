import re
import shutil

from gateways import CONFIG, ROOMY

ON = "home_assistant = true"
ALARMS = ("fault", "worn", "silent", "sensor lost", "evidence conflict")
WITHOUT_FAULT = CONFIG[: CONFIG.index("fault = ")]
DISCOVERY_TOPIC = re.compile(r"homeassistant/binary_sensor/[\w-]+/[\w-]+/config", re.ASCII)


def entities(found):
    """As Home Assistant would put them together: by device and name, each one's state or None."""
    configs = (config for topic, config in found.items() if topic.endswith("/config"))
    return {(c["device"]["name"], c["name"]): found.get(c["state_topic"]) for c in configs}


async def shows(rig, assets, alarms=ALARMS, on=(), unknown=()):
    wanted = {(asset, alarm): (asset, alarm) in on for asset in assets for alarm in alarms}
    topics = 2 * len(wanted) + len(unknown) * len(alarms)
    wanted |= {(asset, alarm): None for asset in unknown for alarm in alarms}

    def matches(found):
        states = {key: state and state["active"] for key, state in entities(found).items()}
        return states == wanted and len(found) == topics

    return await rig.retained("homeassistant/#", matches)


async def test_each_alarm_is_an_entity_that_reads_as_fine_until_it_is_raised(rig):
    await rig.start(ON)
    await rig.send("no_asset", unrelated=1)
    await rig.send("s1", bad=False)
    await shows(rig, ["s1"])
    await rig.send("s1", bad=True)
    found = await shows(rig, ["s1"], on=[("s1", "fault")])
    state = entities(found)["s1", "fault"]
    assert (state["attention"], state["evidence"][0]["node"]) == (True, "Bad")
    [status] = {config["availability_topic"] for config in found.values() if "device" in config}
    assert await rig.retained(status) == {status: {"status": "online"}}

    rig.command("shelve", "s1", "fault", "--for", "1h")
    await rig.retained("homeassistant/#", lambda found: not entities(found)["s1", "fault"]["attention"])
    rig.broker.kill()
    await rig.broker.start(ROOMY)
    await shows(rig, ["s1"], on=[("s1", "fault")])


async def test_any_name_gets_valid_ids_of_its_own_and_stays_out_of_templates(rig):
    names = ["a b", "a_b", "a-b", "a-20b", "A_b", "a--fault", "Süd", "東京", "{{ 7 * 7 }}", "é" * 200]
    await rig.start(ON)
    await rig.send(*names, bad=False)
    configs = {topic: c for topic, c in (await shows(rig, names)).items() if topic.endswith("/config")}
    assert all(map(DISCOVERY_TOPIC.fullmatch, configs))
    assert len({config["unique_id"] for config in configs.values()}) == len(names) * len(ALARMS)
    assert len({config["device"]["identifiers"][0] for config in configs.values()}) == len(names)
    templates = {value for c in configs.values() for key, value in c.items() if key.endswith("template")}
    assert len(templates) == 3


async def test_what_the_configuration_no_longer_has_is_removed(rig):
    await rig.start(ON)
    await rig.send("s1", "s2", bad=True)
    await shows(rig, ["s1", "s2"], on=[("s1", "fault"), ("s2", "fault")])
    await rig.reload(ON, WITHOUT_FAULT)
    await shows(rig, ["s1", "s2"], [alarm for alarm in ALARMS if alarm != "fault"])
    rig.gateway.stop()
    await rig.start(ON, f'{CONFIG}\n[fleet]\nignore = ["s2"]')
    await shows(rig, ["s1"], on=[("s1", "fault")])
    await rig.reload("home_assistant = false")
    await shows(rig, [])


async def test_after_the_store_is_lost_an_asset_is_unknown_until_it_reports(rig):
    await rig.start(ON)
    await rig.send("s1", "s2", bad=False)
    await shows(rig, ["s1", "s2"])
    rig.gateway.stop()
    shutil.rmtree(rig.gateway.state)
    await rig.gateway.start()
    await shows(rig, [], unknown=["s1", "s2"])
    await rig.send("s1", bad=False)
    await shows(rig, ["s1"], unknown=["s2"])

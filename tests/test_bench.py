"""The benchmarks' own checks of the alarms, at a small size and with nothing timed."""

from contextlib import closing

import pytest

import fan_out
import plant
import rig
from programs import program
from trial import Contestant, Trial


@pytest.mark.parametrize(("qos", "packed"), [(0, False), (1, True)])
def test_the_plant_gets_exactly_its_alarms_with_the_right_probabilities(tmp_path, qos, packed):
    with (
        rig.mosquitto(tmp_path, program("mosquitto")) as port,
        rig.Daemon(plant.write_site(tmp_path, seed=7, packed=packed), port) as daemon,
        closing(rig.Wire(port, "bayesd/events/#")) as wire,
    ):
        played = Trial(Contestant.of(daemon), wire, plant.traffic(50, 7, 0.01, packed), qos).play(5000)
    assert len(played.delays) > 20


def test_a_fan_out_reaches_every_asset(tmp_path):
    program("mosquitto")
    assert "all go silent, ms to the last" in fan_out.measure(tmp_path, assets=1000)

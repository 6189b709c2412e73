"""Finding the states of a node that its sensor's readings do not map to."""

from collections.abc import Collection, Iterator

from bayesd.config.specs import EvidenceSpec, Kind, Picks, SensorSpec
from bayesd.notation.error_texts import is_error_text
from bayesd.notation.values import UNAVAILABLE, Reading


def warn_of_unmapped_states(kind: Kind) -> Iterator[str]:
    sensors = {sensor.name: sensor for sensor in kind.sensors}
    for spec in kind.evidence:
        if isinstance(spec.rule, Picks):
            yield from _check_states(spec, spec.rule, sensors[spec.sensor])


def _check_states(spec: EvidenceSpec, picks: Picks, sensor: SensorSpec) -> Iterator[str]:
    is_boolean = sensor.conversion.gives_truth or spec.stat != "last"
    if sensor.conversion.gives_truth and picks.states.get(True) != picks.states.get(False):
        return  # two values cannot reach more than two states
    readings = [
        reading
        for reading in picks.states
        if (reading in (0, 1) if is_boolean else sensor.topic or not isinstance(reading, str))
    ]
    # A `map` of the device's own values suggests that the device never sends a state's name. One that
    # only adds "offline" or "error" does not, and one with "on" implies "off".
    device_values = {reading for reading in picks.mapped if not _is_no_value(reading)}
    expected: Collection[Reading]
    if not device_values or sensor.conversion.gives_truth or not sensor.topic:
        expected = picks.states.keys()
    else:
        expected = picks.mapped | ({0, 1} if device_values <= {0, 1} else set())
    for state in spec.states:
        warning = f'evidence.{spec.node}: no reading maps to the state "{state}"'
        if not any(picks.states[reading] == state for reading in readings):
            yield warning
        elif not any(picks.states.get(reading) == state for reading in expected):
            yield f"{warning}, except its own name; add the sensor's value for it to map"


def _is_no_value(reading: Reading) -> bool:
    return isinstance(reading, str) and (reading in UNAVAILABLE or is_error_text(reading))

"""The launchers' declarations, which the documentation repeats, against the broker itself."""

from dataclasses import asdict

from contract.probes import measure_traits


async def test_declared_traits_equal_measured_traits(stock_broker):
    assert asdict(await measure_traits(stock_broker)) == asdict(stock_broker.traits)

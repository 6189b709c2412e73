"""Reports the size of a long run."""

import pytest

from support.properties import LONG_RUN, counts


@pytest.fixture(autouse=True)
def count_report(request, capsys):
    counts.clear()
    yield
    if LONG_RUN:
        with capsys.disabled():
            print(
                f"\n{request.node.name}: {counts['examples']} examples, {counts['comparisons']} comparisons"
            )

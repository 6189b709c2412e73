"""The arithmetic under the correction, and the choice of links."""

import numpy as np
import pytest

from bayesd.learning.descent import minimise
from bayesd.learning.structure import Coded, Constraints, choose_links
from bayesd_engine import Discrimination, Labelled, Network, Node

# With a cause of the fault, a loop, a hidden node, and a part that stands apart.
PARENTS = {"load": "", "fault": "load", "heat": "fault load", "a": "heat", "b": "fault a", "apart": ""}


def random_network(parents, rng, concentration=1.0):
    return Network(
        Node(name, tuple("xyz"), own.split(), rng.dirichlet([concentration] * 3, [3] * len(own.split())))
        for name, own in parents.items()
    )


def test_the_loss_is_the_engines_and_the_gradient_is_its_slope():
    rng = np.random.default_rng(0)
    network = random_network(PARENTS, rng)
    findings = {name: rng.random((20, 3)) for name in ("load", "a", "b", "apart")}
    sample = Labelled(findings, rng.integers(3, size=20), rng.random(20))
    telling, tables = (
        Discrimination(network, "fault", findings),
        {n: network.nodes[n].table for n in ("heat", "b")},
    )
    loss, slopes = telling.loss_and_slopes(tables, sample)
    exact = network.compile(findings, ["fault"]).score(findings).marginals[np.arange(20), sample.truths]
    assert loss == pytest.approx(-sample.weights @ np.log(exact))
    for name, table in tables.items():
        nudge = 1e-6 * rng.normal(size=table.shape)
        higher, lower = (
            telling.loss(tables | {name: table * np.exp(each)}, sample) for each in (nudge, -nudge)
        )
        assert (higher - lower) / 2 == pytest.approx((slopes[name] * nudge).sum(), rel=1e-4, abs=1e-12)


def test_descent_crosses_a_narrow_valley():
    scales = np.array([1.0, 30.0, 1000.0])
    found = minimise(lambda x: (float(scales @ (x - 2) ** 2), 2 * scales * (x - 2)), np.zeros(3))
    assert found == pytest.approx(2, abs=1e-3)


def test_the_generating_links_are_recovered_unless_they_are_rationed():
    parents = {"fault": "", "a": "fault", "b": "fault a", "c": "fault b", "d": "fault", "apart": ""}
    cases = random_network(parents, np.random.default_rng(1), 0.7).sample(5000, seed=0)
    nodes = {name: Coded(codes.astype(np.intp), 3) for name, codes in cases.items()}

    def skeleton(**options):
        links = choose_links(nodes, "fault", Constraints(), **options)
        return {frozenset((parent, child)) for child in links for parent in links[child]}

    assert skeleton() == {frozenset((p, child)) for child, own in parents.items() for p in own.split()}
    assert sum("fault" not in link for link in skeleton(most_linked=1)) == 1

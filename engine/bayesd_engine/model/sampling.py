"""Drawing cases from a network, parents first."""

import numpy as np
from numpy.typing import NDArray

from bayesd_engine.model.graph import Graph
from bayesd_engine.model.node import Floats, NoisyMax

States = NDArray[np.int64]


def sample(graph: Graph, count: int, seed: int) -> dict[str, States]:
    rng, cases = np.random.default_rng(seed), dict[str, States]()

    def draw(table: Floats, *given: States) -> States:
        cumulative = table.cumsum(-1)
        # Exactly one, so that a last state of probability zero is never drawn.
        cumulative /= cumulative[..., -1:]
        chance, states = rng.random(count), np.zeros(count, np.int64)
        rows = np.ravel_multi_index(given, table.shape[:-1]) if given else 0
        for column in cumulative.reshape(-1, table.shape[-1]).T[:-1]:
            states += chance >= column[rows]
        return states

    for name in graph.parents_first:
        node = graph.nodes[name]
        parents = [cases[parent] for parent in node.parents]
        if isinstance(node.distribution, NoisyMax):
            produced = map(draw, node.distribution.effects, parents, strict=True)
            gravest = np.min if node.distribution.descending else np.max
            cases[name] = gravest([draw(node.distribution.leak), *produced], axis=0)
        else:
            cases[name] = draw(node.distribution, *parents)
    return {name: cases[name] for name in graph.nodes}

"""Probabilities by enumeration, in a forest whose trees are a root and its children."""

import math


def list_children(config, root):
    return [node for node in config.nodes if node.parent == root]


def get_node(config, name):
    return next(node for node in config.nodes if node.name == name)


def compute_posterior(config, root, findings, prior=None):
    """Return the distribution of `root` given `findings`, or None if they have probability zero."""
    children = [node for node in list_children(config, root) if findings.get(node.name) is not None]
    joint = [
        probability * math.prod(node.table[state][findings[node.name]] for node in children)
        for state, probability in enumerate(prior or get_node(config, root).table[0])
    ]
    return [probability / sum(joint) for probability in joint] if sum(joint) else None


def compute_probability(config, root, findings):
    """Return the probability of the second state of `root`, which is that of its alarms."""
    posterior = compute_posterior(config, root, findings)
    return posterior and posterior[1]


def compute_filtered_probability(config, root, log, now):
    """Run a forward filter from the step of the first reading. A step uses each node's last reading in it."""
    findings_by_step = {}
    for evidence in config.evidence:
        for record in log.records[evidence.sensor]:
            findings = findings_by_step.setdefault(int(record.event_time // config.step), {})
            findings[evidence.node] = sum(record.value >= edge for edge in evidence.edges)
    transition, prior = get_node(config, root).transition, None
    for step in range(min(findings_by_step), int(now // config.step) + 1):
        posterior = compute_posterior(config, root, findings_by_step.get(step, {}), prior)
        prior = [
            sum(p * row[state] for p, row in zip(posterior, transition, strict=True)) for state in (0, 1)
        ]
    return posterior[1]

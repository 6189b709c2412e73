"""Exact, incremental inference on discrete Bayesian networks."""

from bayesd_engine.durations import parse_duration, steps_in
from bayesd_engine.errors import ImpossibleEvidence, ModelError, OverBudget, QueryError, unknown
from bayesd_engine.formats import MODEL_SUFFIXES, load, save
from bayesd_engine.inference.batch import Batch, Scores
from bayesd_engine.inference.belief import Belief, Effect, Explanation, mutual_information
from bayesd_engine.inference.plan import Plan
from bayesd_engine.kernels.cache import compile_cached
from bayesd_engine.learning.discrimination import Discrimination, Labelled
from bayesd_engine.learning.doubts import Doubt, Doubts
from bayesd_engine.learning.fitting import Fit, fit
from bayesd_engine.model.node import Floats, Node, NoisyMax
from bayesd_engine.network import Network
from bayesd_engine.sensitivity import Influence, Sensitivity

__all__ = [
    "MODEL_SUFFIXES",
    "Batch",
    "Belief",
    "Discrimination",
    "Doubt",
    "Doubts",
    "Effect",
    "Explanation",
    "Fit",
    "Floats",
    "ImpossibleEvidence",
    "Influence",
    "Labelled",
    "ModelError",
    "Network",
    "Node",
    "NoisyMax",
    "OverBudget",
    "Plan",
    "QueryError",
    "Scores",
    "Sensitivity",
    "compile_cached",
    "fit",
    "load",
    "mutual_information",
    "parse_duration",
    "save",
    "steps_in",
    "unknown",
]

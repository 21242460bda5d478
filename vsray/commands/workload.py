"""How heavy each command is, from which the engine decides whether it is worth starting Ray."""

import math

from vsray import names
from vsray.methods.sequence import NETWORKS
from vsray.network.clock import Period
from vsray.specs import Impute, Spec, Study
from vsray.store.datasets import Dataset

# Rough times on one core, in microseconds. They choose the engine, and never change a result.
_PER_UNIT = {
    "ingest": 0.1,  # for a byte of the files; all the others are for a reading
    "simulate": 2,
    "info": 1,
    "density": 2,
    "export": 2,
    "select": 30,
    "refit": 30,
    "rota": 2,
    "impute": 15,
    "estimate": 100,
    "infer": 100,
    "calibrate": 500,
}
_COSTLY_IMPUTER = 50
_REGRESSOR = 1000  # scikit-learn's are fitted for each target apart, and many grow trees
_LIGHT_IMPUTERS = {"auto", "profile", "linear", "smoother"}
_HEAVY_MODELS = ("all", *NETWORKS)


def seconds_per_unit(spec: Spec) -> float:
    """Return the time that the command's tasks take for each byte or reading that it is given.

    It is infinite, which means Ray, for a command that is not listed, for the user's own code,
    and for sequence networks and generators, which take long on any readings and can use a GPU.
    """
    if spec.command not in _PER_UNIT:
        return math.inf
    models = [member for name in spec.model_names() for member in names.members(name)]
    has_network = any(name in _HEAVY_MODELS or name.startswith("paper-") for name in models)
    has_generator = any(name != "none" for name in getattr(spec, "augment", ()))
    if has_network or has_generator or spec.own_code():
        return math.inf
    if any(map(names.is_expression, models)):
        return _REGRESSOR / 1e6
    if isinstance(spec, Impute) and not _LIGHT_IMPUTERS.issuperset(spec.method):
        return _COSTLY_IMPUTER / 1e6
    return _PER_UNIT[spec.command] / 1e6


def fewest_units(spec: Spec, dataset: Dataset) -> int:
    """Return how many readings a study reads at least, as far as is known before it begins."""
    if not isinstance(spec, Study) or spec.where or spec.start or spec.end:
        return 0
    files = (dataset.shard_files(name, Period()).values() for name in dataset.variables)
    return min((sum(file.rows for shard in each for file in shard) for each in files), default=0)

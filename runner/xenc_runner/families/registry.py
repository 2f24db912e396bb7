"""The families, by the type of the record that holds a model's body."""

from pkgutil import resolve_name

from xenc_encoder.problem import Problem
from xenc_runner.core.family import Family
from xenc_schemas.model import Ensemble, Linear

# Each is imported on first use, since the trees' search needs numba.
FAMILIES: dict[type, str] = {
    Ensemble: "xenc_runner.families.trees.family:TreeFamily",
    Linear: "xenc_runner.families.linear.family:LinearFamily",
}


def family_of(problem: Problem) -> Family:
    family: Family = resolve_name(FAMILIES[type(problem.model.body)])(problem)
    return family

"""Compile a trained model into solver files, and prove why it decides as it does."""

from xenc.auditing import audit, audit_query
from xenc.audits import Audit, Audits
from xenc.benchmarking import bench
from xenc.explainer import Explainer
from xenc.explanations import Explanations
from xenc.model import Model, compile, load
from xenc.records import Explanation
from xenc.reporting import report
from xenc.summaries import Summary
from xenc.verifying import verify
from xenc_encoder.bundle import Bundle
from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Answer, Holds, Unknown, Violated
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.point import Point
from xenc_runner.oracles.milp import MilpOracle
from xenc_runner.oracles.smt import SmtOracle
from xenc_schemas.claim import Atom, Box, Direction
from xenc_schemas.errors import (
    DomainError,
    ModelError,
    OutputError,
    SolverError,
    TableError,
    UnsupportedModelError,
    UsageError,
    XencError,
)
from xenc_schemas.result import Attribution, Prediction, Verdict

__version__ = "0.2.0"
__all__ = [
    "Answer",
    "Atom",
    "Attribution",
    "Audit",
    "Audits",
    "Box",
    "Bundle",
    "Direction",
    "DomainError",
    "Explainer",
    "Explanation",
    "Explanations",
    "Holds",
    "MilpOracle",
    "Model",
    "ModelError",
    "Oracle",
    "OutputError",
    "Point",
    "Prediction",
    "Problem",
    "SmtOracle",
    "SolverError",
    "Summary",
    "TableError",
    "Unknown",
    "UnsupportedModelError",
    "UsageError",
    "Verdict",
    "Violated",
    "XencError",
    "audit",
    "audit_query",
    "bench",
    "compile",
    "load",
    "report",
    "verify",
]

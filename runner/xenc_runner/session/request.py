"""What to explain and how, checked against the model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from xenc_encoder.decision import has_probabilities
from xenc_schemas.errors import UsageError
from xenc_schemas.model import Decision
from xenc_schemas.result import Kind

NAMED_ORDERS = ("auto", "column", "importance")


@dataclass(frozen=True)
class Request:
    """Features are given by position. docs/reference.md describes each option."""

    kind: Kind = "abductive"
    tau: float | None = None
    alpha: float | None = None
    confidence: float | None = None
    within: float | None = None
    refine: bool = False
    order: str | tuple[int, ...] = "auto"
    mct: bool = True
    plain: bool = False
    certify: bool = False
    timeout: float | None = None
    immutable: tuple[int, ...] = ()
    costs: Mapping[int, float] = field(default_factory=dict)

    @property
    def has_threshold(self) -> bool:
        return bool(self.tau or self.alpha or self.confidence)

    @property
    def is_simple(self) -> bool:
        """Whether a record needs only the features that force the class, and perhaps their MCT."""
        return not (self.refine or self.certify or self.has_threshold) and self.within is None

    def validate(self, decision: Decision) -> None:
        thresholds = sum(value is not None for value in (self.tau, self.alpha, self.confidence))
        regression = decision.task == "regression"
        rules = (
            (self.kind in get_args(Kind), f"--kind is one of {', '.join(get_args(Kind))}"),
            (thresholds <= 1, "give only one of --tau, --alpha and --confidence"),
            (0 <= (self.tau or 0) < math.inf, "--tau is a distance beyond the boundary: 0 or more"),
            (
                0 <= (self.alpha or 0) < math.inf,
                "--alpha is a fraction of the row's distance: 0 to 1",
            ),
            (
                self.confidence is None or 0 < self.confidence <= 1,
                "--confidence is a probability: 0 to 1",
            ),
            (self.timeout is None or self.timeout > 0, "--timeout is a positive number of seconds"),
            (
                not regression or not (thresholds or self.refine),
                "a regression has no class to be confident of; use --within D alone",
            ),
            (
                not regression or (self.within is not None and 0 <= self.within < math.inf),
                "a regression needs --within D: how far, 0 or more, the prediction may move",
            ),
            (regression or self.within is None, "--within is for regression; use --tau or --alpha"),
            (
                self.confidence is None or has_probabilities(decision),
                "--confidence needs a model that gives probabilities; use --tau or --alpha",
            ),
            (
                not self.immutable or self.kind == "contrastive",
                "--immutable needs --kind contrastive",
            ),
            (not self.costs or self.kind == "minimum", "--costs needs --kind minimum"),
            (all(0 < cost < 1e15 for cost in self.costs.values()), "every cost must be positive"),
            (
                not self.refine or self.kind != "contrastive",
                "--refine has no meaning for --kind contrastive",
            ),
        )
        for obeyed, rule in rules:
            if not obeyed:
                raise UsageError(rule)

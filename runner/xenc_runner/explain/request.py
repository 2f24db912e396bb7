"""What to explain, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from xenc_runner.core.budget import DEFAULT_EFFORT
from xenc_runner.explain.reference import Reference
from xenc_schemas.base import Value
from xenc_schemas.result import KindName

NAMED_ORDERS = ("auto", "column", "importance")


@dataclass(frozen=True)
class Request:
    """Features are given by position. docs/reference.md describes each option."""

    kind: KindName = "abductive"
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
    effort: float = DEFAULT_EFFORT
    immutable: tuple[int, ...] = ()
    coverage: Reference | None = None
    costs: Mapping[int, float] = field(default_factory=dict)
    max_changes: int | None = None
    target: Value = None
    slack: float | None = None
    count: int | None = None
    radius: float | None = None
    reference: Reference | None = None
    size: int | None = None
    precision: float | None = None
    #: Whether a proved reason is to have effects on the reference, by which it can be ranked.
    ranked: bool = False
    avoid: tuple[int, ...] = ()
    #: Sets of features, with none in common, each of which is kept or freed whole.
    together: tuple[tuple[int, ...], ...] = ()

    @property
    def has_threshold(self) -> bool:
        """Whether the row's own claim has one. In recourse it is the target that must meet it."""
        return self.kind != "recourse" and bool(self.tau or self.alpha or self.confidence)

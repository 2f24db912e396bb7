"""Explaining rows with one model and one solver."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from xenc import results, tables
from xenc.extras import optional
from xenc.model import PathLike, as_model
from xenc.rules import Keep, Names, coverage
from xenc_encoder.formats.documents import FORMATS, Format, question_file
from xenc_encoder.formats.smtlib import Encoding
from xenc_runner.session import batch
from xenc_runner.session.engine import Engine
from xenc_runner.session.questions import Asked
from xenc_runner.session.request import NAMED_ORDERS, Request
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Label
from xenc_schemas.errors import UsageError
from xenc_schemas.manifest import SuiteIndex
from xenc_schemas.result import Attribution, Explanation, Kind

_EXPLAIN_ONLY = {"kind", "refine", "certify", "coverage", "costs", "immutable"}
_SHOWN = 20  # rows in a notebook


class Options(TypedDict, total=False):
    """The options of `xenc explain`, which docs/reference.md describes."""

    kind: Kind
    tau: float | None
    alpha: float | None
    confidence: float | None
    within: float | None
    refine: bool
    order: str | Sequence[str]
    mct: bool
    plain: bool
    certify: bool
    timeout: float | None
    immutable: str | Sequence[str] | None
    costs: PathLike | Mapping[str, float] | None
    coverage: tables.Table


class Explanations(list[Explanation]):
    """A batch's records, in the order of its rows."""

    def to_frame(self) -> Any:
        """A pandas frame, with a column for each field in use."""
        return optional("pandas", "tables").DataFrame(
            msgspec.to_builtins(self[:], builtin_types=[bytes])
        )

    def save(self, path: PathLike) -> None:
        """Write `.jsonl`, `.csv` or `.parquet`."""
        results.write(Path(path), lambda: map(msgspec.json.encode, self))

    def _repr_html_(self) -> str:
        more = f"<p>and {len(self) - _SHOWN} more rows</p>" * (len(self) > _SHOWN)
        return "".join(record._repr_html_() for record in self[:_SHOWN]) + more


class Explainer:
    """Owns a solver, so close it or use `with`. One thread at a time may use it."""

    def __init__(self, model: Any, solver: str = "native") -> None:
        self.model = as_model(model)
        self._engine = Engine(self.model.problem, solver)

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def explain(self, row: tables.Table, **options: Unpack[Options]) -> Explanation:
        """With status `proved`, the features are sufficient over the domain, and minimal."""
        return self.explain_many(tables.read_one(row, self.model.layout), jobs=1, **options)[0]

    def explain_many(
        self,
        rows: tables.Table,
        *,
        jobs: int | None = None,
        client: Any = None,
        **options: Unpack[Options],
    ) -> Explanations:
        """`jobs` processes, or a Dask `client`, share the rows; by default all cores if it pays."""
        chunks = list(tables.read(rows, self.model.layout))
        total = sum(len(chunk.positions) for chunk in chunks)
        return Explanations(chain.from_iterable(self.batches(chunks, total, jobs, client, options)))

    def stream(
        self,
        rows: tables.Table,
        *,
        jobs: int | None = None,
        client: Any = None,
        **options: Unpack[Options],
    ) -> Iterator[Explanation]:
        """As `explain_many`, but reading and yielding as it goes, in bounded memory."""
        return chain.from_iterable(
            self.batches(tables.read(rows, self.model.layout), None, jobs, client, options)
        )

    def batches(
        self,
        chunks: Iterable[Rows],
        total: int | None,
        jobs: int | None,
        client: Any,
        options: Options,
    ) -> Iterator[list[Explanation]]:
        """The records of rows that are already read, some at a time."""
        if jobs is not None and jobs < 1:
            raise UsageError("--jobs is 1 or more; leave it out to use every core")
        rest = iter(chunks)
        if (first := next(rest, None)) is None:
            return
        names = self._names(first)
        request = self._request(names, options)
        covered = options.get("coverage")
        if covered is not None:
            if request.kind == "contrastive":
                raise UsageError(
                    "--coverage counts the rows that a rule covers; a contrastive reason is none"
                )
            covered = tables.read_whole(covered, self.model.layout)
        for records in batch.run(
            self._engine, chain([first], rest), request, total=total, jobs=jobs, client=client
        ):
            if covered is not None:
                records = [
                    r
                    if r.status in ("error", "infeasible")
                    else replace(r, coverage=coverage(r, names, covered))
                    for r in records
                ]
            yield records

    def check(
        self, row: tables.Table, keep: Keep, *, repair: bool = False, **options: Unpack[Options]
    ) -> Explanation:
        """Whether some features, or a rule with ranges, force the row's prediction.

        With `repair`, the record holds a proved explanation made from them; `sufficient`, `minimal`
        and `witness` still speak of what was given.
        """
        asked, names = self._asked(row, options)
        return asked.check(names.rule(keep), repair=repair)

    def enumerate(
        self, row: tables.Table, *, limit: int | None = None, **options: Unpack[Options]
    ) -> Iterator[Explanation | Attribution]:
        """Every abductive and contrastive explanation as it is found, then one Attribution."""
        return self._asked(row, options)[0].enumerate(limit)

    def tradeoff(self, row: tables.Table, **options: Unpack[Options]) -> Explanations:
        """For each size at which the guarantee improves, a set with the best MCT of that size."""
        return Explanations(self._asked(row, options)[0].tradeoff())

    def query(
        self,
        row: tables.Table,
        keep: Keep,
        *,
        format: Format = "smt2",
        ask: Literal["sufficient", "mct"] = "sufficient",
        encoding: Encoding = "paths",
        rival: Label | None = None,
        side: Literal["low", "high"] | None = None,
        **options: Unpack[Options],
    ) -> str:
        """The text of one self-contained question for an outside solver."""
        if (
            format not in FORMATS
            or ask not in ("sufficient", "mct")
            or side not in (None, "low", "high")
        ):
            raise UsageError(
                "a query is smt2, mps or wcnf, asks sufficient or mct, and has side low or high"
            )
        asked, names = self._asked(row, options)
        question = asked.question(names.rule(keep), ask, asked.direction(rival, side))
        return question_file(self.model.problem, question, format, encoding)

    def suite(
        self,
        rows: tables.Table,
        folder: PathLike,
        *,
        license: str | None = None,
        encoding: Encoding = "paths",
        **options: Unpack[Options],
    ) -> SuiteIndex:
        """Write a deterministic family of benchmark files with known answers, and its index."""
        from xenc_runner.bench.suite import write_suite

        whole = tables.read_whole(rows, self.model.layout)
        request = self._request(self._names(whole), options)
        return write_suite(self._engine, [whole], request, Path(folder), license, encoding)

    def _names(self, rows: Rows) -> Names:
        return Names(self.model.record.features, rows.names)

    def _asked(self, row: tables.Table, options: Options) -> tuple[Asked, Names]:
        if unfit := options.keys() & _EXPLAIN_ONLY:
            raise UsageError(f"{min(unfit)} is an option of explain only")
        rows = tables.read_one(row, self.model.layout)
        names = self._names(rows)
        return Asked(self._engine, rows, self._request(names, options)), names

    def _request(self, names: Names, options: Options) -> Request:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unexpected option {min(unknown)!r}")
        given: dict[str, Any] = {
            key: value for key, value in options.items() if value is not None and key != "coverage"
        }
        if not (isinstance(order := given.get("order", "auto"), str) and order in NAMED_ORDERS):
            given["order"] = names.positions(order)
        for key in given.keys() & {"tau", "alpha", "confidence", "within"}:
            given[key] = float(given[key])
        if "immutable" in given:
            given["immutable"] = names.positions(given["immutable"])
        if "costs" in given:
            given["costs"] = names.costs(given["costs"])
        request = Request(**given)
        request.validate(self.model.record.decision)
        return request

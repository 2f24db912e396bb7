"""Explaining rows with one model and one solver.

Each method lists its keywords, so that an editor can show them, and hands them on as `locals()`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self, get_args

from xenc import tables
from xenc.auditing import AuditPlan, Spec
from xenc.explanations import Explanations, Origin
from xenc.importances import Importances
from xenc.jobs import Job, plain_settings
from xenc.model import Model, PathLike, as_model
from xenc.records import Explanation
from xenc.requests import FILE_OPTIONS, Options, request_from
from xenc.rules import FeatureNames, Keep, names_of
from xenc_encoder.documents import FORMATS, Ask, Format, query_file
from xenc_encoder.formats.smtlib import Encoding
from xenc_encoder.overwriting import paths_among, refuse_replacing
from xenc_encoder.recourse_files import recourse_file
from xenc_runner.bench.suite import write_suite
from xenc_runner.core.budget import DEFAULT_EFFORT
from xenc_runner.explain.request import Request
from xenc_runner.session import batch
from xenc_runner.session.engine import Engine
from xenc_runner.session.questions import RowQuestions
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Label
from xenc_schemas.errors import UsageError
from xenc_schemas.manifest import SuiteIndex
from xenc_schemas.result import Attribution, KindName

Costs = PathLike | Mapping[str, float]
_READ_FROM_FILES = ("row", "rows", *FILE_OPTIONS)


class Explainer:
    """Proves things about one model's decisions, with the built-in search or another solver.

    It owns that solver, so close it or use `with`. Threads may share it, and it may be forked and
    pickled: each thread and each process then gets a solver of its own.
    """

    def __init__(self, model: Any, solver: str = "native") -> None:
        """`model` is a `Model`, or anything that `xenc.load` reads.

        `solver` is "native" for the built-in search, another solver's name, or "NAME=COMMAND".
        """
        self.model = as_model(model)
        self._engine = Engine(self.model.problem, solver, Explanation)
        self._last_job: Job | None = None

    def __reduce__(self) -> tuple[type["Explainer"], tuple[Model, str]]:
        return Explainer, (self.model, self._engine.solver)

    def close(self) -> None:
        """Stop any external solver."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def explain(
        self,
        row: tables.Table,
        *,
        kind: KindName = "abductive",
        tau: float | None = None,
        alpha: float | None = None,
        confidence: float | None = None,
        within: float | None = None,
        radius: float | None = None,
        reference: tables.Table | None = None,
        refine: bool = False,
        order: FeatureNames = "auto",
        mct: bool = True,
        plain: bool = False,
        certify: bool = False,
        timeout: float | None = None,
        effort: float = DEFAULT_EFFORT,
        avoid: FeatureNames | None = None,
        immutable: FeatureNames | None = None,
        costs: Costs | None = None,
        target: Label | None = None,
        max_changes: int | None = None,
        slack: float | None = None,
        count: int | None = None,
        coverage: tables.Table | None = None,
        size: int | None = None,
        precision: float | None = None,
        wording: tables.Table | None = None,
        id: str | None = None,
    ) -> Explanation:
        """Explain one row. If it is `proved`, the features force the prediction, and are minimal.

        Args:
            row: A mapping, a Series, a list of values, or a table with one row.
            kind: "abductive" for a minimal set of values, "minimum" for the smallest such set,
                "inflated" for a rule with ranges, or "contrastive" for what would overturn it.
                "recourse" gives the cheapest change that reaches another decision.
                "principal" gives a few ranked reasons, measured on `reference` and not proved.
            tau: Also stay this far beyond the decision boundary.
            alpha: Also keep this fraction of the row's own distance from the boundary.
            confidence: Also keep the class's probability at this or more.
            within: For a regression, how far the prediction may move.
            radius: Let a free numeric feature move only this far in rank among the `reference`
                rows; 0.1 is ten percentile points. The proof then holds within `limits` alone.
            reference: A table of cases, such as the training rows.
            refine: Explain again, for a strictly better MCT.
            order: The order in which features are dropped: "auto", "column", "importance", or
                the names that come first.
            mct: Whether to find the worst score that the reason allows.
            plain: Send every step to the solver, with no guessing. The result is the same.
            certify: Add a certificate, which `xenc.verify` checks.
            timeout: Seconds for the row. An unfinished reason is still sufficient.
            effort: The most work that the built-in search does on the row, in units of about a
                millisecond. It is counted, not timed, so results repeat. `math.inf` is no limit.
            avoid: Features that the reason names only where it must.
            immutable: For "contrastive" and "recourse", the features that may not change.
            costs: For "minimum" and "recourse", each feature's cost, as a mapping or a file.
                Others cost 1.
            target: The class that recourse must reach; by default, any other. `tau` and
                `confidence` then apply to the target.
            max_changes: The most features that recourse may change.
            slack: The target must stand if each changed number overshoots by up to this share of
                its range.
            count: How many changes to give in all. The rest are the record's `alternatives`.
            coverage: A table, in which to count the rows that the reason covers. Inflated
                ranges grow toward those rows.
            size: For "principal", the most reasons to give. By default 4, or as `precision` needs.
            precision: For "principal", give as few reasons as reach this share of `reference`.
            wording: A table with `feature` and `phrase`, and perhaps `code` and `unit`, or a
                mapping from names to phrases. Features that share a phrase make one reason.
            id: The column that identifies the row. By default it is a pandas index.
        """
        options = locals()
        rows = tables.read_one(row, self.model.layout.with_id(id))
        job = self._job(options, rows)
        return job.finished(self._engine.explain(rows, job.request))[0]

    def explain_many(
        self,
        rows: tables.Table,
        *,
        kind: KindName = "abductive",
        tau: float | None = None,
        alpha: float | None = None,
        confidence: float | None = None,
        within: float | None = None,
        radius: float | None = None,
        reference: tables.Table | None = None,
        refine: bool = False,
        order: FeatureNames = "auto",
        mct: bool = True,
        plain: bool = False,
        certify: bool = False,
        timeout: float | None = None,
        effort: float = DEFAULT_EFFORT,
        avoid: FeatureNames | None = None,
        immutable: FeatureNames | None = None,
        costs: Costs | None = None,
        target: Label | None = None,
        max_changes: int | None = None,
        slack: float | None = None,
        count: int | None = None,
        coverage: tables.Table | None = None,
        size: int | None = None,
        precision: float | None = None,
        wording: tables.Table | None = None,
        id: str | None = None,
        jobs: int | None = None,
        client: Any = None,
    ) -> Explanations:
        """Explain every row of a table or a file, with the keywords of `explain`.

        Args:
            jobs: How many processes share the rows. By default, all cores do if that pays.
            client: A `distributed.Client`, whose cluster then does the work.
        """
        options = locals()
        chunks = list(tables.read(rows, self.model.layout.with_id(id)))
        total = sum(len(chunk.positions) for chunk in chunks)
        records = tuple(chain.from_iterable(self.batches(chunks, total, jobs, client, options)))
        index = rows.index if hasattr(rows, "iloc") and rows.ndim == 2 else None
        names = names_of(self.model, chunks[0] if chunks else None)
        importance = Importances(self.model.record, names)
        return Explanations(records, Origin(self._inputs(options), importance, index, records))

    def stream(
        self,
        rows: tables.Table,
        *,
        kind: KindName = "abductive",
        tau: float | None = None,
        alpha: float | None = None,
        confidence: float | None = None,
        within: float | None = None,
        radius: float | None = None,
        reference: tables.Table | None = None,
        refine: bool = False,
        order: FeatureNames = "auto",
        mct: bool = True,
        plain: bool = False,
        certify: bool = False,
        timeout: float | None = None,
        effort: float = DEFAULT_EFFORT,
        avoid: FeatureNames | None = None,
        immutable: FeatureNames | None = None,
        costs: Costs | None = None,
        target: Label | None = None,
        max_changes: int | None = None,
        slack: float | None = None,
        count: int | None = None,
        coverage: tables.Table | None = None,
        size: int | None = None,
        precision: float | None = None,
        wording: tables.Table | None = None,
        id: str | None = None,
        jobs: int | None = None,
        client: Any = None,
    ) -> Iterator[Explanation]:
        """As `explain_many`, but reading and yielding as it goes, in bounded memory."""
        options = locals()
        chunks = tables.read(rows, self.model.layout.with_id(id))
        return chain.from_iterable(self.batches(chunks, None, jobs, client, options))

    def batches(
        self,
        chunks: Iterable[Rows],
        total: int | None,
        jobs: int | None,
        client: Any,
        options: Options,
    ) -> Iterator[list[Explanation]]:
        """The records of rows that are already read, some at a time. It serves the command line."""
        if jobs is not None and jobs < 1:
            raise UsageError("`jobs=` is 1 or more; leave it out to use every core")
        rest = iter(chunks)
        first = next(rest, None)
        job = self._job(options, first)
        if first is None:
            return
        every, request = chain([first], rest), job.request
        for found in batch.run(self._engine, every, request, total=total, jobs=jobs, client=client):
            yield job.finished(found)

    def check(
        self,
        row: tables.Table,
        keep: Keep,
        *,
        repair: bool = False,
        tau: float | None = None,
        alpha: float | None = None,
        confidence: float | None = None,
        within: float | None = None,
        radius: float | None = None,
        reference: tables.Table | None = None,
        order: FeatureNames = "auto",
        mct: bool = True,
        plain: bool = False,
        timeout: float | None = None,
        effort: float = DEFAULT_EFFORT,
        wording: tables.Table | None = None,
        id: str | None = None,
    ) -> Explanation:
        """Say whether some features, or a rule with ranges, force the row's prediction.

        Args:
            keep: Names, conditions such as "30 < age <= 58", or a mapping from each name to None
                (the row's value), `(low, high)` or categories.
            repair: Extend and trim them to a proved reason. `sufficient`, `minimal` and `witness`
                then still speak of what was given.

        The other keywords are those of `explain`.
        """
        questions, job = self._questions_about(row, locals())
        rule = job.names.rule(keep, questions.scored.rows)
        return job.finished([questions.check(rule, repair=repair)])[0]

    def enumerate(
        self,
        row: tables.Table,
        *,
        limit: int | None = None,
        tau: float | None = None,
        alpha: float | None = None,
        confidence: float | None = None,
        within: float | None = None,
        radius: float | None = None,
        reference: tables.Table | None = None,
        order: FeatureNames = "auto",
        mct: bool = True,
        timeout: float | None = None,
        effort: float = DEFAULT_EFFORT,
        wording: tables.Table | None = None,
        id: str | None = None,
    ) -> Iterator[Explanation | Attribution]:
        """Yield every abductive and contrastive explanation, and then one `Attribution`.

        Args:
            limit: Stop after this many explanations.

        The other keywords are those of `explain`.
        """
        questions, job = self._questions_about(row, locals())
        return (
            record if isinstance(record, Attribution) else job.finished([record])[0]
            for record in questions.enumerate(limit)
        )

    def tradeoff(
        self,
        row: tables.Table,
        *,
        tau: float | None = None,
        alpha: float | None = None,
        confidence: float | None = None,
        radius: float | None = None,
        reference: tables.Table | None = None,
        order: FeatureNames = "auto",
        timeout: float | None = None,
        effort: float = DEFAULT_EFFORT,
        wording: tables.Table | None = None,
        id: str | None = None,
    ) -> Explanations:
        """For each size at which the guarantee improves, find a set with that size's best MCT.

        The keywords are those of `explain`.
        """
        options = locals()
        if self.model.record.decision.task == "regression":
            raise UsageError("tradeoff weighs size against confidence, which a regression lacks")
        questions, job = self._questions_about(row, options)
        records = job.finished(list(questions.tradeoff()))
        return Explanations(records, Origin(self._inputs(options)))

    def query(
        self,
        row: tables.Table,
        keep: Keep = (),
        *,
        format: Format = "smt2",
        ask: Ask | Literal["recourse"] = "sufficient",
        encoding: Encoding = "paths",
        rival: Label | None = None,
        side: Literal["low", "high"] | None = None,
        tau: float | None = None,
        alpha: float | None = None,
        confidence: float | None = None,
        within: float | None = None,
        radius: float | None = None,
        reference: tables.Table | None = None,
        immutable: FeatureNames | None = None,
        costs: Costs | None = None,
        target: Label | None = None,
        max_changes: int | None = None,
    ) -> str:
        """Give the text of one self-contained question for an outside solver.

        Args:
            keep: The features held, as in `check`.
            format: "smt2", "mps" or "wcnf".
            ask: Whether they are "sufficient", or what their "mct" is. With "recourse", the file's
                minimum is the least cost of a change to the others that reaches the target.
            encoding: How SMT-LIB states the splits: "paths" or "cells".
            rival: For several classes, ask only about the lead over this one.
            side: For a rejection or a regression, ask only about the "low" or the "high" edge.

        The other keywords are those of `explain`.
        """
        options = dict(locals())
        _require_among("format", format, FORMATS)
        _require_among("ask", ask, [*get_args(Ask), "recourse"])
        _require_among("encoding", encoding, get_args(Encoding))
        _require_among("side", side or "low", ("low", "high"))
        if ask == "recourse":
            return self._recourse_file(row, keep, options)
        questions, job = self._questions_about(row, options)
        query = questions.query(job.names.rule(keep, questions.scored.rows), ask, rival, side)
        return query_file(self.model.problem, query, format, encoding)

    def suite(
        self,
        rows: tables.Table | None,
        folder: PathLike,
        *,
        spec: Spec | AuditPlan | None = None,
        license: str | None = None,
        encoding: Encoding = "paths",
        tau: float | None = None,
        alpha: float | None = None,
        confidence: float | None = None,
        within: float | None = None,
        radius: float | None = None,
        reference: tables.Table | None = None,
        order: FeatureNames = "auto",
    ) -> SuiteIndex:
        """Write benchmark files with known answers for these rows, and return their index.

        Args:
            folder: Where the files and their index go.
            spec: Properties of the whole model, as `xenc.audit` takes them, which get files too.
                With it, `rows` may be None.
            license: The files' licence. Without it, they grant none.
            encoding: How SMT-LIB states the splits: "paths" or "cells".

        The other keywords are those of `explain`.
        """
        options = locals()
        _require_among("encoding", encoding, get_args(Encoding))
        if rows is None and spec is None:
            raise UsageError("a suite needs rows, or `spec=`, or both")
        inputs, audits, chunks, request = self._inputs(options), [], [], Request()
        if spec is not None:
            plan = spec if isinstance(spec, AuditPlan) else AuditPlan(self.model, {"spec": spec})
            inputs, audits = inputs + plan.inputs, plan.worded()
        refuse_replacing(Path(folder), inputs)
        if rows is not None:
            chunks = [tables.read_whole(rows, self.model.layout)]
            request = request_from(options, self.model, names_of(self.model, chunks[0]))
        return write_suite(self._engine, chunks, request, Path(folder), license, encoding, audits)

    def _recourse_file(self, row: tables.Table, keep: Keep, options: Options) -> str:
        if options["rival"] is not None or options["side"] is not None:
            raise UsageError('`ask="recourse"` takes `target=`, and neither `rival=` nor `side=`')
        questions, job = self._questions_about(row, {**options, "kind": "recourse"})
        rule = job.names.rule(keep, questions.scored.rows)
        if any(own is not None for own in rule.values()):
            raise UsageError(
                'with `ask="recourse"`, `keep=` takes names; give ranges in the domain'
            )
        query = questions.recourse_query(list(rule))
        return recourse_file(self.model.problem, query, options["format"], options["encoding"])

    def _job(self, options: Options, rows: Rows | None) -> Job:
        """The job for these keywords. The last one is reused, as a server repeats its keywords."""
        settings, last = plain_settings(options), self._last_job
        same_table = last is not None and rows is not None and last.names.spelt == rows.names
        if last is not None and same_table and settings is not None and settings == last.settings:
            return last
        job = Job(options, self.model, names_of(self.model, rows))
        if settings is not None:
            self._last_job = job
        return job

    def _questions_about(self, row: tables.Table, options: Options) -> tuple[RowQuestions, Job]:
        rows = tables.read_one(row, self.model.layout.with_id(options.get("id")))
        job = Job(options, self.model, names_of(self.model, rows))
        return RowQuestions(self._engine, rows, job.request), job

    def _inputs(self, options: Options) -> list[Path]:
        """The files that a call read, which its output must not replace."""
        return [*self.model.inputs, *paths_among(*map(options.get, _READ_FROM_FILES))]


def _require_among(keyword: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise UsageError(f"`{keyword}=` is one of {', '.join(choices)}, not {given!r}")

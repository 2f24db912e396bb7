"""A graded family of solver files at the edge of real explanations, with exact known answers."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import msgspec

from xenc_encoder import documents
from xenc_encoder.documents import Format, Query
from xenc_encoder.files import new_folder, read_bytes
from xenc_encoder.formats.smtlib import Encoding, number
from xenc_encoder.formats.wcnf import Wcnf
from xenc_encoder.problem import Problem
from xenc_encoder.recourse_files import needs_integers, recourse_file, smt_commands, why_not_written
from xenc_runner.audit.auditor import Auditor
from xenc_runner.bench.audits import audit_drafts
from xenc_runner.bench.drafts import Draft, SatAnswer, preamble
from xenc_runner.core.budget import Budget
from xenc_runner.explain.abductive import abductive
from xenc_runner.explain.case import Case, without
from xenc_runner.explain.claims import Infeasible
from xenc_runner.explain.exporting import exact_claim, narrowing
from xenc_runner.explain.orders import order_for
from xenc_runner.explain.recourse.exporting import recourse_query
from xenc_runner.explain.request import Request
from xenc_runner.families.registry import family_of
from xenc_runner.session.engine import Engine
from xenc_runner.session.predictor import ScoredRows
from xenc_runner.session.rows import Rows
from xenc_runner.session.workspace import Workspace
from xenc_schemas.base import Mask
from xenc_schemas.claim import UP, Box, Direction, Question
from xenc_schemas.errors import DomainError, UsageError, naming
from xenc_schemas.manifest import SuiteFile, SuiteIndex

INDEX = "index.json"
NO_LICENCE = "No licence is granted for this file."
_CAP_MARGIN = Fraction(1, 10**6)  # of the least cost


def read_index(folder: Path) -> SuiteIndex:
    with naming(folder / INDEX):
        try:
            return msgspec.json.decode(read_bytes(folder / INDEX, UsageError), type=SuiteIndex)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as cause:
            raise UsageError(f"{cause}; write the suite again with `xenc suite`") from None


def write_suite(
    engine: Engine,
    chunks: Iterable[Rows],
    request: Request,
    folder: Path,
    licence: str | None,
    encoding: Encoding,
    audits: Sequence[tuple[Auditor, str]] = (),
) -> SuiteIndex:
    """`audits` are properties of the whole model, each with its words."""
    if licence is not None and not licence.isprintable():
        raise UsageError("`license=` must be one line of printable text")
    try:
        earlier = {INDEX, *(entry.file for entry in read_index(folder).files)}
    except UsageError:
        earlier = set()
    drafter, entries = _Drafter(engine.problem, licence or NO_LICENCE, encoding), []
    seen: set[object] = set()
    with new_folder(folder, earlier) as staged, engine.workspace() as workspace:
        for row, case in _cases(engine, workspace, chunks, request):
            for draft in drafter.drafts(case, request):
                content = draft.text.encode()
                keys = {hashlib.sha256(content).digest(), *_same_question(case, draft)}
                if seen.isdisjoint(keys):
                    seen |= keys
                    entries.append(_entry(engine.problem, f"row{row:05d}", row, draft, content))
                    (staged / entries[-1].file).write_bytes(content)
        for position, (auditor, about) in enumerate(audits):
            for problem, draft in audit_drafts(auditor, about, licence or NO_LICENCE):
                content = draft.text.encode()
                entries.append(_entry(problem, f"audit{position:03d}", None, draft, content))
                (staged / entries[-1].file).write_bytes(content)
        if not entries:
            raise UsageError("no row gave a question; check the table and the threshold")
        has_new_kinds = any(own.kind in ("recourse", "audit") for own in entries)
        version: Literal[1, 2] = 2 if has_new_kinds else 1
        index = SuiteIndex("xenc-suite", version, engine.problem.model.source, entries)
        (staged / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(index)) + b"\n")
    return index


def _same_question(case: Case, draft: Draft) -> Iterator[object]:
    """Rows in the same cells ask the same question, unless the model reads their numbers."""
    if not case.problem.body.reads_numbers and draft.kind not in ("deletion", "recourse"):
        cells = draft.box.cells[case.used[case.problem.grid.feature]].tobytes()
        yield Path(draft.name).suffix, draft.kind, cells, case.claim, draft.optimum


def _cases(
    engine: Engine, workspace: Workspace, chunks: Iterable[Rows], request: Request
) -> Iterator[tuple[int, Case]]:
    """Each row with a claim on the exact score, unless the row lies too near its threshold."""
    for rows in chunks:
        scored = ScoredRows(engine, rows)
        for index in sorted(set(range(len(rows.positions))) - scored.faults.keys()):
            try:
                case = workspace.case(scored, index, replace(request, effort=math.inf))
            except Infeasible:
                continue
            claim = exact_claim(case)
            if all(atom.admits(case.exact(atom.direction)) for atom in claim):
                yield rows.positions[index], case.with_claim(claim)


def _entry(problem: Problem, stem: str, row: int | None, draft: Draft, content: bytes) -> SuiteFile:
    body, box, live = problem.body, draft.box, problem.body.live_leaves(draft.box)
    free = len(problem.variables.open_features(box))
    if body.reads_numbers:
        free = int((body.used & (box.low < box.high)).sum())
    effort = live * math.sqrt(len(draft.answers or [0]))
    kind: Any = draft.name.rpartition(".")[2]
    return SuiteFile(
        file=f"{stem}-{draft.name}",
        format=kind,
        kind=draft.kind,
        row=row,
        bytes=len(content),
        sha256=hashlib.sha256(content).hexdigest(),
        free_features=free,
        live_leaves=live,
        difficulty="easy" if effort < 150 else "medium" if effort < 600 else "hard",
        answers=draft.answers,
        optimum=None if draft.optimum is None else str(draft.optimum),
    )


class _Drafter:
    def __init__(self, problem: Problem, licence: str, encoding: Encoding) -> None:
        self.problem, self.encoding = problem, encoding
        self.writer = problem.smt_writer(encoding)
        self.preamble = preamble("formal explanation", documents.header(problem), licence)
        self.model = "\n".join(problem.smt_model(self.writer))
        self._weighted: dict[Direction, tuple[Wcnf, Workspace] | None] = {}

    def drafts(self, case: Case, request: Request) -> Iterator[Draft]:
        order = order_for(case, request)
        finding = abductive(case, order)
        if finding.status != "proved":
            return
        kept = finding.kept
        yield self._single(case, "sufficient", kept, "unsat")
        needed = order[kept[order]].tolist()
        for feature in dict.fromkeys(needed[:1] + needed[-1:]):  # the narrowest and the widest miss
            yield self._single(case, f"necessary-{feature}", without(kept, feature), "sat")
        if len(order):
            yield self._deletion(case, order.tolist(), kept)
        yield from self._optima(case, case.box(kept))
        yield from self._recourse(case)

    def _preamble(self, case: Case) -> list[str]:
        return [*self.preamble, f";{narrowing(case)}"] if case.limits else self.preamble

    def _single(self, case: Case, name: str, kept: Mask, status: SatAnswer) -> Draft:
        box = case.box(kept)
        asserted = [self.model, *self.writer.box(box), self.writer.violation(case.claim)]
        text = "\n".join(
            [
                *self._preamble(case),
                f"(set-info :status {status})",
                *asserted,
                "(check-sat)",
                "(exit)",
                "",
            ]
        )
        return Draft(f"{name}.smt2", name.partition("-")[0], text, box, [status])

    def _deletion(self, case: Case, order: list[int], final: Mask) -> Draft:
        lines = [
            *self._preamble(case),
            self.model,
            *self.writer.box(case.region),
            self.writer.violation(case.claim),
        ]
        kept = case.used.copy()
        answers: list[SatAnswer] = ["sat" if final[feature] else "unsat" for feature in order]
        for feature, status in zip(order, answers, strict=True):
            kept[feature] = False
            lines += ["(push 1)", *self.writer.box(case.box(kept), case.region)]
            lines += [f"(set-info :status {status})", "(check-sat)", "(pop 1)"]
            kept[feature] = final[feature]
        return Draft(
            "deletion.smt2", "deletion", "\n".join([*lines, "(exit)", ""]), case.box(final), answers
        )

    def _optima(self, case: Case, box: Box) -> Iterator[Draft]:
        """The MCT problem of the atom with the least room."""
        least = {
            atom: case.referee.minimum(box, atom.direction, case.row, Budget())
            for atom in case.claim
        }
        atom = min(case.claim, key=lambda atom: least[atom].value - atom.bound)
        if least[atom].unknown is not None:
            return
        query = Query(
            Question(box, (atom,)),
            "mct",
            f"An MCT problem from a benchmark suite.{narrowing(case)}",
        )

        def text(kind: Format) -> str:
            return documents.query_file(self.problem, query, kind, self.encoding)

        yield Draft("mct.mps", "mct", text("mps"), box, optimum=least[atom].value)
        if (weighted := self._wcnf(atom.direction)) is not None:
            formula, workspace = weighted
            cost = workspace.referee.minimum(box, UP, least[atom].point, Budget())
            if cost.unknown is None and any(formula.weights):
                yield Draft("mct.wcnf", "mct", text("wcnf"), box, optimum=cost.value)

    def _recourse(self, case: Case) -> Iterator[Draft]:
        """The least cost of reaching the nearest decision, and a cap just either side of it."""
        about = f"A recourse problem from a benchmark suite.{narrowing(case)}"
        try:
            query = recourse_query(case, Request(kind="recourse"), about)
        except DomainError:  # a change has no cost without bounds
            return
        if why_not_written(self.problem, query, "smt2") is not None:
            return
        found = case.family.cheapest(case.referee, query.changes, query.claims, Budget())
        if found.point is None or found.unknown is not None:
            return
        box, least = query.changes.region, Fraction(found.lower_bound)
        nearest = recourse_query(case, Request(kind="recourse"), about, only=found.target)
        text = recourse_file(self.problem, nearest, "mps", self.encoding)
        yield Draft("recourse.mps", "recourse", text, box, optimum=least)
        if needs_integers(self.problem, query) or least < _CAP_MARGIN:
            return
        commands, cost = smt_commands(self.problem, self.writer, query)
        caps: dict[SatAnswer, Fraction] = {"sat": 1 + _CAP_MARGIN, "unsat": 1 - _CAP_MARGIN}
        for status, share in caps.items():
            capped = f"(assert (<= {cost} {number(float(least * share))}))"
            lines = [*self._preamble(case), f"(set-info :status {status})", *commands, capped]
            text = "\n".join([*lines, "(check-sat)", "(exit)", ""])
            yield Draft(f"recourse-{status}.smt2", "recourse", text, box, [status])

    def _wcnf(self, direction: Direction) -> tuple[Wcnf, Workspace] | None:
        """The MaxSAT formula, if the family has one, and the means to find its least cost."""
        if direction not in self._weighted:
            self._weighted[direction] = None
            if (formula := self.problem.body.wcnf(direction)) is not None:
                family = family_of(Problem(formula.cost_model()))
                self._weighted[direction] = formula, Workspace(family, "native")
        return self._weighted[direction]

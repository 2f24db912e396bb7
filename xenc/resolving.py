"""Lets the runner solve a stored record again, by reading its names and values."""

from contextlib import ExitStack

from xenc import tables
from xenc.model import Model
from xenc.rules import Names
from xenc_runner.session.engine import Engine
from xenc_runner.session.rows import Rows
from xenc_runner.verify import solving
from xenc_schemas.base import Value


class Resolver(solving.Resolver):
    def __init__(self, model: Model, solver: str, timeout: float | None, stack: ExitStack) -> None:
        def read_row(values: list[Value]) -> Rows:
            return tables.read_one(dict(zip(model.features, values, strict=True)), model.layout)

        engine = stack.enter_context(Engine(model.problem, solver))
        super().__init__(
            engine, read_row, Names(model.record.features, model.features).find, timeout
        )

"""Result files: JSON Lines, CSV and Parquet hold the same records, and each reads back whole."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from xenc.extras import optional
from xenc_encoder.files import new_file
from xenc_schemas import limits
from xenc_schemas.errors import TableError, UsageError, naming

SUFFIXES = (".jsonl", ".csv", ".parquet")
Lines = Callable[[], Iterable[bytes]]
_AS_JSON = b"xenc.json_columns"


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path}: the output's name must end in {', '.join(SUFFIXES)}")
    if path.suffix.lower() == ".parquet":
        optional("pyarrow", "tables")


def write(path: Path, lines: Lines) -> None:
    """`lines` gives the records as JSON each time that it is called; tables need two passes."""
    require_writable(path)
    with new_file(path) as staged, staged.open("wb") as file:
        if path.suffix.lower() == ".jsonl":
            file.writelines(line.rstrip(b"\n") + b"\n" for line in lines())
            return
        kinds: dict[str, set[str]] = defaultdict(set)
        for record in map(msgspec.json.decode, lines()):
            for key, value in record.items():
                kinds[key].update(_kinds(value))
        records = map(msgspec.json.decode, lines())
        (_write_csv if path.suffix.lower() == ".csv" else _write_parquet)(file, kinds, records)


def _kinds(value: Any) -> set[str]:
    if isinstance(value, list):
        return {f"list of {type(item).__name__}" for item in value if item is not None} | {"list"}
    return set() if value is None else {type(value).__name__}


def csv_cell(value: Any) -> str:
    """Plain text stands bare. All else is JSON, whose quotes keep a spreadsheet from running it."""
    if (
        isinstance(value, str)
        and value[:1].isalpha()
        and value.isprintable()
        and _parsed(value) == value
    ):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _parsed(cell: str) -> Any:
    try:
        return msgspec.json.decode(cell)
    except (msgspec.DecodeError, RecursionError):
        return cell


def _write_csv(file: Any, columns: Iterable[str], records: Iterable[dict[str, Any]]) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([csv_cell(record.get(column)) for column in columns] for record in records)
    text.detach()


def _write_parquet(
    file: Any, kinds: dict[str, set[str]], records: Iterator[dict[str, Any]]
) -> None:
    """A column whose values have one type gets it; any other holds JSON text."""
    arrow, parquet = optional("pyarrow", "tables"), optional("pyarrow.parquet", "tables")
    scalars = {
        "int": arrow.int64(),
        "float": arrow.float64(),
        "str": arrow.string(),
        "bool": arrow.bool_(),
    }
    types = {frozenset([name]): kind for name, kind in scalars.items()}
    types |= {
        frozenset(["list", f"list of {name}"]): arrow.list_(kind) for name, kind in scalars.items()
    }
    types[frozenset(["list"])] = arrow.list_(arrow.string())
    as_json = [column for column, own in kinds.items() if frozenset(own) not in types]
    fields = [(column, types.get(frozenset(own), arrow.string())) for column, own in kinds.items()]
    schema = arrow.schema(fields, metadata={_AS_JSON: json.dumps(as_json)})
    with parquet.ParquetWriter(file, schema) as writer:
        while chunk := list(islice(records, 8192)):
            for record in chunk:
                record.update(
                    {key: json.dumps(record[key]) for key in as_json if record.get(key) is not None}
                )
            writer.write_table(arrow.Table.from_pylist(chunk, schema))


def read(path: Path) -> Iterator[Any]:
    """Each record as plain data; for a line that is not JSON, the error."""
    with naming(path):
        try:
            with path.open("rb") as file:
                reader = {".csv": _read_csv, ".parquet": _read_parquet}.get(
                    path.suffix.lower(), _read_lines
                )
                yield from reader(file)
        except (OSError, ValueError, csv.Error) as cause:
            raise TableError(
                f"{getattr(cause, 'strerror', None) or cause}; check the file"
            ) from None


def _read_lines(file: Any) -> Iterator[Any]:
    for number, line in enumerate(iter(partial(file.readline, limits.RECORD_BYTES), b""), 1):
        if len(line) == limits.RECORD_BYTES:
            raise TableError(
                f"line {number} is over {limits.RECORD_BYTES:,} bytes, xenc's limit for a record"
            )
        try:
            if text := line.decode("utf-8-sig").strip():
                yield msgspec.json.decode(text)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as cause:
            yield TableError(f"line {number} is not a JSON record ({cause})")


def _read_csv(file: Any) -> Iterator[Any]:
    csv.field_size_limit(limits.RECORD_BYTES)
    for row in csv.DictReader(io.TextIOWrapper(file, encoding="utf-8-sig", newline="")):
        yield {key: _parsed(cell) for key, cell in row.items() if isinstance(cell, str) and cell}


def _read_parquet(file: Any) -> Iterator[Any]:
    table = optional("pyarrow.parquet", "tables").ParquetFile(file)
    as_json = json.loads((table.schema_arrow.metadata or {}).get(_AS_JSON, b"[]"))
    for batch in table.iter_batches():
        for row in batch.to_pylist():
            yield {
                key: _parsed(cell) if key in as_json else cell
                for key, cell in row.items()
                if cell is not None
            }


def records(source: Any) -> Iterator[Any]:
    """Plain data from a file, or from records or mappings in memory."""
    if isinstance(source, str | Path):
        return read(Path(source))
    if hasattr(source, "to_dict"):  # a pandas frame, in which an absent field is NaN
        rows = source.to_dict("records")
        source = [{key: own for key, own in row.items() if own == own} for row in rows]
    listed = [source] if isinstance(source, msgspec.Struct | dict) else source
    return (msgspec.to_builtins(record) for record in listed)

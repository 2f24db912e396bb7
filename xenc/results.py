"""Result files: JSON Lines, CSV and Parquet hold the same records, and each reads back whole."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from xenc.extras import optional
from xenc.tables import files, is_path
from xenc.tables.dialect import Dialect, is_undecoded
from xenc_encoder.files import new_file
from xenc_encoder.labels import is_missing, name_key
from xenc_schemas import limits
from xenc_schemas.errors import TableError, UsageError, naming

SUFFIXES = (".jsonl", ".csv", ".parquet")
Lines = Callable[[], Iterable[bytes]]
_FLAT = (
    "the flat output, which is for reading and lacks most of each record; "
    "give the records, saved as .jsonl, .csv or .parquet without `flat=`"
)
_AS_JSON = b"xenc.json_columns"
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+([eE][-+]?\d+)?")
#: Text that a spreadsheet would not run as a formula, and that cannot be taken for a JSON string.
_BARE_ID = re.compile(r'[^-+=@"\s].*|[-+]\d+')


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path}: the output's name must end in {', '.join(SUFFIXES)}")
    if path.suffix.lower() == ".parquet":
        optional("pyarrow", "tables")


def write(path: Path, lines: Lines) -> None:
    """`lines` gives the records as JSON each time that it is called; tables need two passes."""
    require_writable(path)
    suffix = path.suffix.lower()
    with new_file(path) as staged, staged.open("wb") as file:
        if suffix == ".jsonl":
            file.writelines(line.rstrip(b"\n") + b"\n" for line in lines())
            return
        types: dict[str, set[str]] = defaultdict(set)
        for record in map(msgspec.json.decode, lines()):
            for field, value in record.items():
                types[field].update(_type_names(value))
        if "id" in types:  # the column by which the file is joined to its table goes first
            types = {"id": types["id"]} | types
        records = map(msgspec.json.decode, lines())
        if suffix == ".csv":
            _write_csv(file, list(types), records)
        else:
            _write_parquet(file, types, records)


def _type_names(value: Any) -> set[str]:
    if value is None:
        return set()
    if isinstance(value, list):
        return {"list"} | {f"list of {_type_name(item)}" for item in value if item is not None}
    return {_type_name(value)}


def _type_name(value: Any) -> str:
    if type(value) is int and not -(2**63) <= value < 2**63:
        return "long int"  # for which Parquet has no type
    return type(value).__name__


def id_cell(value: Any) -> str:
    """An id stands as its table spelt it, so that the two can be joined, unless that is unsafe."""
    if isinstance(value, str) and _BARE_ID.fullmatch(value) and value.isprintable():
        return value
    return csv_cell(value)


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


def _write_csv(file: Any, columns: list[str], records: Iterable[dict[str, Any]]) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
    writer = csv.writer(text)
    writer.writerow(columns)
    spellers = [(column, id_cell if column == "id" else csv_cell) for column in columns]
    for record in records:
        writer.writerow([spell(record.get(column)) for column, spell in spellers])
    text.detach()


def _write_parquet(
    file: Any, types: dict[str, set[str]], records: Iterator[dict[str, Any]]
) -> None:
    """A column whose values have one type gets it; any other holds JSON text."""
    arrow, parquet = optional("pyarrow", "tables"), optional("pyarrow.parquet", "tables")
    scalars = {
        "int": arrow.int64(),
        "float": arrow.float64(),
        "str": arrow.string(),
        "bool": arrow.bool_(),
    }
    known = {frozenset(["list"]): arrow.list_(arrow.string())}
    for name, scalar in scalars.items():
        known[frozenset([name])] = scalar
        known[frozenset(["list", f"list of {name}"])] = arrow.list_(scalar)
    as_json = [column for column, own in types.items() if frozenset(own) not in known]
    fields = [(column, known.get(frozenset(own), arrow.string())) for column, own in types.items()]
    schema = arrow.schema(fields, metadata={_AS_JSON: json.dumps(as_json)})
    with parquet.ParquetWriter(file, schema) as writer:
        while chunk := list(islice(records, 8192)):
            for record in chunk:
                for column in as_json:
                    if record.get(column) is not None:
                        record[column] = json.dumps(record[column])
            writer.write_table(arrow.Table.from_pylist(chunk, schema))


def read(path: Path) -> Iterator[Any]:
    """Each record as plain data; for a line that is not JSON, the error."""
    with naming(path):
        if path.suffix.lower() == ".xlsx":
            raise TableError(f"a workbook holds only {_FLAT}")
        try:
            if path.suffix.lower() == ".csv":
                yield from map(_refuse_flat, _read_csv(path))
                return
            reader = _read_parquet if path.suffix.lower() == ".parquet" else _read_lines
            with path.open("rb") as file:
                yield from map(_refuse_flat, reader(file))
        except (OSError, ValueError) as cause:
            reason = getattr(cause, "strerror", None) or cause
            raise TableError(f"{reason}; check the file") from None


def _refuse_flat(record: Any) -> Any:
    """The record, unless it is a line of flat output, which has `reason_1` or a `note`."""
    if not isinstance(record, dict) or "features" in record:
        return record
    if "reason_1" in record or {"status", "note"} <= record.keys():
        raise TableError(f"it holds {_FLAT}")
    return record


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


class _RecordFields:
    """What marks the header of a file of records, for the table reader."""

    names = frozenset(("row", "version"))
    width = len(names)
    chunk_rows = 16  # a record with a certificate can be large

    def recognised(self, header: Sequence[str]) -> int:
        return len(self.names.intersection(map(name_key, header)))

    def implied_header(self, first_line: Sequence[str]) -> None:
        return None


def _read_csv(path: Path) -> Iterator[Any]:
    with files.opened(path, _RecordFields(), Dialect()) as sheet:
        fields = [name_key(name) for name in sheet.header]
        for chunk in sheet.chunks:
            rows = zip(*map(chunk.column, range(len(fields))), strict=True)
            for line, row in zip(chunk.lines, rows, strict=True):
                cells = {
                    field: str(cell)
                    for field, cell in zip(fields, row, strict=True)
                    if field and cell not in ("", None)
                }
                if any(map(is_undecoded, cells.values())):
                    raise TableError(f"line {line} is not UTF-8 text; save the file as CSV UTF-8")
                yield {field: _csv_value(field, cell) for field, cell in cells.items()}


def _csv_value(field: str, cell: str) -> Any:
    if field == "id" and not cell.startswith('"'):
        return cell
    if _DECIMAL_COMMA.fullmatch(cell):  # as a spreadsheet saves it; text like it would be in quotes
        return float(cell.replace(",", "."))
    return _parsed(cell)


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
    if is_path(source):
        return read(Path(source))
    if isinstance(source, msgspec.Struct | dict):
        source = [source]
    elif hasattr(source, "iloc"):
        source = _frame_records(source)
    return (msgspec.to_builtins(record, enc_hook=_plain) for record in source)


def _plain(value: Any) -> Any:
    """A numpy number or array as Python's, and anything else that no record holds as text."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)


def _frame_records(frame: Any) -> Iterator[dict[str, Any]]:
    """In a pandas frame an absent field is NaN, and a list may have become an array."""
    if frame.index.name == "id" and "id" not in frame.columns:
        frame = frame.reset_index()
    for row in frame.to_dict("records"):
        yield {
            field: value.tolist() if isinstance(value, np.ndarray) else value
            for field, value in row.items()
            if not is_missing(value)
        }

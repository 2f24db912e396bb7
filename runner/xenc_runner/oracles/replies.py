"""What SMT-LIB solvers print."""

import re
from collections.abc import Iterable, Iterator

from xenc_schemas.errors import SolverError

LONGEST = 2**26
_STRING = re.compile(r'"[^"]*"')
_TRUTH = re.compile(r"\(\s*\|?(\w+)\|?\s+(true|false)\s*\)")


def replies(lines: Iterable[str]) -> Iterator[str]:
    """Each word or balanced expression. An error is fatal: Z3 goes on without the assertion."""
    pending: list[str] = []
    depth = size = 0
    for line in lines:
        if re.match(r"\s*\(\s*error", line):
            raise SolverError(f"printed {line.strip():.200}")
        if not pending and (line.strip() in ("", "success") or line.lstrip().startswith(";")):
            continue
        bare = _STRING.sub("", line)
        pending.append(line)
        depth, size = depth + bare.count("(") - bare.count(")"), size + len(line)
        if size > LONGEST:
            raise SolverError("printed a reply without end")
        if depth <= 0:
            yield "".join(pending).strip()
            pending, depth, size = [], 0, 0
    if pending:
        raise SolverError("stopped in the middle of a reply")


def status(reply: str) -> str:
    if reply not in ("sat", "unsat", "unknown"):
        raise SolverError(f"printed {reply!r:.200}, not sat, unsat or unknown")
    return reply


def truths(reply: str, names: Iterable[str]) -> dict[str, bool]:
    """The values in a reply to `get-value`."""
    found = {name: value == "true" for name, value in _TRUTH.findall(reply)}
    for name in names:
        if name not in found:
            raise SolverError(f"gave no value for {name} in its reply {reply!r:.100}")
    return found

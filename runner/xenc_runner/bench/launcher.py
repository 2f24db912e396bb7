"""Runs one solver, and prints its exit status, seconds and peak memory.

A child inherits its parent's peak memory, so the parent has to be a small process such as this one.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from xenc_runner.oracles.processes import die_with_parent

MOST_OUTPUT = 2**28


def launch(folder: str, given: str, words: list[str]) -> None:
    die_with_parent(folder, 1)
    resource.setrlimit(resource.RLIMIT_FSIZE, (MOST_OUTPUT, MOST_OUTPUT))
    with (
        Path(given).open("rb") as text,
        Path(folder, "out").open("ab") as out,
        Path(folder, "err").open("wb") as err,
    ):
        started = time.monotonic()
        process = subprocess.Popen(words, stdin=text, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(os.waitstatus_to_exitcode(status), time.monotonic() - started, peak)


if __name__ == "__main__":
    launch(sys.argv[1], sys.argv[2], sys.argv[3:])

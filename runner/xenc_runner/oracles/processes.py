"""Process groups that end with their owner. Light enough to start before every solver run."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys


def start_group(
    module: str, arguments: list[str], folder: str, **options: object
) -> subprocess.Popen[bytes]:
    """Run one of xenc's modules in a new group, with `folder` for whatever it writes."""
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.Popen(  # type: ignore[call-overload,no-any-return]
        [sys.executable, "-P", "-m", module, folder, *arguments],
        stdin=subprocess.PIPE,
        env={**os.environ, "TMPDIR": folder, "PYTHONPATH": paths},
        start_new_session=True,
        **options,
    )


def kill_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def die_with_parent(folder: str, *inherited: int) -> None:
    """Kill this process group once standard input closes, even if a solver holds the GIL."""
    if os.fork() == 0:
        for descriptor in inherited:
            os.close(descriptor)
        os.read(0, 1)
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)

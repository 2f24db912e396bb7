import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from hypothesis import settings

from xenc.cli import cli

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
XENC = [sys.executable, "-m", "xenc"]

os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("thorough", deadline=None, database=None, max_examples=3000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def need(found, what):
    """An absent program fails in CI, and skips elsewhere."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def program(name):
    return need(shutil.which(name), name)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command line in a scratch folder that holds the examples."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def invoke(*words, status=0, stdin=None):
        result = CliRunner().invoke(cli, [*map(str, words)], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        if "--json" in words:
            return [json.loads(line) for line in result.stdout.splitlines()]
        return result.stderr if status == 2 else result.stdout

    return invoke


def fake_solver(fault, folder, *rest):
    words = [sys.executable, ROOT / "tests/fake_solver.py", fault, folder / "pids", *rest]
    return f"fake={shlex.join(map(str, words))}"


def eventually(condition, seconds=90):
    """Waits for something that another process does."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def gone(pids):
    alive = {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
    return alive.isdisjoint(map(int, pids))


def rendered(page, folder):
    """The page's document once Chromium has run its scripts."""
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    words = [
        program("chromium"),
        *flags.split(),
        f"--user-data-dir={folder}/browser",
        page.as_uri(),
    ]
    return subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout

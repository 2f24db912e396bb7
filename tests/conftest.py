import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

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
settings.load_profile("seeded")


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

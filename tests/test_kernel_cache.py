"""Kernels are compiled once for all models, and a cache that is of no use stops nothing."""

import gc
import os
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import xenc
from xenc_runner.families.trees.kernels import evaluation
from xenc_runner.families.trees.kernels.cache import KernelCache, saved_in
from xenc_runner.families.trees.kernels.compiling import entry

COUNT_KERNELS = """
import gc, importlib, pkgutil
import xenc_runner.families.trees as trees
from xenc.cli.precompiling import run_every_kernel
from xenc_runner.families.trees.kernels.compiling import _Entry
for module in pkgutil.walk_packages(trees.__path__, trees.__name__ + "."):
    importlib.import_module(module.name)
run_every_kernel()
print([own.__name__ for own in gc.get_objects() if type(own) is _Entry and not own.signatures])
"""


def located():
    """Runs a fresh copy of the smallest kernel, as a new process would."""
    locate, cells = entry(evaluation.locate.py_func), np.zeros((1, 1), dtype=np.int64)
    locate(np.array([-np.inf, 1.0, np.nan]), np.array([0, 3], np.uint32), np.array([[2.0]]), cells)
    assert cells.item() == 1
    return locate


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path / "xenc"


@pytest.mark.parametrize("damage", ["emptied", "cut short", "one byte changed"])
def test_a_damaged_file_is_compiled_again_and_replaced(folder, damage):
    located()
    (file,) = folder.iterdir()
    content = bytearray(file.read_bytes())
    if damage == "one byte changed":
        content[len(content) // 2] ^= 1
    else:
        del content[0 if damage == "emptied" else len(content) // 2 :]
    file.write_bytes(content)
    assert not located().stats.cache_hits
    assert located().stats.cache_hits


def test_a_folder_that_cannot_be_made_is_passed_over(folder):
    folder.write_text("a file stands where the folder should")
    assert saved_in(located()) is None


def test_precompile_says_where_the_kernels_are_and_leaves_none_out(run):
    assert "The compiled search is in" in run("precompile")
    words = [sys.executable, "-c", COUNT_KERNELS]
    left_out = subprocess.run(words, capture_output=True, text=True, check=True, env=os.environ)
    assert left_out.stdout.strip() == "[]"
    assert "Compiling" not in left_out.stderr


def test_no_model_or_table_makes_a_kernel_compile_again():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(60, 3))
    frozen = np.asfortranarray(numbers)
    frozen.flags.writeable = False
    classes = np.digitize(numbers.sum(axis=1), [-1, 1])
    fitted = [
        (RandomForestClassifier(5, random_state=0).fit(numbers, classes), {}),
        (RandomForestClassifier(5, random_state=0).fit(numbers, classes > 0), {}),
        (DecisionTreeClassifier(max_depth=1).fit(numbers, classes > 0), {}),
        (GradientBoostingRegressor(n_estimators=5).fit(numbers, classes), {"within": 0.1}),
    ]
    for estimator, options in fitted:
        explainer = xenc.Explainer(estimator)
        for table in (numbers[:1], frozen[:4], frozen, numbers[::20], pd.DataFrame(numbers[:3])):
            for kind in ("abductive", "inflated", "contrastive"):
                explainer.explain_many(table, kind=kind, jobs=1, **options)
    dispatchers = [own for own in gc.get_objects() if type(own) is type(evaluation.locate)]
    counts = {len(own.signatures) for own in dispatchers if isinstance(own._cache, KernelCache)}
    assert max(counts) == 1

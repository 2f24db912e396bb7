"""The command line prints Python's keywords as flags, and leaves users' text alone."""

from pathlib import Path

import pytest

from xenc.cli import cli
from xenc.cli.flags import with_flags


@pytest.mark.parametrize(
    ("message", "printed"),
    [
        ("the model's rows' `within=` or `tau=`", "the model's rows' --within or --tau"),
        ('needs `kind="contrastive"`', "needs --kind contrastive"),
        ('`decimal="."` or `decimal=","`', "--decimal . or --decimal ,"),
        ("`mct=False`, `certify=True`", "--no-mct, --certify"),
        ("use `reject=(T, T)`, `jobs=1`", "use --reject T,T, --jobs 1"),
        ('`formats=["smt2", "mps"]`', "--format smt2,mps"),
        ("refit with `ensemble=False`; see `xenc solvers`", None),
        ("'`tau=`' is not a feature", None),
        (
            '"it\'s `tau=`" is not a feature; try `tau=`',
            '"it\'s `tau=`" is not a feature; try --tau',
        ),
    ],
)
def test_keywords_become_flags(message, printed):
    assert with_flags(message, cli.commands.values()) == (printed or message)


def test_a_path_or_a_cell_that_looks_like_a_keyword_is_printed_as_it_is(run):
    header = Path("rows.csv").read_text().splitlines()[0]
    Path("`tau=`.csv").write_text(f"{header}\n`alpha=`{',1' * header.count(',')}\n")
    message = run("predict", "model.json", "./`tau=`.csv", status=2)
    assert "`tau=`.csv" in message
    assert "'`alpha=`'" in message

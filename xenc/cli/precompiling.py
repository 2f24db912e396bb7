"""`xenc precompile`: runs every kernel once on a tiny model, which compiles it for all models."""

import itertools

import click
import numpy as np

import xenc
from xenc_schemas.model import Decision, Ensemble, Feature, ModelRecord, Test


def _tiny_model() -> xenc.Model:
    """Two stumps. Their sum is positive only where both features are 1 or more."""
    body = Ensemble(
        bias=[0.0],
        arithmetic="float64",
        tests=[Test(feature=0, right=[1, 2]), Test(feature=1, right=[1, 2])],
        roots=[0, 1],
        outputs=[0, 0],
        splits=[0, 1],
        left=[-1, -3],
        right=[-2, -4],
        leaves=[-2.0, 1.0, -2.0, 1.0],
    )
    record = ModelRecord(
        format="xenc-model",
        version=1,
        source="xenc",
        features=[Feature("a", cuts=[1.0]), Feature("b", cuts=[1.0])],
        decision=Decision("binary", classes=[0, 1]),
        importance=[1.0, 1.0],
        body=body,
    )
    return xenc.Model(record)


def run_every_kernel() -> None:
    rows = np.array(list(itertools.product([0.0, 2.0], repeat=2)))
    explainer = xenc.Explainer(xenc.load(_tiny_model(), data=rows))
    explainer.explain(rows[-1], kind="inflated")
    explainer.explain(rows[-1], kind="contrastive")
    explainer.explain(rows[-1], kind="recourse")
    explainer.explain(rows[-1], kind="principal", reference=rows)


@click.command()
def precompile() -> None:
    """Compile the built-in search now, so that no later run has to wait for it.

    \b
    Example:
      xenc precompile
    """
    from xenc_runner.families.compiled import compiled_folder

    run_every_kernel()
    click.echo(f"The compiled search is in {compiled_folder()}")

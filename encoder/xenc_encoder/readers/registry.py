"""Every reader. To add one, write its two functions and list them here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from xenc_encoder.readers import (
    catboost,
    lightgbm,
    sklearn_histogram,
    sklearn_linear,
    sklearn_trees,
    stored,
    xgboost,
)
from xenc_encoder.readers.reading import Context, Reading


class Reader(NamedTuple):
    """Both functions take a `ModelFile`, or a live estimator outside any wrapper or pipeline.

    A reader that `takes_options` applies `rounds` and `missing` itself.
    """

    recognises: Callable[[Any], bool]
    read: Callable[[Any, Context], Reading]
    takes_options: bool = False


READERS = (
    Reader(lightgbm.recognises, lightgbm.read),  # first, because its file is not JSON
    Reader(xgboost.recognises, xgboost.read, takes_options=True),
    Reader(catboost.recognises, catboost.read),
    Reader(stored.recognises, stored.read),
    Reader(sklearn_trees.recognises, sklearn_trees.read),
    Reader(sklearn_histogram.recognises, sklearn_histogram.read),
    Reader(sklearn_linear.recognises, sklearn_linear.read),
)

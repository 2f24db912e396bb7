"""Libraries that only some features need."""

import importlib
from typing import Any

from xenc_schemas.errors import UsageError


def optional(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise UsageError(
            f"this needs {package}; install it, or xenc with its [{extra}] extra"
        ) from None

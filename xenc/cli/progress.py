"""The progress bar, which shows only on a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_BAR_AFTER_SECONDS = 1.0


@contextmanager
def progress(total: int | None) -> Iterator[Callable[..., None]]:
    """Yields a function that takes the count done. A bar shows once the work has proved long."""
    state: dict[str, Any] = {"completed": 0, "total": total}
    bars: list[Any] = []

    def update(done: int, total: int | None = total) -> None:
        state.update(completed=done, total=total)
        for bar in bars:
            bar.update(bar.task_ids[0], **state)

    def show() -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        bar = Progress(
            *columns,
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        bar.add_task("", **state)
        bars.append(stack.enter_context(bar))

    timer = threading.Timer(_BAR_AFTER_SECONDS, show)
    with ExitStack() as stack:
        if sys.stderr.isatty():
            timer.start()
        try:
            yield update
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()

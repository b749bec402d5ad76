"""A progress bar on standard error, only where a person is watching."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(activity: str, total: int | None, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done. The bar goes away at the end."""
    if not shown or not sys.stderr.isatty():
        yield lambda amount: None
        return

    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, color_system=None if os.environ.get("NO_COLOR") else "auto")
    with Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as progress:
        task = progress.add_task(activity, total=total)
        yield lambda amount: progress.advance(task, amount)

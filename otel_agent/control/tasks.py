"""Telling asyncio from other event loops, such as Trio's."""

import asyncio


def in_asyncio_task() -> bool:
    try:
        return asyncio.current_task() is not None
    except RuntimeError:
        return False

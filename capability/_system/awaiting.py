"""Blocking work as an event loop awaits it. Cancelling the task stops the work at its next checkpoint."""

import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextvars import copy_context
from typing import TypeVar

from capability._system.watch import watching

T = TypeVar("T")


async def off_loop(work: Callable[[], T]) -> T:
    """Do one piece of work in a thread."""
    import asyncio

    cancel = threading.Event()
    try:
        with watching(cancel=cancel):
            return await asyncio.to_thread(work)
    except asyncio.CancelledError:
        cancel.set()
        raise


async def each_off_loop(items: Generator[T]) -> AsyncGenerator[T]:
    """Take each item of a generator in a thread, and close it there when the caller stops."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop, cancel = asyncio.get_running_loop(), threading.Event()
    with watching(cancel=cancel):
        context = copy_context()
    thread = ThreadPoolExecutor(1)  # so that closing waits for the step under way
    try:
        while (item := await loop.run_in_executor(thread, context.run, lambda: next(items, None))) is not None:
            yield item
    except asyncio.CancelledError:
        cancel.set()
        raise
    finally:
        closed = loop.run_in_executor(thread, context.run, items.close)
        thread.shutdown(wait=False)
        await asyncio.shield(closed)

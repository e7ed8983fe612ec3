"""Work that is too long for the event loop, on threads that skip it if its client has gone."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse

_CLIENT_CLOSED = 499  # No one receives it; this is what nginx logs.


class Queue:
    """Threads that answer requests in order. Each holds `guard` while it uses the model."""

    def __init__(self, threads: int, guard: AbstractContextManager[Any]) -> None:
        self._pool, self._guard = ThreadPoolExecutor(threads), guard

    async def answer(self, request: Request, work: Callable[[], Any]) -> Response:
        """Return work() as JSON. The request's body must have been read, so that only a disconnection can follow."""
        answered = asyncio.wrap_future(self._pool.submit(self._run, work))
        disconnected: asyncio.Future[Any] = asyncio.ensure_future(_disconnection(request))
        try:
            await asyncio.wait([answered, disconnected], return_when=asyncio.FIRST_COMPLETED)
            return answered.result() if answered.done() else Response(status_code=_CLIENT_CLOSED)
        finally:
            answered.cancel()
            disconnected.cancel()

    def _run(self, work: Callable[[], Any]) -> Response:
        with self._guard:
            found = work()
        return JSONResponse(found)


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        await asyncio.sleep(0)

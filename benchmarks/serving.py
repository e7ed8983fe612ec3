"""A bounded load on loopback: /predict against an endpoint of the same server that does nothing."""

import asyncio
import json
import re
import socket
import time
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from multiprocessing import get_context

import maxent
from benchmarks.harness import Heat, corpus, race

CONNECTIONS = 32
SECONDS = 30.0
# The two endpoints take turns, so that a change in the machine's speed falls on both.
TURNS = 6


def _serve(model: maxent.Model, listener: socket.socket) -> None:
    from fastapi import Response

    from maxent.serve import create_app
    from maxent.serve.listening import serve_until_stopped

    async def empty() -> Response:
        return Response()

    app = create_app(model)
    app.add_api_route("/empty", empty, methods=["POST"])
    # Routes are tried in order, and the empty one should not pay for those before it.
    app.router.routes.insert(0, app.router.routes.pop())
    serve_until_stopped(app, listener)


def _request(path: str, text: str) -> bytes:
    body = json.dumps({"text": text})
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


async def _load(port: int, requests: Sequence[bytes], seconds: float) -> Counter[str]:
    """How many requests were answered and how many failed. A general HTTP client would be slower than the server."""
    counts, waiting, end = Counter[str](), cycle(requests), time.perf_counter() + seconds

    async def connection() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while True:
            writer.write(next(waiting))
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            counts["answered" if head.startswith(b"HTTP/1.1 200") else "failed"] += 1
            if time.perf_counter() > end:
                return writer.close()

    bounded = (asyncio.wait_for(connection(), seconds + 60) for _ in range(CONNECTIONS))
    counts["failed"] += sum(ending is not None for ending in await asyncio.gather(*bounded, return_exceptions=True))
    return counts


@race("serve", f"HTTP requests on {CONNECTIONS} connections", "an empty endpoint", 0.7, "banking77", unit="ms")
def serve(name: str) -> Heat:
    from maxent.serve.listening import bound_socket

    model, texts = maxent.train(*corpus(name), l2=0.1), corpus(name, "test")[0]
    requests = {path: [_request(path, text) for text in texts] for path in ("/empty", "/predict")}
    counts = {path: Counter[str]() for path in requests}
    with bound_socket("127.0.0.1", 0) as listener:
        listener.listen()
        port, server = listener.getsockname()[1], get_context("fork").Process(target=_serve, args=(model, listener))
        server.start()
        try:
            asyncio.run(_load(port, requests["/predict"], 0))
            for path in [*requests] * TURNS:
                counts[path] += asyncio.run(_load(port, requests[path], SECONDS / TURNS))
        finally:
            server.terminate()
            server.join()
    empty, ours = (max(counts[path]["answered"], 1) / SECONDS for path in requests)
    failed = sum(each["failed"] for each in counts.values())
    return Heat(name, 1000 / empty, 1000 / ours, f"{ours:,.0f} requests a second, {failed} failed", fair=not failed)

"""The routes, and the threads on which their longer work runs."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from importlib.resources import files
from threading import Lock
from time import perf_counter
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.middleware.trustedhost import TrustedHostMiddleware

import maxent
from maxent import limits
from maxent._util.threads import thread_count
from maxent.errors import MaxentError, clipped
from maxent.model.model import Model
from maxent.serve.answers import Responder
from maxent.serve.messages import BatchRequest, BatchResponse, Body, JsonDocument, PredictionResponse, Refusal
from maxent.serve.metrics import Metrics

_UNPROCESSABLE = 422
_CLIENT_CLOSED = 499  # No one receives it; this is what nginx logs.
LOCAL_HOSTS = ("localhost", "127.0.0.1", "[::1]")
# Classifying this much takes less time than handing it to another thread.
_INLINE_BYTES = 2**13
_POLICY = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:"
_QUERIES = {
    "top": {"description": "List this many labels or features.", "schema": {"type": "integer", "minimum": 1}},
    "label": {"description": "Explain this label, not the most probable.", "schema": {"type": "string"}},
}


class Queue:
    """A pool of threads that answer requests in order. Each holds `guard` while it uses the model."""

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


class _Route(APIRoute):
    """A route that counts its requests.

    An endpoint that takes the request alone is called directly: FastAPI's injection takes longer than the model.
    """

    def get_route_handler(self) -> Callable[[Request], Any]:
        handler = self.endpoint if self.dependant.request_param_name else super().get_route_handler()

        async def counted(request: Request) -> Response:
            began, code = perf_counter(), 500
            try:
                response: Response = await handler(request)
                code = response.status_code
                return response
            except (HTTPException, MaxentError) as refusal:
                code = getattr(refusal, "status_code", _UNPROCESSABLE)
                raise
            finally:
                request.app.state.metrics.count_request(self.path, code, perf_counter() - began)

        return counted


def create_app(
    model: Model,
    *,
    max_body: int = limits.REQUEST_BYTES,
    max_batch: int = limits.REQUEST_DOCUMENTS,
    max_explain: int = limits.EXPLAINED_CHARACTERS,
    hosts: Sequence[str] | None = LOCAL_HOSTS,
) -> FastAPI:
    """Make an ASGI application for a model, which is warm by the time it is returned.

    `hosts` are the Host headers that it answers, or None for any. Checking them keeps a web page on another site from
    reaching a local server by pointing its own name at this machine.
    """
    Responder(model).warm_up()
    metrics = Metrics(model.digest)
    answers = Responder(model, metrics.count_answers)
    # The documentation pages that FastAPI offers fetch their scripts from another site.
    app = FastAPI(title="maxent", version=maxent.__version__, docs_url=None, redoc_url=None)
    app.router.route_class, app.state.metrics = _Route, metrics
    if hosts is not None:
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    app.add_exception_handler(MaxentError, lambda _, error: JSONResponse({"detail": str(error)}, _UNPROCESSABLE))
    _add_predictions(app, answers, max_body, max_batch, max_explain)
    _add_page(app)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded and warm."""
        return {"status": "ok"}

    @app.get("/model")
    async def description() -> dict[str, Any]:
        """The labels, the columns that a document needs, the file's digest, and the limits on a request."""
        return answers.describe() | {"max_body": max_body, "max_batch": max_batch, "max_explain": max_explain}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def exposition() -> Response:
        """Counts of requests, statuses and labels, and the time to answer, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _add_predictions(app: FastAPI, answers: Responder, max_body: int, max_batch: int, max_explain: int) -> None:
    one = Body[JsonDocument](JsonDocument, {"text": "My card was declined"})
    many = Body[BatchRequest](BatchRequest, {"documents": ["My card was declined", {"text": "Where is my parcel?"}]})
    # Users' functions may be slow, and need not be safe on several threads.
    has_plugins = bool(answers.model.classifier.features.plugins)
    guard = Lock() if has_plugins else nullcontext()
    predictions = Queue(1 if has_plugins else max(thread_count(answers.model.threads), 2), guard)
    # Explaining is slow and holds the GIL, so more threads would gain nothing, and no prediction queues behind it.
    explanations = Queue(1, guard)

    @app.post("/predict", **_documented(one, PredictionResponse, "top"))
    async def predict(request: Request) -> Response:
        """The label of one document: an object with `text`, and any other columns that the model reads."""
        top, (document, size) = _top(request, "top"), await one.read(request, max_body)
        if has_plugins or size > _INLINE_BYTES or top:
            return await predictions.answer(request, lambda: answers.predict(document, top))
        return JSONResponse(answers.predict(document, top))

    @app.post("/predict/batch", **_documented(many, BatchResponse, "top"))
    async def predict_batch(request: Request) -> Response:
        """A prediction for each document, in order. A document is a string or an object."""
        top, (batch, _) = _top(request, "top"), await many.read(request, max_body)
        if len(batch.documents) > max_batch:
            raise HTTPException(413, f"There are more than the limit of {max_batch:,} documents. Send fewer at a time.")
        return await predictions.answer(request, lambda: {"predictions": answers.predict_batch(batch.documents, top)})

    @app.post("/explain", **_documented(one, dict[str, Any], "top", "label"))
    async def explain(request: Request) -> Response:
        """Each word's and feature's share of the log-odds against the runner-up, and the text to highlight."""
        top, (document, _) = _top(request, "top", "label"), await one.read(request, max_body)
        if answers.is_longer(document, max_explain):
            raise HTTPException(
                413, f"The text is over the limit of {max_explain:,} characters for an explanation. Send a part of it."
            )
        return await explanations.answer(
            request, lambda: answers.explain(document, request.query_params.get("label"), top)
        )


def _add_page(app: FastAPI) -> None:
    html, script = (files(__package__).joinpath(name).read_bytes() for name in ("page.html", "page.js"))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": _POLICY})

    @app.get("/page.js", include_in_schema=False)
    async def page_script() -> Response:
        return Response(script, media_type="text/javascript")


def _documented(body: Body[Any], answer: Any, *queries: str) -> dict[str, Any]:
    parameters = [{"name": name, "in": "query", **_QUERIES[name]} for name in queries]
    return {
        "responses": {200: {"model": answer}, "4XX": {"model": Refusal}},
        "openapi_extra": body.openapi | {"parameters": parameters},
    }


def _top(request: Request, *allowed: str) -> int | None:
    """Return the parameter `top`, from a query that may have only these parameters."""
    if not request.scope["query_string"]:
        return None
    for name in request.query_params.keys() - set(allowed):
        raise MaxentError(f"There is no query parameter '{clipped(name)}'. Choose from: {', '.join(allowed)}.")
    top = request.query_params.get("top")
    if top is not None and not (top.isdecimal() and len(top) < 10 and int(top)):
        raise MaxentError(f"top is '{clipped(top)}', but must be a whole number from 1.")
    return None if top is None else int(top)

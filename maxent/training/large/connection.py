"""Reaching a Dask cluster: its client, its workers, and sending it a task."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Any

from maxent._util.extras import require
from maxent.errors import MaxentError, SettingError

SECONDS_TO_CONNECT = 10
_clients: dict[str, Any] = {}
_connecting = Lock()


def client_for(scheduler: Any) -> Any:
    """Return a Dask client. `scheduler` is an address, or a client already."""
    if isinstance(scheduler, str):
        return _connected(scheduler)
    if not isinstance(scheduler, require("distributed", "dask").Client):
        raise SettingError("scheduler must be an address such as tcp://host:8786, or a Dask client.", ("scheduler",))
    return scheduler


def _connected(address: str) -> Any:
    """One client serves an address for as long as it works. It closes itself when its scheduler stays away."""
    with _connecting:
        if address in _clients:
            with suppress(MaxentError):
                live_workers(_clients[address])
                return _clients[address]
            _clients.pop(address).close()
        try:
            client = require("distributed", "dask").Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SettingError(f"cannot reach a Dask scheduler at {address}: {error}", ("scheduler",)) from None
        _clients[address] = client
        return client


def lost_scheduler() -> MaxentError:
    """Make the error for a scheduler that has stopped or restarted."""
    return MaxentError(
        "The connection to the Dask scheduler was lost, and the work with it. Check that the scheduler is running, "
        "and train again, with a new client if you gave one."
    )


def live_workers(client: Any) -> dict[str, dict[str, Any]]:
    """Return the scheduler's description of each worker that is not starting or closing, in order of address."""
    if client.status == "running":
        with suppress(OSError):
            # `scheduler_info` lists only five workers in some versions, and may be out of date in all.
            workers = client.sync(client.scheduler.identity)["workers"]
            return {at: workers[at] for at in sorted(workers) if workers[at]["status"] in ("running", "paused")}
    raise lost_scheduler()


def submit(client: Any, worker: str | None, function: Callable[..., Any], *args: Any) -> Any:
    """Start a task on this worker, or on any if it is None, and return its future."""
    if client.status != "running":
        raise lost_scheduler()
    # Documents and weights travel in the tasks, and not by scatter, so that a lost worker's share can be redone.
    with require("dask", "dask").config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.submit(function, *args, key=f"maxent-{uuid.uuid4().hex}", workers=worker and [worker])

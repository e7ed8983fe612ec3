"""Reaching a Dask cluster's workers, and making a share of a corpus again when its worker has gone.

Dask cannot be left to do this: a task that prefers a worker waits for ever if it was due while there was none.
"""

import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from threading import Lock
from typing import Any

from maxent._util.extras import require
from maxent._util.threads import repeating
from maxent.errors import MaxentError, SettingError

SECONDS_TO_CONNECT = 10
_clients: dict[str, Any] = {}
_connecting = Lock()
_SECONDS_BETWEEN_CHECKS = 0.5
_SECONDS_TO_RECOVER = 60
_MOST_RETRIES = 3
_MEMORY_ADVICE = "Give each worker more memory or fewer threads, or use fewer features. Its log may say more."


def client_for(scheduler: Any) -> Any:
    """Return a Dask client. `scheduler` is an address, or a client already."""
    if isinstance(scheduler, str):
        return _connected(scheduler)
    if not isinstance(scheduler, require("distributed", "dask").Client):
        raise SettingError("scheduler must be an address such as tcp://host:8786, or a Dask client.", ("scheduler",))
    return scheduler


def _connected(address: str) -> Any:
    """Return the one client that serves an address while it works. It closes itself when its scheduler stays away."""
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


def workers_of(client: Any, seconds: float = SECONDS_TO_CONNECT) -> list[str]:
    """Return the workers' addresses, waiting this long for there to be one."""
    deadline = time.monotonic() + seconds
    while not (workers := live_workers(client)):
        if time.monotonic() > deadline:
            raise MaxentError("The Dask cluster has no workers. Start some, with: dask worker ADDRESS")
        time.sleep(0.1)
    return list(workers)


class Part:
    """One share's shards at some stage, and how to make them on any worker."""

    def __init__(self, start: Callable[[str], Any], worker: str) -> None:
        self._start, self._lock = start, Lock()
        self._worker, self._future = worker, start(worker)

    def on(self, worker: str) -> Any:
        """Return the future of the part on this worker, starting to make it if it was on another."""
        with self._lock:
            if self._future.cancelled():
                raise lost_scheduler()
            if worker != self._worker:
                self._worker, self._future = worker, self._start(worker)
            return self._future


class Assignment:
    """The worker of each share. All the parts that come from one share are on its worker."""

    def __init__(self, client: Any, shares: int) -> None:
        workers = workers_of(client)
        self.client, self.workers = client, [workers[share % len(workers)] for share in range(shares)]
        self._lock = Lock()

    def gather(self, start: Callable[[list[str], bool], list[Any]]) -> list[Any]:
        """Return the results of the futures start(workers, is_retry), starting again whenever a worker is lost."""
        killed, losses = require("distributed", "dask").KilledWorker, Counter[int]()
        while True:
            workers = list(self.workers)
            try:
                return self._watched(start(workers, bool(losses)), workers)
            except (CancelledError, OSError, killed) as error:
                self._reassign()
                # Counted for each share, since a large cluster may lose many workers during one long call.
                moved = [share for share, old in enumerate(workers) if old != self.workers[share]]
                losses.update(moved or range(len(workers)))
                if max(losses.values()) > _MOST_RETRIES:
                    reason = "its worker died" if isinstance(error, CancelledError | killed) else error
                    raise MaxentError(
                        f"A task on the Dask cluster failed {_MOST_RETRIES + 1} times: {reason}. {_MEMORY_ADVICE}"
                    ) from error

    def _watched(self, futures: list[Any], workers: list[str]) -> list[Any]:
        """Wait for the futures, and cancel them if one of their workers has gone, or stays paused and idle."""
        last_active, stuck = dict.fromkeys(workers, time.monotonic()), list[str]()

        def check() -> None:
            with suppress(MaxentError, OSError):  # The client cancels them itself when it loses the scheduler.
                live, now = live_workers(self.client), time.monotonic()
                last_active.update((at, now) for at in last_active.keys() & live if not _is_stalled(live[at]))
                stuck.extend(at for at in last_active.keys() & live if now - last_active[at] > _SECONDS_TO_RECOVER)
                if stuck or last_active.keys() - live:
                    self.client.cancel(futures)

        try:
            with repeating(check, _SECONDS_BETWEEN_CHECKS):
                return list(self.client.gather(futures, direct=True))
        except CancelledError:
            if stuck:
                raise MaxentError(
                    f"The Dask worker {stuck[0]} is paused for lack of memory. {_MEMORY_ADVICE}"
                ) from None
            raise

    def _reassign(self) -> None:
        """Give each share whose worker has gone to the worker that has fewest."""
        with self._lock:
            live = workers_of(self.client, _SECONDS_TO_RECOVER)
            for share, worker in enumerate(self.workers):
                if worker not in live:
                    self.workers[share] = min(live, key=self.workers.count)


def _is_stalled(worker: dict[str, Any]) -> bool:
    return worker["status"] == "paused" and not worker["metrics"].get("task_counts", {}).get("executing")

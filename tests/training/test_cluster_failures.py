"""A cluster that is short of memory, or loses its workers or its scheduler, finishes or says why it cannot."""

import os
import signal
import socket
import sys
import time

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, get_worker
from training.corpora import topical

import maxent
from maxent._util.spill import spilled
from maxent.storage.dask import recovery
from maxent.storage.dask.cluster import ClusterShards
from maxent.storage.dask.recovery import client_for
from maxent.storage.shards import LocalShards

MIB = 2**20
ONE_WORKER = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "protocol": "tcp"}
ONE_WORKER |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}, "silence_logs": 50}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(processes=True, memory_limit=600 * MIB, **ONE_WORKER) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=60)
        yield client


def numbers(client):
    return ClusterShards.made_by(client, LocalShards, [[1, 2, 3]])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count mapped files in their own ways")
def test_a_worker_holds_more_shards_than_its_memory_limit(client):
    before = client.run(os.getpid)
    shards = ClusterShards.made_by(client, LocalShards, [[1] * 24])
    on_disk = shards.map(lambda value: spilled(np.full(32 * MIB, value, np.uint8))[0])
    assert [on_disk.map_reduce(np.count_nonzero) for _ in range(2)] == [24 * 32 * MIB] * 2
    resident = on_disk.gather(lambda array: array.all() and psutil.Process().memory_info().rss)
    assert max(resident) < 0.8 * 600 * MIB
    assert client.run(os.getpid) == before


def test_a_part_goes_when_nothing_refers_to_it(client):
    shards = numbers(client)
    assert shards.map(lambda number: 2 * number).map_reduce(int) == 12
    for _ in range(1000):
        if (held := shards.map_reduce(lambda _: len(get_worker().plugins["maxent"]), combine=max)) == 1:
            break
    assert held == 1


def test_work_goes_on_when_the_only_worker_restarts(client, tmp_path):
    def dying_once(number):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    doubled = numbers(client).map(lambda number: 2 * number)
    assert doubled.map_reduce(dying_once) == 12
    os.kill(*client.run(os.getpid).values(), signal.SIGKILL)
    assert list(doubled.gather(int)) == [2, 4, 6]


def test_a_task_that_always_kills_its_worker_is_given_up(client, monkeypatch):
    monkeypatch.setattr(recovery, "_MOST_RETRIES", 1)
    with pytest.raises(maxent.MaxentError, match=r"its worker died.*more memory"):
        numbers(client).map_reduce(lambda _: os.kill(os.getpid(), signal.SIGKILL))


def test_a_worker_that_stays_paused_is_reported(client, monkeypatch):
    def pause_above(share, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = share

    shards = numbers(client)
    monkeypatch.setattr(recovery, "_SECONDS_TO_RECOVER", 0)
    client.run(pause_above, 0.01)
    while "running" in client.run(lambda dask_worker: dask_worker.status.name).values():
        time.sleep(0.01)
    with pytest.raises(maxent.MaxentError, match="paused for lack of memory"):
        list(shards.gather(int))
    client.run(pause_above, 0.8)


def test_losing_every_worker_for_good_is_an_error(monkeypatch):
    monkeypatch.setattr(recovery, "_SECONDS_TO_RECOVER", 0)
    with LocalCluster(processes=False, **ONE_WORKER) as cluster, Client(cluster, set_as_default=False) as client:
        shards = numbers(client)
        cluster.sync(cluster.workers[0].close)
        with pytest.raises(maxent.MaxentError, match="no workers"):
            list(shards.gather(int))


def test_an_address_works_again_after_its_scheduler_restarts():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, options = f"tcp://127.0.0.1:{port}", {"processes": False, "scheduler_port": port}
    with LocalCluster(**options, **ONE_WORKER):
        shards = numbers(client_for(address))
    with LocalCluster(**options, **ONE_WORKER):
        with pytest.raises(maxent.MaxentError, match="scheduler was lost"):
            shards.map_reduce(int)
        client_for(address).close()  # As it does by itself when the scheduler is away for ten seconds.
        model = maxent.train(*topical(100), features=["words"], l2=1, scheduler=address)
        client_for(address).close()
    assert model.training.status == "converged"

import asyncio
import hashlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import httpx2
import pytest
from fastapi.testclient import TestClient

import maxent
from maxent.serve import create_app
from maxent.serve.answers import Responder

CARD, PARCEL = "my card was charged twice", "the courier lost my parcel"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def corpus():
    return maxent.read_corpus(Path(__file__).parents[1] / "corpora" / "support.csv")


@pytest.fixture(scope="module")
def model(corpus):
    return maxent.train(corpus.texts, [MARKUP if label == "sales" else label for label in corpus.labels], l2=0.1)


def client_for(model, **limits):
    return TestClient(create_app(model, **limits), base_url="http://localhost")


@pytest.fixture(scope="module")
def client(model):
    return client_for(model, max_body=20_000, max_batch=3)


@pytest.fixture(scope="module")
def address(model, tmp_path_factory):
    """Of the real command, which must also end quietly on Ctrl-C."""
    path = tmp_path_factory.mktemp("served") / "model.maxent"
    model.save(path)
    command = [sys.executable, "-m", "maxent", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stderr.readline())[0]
            server.send_signal(signal.SIGINT)
            assert (server.wait(20), server.stderr.read()) == (0, "")
        finally:
            server.kill()


@pytest.mark.parametrize("text", [CARD, "", "zzzq", "很好 👍", "refund " * 2000], ids=range(5))
def test_one_prediction_is_the_models(client, model, text):
    assert client.post("/predict", json={"text": text}).json() == pytest.approx(model.classify(text)._asdict())


def test_a_batch_keeps_its_order(client, model):
    documents = [CARD, {"text": PARCEL, "id": 7}, ""]
    answers = client.post("/predict/batch?top=2", json={"documents": documents}).json()["predictions"]
    assert [each["label"] for each in answers] == model.predict([CARD, PARCEL, ""])
    assert [each["status"] for each in answers] == ["ok", "ok", "no_evidence"]
    expected = sorted(model.predict_proba([PARCEL])[0], reverse=True)[:2]
    assert [each["probability"] for each in answers[1]["top"]] == pytest.approx(expected)
    assert client.post("/predict/batch", json={"documents": []}).json() == {"predictions": []}


def test_an_explanation_adds_up_and_covers_the_text(client):
    answer = client.post("/explain?label=delivery", json={"text": CARD}).json()
    assert (answer["label"], answer["runner_up"]) == ("delivery", "billing")
    assert sum(each["contribution"] for each in answer["contributions"]) == pytest.approx(answer["log_odds"], abs=1e-4)
    assert "".join(piece for piece, _ in answer["highlights"]) == CARD


@pytest.mark.parametrize(
    ("path", "body", "status", "reason"),
    [
        ("/predict", b"", 400, "Invalid JSON"),
        ("/predict", b'{"text": "\xff"}', 400, "Invalid JSON"),
        ("/predict", b'{"text": "\\ud800"}', 400, "Invalid JSON"),
        ("/predict", b"[" * 5000, 400, "Invalid JSON"),
        ("/predict", b'["a"]', 422, "object"),
        ("/predict", b'{"txet": "a"}', 422, "reads text"),
        ("/predict", b'{"text": ["a", "b"]}', 422, "/predict/batch"),
        ("/predict", b'{"text": "a", "size": NaN}', 422, "size"),
        ("/predict", b'{"text": "%s"}' % (b"a" * 20_000), 413, "20,000 bytes"),
        ("/predict?top=0", b'{"text": "a"}', 422, "top"),
        ("/predict?tpo=1", b'{"text": "a"}', 422, "Choose from: top"),
        ("/predict/batch", b'{"documents": "a"}', 422, "documents"),
        ("/predict/batch", b'{"texts": ["a"]}', 422, '{"documents":'),
        ("/predict/batch", b'{"documents": ["a", {}]}', 422, "documents.1"),
        ("/predict/batch", b'{"documents": ["a", "b", "c", "d"]}', 413, "3 documents"),
        ("/explain?label=biling", b'{"text": "a"}', 422, "'billing'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_gets_a_reason(client, path, body, status, reason):
    answer = client.post(path, content=body)
    assert answer.status_code == status
    assert reason in answer.json()["detail"]


def test_a_text_too_long_to_explain_is_refused_and_can_still_be_classified(model):
    client = client_for(model)
    assert client.post("/explain", json={"text": "z" * 50_000, "unread": "z" * 100}).status_code == 200
    for text in "z" * 50_001, "\ufdfa" * 3000:  # This ligature normalises to 18 characters.
        refusal = client.post("/explain", json={"text": text})
        assert (refusal.status_code, "50,000 characters" in refusal.json()["detail"]) == (413, True)
        assert client.post("/predict", json={"text": text}).status_code == 200


async def post(app, path, body, gone):
    """Return the status of a request whose client disconnects when the event `gone` is set."""
    unsent, sent = [{"type": "http.request", "body": json.dumps(body).encode()}], asyncio.Queue()

    async def receive():
        return unsent.pop() if unsent else await gone.wait() and {"type": "http.disconnect"}

    await app({"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": []}, receive, sent.put)
    return sent.get_nowait()["status"]


def test_explanations_hold_up_no_prediction_and_abandoned_ones_are_dropped(model, monkeypatch):
    app, explained, released = create_app(model, hosts=None), [], threading.Event()

    def slow(self, document, *_):
        explained.append(document["text"])
        return released.wait(20)

    async def scenario():
        gone, never = asyncio.Event(), asyncio.Event()
        abandoned = [asyncio.create_task(post(app, "/explain", {"text": "abandoned"}, gone)) for _ in range(70)]
        await asyncio.sleep(0)
        assert await asyncio.wait_for(post(app, "/predict/batch", {"documents": [CARD]}, never), 10) == 200
        gone.set()
        await asyncio.wait_for(asyncio.gather(*abandoned), 10)
        released.set()
        assert await post(app, "/explain", {"text": "wanted"}, never) == 200

    monkeypatch.setattr(Responder, "explain", slow)
    try:
        asyncio.run(scenario())
    finally:
        released.set()
    assert explained in (["wanted"], ["abandoned", "wanted"])


def test_only_local_names_are_answered(client):
    assert client.get("/health", headers={"Host": "127.0.0.1:8000"}).json() == {"status": "ok"}
    assert client.get("/health", headers={"Host": "elsewhere.example"}).status_code == 400


def test_the_examples_in_openapi_work(client):
    posts = {
        path: methods["post"]
        for path, methods in client.get("/openapi.json").json()["paths"].items()
        if "post" in methods
    }
    assert set(posts) == {"/predict", "/predict/batch", "/explain"}
    for path, post in posts.items():
        assert client.post(path, json=post["requestBody"]["content"]["application/json"]["example"]).status_code == 200


def test_a_model_with_several_columns():
    rows = [{"subject": "go", "body": way, "size": size} for way, size in [("up", 1), ("down", 9)] * 2]
    features = ["words", {"number": {"column": "size"}}]
    model = maxent.train(rows, [1, 2, 1, 2], text=["subject", "body"], features=features, l2=0.1)
    client, expected = client_for(model), pytest.approx(model.classify(rows[1])._asdict())
    assert client.post("/predict", json=rows[1]).json() == expected
    assert client.post("/predict", json={"text": "go\ndown", "Size": 9}).json() == expected
    assert "reads size" in client.post("/predict", json={"text": "go"}).json()["detail"]
    assert client.post("/predict", json={"text": "go", "size": "large"}).status_code == 422


def test_the_command_listens_on_loopback_and_limits_a_body_of_unstated_length(address):
    assert address.startswith("http://127.0.0.1:")
    with httpx2.Client(base_url=address, trust_env=False) as client:
        assert client.post("/predict", content=(b" " * 2**16 for _ in range(17))).status_code == 413
        assert client.post("/predict", json={"text": CARD}).json()["label"] == "billing"


def test_a_port_in_use_is_a_mistake(capsys):
    from maxent.cli import main

    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="2"):
        main(["serve", "model.maxent", "--port", str(taken.getsockname()[1])])
    assert "another --port" in capsys.readouterr().err


def test_the_model_is_named_by_its_files_digest(address, model, client, tmp_path):
    model.save(tmp_path / "model")
    expected = hashlib.sha256((tmp_path / "model").read_bytes()).hexdigest()
    with httpx2.Client(base_url=address, trust_env=False) as real:
        assert real.get("/model").json()["digest"] == client.get("/model").json()["digest"] == expected


def test_metrics_count_requests_and_answers_but_not_the_warm_up(model):
    from prometheus_client.parser import text_string_to_metric_families

    client = client_for(model, max_batch=3)
    client.post("/predict", json={"text": CARD})
    client.post("/predict/batch", json={"documents": [CARD, "zzzq", "do you offer a bulk discount"]})
    for refused in ({"documents": ["a"] * 4}, {"documents": 3}):
        client.post("/predict/batch", json=refused)
    client.get("/no/such/path")
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}
    assert found["maxent_predictions_total", "ok"] == 3 and found["maxent_predictions_total", "no_evidence"] == 1
    assert found["maxent_labels_total", "billing"] == 2 and found["maxent_labels_total", MARKUP] == 1
    assert [found["maxent_requests_total", "/predict/batch", code] for code in ("200", "413", "422")] == [1, 1, 1]
    assert found["maxent_request_seconds_count", "/predict"] == 1 and not any("/no/such/path" in key for key in found)


def answers_of(model, texts):
    return list(map(model.classify, texts)), model.predict_proba(texts * 20).tolist(), model.explain(texts[0])


def test_threads_can_share_a_model_from_its_first_use(model, corpus, tmp_path):
    model.save(tmp_path / "model")
    shared, parts = maxent.load(tmp_path / "model"), [corpus.texts[start::8] for start in range(8)] * 3
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(lambda texts: answers_of(shared, texts), parts))
    finally:
        sys.setswitchinterval(interval)
    assert together == [answers_of(shared, texts) for texts in parts]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_model_whose_threads_have_run_works_after_a_fork(model, corpus, monkeypatch):
    monkeypatch.setattr(model, "threads", 3)
    expected = answers_of(model, corpus.texts)
    child = get_context("fork").Process(target=lambda: sys.exit(answers_of(model, corpus.texts) != expected))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0

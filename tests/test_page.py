"""The server's page in a browser, whose requests go to the application without any socket."""

from urllib.parse import urlsplit

import pytest
from fastapi.testclient import TestClient

import maxent
from maxent.serve import create_app

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)
CARD, PARCEL = "my card was charged twice", "the courier lost my parcel"
MARKUP = "<img src=x onerror=alert(1)>"


class Site:
    """A page of a model's application, which can be stopped, or made to hold its answers back."""

    def __init__(self, browser, model, width=1200, is_up=True, **limits):
        self.client, self.is_up, self.held = (
            TestClient(create_app(model, **limits), base_url="http://localhost"),
            is_up,
            None,
        )
        self.page, self.problems, self.aborted = browser.new_page(viewport={"width": width, "height": 800}), [], []
        self.page.on("pageerror", lambda error: self.problems.append(error))
        self.page.on("requestfailed", lambda request: self.aborted.append(request.post_data))
        self.page.route("**/*", lambda route: self.answer(route))
        self.page.goto("http://localhost/")

    def answer(self, route):
        request = route.request
        assert urlsplit(request.url).netloc == "localhost"
        if not self.is_up and request.resource_type == "fetch":
            route.abort()
        elif self.held is not None:
            self.held.append(route)
        else:
            found = self.client.request(request.method, request.url, content=request.post_data_buffer)
            route.fulfill(status=found.status_code, headers=dict(found.headers), body=found.content)

    def type(self, text):
        self.page.get_by_label("Text", exact=True).fill(text)

    def __getitem__(self, selector):
        return expect(self.page.locator(selector))


@pytest.fixture(scope="module")
def model(messages):
    names = {"sales": MARKUP, "returns": "returns_" * 12}
    return maxent.train(messages[0], [names.get(label, label) for label in messages[1]], l2=0.001)


def test_it_shows_words_with_the_features_a_step_away_and_keeps_markup_as_text(browser, model):
    site = Site(browser, model)
    site.type(PARCEL)
    site["#label"].to_have_text("delivery (>99.9%)")
    site["#words tr >> nth=0"].to_contain_text("parcel")
    site["#words"].not_to_contain_text("=")
    site["#features"].to_be_hidden()
    site.page.click("summary")
    site["#features"].to_contain_text("words=parcel", use_inner_text=True)
    site["#highlights span[style] >> nth=0"].to_be_visible()
    site.type(typed := f"do you offer a bulk discount {MARKUP}")
    site["#highlights"].to_have_text(typed)
    site["#labels"].to_contain_text(MARKUP)
    site.type("zzzq")
    site["[role=status]"].to_contain_text("No evidence")
    assert not site.problems and site.page.locator("img").count() == 0


def test_a_stale_answer_is_marked_and_its_requests_are_cancelled(browser, model):
    site = Site(browser, model)
    site.type(PARCEL)
    site["#answer"].to_have_attribute("aria-busy", "false")
    site.held = []
    with site.page.expect_request("**/explain*"):
        site.type("never answered")
        assert site.page.evaluate("getComputedStyle(document.getElementById('answer')).opacity") == "0.3"
    site["#progress"].to_have_text("Working…")
    site.held = None
    site.type(CARD)
    site["#label"].to_contain_text("billing")
    site["#answer"].to_have_attribute("aria-busy", "false")
    assert any("never answered" in body for body in site.aborted) and not site.problems


@pytest.mark.parametrize("limit", [50_000, 300_000])
def test_a_long_paste_never_mixes_two_answers(browser, model, limit):
    site = Site(browser, model, max_explain=limit)
    site.type(CARD)
    site["#highlights"].to_have_text(CARD)
    site.type("parcel a " * 28_000)
    site["#label"].to_contain_text("delivery")
    if limit < 250_000:
        site["#unexplained"].to_contain_text("over the limit of 50,000")
        site["#evidence"].to_be_hidden()
    else:
        site["#key"].to_contain_text("Blue speaks for delivery")
    assert not site.problems


def test_a_stopped_server_is_said_in_words_and_the_page_recovers_by_itself(browser, model):
    site = Site(browser, model, is_up=False)
    site["#error"].to_contain_text("not answering")
    site.is_up = True
    site.type(CARD)
    site["#label"].to_contain_text("billing")
    site.is_up = False
    site.type(PARCEL)
    site["#error"].to_contain_text("not answering")
    site["#answer"].to_be_hidden()
    site.is_up = True
    site["#label"].to_contain_text("delivery")
    site["#error"].to_be_hidden()


def test_a_refusal_replaces_the_answer(browser, model):
    site = Site(browser, model, max_body=100)
    site.type(CARD)
    site["#answer"].to_be_visible()
    site.type(CARD * 9)
    site["#error"].to_contain_text("over the limit of 100 bytes")
    site["#answer"].to_be_hidden()


@pytest.mark.parametrize("media", ["screen", "print"])
def test_any_label_can_be_explained_and_long_ones_fit_a_phone(browser, model, media):
    site = Site(browser, model, width=390)
    site.page.emulate_media(media=media)
    site.type("I want to return this")
    site["#label"].to_contain_text("returns_returns_")
    assert site.page.evaluate("document.documentElement.scrollWidth") <= 390
    site.page.get_by_label("Explain").select_option("account")
    site["#key"].to_contain_text("Blue speaks for account, and orange for returns_")


def test_several_labels_are_marked_with_no_figure_for_the_set(browser, messages):
    site = Site(browser, maxent.train(messages[0], [[label, "any"] for label in messages[1]], l2=0.1))
    site.type(PARCEL)
    site["#label"].to_have_text("any, delivery")
    site["#labels .given bdi"].to_have_text(["✓ any", "✓ delivery"])


def test_columns_get_their_known_values_and_their_highlights(browser, support):
    rows = [row | {"note": row["text"]} for row in support[0]]
    features = [{"words": {"column": "text"}}, {"words": {"column": "note"}}, {"category": {"column": "channel"}}]
    site = Site(browser, maxent.train(rows, support[1], features=features, l2=0.1))
    site.type(PARCEL)
    site.page.get_by_label("note").fill("invoice")
    site.page.get_by_label("channel").fill("web")
    site["datalist option"].to_have_text(["chat", "email", "phone", "web"])
    site["#highlights p"].to_have_text([PARCEL, "note: invoice"])
    site["#highlights p >> nth=1 >> span[style]"].to_have_text("invoice")
    site["#words"].to_contain_text("channel: web")

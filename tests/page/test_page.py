"""The page in Chromium, on a real server and store."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from browsing import chromium, served_story, settle, show, sign_in, tab_of
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)></a>&amp;#/?=%"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with served_story(tmp_path_factory.mktemp("page") / "store") as both:
        yield both


@pytest.fixture(scope="module")
def store(site):
    """Tests share it, so each writes to a namespace of its own."""
    return site[0]


@pytest.fixture(scope="module")
def server(site):
    return site[1]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser, server):
    """Signed in as the admin. Tests share it, since a new one takes as long as a test."""
    with tab_of(browser, server, timezone_id="Asia/Tokyo") as tab:
        sign_in(tab, server.token)
        yield tab


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def panel(tab, name):
    return tab.get_by_role("region", name=name, exact=True)


def texts(within):
    return within.locator(".card .opener")


def test_a_link_survives_signing_in_and_a_token_gets_only_what_it_may(browser, server):
    token = server.call("create_token", name="reader", namespaces=["dana"], read_only=True)["token"]
    with tab_of(browser, server) as tab:
        policy = tab.goto("/#/memory?id=allergy").headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        for typed, answer in (("wrong", "unknown, expired or revoked"), (token, "allergic to peanuts")):
            tab.get_by_label("Token").fill(typed)
            tab.keyboard.press("Enter")
            expect(tab.locator("main")).to_contain_text(answer)
        expect(tab.locator("main").get_by_role("button")).to_have_count(0)

        show(tab, "array")
        expect(tab.locator("main")).to_contain_text("only its own namespaces")
        show(tab, "timeline?namespace=sam")
        expect(tab.get_by_role("alert")).to_be_visible()
        expect(texts(tab)).to_have_count(0)

        server.call("revoke_token", name="reader")
        tab.get_by_role("link", name="Search").click()
        expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_later_visit_keeps_the_namespace_and_theme_and_counts_nothing(tab, server):
    button(tab, "Sign out").click()
    assert tab.evaluate("localStorage.length") == 0
    sign_in(tab, server.token)
    assert server.token not in tab.url
    expect(tab.locator("main")).to_contain_text("No memories here yet")
    panel(tab, "Other namespaces").get_by_role("link", name="sam 1 memory").click()
    expect(texts(tab)).to_have_count(1)
    button(tab, "Switch between light and dark").click()

    calls = []
    tab.on("request", lambda sent: calls.extend(re.findall(r"/v1/(\w+)", sent.url)))
    tab.goto("/")
    expect(texts(tab)).to_have_text(["Sam reviews the deploy checklist on Mondays"])
    assert calls == ["whoami", "browse"]
    expect(tab.locator("html")).to_have_css("color-scheme", "dark")


def test_a_search_by_keyboard_shows_the_stores_ranking_and_its_context(tab, store):
    question = "Why no boat trip to see dolphins?"
    show(tab, "timeline?namespace=dana")
    tab.keyboard.press("/")
    expect(tab.get_by_role("searchbox")).to_be_focused()
    tab.keyboard.type(question + "\n")
    hits = store.recall(question, namespace="dana")
    expect(texts(tab)).to_contain_text([hit.passage.strip() for hit in hits])
    assert hits[0].memory.id == "trip"
    expect(texts(tab).first).not_to_contain_text("Notes from the planning call")

    texts(tab).first.focus()
    for _ in (*hits[0].memory.tags, "the reasons"):
        tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    for part in ("meaning", "keywords"):
        expect(tab.get_by_role("row", name=part).first).to_contain_text(f"+{hits[0].parts[part]:.2f}")
    texts(tab).first.press("Enter")
    expect(panel(tab, "Text")).to_contain_text(hits[0].memory.text)
    tab.go_back()
    expect(tab.get_by_role("searchbox")).to_have_value(question)

    show(tab, "context?q=dinner&tokens=90")
    block = store.context("dinner", namespace="dana", max_tokens=90, timezone="Asia/Tokyo")
    assert tab.locator("pre").text_content() == block.text != ""


def test_the_timeline_pages_and_filters_by_the_browsers_days(tab, store):
    first = datetime(2026, 3, 1, tzinfo=UTC)
    hours = [{"text": f"hour {at}", "created_at": first + timedelta(hours=at)} for at in range(60)]
    store.remember_many(hours, namespace="hours")
    show(tab, "timeline?namespace=hours")
    button(tab, "Show more").click()
    expect(texts(tab)).to_have_text([f"hour {at}" for at in reversed(range(60))])
    expect(button(tab, "Show more")).to_be_hidden()
    expect(tab.locator(".day")).to_have_count(3)

    button(tab, "Filters").click()
    for bound in ("From", "To"):
        tab.get_by_label(bound, exact=True).fill("2026-03-02")
    tab.get_by_label("Order").select_option("Oldest first")
    expect(texts(tab)).to_have_text([f"hour {at}" for at in range(15, 39)])  # Tokyo is 9 hours ahead


def test_sessions_and_hidden_memories_lead_to_their_whole_story(tab, store):
    show(tab, "timeline?namespace=dana")
    tab.get_by_role("link", name="rehearsals").first.click()
    expect(texts(tab)).to_have_text([re.compile("^Orchestra"), re.compile("^Done")])
    show(tab, "timeline")
    expect(tab.locator(".retired")).to_have_count(0)
    tab.get_by_label("Superseded and expired too").click()
    expect(tab.locator(".retired .badge")).to_have_text(["Expired", "Superseded"])

    tab.get_by_role("link", name="lives in Porto").click()
    tab.get_by_role("link", name="a newer memory").click()
    expect(texts(panel(tab, "It superseded"))).to_contain_text(["lives in Porto"])
    expect(texts(panel(tab, "Sources"))).to_contain_text(["I got the keys"])
    versions, found = panel(tab, "Versions"), store.inspect("lisbon", namespace="dana")
    expect(versions.locator("b")).to_have_text(["Reinforced", "Edited", "Remembered"])
    expect(versions.locator("del")).to_have_text(["a rented room", "0.5", "false"])
    expect(versions.locator("ins")).to_have_text(["her own flat", "0.7", "true"])
    expect(panel(tab, "Strength")).to_contain_text(f"{found.strength:.0%} now")
    expect(panel(tab, "Strength").get_by_role("img")).to_be_visible()
    expect(panel(tab, "Copies").locator("dt")).to_have_text(list(found.versions))


def test_a_memory_is_added_once_then_reinforced_and_forgotten_after_asking(tab, store):
    show(tab, "timeline?namespace=life")
    dialog = tab.get_by_role("dialog")
    button(tab, "Add a memory").first.click()
    dialog.get_by_role("textbox", name="Text").fill("Likes green tea")
    dialog.get_by_label("Tags").fill("drink, habit")
    tab.route("**/v1/remember", lambda route: (route.fetch(), route.abort()), times=1)  # the answer is lost
    button(dialog, "Remember").click()
    expect(dialog.get_by_role("alert")).to_contain_text("does not answer")
    button(dialog, "Remember").click()
    button(tab, "Reinforce").click()
    expect(panel(tab, "Strength")).to_contain_text("reinforced once")
    [memory] = store.browse(namespace="life")
    assert (memory.text, memory.tags, memory.reinforcements) == ("Likes green tea", ["drink", "habit"], 1)

    button(tab, "Forget").click()
    tab.keyboard.press("Enter")  # on Cancel
    expect(dialog).to_have_count(0)
    assert store.count(namespace="life") == 1
    button(tab, "Forget").click()
    button(dialog, "Forget").click()
    expect(tab.locator("main")).to_contain_text("No memories here yet")
    assert store.history(memory.id, namespace="life") == []
    tab.go_back()
    expect(tab.locator("main")).to_contain_text("There is no such memory")


def test_an_edit_changes_only_what_was_typed_and_never_overwrites_another(tab, store):
    odd = {
        "tags": ["a, b"],
        "metadata": {"big": 2**60 + 1, "whole": 1.0},
        "expires_at": "2999-01-01T00:00:59",
    }
    old = store.remember("\none\r\ntwo", id="odd", namespace="edits", speaker="Sam", **odd)
    show(tab, "memory?namespace=edits&id=odd")
    expect(panel(tab, "Metadata")).to_contain_text(str(2**60 + 1))
    dialog = tab.get_by_role("dialog")
    button(tab, "Edit").click()
    dialog.get_by_text("More fields").click()
    dialog.get_by_label("Tags").fill("a, b, c")
    dialog.get_by_label("Speaker").clear()
    dialog.get_by_label("Metadata").fill(f'{{"big": {2**60 + 1}, "whole": 1, "new": {2**60 + 3}}}')
    button(dialog, "Save").click()
    expect(panel(tab, "Versions")).to_contain_text("Edited")
    new = store.get("odd", namespace="edits")
    assert (new.text, new.expires_at, new.tags, new.speaker) == (
        old.text,
        old.expires_at,
        ["a, b", "c"],
        None,
    )
    assert repr(new.metadata) == repr(odd["metadata"] | {"new": 2**60 + 3})

    button(tab, "Edit").click()
    dialog.get_by_role("textbox", name="Text").fill("mine")
    store.update("odd", namespace="edits", text="theirs")
    button(dialog, "Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("is at version 3")
    expect(dialog.get_by_role("textbox", name="Text")).to_have_value("mine")
    assert store.get("odd", namespace="edits").text == "theirs"


def test_a_namespace_is_exported_and_erased_only_by_its_name(tab, store):
    store.remember_many([{"text": "one"}, {"text": "two"}], namespace="leaving")
    show(tab, "namespace?namespace=leaving")
    with tab.expect_download() as download:
        button(tab, "Export").click()
    rows = map(json.loads, download.value.path().read_text().splitlines())
    assert (download.value.suggested_filename, [row["text"] for row in rows]) == (
        "leaving.jsonl",
        ["one", "two"],
    )

    button(tab, "Erase…").click()
    for typed, answer, left in (("dana", "not its name", 2), ("leaving", "Memories0", 0)):
        tab.get_by_label("Type its name").fill(typed)
        tab.keyboard.press("Enter")
        expect(tab.locator("body")).to_contain_text(answer)
        assert store.count(namespace="leaving") == left
    assert store.count(namespace="dana") > 0


def test_the_array_follows_a_killed_backend_and_outlasts_a_silent_server(tab, store, redis):
    show(tab, "array")
    expect(tab.locator(".backends h3")).to_have_text(list(store.status().backends))
    expect(tab.locator("main")).to_contain_text("attach a backend elsewhere")
    expect(panel(tab, "Partitions")).to_contain_text(f"{store.status().partitions[0].rows} rows")
    store.attach("cache", redis.url)
    try:
        store.sync()
        redis.kill()
        store.remember_many([{"text": "one"}, {"text": "two"}], namespace="missed")
        expect(panel(tab, "cache")).to_contain_text(re.compile(r"Down.*Lag2 events"))
        expect(tab.locator(".live")).to_have_text("Needs attention")
        tab.route("**/v1/status", lambda route: route.abort())
        expect(tab.locator(".live")).to_have_text("No answer")
    finally:
        tab.unroute_all(behavior="ignoreErrors")
        store.detach("cache")
    expect(tab.locator(".live")).to_have_text("Healthy")
    expect(panel(tab, "cache")).to_have_count(0)


def test_a_slow_call_shows_as_loading_and_a_failed_one_can_be_tried_again(tab):
    held = []
    tab.route("**/v1/browse", lambda route: held.append(route), times=1)
    tab.goto("/#/timeline?namespace=sam")
    expect(tab.get_by_role("status", name="Loading")).to_be_visible()
    while not held:
        tab.wait_for_timeout(10)
    held[0].fulfill(status=502, body="<html>a proxy's page</html>")
    expect(tab.get_by_role("alert")).to_contain_text("502")
    button(tab, "Try again").click()
    expect(texts(tab)).to_have_count(1)


def test_stored_text_stays_text_and_fits_a_phone_in_every_view(tab, store):
    text = MARKUP + "w" * 200
    names = dict.fromkeys(("id", "namespace", "session", "speaker"), text)
    store.remember(f"old {text}", **names)
    store.remember(text, **names, tags=[text], metadata={text: text})
    show(tab, "search")
    tab.set_viewport_size({"width": 340, "height": 700})

    def check():
        settle(tab)
        expect(tab.locator("main")).to_contain_text(MARKUP)
        expect(tab.locator("img:not(.brand *)")).to_have_count(0)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), tab.url

    tab.locator(".chooser").click()
    tab.get_by_role("dialog").get_by_label("Name").fill("<img")
    expect(tab.get_by_role("dialog").get_by_role("link")).to_have_count(1)
    tab.get_by_role("dialog").get_by_role("link", name=MARKUP).click()
    expect(texts(tab)).to_have_text([text])
    texts(tab).click()
    expect(panel(tab, "Versions")).to_contain_text("Edited")
    check()
    for address in ("search?q=onerror", "context?q=onerror", "timeline?kind=episodic", "namespace"):
        show(tab, address)
        check()
    tab.set_viewport_size({"width": 1280, "height": 720})


def test_any_diff_gives_back_both_texts(tab):
    wrong = tab.evaluate(
        """async () => {
          const { diff } = await import("./page/lib/diff.js");
          let seed = 1;
          const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
          const pieces = ["tea", "milk", " ", " ", ",", "\\n", "猫", "🙂"];
          const text = (most) => Array.from({ length: below(most) }, () => pieces[below(8)]).join("");
          const side = (runs, but) => runs.map(([change, text]) => (change === but ? "" : text)).join("");
          const pairs = Array.from({ length: 500 }, (_, at) => [0, 0].map(() => text(at < 5 ? 9000 : 14)));
          return pairs.filter(([before, after]) => {
            const runs = diff(before, after);
            return side(runs, "added") !== before || side(runs, "removed") !== after;
          });
        }"""
    )
    assert wrong == []

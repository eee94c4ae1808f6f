"""The page and /docs in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving.inputs import ARTICLE, PAIR, card, encoded, web_page
from tests.serving.services import KEY

pytestmark = pytest.mark.ray

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
TRANSFER = """(target, [kind, image]) => {
    const data = new DataTransfer();
    data.items.add(new File([Uint8Array.from(atob(image), (c) => c.charCodeAt(0))], "a.png", {type: "image/png"}));
    const options = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
    target.dispatchEvent(kind === "paste" ? new ClipboardEvent(kind, options) : new DragEvent(kind, options));
}"""


@pytest.fixture(scope="module")
def browser():
    """The `chromium` on PATH, or else the one that `playwright install chromium` fetched."""
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def page(browser, service):
    """The page, which may raise no error and ask no other host for anything."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda to: re.match("http://127.0.0.1:|data:", to.url) or faults.append(to.url))
        page.goto(service)
        yield page
    assert faults == []


def type_pair(page, claim=PAIR["claim"], document=PAIR["document"]):
    page.locator("#claim").fill(claim)
    page.locator("#document").fill(document)


def check(page):
    """Press the button, and return what the page sent and the verdict that it got."""
    with page.expect_response("**/v1/verify", timeout=60_000) as answer:
        page.get_by_role("button", name="Check the claim").click()
    expect(page.locator("#headline")).to_be_focused()
    return answer.value.request.post_data_json, answer.value.json()


def give_image(page, target, kind, text):
    page.locator(target).focus()
    page.locator(target).evaluate(TRANSFER, [kind, encoded(card(text))])


def show(page, verdict, document):
    """Have the page show this verdict: a random model gives neither passages nor confident answers."""
    pair = {"document": document, "claim_image": None, "document_image": None}
    page.evaluate("async (given) => (await import('./page/result.js')).show(...given)", [verdict, pair])


def test_a_typed_pair_shows_the_services_verdict_and_what_it_is_not(page):
    type_pair(page)
    _, verdict = check(page)
    expect(page.locator("#result")).to_have_attribute("data-label", verdict["label"])
    shares = [f"{round(100 * share)}%" for share in verdict["probabilities"].values()]
    expect(page.locator("#probabilities td:last-child")).to_have_text(shares)
    expect(page.locator("#verdict")).to_contain_text("against this evidence only")


def test_it_works_by_keyboard_alone(page):
    for box in ("claim", "document"):
        for _ in range(10):
            if page.evaluate("document.activeElement.id") != box:
                page.keyboard.press("Tab")
        page.keyboard.type(PAIR[box])
    page.keyboard.press("Control+Enter")
    expect(page.locator("#headline")).to_be_focused()
    expect(page.locator("#reading")).to_have_text(PAIR["document"])


def test_a_pasted_screenshot_is_read_can_be_corrected_and_a_new_image_clears_its_text(page):
    type_pair(page, claim="")
    give_image(page, "#claim", "paste", "Bridge closed")
    expect(page.locator("#claim_ocr")).to_be_visible()
    check(page)
    expect(page.locator("#claim_ocr")).to_have_value("Bridge closed")
    expect(page.locator("#stale")).to_be_hidden()

    page.locator("#claim_ocr").fill("Bridge closed today")
    expect(page.locator("#stale")).to_be_visible()
    assert check(page)[1]["claim_ocr"] == "Bridge closed today"

    give_image(page, "#claim", "drop", "Road open")
    expect(page.locator("#claim_ocr")).to_have_value("")
    assert check(page)[1]["claim_ocr"] == "Road open"


def test_every_example_gets_a_verdict_on_a_phone_without_sideways_scrolling(page):
    page.set_viewport_size({"width": 340, "height": 700})
    buttons = page.locator("#examples button")
    expect(buttons).to_have_count(3)
    for button in buttons.all():
        with page.expect_response("**/v1/verify", timeout=60_000) as answer:
            button.click()
        assert answer.value.ok
        expect(page.locator("#headline")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_it_follows_the_colour_scheme(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    assert brightness("dark") < 60 < 200 < brightness("light")


def test_users_text_stays_text(page):
    markup = '<img src=x onerror="window.ran = true"><b>bold</b> &amp;'
    type_pair(page, markup, markup)
    check(page)
    expect(page.locator("#reading")).to_have_text(markup)
    expect(page.locator("#reading img, #reading b")).to_have_count(0)


def test_passages_are_marked_by_code_point_and_a_long_document_folds_without_loss(page, client):
    document = "😀 𝔉iller text. " * 200 + "The bridge is shut." + " More 🙂 filler." * 200
    start = document.index("The bridge")
    passages = [
        {"source": "document", "start": start, "end": start + 19},
        {"source": "document", "start": start + 4, "end": start + 10},
        {"source": "document_ocr", "start": 2, "end": 8},
    ]
    verdict = client.post("/v1/verify", json=PAIR).json() | {"passages": passages, "document_ocr": "🚧 CLOSED now"}
    show(page, verdict, document)
    expect(page.locator("#result mark")).to_have_text(["The bridge is shut.", "CLOSED"])
    assert len(page.locator("#reading").text_content()) < len(document) / 4
    for _ in range(2):
        page.locator("#reading button").first.click()
    assert page.locator("#reading").text_content() == document


@pytest.mark.parametrize(
    ("needs_review", "headline", "border"),
    [
        (False, "The evidence contradicts this claim", "none"),
        (True, "The evidence may contradict this claim", "dashed"),
    ],
)
def test_a_verdict_that_needs_review_looks_unsure(page, client, needs_review, headline, border):
    verdict = client.post("/v1/verify", json=PAIR).json() | {"label": "Refute", "needs_review": needs_review}
    show(page, verdict, PAIR["document"])
    expect(page.locator("#headline")).to_have_text(headline)
    expect(page.locator("#verdict")).to_have_css("border-top-style", border)


def test_an_error_names_the_input_at_fault(page):
    type_pair(page)
    page.locator("#claim-side .image-file").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": b"no"})
    expect(page.locator("#claim_ocr")).to_be_visible()
    page.get_by_role("button", name="Check the claim").click()
    expect(page.get_by_role("alert")).to_contain_text("The claim's image: ")
    expect(page.get_by_label("Remove the claim's image")).to_be_focused()


def test_a_second_source_replaces_the_first_and_keeps_what_was_typed(page):
    type_pair(page, document="My own note.")
    for content, text in [(web_page(), ARTICLE), (web_page().replace(b"Monday", b"Friday"), "Friday")]:
        page.locator("#source-file").set_input_files({"name": "a.html", "mimeType": "text/html", "buffer": content})
        expect(page.locator("#document")).to_have_value(re.compile(text))
    assert check(page)[0]["document"] == f"My own note.\n\n{ARTICLE.replace('Monday', 'Friday')}"


def test_it_asks_for_the_key_and_shows_the_text_and_image_behind_a_link(page, keyed, site):
    page.goto(keyed.url)
    page.locator("#claim").fill(PAIR["claim"])
    page.locator("#source").fill(f"{site.url}/story")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not the right one")
    page.get_by_label("API key").fill(KEY)
    check(page)
    expect(page.locator("#reading")).to_have_text(ARTICLE)
    expect(page.locator("#document-shown")).to_have_js_property("naturalWidth", 480)
    expect(page.locator("#document_ocr")).to_have_value("Bridge reopens")


def test_the_api_docs_run_a_request_with_nothing_from_a_cdn(page, service):
    page.goto(f"{service}/docs")
    page.get_by_text("/v1/verify", exact=True).click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"probabilities"')

"""The page, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from bench.report_speed import write_log
from tlsgate.reporting.page import write_html

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
OUT_OF_SIGHT = """() => [document.documentElement, ...document.querySelectorAll('.block, .scroll')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 40))"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a log, and checks that it loads nothing else and logs no error."""
    page, html = browser.new_page(), tmp_path / "report.html"
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))

    def open_page(path):
        write_html([path], html)
        page.goto(html.as_uri())
        return page

    yield open_page
    page.close()
    assert (requests, messages) == ([html.as_uri()], [])


def test_a_fortnight_fits_a_desk_a_phone_and_paper(show, tmp_path):
    write_log(tmp_path / "events.jsonl", 20_000, "nist")
    page = show(tmp_path / "events.jsonl")
    assert page.inner_text(".figures b") == "20,000"
    titles = page.locator(".chart").first.locator("title").all_text_contents()
    parts = [part.split()[0] for title in titles for part in title.split(", ")[1:]]
    assert sum(int(part.replace(",", "")) for part in parts) == 20_000
    for width, media in ((1280, "screen"), (360, "screen"), (700, "print")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate(OUT_OF_SIGHT) == [], width


def test_links_and_figures_work_without_scripts(show, log, event):
    page = show(log([event()]))
    page.click("nav >> text=Adoption")
    assert page.inner_text(":target h2") == "Adoption"
    page.click("summary")
    assert "Compliant" in page.inner_text("details[open] thead")
    assert page.locator("rect.compliant").bounding_box()["height"] > 100


def test_text_from_the_wire_stays_text(show, log, event):
    name = "</td>\"'><img src=x><script>document.title=1</script>{{7*7}}" + "w" * 190
    page = show(log([event(0x0301, server_name=name, exception=name, gate=name)], "<i>.jsonl"))
    assert page.inner_text("#servers .name") == name
    assert page.locator("img, script, i").count() == 0
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate(OUT_OF_SIGHT) == []


def test_an_empty_log_gives_a_page_without_figures(show, log):
    assert show(log([])).inner_text("main").strip().endswith("nothing to judge.")


def test_skipped_lines_are_told_on_the_page(show, log, event):
    path = log([event(), event()])
    path.write_bytes(path.read_bytes()[:-30])
    assert show(path).inner_text(".notice") == "Left out as cut off or damaged: 1 line."

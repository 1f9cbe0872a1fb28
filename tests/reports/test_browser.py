"""Reports in a real browser."""

import os
import shutil
from io import BytesIO

import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

NAMES = "chromium", "chromium-browser", "google-chrome"
FIGURES = "all => all.map(e => [e.complete && e.naturalWidth, e.width, e.height])"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("GRAMMARNN_BROWSER") or next(filter(None, map(shutil.which, NAMES)), None)
    if not path:
        pytest.skip("no Chromium on PATH: install it, or name it in GRAMMARNN_BROWSER")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.mark.parametrize("fixture", ["compared", "analysed"])
def test_a_report_in_chromium(browser, request, tmp_path, labels, fixture):
    run, heard, asked = request.getfixturevalue(fixture), [], []
    alone = shutil.copy(run / "report.html", tmp_path)
    # With the page's policy off, it is the escaping that has to keep a label from running.
    page = browser.new_page(bypass_csp=True)
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda what: heard.append(what))
    page.on("request", lambda each: asked.append(each.url))
    page.goto((tmp_path / alone).as_uri())

    assert page.title().startswith(f"{run.name}: grammarnn ")
    assert page.locator("script, [onerror], main b, header b, main i").count() == 0
    tokens = page.locator(".token").all_text_contents()
    if fixture == "compared":
        assert set(labels) <= set(tokens)
        assert any("onerror" in token for token in tokens)
    else:
        assert {"-<script>:<b>>N", "-$x$:<b>>N", '-a"b:<b>>N', "-=1+1:<b>>N"} <= set(tokens)
    targets = "all => all.map(a => !!document.getElementById(a.hash.slice(1)))"
    assert all(page.eval_on_selector_all("a", targets))

    page.eval_on_selector_all("details", "all => all.forEach(e => e.open = true)")
    for width in (1280, 340):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(OVERFLOW) == 0
        sizes = page.eval_on_selector_all("img", FIGURES)
        assert len(sizes) == len(list(run.glob("*.svg"))) == len(list(run.glob("*.pdf"))) > 4
        assert all(loaded and wide > 60 and high > 40 for loaded, wide, high in sizes)

    # On paper nothing can be scrolled to. This is A4, less the margins.
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 1000})
    assert page.evaluate(OVERFLOW) == 0
    assert "grammarnn" in PdfReader(BytesIO(page.pdf(format="A4"))).pages[0].extract_text()
    assert not heard
    assert [url for url in asked if not url.startswith("data:")] == [page.url]
    page.close()

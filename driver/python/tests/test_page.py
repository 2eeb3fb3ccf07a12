"""The explanation page, in Chromium. `ci/setup --tests` installs it."""

import shutil

import cuda.tile as ct
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import tilewright


def tile_of(array, row, column, shape):
    return ct.load(array, (row, column), shape, padding_mode=ct.PaddingMode.ZERO)


@ct.kernel
def linear(a, b, bias, c):
    total = ct.zeros((128, 128), ct.float32)
    for k in range(ct.cdiv(a.shape[1], 64)):
        left = tile_of(a, ct.bid(0), k, (128, 64))
        total = ct.mma(left, tile_of(b, k, 0, (64, 128)), total)
    ct.store(c, (ct.bid(0), 0), total.astype(ct.float16))
    ct.store(bias, 1, ct.load(bias, 0, 4096) * 2)


# The least ratio of lightness between any visible text and what is behind it.
LEAST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    canvas.clearRect(0, 0, 1, 1);
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const backgrounds = (at) =>
    at ? [...backgrounds(at.parentElement), getComputedStyle(at).backgroundColor] : ["white"];
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const texts = [...document.body.querySelectorAll("*")].filter((it) => it.checkVisibility() && hasText(it));
  return Math.min(...texts.map((element) => {
    const behind = backgrounds(element);
    const ratio = luminance([...behind, getComputedStyle(element).color]) / luminance(behind);
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def open_page(tmp_path_factory):
    ragged, square = np.zeros((256, 257), np.float16)[:, :256], np.zeros((256, 256), np.float16)
    path = tmp_path_factory.mktemp("page") / "linear.html"
    arguments = (ragged, square, np.zeros(8192, np.float32), square.copy())
    path.write_text(tilewright.explain(linear, arguments, arch="sm_90", format="html"))
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def opened(width=1400, **options):
            page = browser.new_page(viewport={"width": width, "height": 900}, **options)
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(path.as_uri())
            return page

        yield opened
    assert not errors


def test_a_slow_load_says_why_and_leads_to_its_code(open_page):
    page = open_page()
    row = page.locator("table.slow tr", has_text="pad the stride of dimension 0").first
    expect(row).to_contain_text("left = tile_of(a")
    expect(row).to_contain_text("times as fast")
    row.click()
    expect(page.locator("#stage-ptx .selected", has_text="ld.global").first).to_be_in_viewport()


def test_a_line_that_calls_a_helper_leads_to_its_own_ops(open_page):
    page = open_page()
    page.locator("#stage-source p", has_text="left = tile_of").click()
    expect(page.locator("#stage-tile .selected", has_text="tile.load")).to_have_count(1)
    page.locator("#stage-source p", has_text="return ct.load").click()
    expect(page.locator("#stage-tile .selected", has_text="tile.load")).to_have_count(2)


def test_a_narrow_window_needs_no_sideways_scrolling(open_page):
    page = open_page(width=380)
    too_wide = "(all) => all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.tagName)"
    assert page.locator("html, main, header").evaluate_all(too_wide) == []
    assert page.locator("#stage-source").bounding_box()["width"] > 300


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_can_be_read(open_page, scheme):
    page = open_page(color_scheme=scheme)
    page.locator("table.slow tr[data-ops]").first.click()
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    red = page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")
    assert (red < 128) == (scheme == "dark")


def test_the_keyboard_alone_is_enough(open_page):
    page = open_page()

    def tab_to(selector):
        for _ in range(300):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    tab_to("#stage-source .code")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#stage-tile .selected").first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".selected")).to_have_count(0)
    tab_to("table.slow tr")
    page.keyboard.press("Enter")
    expect(page.locator("#selection")).to_contain_text("tile.load")
    tab_to(".pictures")
    readout = page.locator("figure:focus-within output")
    expect(readout).to_contain_text("[0, 0]")
    page.keyboard.press("ArrowRight")
    expect(readout).to_contain_text("[0, 1]")


def test_a_long_tile_is_folded(open_page):
    page = open_page()
    picture = page.locator("figure", has_text="4096").locator("canvas").first
    picture.scroll_into_view_if_needed()
    box = picture.bounding_box()
    assert box["height"] > 100 and box["width"] < 1400

"""What a reader sees, in Chromium."""

from playwright.sync_api import expect

UNFOLD = """() => {
  document.querySelectorAll("article details").forEach(fold => fold.open = true);
  document.querySelectorAll(".toggle-hidden").forEach(box => box.classList.remove("toggle-hidden"));
}"""
# MathJax draws an unknown command in red, and a syntax error in an `mjx-merror`.
BROKEN_FORMULAS = """() => [...document.querySelectorAll("article .math")]
  .filter(e => !e.querySelector("mjx-container")
    || e.querySelector("mjx-merror, [style*='color: red']"))
  .map(e => e.textContent)"""
SCROLLING = """() => [...document.querySelectorAll("article *")]
  .filter(e => e.scrollWidth > e.clientWidth + 2)
  .filter(e => /auto|scroll/.test(getComputedStyle(e).overflowX))
  .map(e => e.textContent.trim().slice(0, 60))"""
# Whatever reaches past the screen's edge, and cannot be scrolled to within a box of its own.
OFF_SCREEN = """() => [...document.querySelectorAll("article *")]
  .filter(e => !e.matches("mjx-assistive-mml *, .headerlink"))
  .filter(e => {
    if (e.getBoundingClientRect().right <= innerWidth + 1) return false;
    for (let box = e.parentElement; box.tagName != "ARTICLE"; box = box.parentElement)
      if (/auto|scroll/.test(getComputedStyle(box).overflowX)) return false;
    return true;
  }).map(e => e.tagName + " " + e.textContent.trim().slice(0, 60))"""
# Text whose contrast with the nearest opaque background is under 3:1, by WCAG's formula.
FAINT = """() => {
  const channels = colour => colour.match(/[\\d.]+/g).map(Number);
  const light = colour => channels(colour).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = e => {
    const colour = getComputedStyle(e).backgroundColor;
    return (channels(colour)[3] ?? 1) > 0.5 ? colour : behind(e.parentElement);
  };
  return [...document.querySelectorAll("article :is(p, a, span, pre, summary, mjx-container)")]
    .filter(e => e.offsetHeight && e.textContent.trim() && !e.matches(".headerlink"))
    .filter(e => {
      const ratio = light(getComputedStyle(e).color) / light(behind(e));
      return Math.max(ratio, 1 / ratio) < 3;
    })
    .map(e => e.textContent.trim().slice(0, 60));
}"""


def test_a_page_works_on_a_desk_on_a_phone_and_in_the_dark(visit, name):
    page = visit(f"{name}.html", scheme="dark")
    page.evaluate(UNFOLD)
    assert page.evaluate(BROKEN_FORMULAS) == []
    assert page.evaluate(SCROLLING) == []
    assert page.locator("html").get_attribute("data-theme") == "dark"
    assert page.evaluate(FAINT) == []

    page.emulate_media(color_scheme="light")
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    assert page.evaluate(FAINT) == []

    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth", timeout=10_000)
    assert page.evaluate(OFF_SCREEN) == []


def test_those_checks_can_fail(visit):
    page = visit("chapters/scorecard.html", width=375, scheme="dark")
    page.evaluate(
        """async html => {
          document.querySelector("article").innerHTML = html;
          await MathJax.typesetPromise();
        }""",
        r"""<span class="math">\(\frac{1}\)</span><span class="math">\(\unknown\)</span>
        <p style="color: #222">faint</p><p style="width: 900px">wide</p>
        <div style="overflow-x: auto"><p style="width: 900px">boxed</p></div>""",
    )
    assert len(page.evaluate(BROKEN_FORMULAS)) == 2
    assert "faint" in page.evaluate(FAINT)
    assert page.evaluate(OFF_SCREEN) == ["P wide"]
    assert page.evaluate(SCROLLING) == ["boxed"]


def test_a_page_that_misbehaves_is_noticed(visit, site, faults):
    page = visit("docs/contributing.html")
    # The same test server, but outside the site's folder.
    outside = site.rsplit("/", 2)[0] + "/elsewhere"
    with page.expect_event("pageerror"):
        page.evaluate(
            """async urls => {
              await Promise.allSettled(urls.map(url => fetch(url)));
              setTimeout(() => { throw new Error("oops"); });
            }""",
            [outside, site + "missing"],
        )
    assert sorted(faults) == [
        f"404: {site}missing",
        f"left the site: {outside}",
        "script error: oops",
    ]
    faults.clear()


def test_the_menu_opens_on_a_phone(visit):
    page = visit("chapters/welcome.html", width=375)
    page.locator(".primary-toggle:visible").first.click()
    page.get_by_role("link", name="Scorecard").locator("visible=true").first.click()
    expect(page.locator("article h1")).to_contain_text("Scorecard")


def test_search_finds_a_theorem(visit):
    page = visit("search.html?q=McDiarmid")
    page.locator("#search-results a[href*='foundations']").first.click()
    page.wait_for_url("**/foundations.html*")
    expect(page.locator("#thm-foundations-mcdiarmid")).to_contain_text("McDiarmid", timeout=30_000)


def test_the_gallery_leads_to_a_figures_entry_and_unfolded_code(visit):
    page = visit("docs/gallery.html")
    item = page.locator(".gallery-item", has_text="fig-rvml-bound")
    item.get_by_text("BibTeX").click()
    expect(item.locator("pre")).to_be_visible()
    item.get_by_role("link", name="Code").click()
    expect(page.locator("pre", has_text='"fig-rvml-bound"')).to_be_in_viewport(timeout=30_000)

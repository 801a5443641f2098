from playwright.sync_api import expect

from benchmarks.chromium import chromium

TOKEN = "a-token-of-some-length"
PATIENCE_MS = 120_000


def test_on_a_phone_it_is_live_fits_keeps_names_as_text_and_owns_up_when_stale(room, program, monkeypatch):
    monkeypatch.setenv("PAGE_TOKEN", TOKEN)
    expect.set_options(timeout=PATIENCE_MS)
    with chromium(program("chromium")) as browser:
        room = room('port = 0\ntoken_env = "PAGE_TOKEN"', badges=9)
        login = {"username": "", "password": TOKEN}
        tab = browser.new_page(viewport={"width": 360, "height": 740}, http_credentials=login)
        errors, asked = [], []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        tab.on("request", lambda request: asked.append(request.url))
        url = room.hub.page.url
        tab.goto(url, timeout=PATIENCE_MS)

        rows = tab.locator("#badges tr")
        expect(rows.nth(1)).to_contain_text("accel flat")
        expect(rows.first).to_contain_text("never heard")
        tab.locator("#more").click(timeout=PATIENCE_MS)
        expect(rows).to_have_count(10)
        expect(tab.locator(".track .speech").first).to_be_attached()
        expect(tab.locator(".track b").first).to_be_attached()
        expect(tab.locator(".share").first).to_contain_text("%")
        assert tab.locator("h1").text_content() == "room <b>"
        assert tab.locator(".name").first.text_content() == room.ODD_NAME and not tab.locator("img").count()
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360

        expect(tab.locator("#contact")).to_be_hidden()
        room.running.close()
        expect(tab.locator("#contact")).to_contain_text("cannot be reached. What you see is from")
    assert not errors and all(one.startswith(url) for one in asked)

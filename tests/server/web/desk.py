"""A person at the page, and what they can see on the map's canvas."""

from playwright.sync_api import expect

from tests.support import wait_for

MARKUP = '<img src=x onerror="alert(1)">'
LAPTOP = {"viewport": {"width": 1366, "height": 768}}
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}

_COUNT_CHIMES = """
const start = OscillatorNode.prototype.start;
window.chimes = 0;
OscillatorNode.prototype.start = function () { window.chimes++; start.call(this); };
"""

_DRAWN = """(layer) => {
  const { map } = app.chart;
  if (map.isMoving() || !map.getLayer(layer)) return null;
  const box = map.getCanvas().getBoundingClientRect();
  return map.queryRenderedFeatures({ layers: [layer] }).map(({ properties, geometry }) => {
    const { x, y } = geometry.type === "Point" ? map.project(geometry.coordinates) : {};
    return { ...properties, x: box.x + x, y: box.y + y };
  });
}"""


class Desk:
    def __init__(self, context):
        self.page, self.problems, self.urls = context.new_page(), [], []
        self.page.add_init_script(_COUNT_CHIMES)
        self.page.on("pageerror", lambda error: self.problems.append(error.stack))
        self.page.on("console", self._note)
        self.page.on("request", lambda request: self.urls.append(request.url))
        self.card, self.dialog = self.page.locator("#card"), self.page.get_by_role("dialog").last

    def _note(self, message):
        """A bad map style and a breach of the CSP are only logged. Requests fail by the tests' doing."""
        failed_request = "Failed to load resource" in message.text or "AJAXError" in message.text
        if message.type == "error" and not failed_request:
            self.problems.append(message.text)

    def ready(self):
        expect(self.page.locator("#connection")).to_have_text("Connected")
        self.page.evaluate("async () => { window.app = (await import('/static/main.js')).page }")
        self.until("app.chart || document.body.matches('.no-map')")
        return self

    def until(self, condition, argument=None):
        """Playwright's own `wait_for_function` needs an `eval` that the page's CSP forbids."""
        return wait_for(lambda: self.page.evaluate(f"async (given) => !!({condition})", argument), 40)

    def drawn(self, layer, condition=bool):
        """The properties and places of a layer's features on screen, once they meet the condition."""

        def look():
            found = self.page.evaluate(_DRAWN, layer)
            return found is not None and condition(found) and [found]

        return wait_for(look, 40)[0]

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def menu(self, name):
        self.button("Menu").click()
        self.button(name).click()

    def rows(self, section):
        return self.page.locator(f"#{section} .row")

    def open(self, number):
        self.page.get_by_label("Go to a number").fill(str(number))
        self.press("Enter")
        self.shows(f"#{number}")

    def shows(self, title):
        expect(self.page.locator("#card-title")).to_contain_text(title)

    def press(self, *keys):
        """Once any form has its answer, since the event of an edit can arrive first."""
        expect(self.page.locator("form[aria-busy=true]")).to_have_count(0)
        for key in keys:
            self.page.keyboard.press(key)

    def enter(self, text):
        self.page.keyboard.insert_text(text)
        self.press("Enter")

    def download(self, name):
        with self.page.expect_download() as started:
            self.page.get_by_role("link", name=name).click()
        return started.value.path().read_text("utf-8")

    @property
    def chimes(self):
        return self.page.evaluate("chimes")

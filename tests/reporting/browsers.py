"""Real Chromium and Firefox behind the same few actions. Neither can resolve a host's name."""

import base64
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.conftest import needs
from tests.support import until

DESKTOP = (1280, 800)
# The next frames have been drawn, and the page has its view.
_SETTLED = """async () => {
  do for (let i = 0; i < 2; i++) await new Promise(requestAnimationFrame);
  while (!document.body?.classList.contains("ready"));
}"""


class Browser:
    def open(self, folder, address="", size=DESKTOP):
        """As a page that was sent, with no history."""
        self._open((folder / "index.html").as_uri() + address, size)
        self.settle()

    def settle(self):
        self.run(_SETTLED)

    def texts(self, selector):
        return self.run("(css) => [...document.querySelectorAll(css)].map((node) => node.textContent)", selector)

    def text(self, selector):
        return " ".join(" ".join(self.texts(selector)).split())

    def box(self, selector):
        return self.run("(css) => document.querySelector(css).getBoundingClientRect().toJSON()", selector)

    def centre(self, selector):
        self.run("(css) => document.querySelector(css).scrollIntoView({block: 'center'})", selector)
        self.settle()

    def click(self, selector):
        """With the mouse, and without the scrolling that a driver would add."""
        if not 0 < self.box(selector)["top"] < self.run("() => innerHeight") - 30:
            self.centre(selector)
        box = self.run("(css) => document.querySelector(css).getClientRects()[0].toJSON()", selector)
        self._click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.settle()

    def choose(self, **values):
        for name, value in values.items():
            self._select(f"select[name={name}]", value)
            self.settle()

    @property
    def view(self):
        return self.run("() => [...document.querySelectorAll('#controls select')].map((select) => select.value)")

    @property
    def address(self):
        return self.run("() => location.hash")


class Chromium(Browser):
    @classmethod
    @contextmanager
    def started(cls):
        """Fails at the end on any console message or request."""
        needs(shutil.which("chromium"), "chromium is not installed")
        from playwright.sync_api import sync_playwright

        cut_off = ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        with (
            sync_playwright() as driver,
            driver.chromium.launch(executable_path=shutil.which("chromium"), args=cut_off) as launched,
        ):
            browser = cls(launched)
            yield browser
        assert not browser.events

    def __init__(self, launched):
        self._launched, self.page, self.events = launched, None, []

    def _open(self, address, size):
        if self.page:
            self.page.close()
        viewport = {"width": size[0], "height": size[1]}
        self.page = self._launched.new_page(viewport=viewport, has_touch=True, is_mobile=size[0] < 600)
        for kind in ("console", "pageerror", "dialog"):
            self.page.on(kind, lambda event: self.events.append(str(event)))
        file = address.partition("#")[0]
        self.page.on("request", lambda request: request.url == file or self.events.append(request.url))
        self.page.goto(address)

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def _click(self, x, y):
        self.page.mouse.click(x, y)

    def _select(self, selector, value):
        self.page.select_option(selector, value)

    def tap(self, x, y):
        self.page.touchscreen.tap(x, y)

    def press(self, key):
        self.page.keyboard.press(key)

    def back(self):
        self.page.go_back()
        self.settle()

    def reload(self):
        self.page.reload()
        self.settle()

    def download(self, selector):
        """The file's name and text."""
        with self.page.expect_download() as started:
            self.centre(selector)
            self.click(selector)
        return started.value.suggested_filename, Path(started.value.path()).read_bytes().decode()

    def pdf(self):
        return self.page.pdf(format="A4")


class Firefox(Browser):
    @classmethod
    @contextmanager
    def started(cls):
        needs(shutil.which("firefox") and shutil.which("geckodriver"), "firefox and geckodriver are not installed")
        from selenium import webdriver

        options = webdriver.FirefoxOptions()
        options.binary_location = str(Path(shutil.which("firefox")).resolve())
        options.add_argument("-headless")
        options.enable_bidi = True
        with tempfile.TemporaryDirectory() as downloads:
            preferences = {
                "network.dns.disabled": True,
                "network.proxy.type": 0,
                "browser.download.folderList": 2,
                "browser.download.dir": downloads,
                "browser.download.alwaysOpenPanel": False,
                "browser.download.viewableInternally.enabledTypes": "",
            }
            for name, value in preferences.items():
                options.set_preference(name, value)
            with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
                driver.set_script_timeout(120)
                yield cls(driver, Path(downloads))

    def __init__(self, driver, downloads):
        self._driver, self._downloads = driver, downloads

    def _open(self, address, size):
        """A window cannot be narrower than some 500 pixels, but its viewport can."""
        self._driver.get("about:blank")
        viewport = {"width": size[0], "height": size[1]}
        self._driver.browsing_context.set_viewport(context=self._driver.current_window_handle, viewport=viewport)
        self._driver.get(address)

    def run(self, function, argument=None):
        return self._driver.execute_script(f"return ({function})(arguments[0])", argument)

    def _point(self, kind, x, y):
        from selenium.webdriver.common.actions.action_builder import ActionBuilder
        from selenium.webdriver.common.actions.pointer_input import PointerInput

        actions = ActionBuilder(self._driver, mouse=PointerInput(kind, kind), duration=0)
        actions.pointer_action.move_to_location(round(x), round(y)).pointer_down().pointer_up()
        actions.perform()

    def _click(self, x, y):
        self._point("mouse", x, y)

    def tap(self, x, y):
        self._point("touch", x, y)

    def _select(self, selector, value):
        from selenium.webdriver.support.select import Select

        Select(self._driver.find_element("css selector", selector)).select_by_value(value)

    def press(self, key):
        from selenium.webdriver import ActionChains, Keys

        keys = {"Tab": Keys.TAB, "ArrowDown": Keys.ARROW_DOWN, "Escape": Keys.ESCAPE, "Enter": Keys.ENTER}
        ActionChains(self._driver).send_keys(keys[key]).perform()

    def back(self):
        self._driver.back()
        self.settle()

    def reload(self):
        self._driver.refresh()
        self.settle()

    def download(self, selector):
        def finished():
            paths = list(self._downloads.iterdir())
            return len(paths) == 1 and paths[0].suffix != ".part" and paths[0].stat().st_size and paths[0]

        self.centre(selector)
        self.click(selector)
        path = until(finished)
        text = path.read_bytes().decode()
        path.unlink()
        return path.name, text

    def pdf(self):
        from selenium.webdriver.common.print_page_options import PrintOptions

        options = PrintOptions()
        options.page_width, options.page_height, options.shrink_to_fit = 21.0, 29.7, False
        return base64.b64decode(self._driver.print_page(options))

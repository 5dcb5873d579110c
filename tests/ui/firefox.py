"""Selenium helpers for Firefox, because Playwright cannot control a system installation of it."""

import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FIREFOX, DRIVER = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
needs_firefox = pytest.mark.skipif(not (FIREFOX and DRIVER), reason="no Firefox and geckodriver on the PATH")


class Firefox(webdriver.Firefox):
    def wait_for(self, expression):
        """Return the first truthy value of a JavaScript expression."""
        return WebDriverWait(self, 120, 0.1).until(lambda _: self.execute_script(f"return {expression}"))

    def element(self, selector):
        return WebDriverWait(self, 120).until(lambda _: self.find_element(By.CSS_SELECTOR, selector))

    def press(self, title):
        def find_visible_button(_):
            buttons = self.find_elements(
                By.XPATH, f"//button[normalize-space()='{title}'][not(@tabindex='-1') or @role]"
            )
            return next((button for button in buttons if button.is_displayed()), None)

        WebDriverWait(self, 120).until(find_visible_button).click()


@contextmanager
def open_firefox(url):
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    with Firefox(options, webdriver.FirefoxService(DRIVER)) as firefox:
        firefox.set_window_size(1280, 900)
        firefox.get(f"{url}/?blank")
        yield firefox

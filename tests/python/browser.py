"""A headless Firefox from the environment of tools/web, which `./dev pytest` creates."""

import os
from pathlib import Path

from selenium import webdriver

TOOLS = Path(os.environ.get("BRAZE_CACHE", Path.home() / ".cache/braze"), "web")


def start(width=1500, height=950):
    options = webdriver.FirefoxOptions()
    options.binary_location = str(TOOLS / "bin/FirefoxApp/firefox")
    options.add_argument("--headless")
    # The page needs no network, and the browser should use none.
    options.set_preference("network.dns.disabled", True)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(TOOLS / "lib")}
    driver = webdriver.Firefox(options, webdriver.FirefoxService(str(TOOLS / "bin/geckodriver"), env=environment))
    driver.set_window_size(width, height)
    return driver

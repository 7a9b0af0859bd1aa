"""The report's page in a real browser, and names from the model in every format."""

import json
import subprocess
from xml.etree import ElementTree

import braze
import browser
import pytest
from onnx_support import normal, parse
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

LAYERS = 520
ATTACK = """</script><img src=x onerror="document.title='hacked'"><!--<script>"""
NAMES = {
    ATTACK.encode(): ATTACK,
    b'"] a -> b [label="\\N &lt; \\': '"] a -> b [label="\\N &lt; \\',
    b"\xff\xc0\xaf \xed\xa0\x80 \x1b[2J\n\0": r"\xff\xc0\xaf \xed\xa0\x80 \x1b[2J\x0a\x00",
    "größe 層 🔥".encode(): "größe 層 🔥",
}


@pytest.fixture(scope="module")
def driver():
    with browser.start() as started:
        yield started


@pytest.fixture(scope="module")
def large_page():
    """Over 2,000 ops: residual layers, each of which is one step."""
    layers = (
        f"p{i} = MatMul(x{i}, w) s{i} = Add(p{i}, b) act{i} = Tanh(s{i}) x{i + 1} = Add(act{i}, x{i})"
        for i in range(LAYERS)
    )
    model = parse(
        f"g(float[64, 64] x0) => (float[64, 64] x{LAYERS}) {{ {' '.join(layers)} }}", w=normal(64, 64), b=normal(64)
    )
    return braze.compile(model.SerializeToString()).profile(normal(64, 64), seconds=0, format="html")


@pytest.fixture(scope="module")
def hostile():
    """A product for each name, so that each is the source of a step."""
    products = " ".join(f"x{i + 1} = MatMul(x{i}, w)" for i in range(len(NAMES)))
    model = parse(f"g(float[64, 64] x0) => (float[64, 64] x{len(NAMES)}) {{ {products} }}", w=normal(64, 64))
    for i, (node, name) in enumerate(zip(model.graph.node, NAMES, strict=True)):
        node.name = chr(ord("A") + i) * len(name)
    contents = model.SerializeToString()
    for node, name in zip(model.graph.node, NAMES, strict=True):
        contents = contents.replace(node.name.encode(), name)
    program = braze.compile(contents)
    return lambda format: program.profile(normal(64, 64), seconds=0, format=format)


class Page:
    def __init__(self, driver, folder, html):
        self.driver = driver
        (folder / "page.html").write_text(html)
        driver.get((folder / "page.html").as_uri())

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def value(self, expression):
        """As of the next frame. Only a script of the page's own sees its variables."""
        self.driver.execute_async_script("requestAnimationFrame(arguments[0])")
        run = "document.head.append(Object.assign(document.createElement('script'), {text: arguments[0]}))"
        return self.driver.execute_script(f"window.value = 'failed'; {run}; return value", f"value = ({expression})")

    def click(self, pane, node):
        """With the mouse, where the node is drawn."""
        x, y = self.value(
            f"[({node}.x - {pane}.view.x) * {pane}.view.scale - 9, ({node}.y - {pane}.view.y) * {pane}.view.scale]"
        )
        ActionChains(self.driver).move_to_element_with_offset(
            self[f"#{pane} canvas"], round(x), round(y)
        ).click().perform()


@pytest.fixture
def page(driver, tmp_path, large_page):
    return Page(driver, tmp_path, large_page)


def test_it_is_one_file_with_both_graphs_and_the_roofline(page):
    assert page.value("before.nodes.length") > 2000
    assert page["#after small"].text == f"{LAYERS} steps"
    assert page.value("document.querySelectorAll('#roofline circle').length") == LAYERS
    assert (
        page.value(
            "document.querySelectorAll('[src], [href]').length + performance.getEntriesByType('resource').length"
        )
        == 0
    )
    overlaps = "(a, b) => a !== b && a.y === b.y && Math.abs(a.x - b.x) < (a.width + b.width) / 2"
    assert not page.value(f"before.nodes.some((a) => before.nodes.some((b) => ({overlaps})(a, b)))")


def test_the_slowest_step_is_in_view_and_has_the_hottest_colour(page):
    slowest = page.value("program.steps.reduce((a, b) => (b.total_ms > a.total_ms ? b : a)).id")
    assert page["#details h2"].text.startswith(f"Step {slowest}: matmul")
    node = f"after.nodes[{slowest}]"
    x = f"after.width / 2 + ({node}.x - {node}.width / 2 + 6 - after.view.x) * after.view.scale"
    y = f"after.height / 2 + ({node}.y - after.view.y) * after.view.scale"
    assert page.value(f"[...after.pen.getImageData({x}, {y}, 1, 1).data]") == [178, 34, 42, 255]


def test_search_and_clicks_link_the_graphs(page):
    page["#search"].send_keys("'act300'")
    assert page["#matches"].text == "1 op, 1 step"
    assert "Tanh node 'act300'" in page["#details"].text
    assert page.value("[...after.selected].map((node) => node.step.id)") == [300]

    page.click("after", "after.nodes[301]")
    assert page["#details h2"].text.startswith("Step 301: matmul")
    assert "brg_matmul" in page["#details"].text
    assert {"p301", "s301", "act301", "x302"} == set(page.value("[...before.selected].map((node) => node.op.name)"))

    page.click("before", "before.nodes.find((node) => node.op.name === 'p301')")
    assert page["#details h2"].text == "dot"
    page["#details button"].click()
    assert page["#details h2"].text.startswith("Step 301")

    page["#search"].clear()
    page["#search"].send_keys("'act51", Keys.ENTER)
    assert "'act510'" in page["#details"].text


def test_pan_and_zoom(page):
    canvas = page["#before canvas"]
    start = page.value("before.view")
    ActionChains(page.driver).drag_and_drop_by_offset(canvas, 40, -100).perform()
    moved = page.value("before.view")
    assert (moved["x"], moved["y"]) == pytest.approx(
        (start["x"] - 40 / start["scale"], start["y"] + 100 / start["scale"]), abs=3
    )
    wheel = (
        ActionChains(page.driver).key_down(Keys.CONTROL).scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -100)
    )
    wheel.key_up(Keys.CONTROL).perform()
    assert page.value("before.view.scale") > start["scale"]
    page["#before nav button:last-child"].click()
    assert page.value("before.bounds.bottom * before.view.scale <= before.height")


def test_a_page_without_times(driver, tmp_path):
    model = parse("g(float[8] x) => (float[8] y) { y = Sin(x) }").SerializeToString()
    page = Page(driver, tmp_path, braze.compile(model).explain(format="html"))
    assert not page["#roofline"].is_displayed()
    assert page["#details h2"].text == "Step 0: kernel: sine"


def test_names_stay_text_in_the_page(driver, tmp_path, hostile):
    page = Page(driver, tmp_path, hostile("html"))
    for name in NAMES.values():
        page.value(f"$('#search').value = {json.dumps(name)}, search()")
        assert name in page["#details"].text
    assert "hacked" not in driver.title
    assert page.value("document.images.length") == 0


def test_names_stay_text_in_the_other_formats(hostile):
    names = list(NAMES.values())
    assert [step["source"] for step in json.loads(hostile("json"))["programs"][0]["steps"]] == names
    assert [event["args"]["source"] for event in json.loads(hostile("trace"))["traceEvents"][2:6]] == names
    assert all(name in hostile("text") for name in names)
    svg = subprocess.check_output([browser.TOOLS / "bin/dot", "-Tsvg"], input=hostile("dot").encode())
    drawing = ElementTree.fromstring(svg)
    assert len(drawing.findall(".//{*}g[@class='node']")) == len(names)
    assert set(names) <= {text.text for text in drawing.findall(".//{*}text")}

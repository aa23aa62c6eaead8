"""What a notebook shows, in a real JupyterLab and after nbconvert."""

import re
import shutil
from xml.etree import ElementTree

import jupyter_lab
import pytest

pytest.importorskip("jupyterlab")
nbconvert = pytest.importorskip("nbconvert")
nbformat = pytest.importorskip("nbformat")
api = pytest.importorskip("playwright.sync_api")

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

CELLS = {
    "neuron": """
        import numpy as np
        import minigrad as mg
        from minigrad import Value, nn, optim
        w, b, x, t = Value(0.5), Value(-0.25), mg.constant(1.5), mg.constant(1.0)
        z = w * x + b
        y = mg.sigmoid(z)
        E = (y - t) ** 2 / 2
        mg.draw(E, w)""",
    "one op": "mg.draw(mg.exp(w))",
    "circuit": "mg.draw(1 / (1 + mg.exp(-(w * x + b))), view='circuit')",
    "network": """
        model = nn.MLP(4, [16, 16, 1], rng=0)
        X = np.random.default_rng(0).normal(size=(64, 4))
        mg.draw(mg.mse_loss(model(X), X[:, 0]))""",
    "worksheet": "mg.worksheet(E)",
    "explanation": "mg.explain(E)",
    "summary": "model.summary()",
    "progress": """
        log = mg.GradientLog(model)
        history = mg.fit(model, X, X[:, 0], epochs=5, callback=log, progress=True)""",
    "history": "history",
    "log": "log",
    "descent": "mg.descent(lambda x, y: x**2 + 3 * y**2, (-4, 1), [optim.SGD], steps=5, lr=0.1)",
}
PICTURES = "neuron", "one op", "circuit", "network", "worksheet"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def page(folder):
    with jupyter_lab.server(folder) as address, api.sync_playwright() as playwright:
        yield jupyter_lab.visit(playwright.chromium.launch(executable_path=CHROMIUM), address)


@pytest.fixture(scope="module")
def notebook(page, folder):
    """The notebook as JupyterLab ran and saved it."""
    sources = (re.sub(r"\n +", "\n", source).strip() for source in CELLS.values())
    new = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    new.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(new, folder / "trusted.ipynb")
    jupyter_lab.open_notebook(page, "trusted.ipynb")
    jupyter_lab.run_and_save(page)
    return nbformat.read(folder / "trusted.ipynb", as_version=4)


@pytest.fixture(scope="module", params=["trusted", "untrusted"])
def shown(request, page, notebook, folder):
    """The output area of each cell. Any change on disk voids a notebook's signature."""
    if request.param == "untrusted":
        nbformat.write(nbformat.v4.new_notebook(cells=notebook.cells), folder / "untrusted.ipynb")
    jupyter_lab.open_notebook(page, f"{request.param}.ipynb")
    areas = page.locator(".jp-Cell-outputArea")
    shown = {name: areas.nth(i) for i, name in enumerate(CELLS)}
    kind = "svg+xml" if request.param == "trusted" else "png"
    assert shown["neuron"].locator("img").get_attribute("src").startswith(f"data:image/{kind}")
    return shown


def width_in_its_cell(area):
    script = """async image => {
        await image.decode();
        const cell = image.closest(".jp-OutputArea-output");
        return [image.width, cell.clientWidth, cell.scrollWidth];
    }"""
    width, room, needed = area.locator("img").evaluate(script)
    assert 0 < width <= room == needed <= 1000
    return width


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_fits_its_cell_and_is_legible(shown, notebook, name):
    svg = notebook.cells[list(CELLS).index(name)].outputs[0].data["image/svg+xml"]
    root = ElementTree.fromstring(svg)
    points = float(root.get("viewBox").split()[2])
    if "png" in shown[name].locator("img").get_attribute("src")[:20]:  # it has no empty margin
        corners = root.find(".//{*}polygon").get("points").split()
        points = max(float(corner.split(",")[0]) for corner in corners)
    sizes = sorted(float(text.get("font-size")) for text in root.findall(".//{*}text"))
    assert 10 <= sizes[len(sizes) // 2] * width_in_its_cell(shown[name]) / points <= 18


@pytest.mark.parametrize("name", ["history", "log", "descent"])
def test_a_run_shows_as_one_plot(shown, name):
    assert width_in_its_cell(shown[name]) > 400
    assert not shown[name].locator("pre").count()


def test_an_explanation_is_typeset(shown):
    area = shown["explanation"]
    area.locator("mjx-container[display] mjx-mfrac").first.wait_for()
    assert area.locator("table").count() == 2 and area.locator("td mjx-mfrac").count()
    assert not area.locator("mjx-merror").count()
    assert not re.search(r"[$\\]", area.inner_text())


def check_worksheet(area):
    assert area.locator("img").count() == 1
    assert ".check(" in area.inner_text()
    rows = [row.split("\t") for row in area.locator("tr").all_inner_texts()]
    questions = [row for row in rows if row[0].isdigit()]
    assert [row[0] for row in questions] == [str(number) for number in range(1, 13)]
    assert questions[0][1:3] == ["z", "w·x + b"] and questions[3][1] == "∂E/∂y"
    assert "0.6225" not in area.inner_text()
    assert max(row.bounding_box()["height"] for row in area.locator("tr").all()) < 45  # one line


def test_a_worksheet_has_its_tables_and_says_how_to_answer(shown):
    check_worksheet(shown["worksheet"])


def test_a_summary_is_a_table(shown):
    rows = shown["summary"].locator("tr").all_inner_texts()
    assert rows[1].split("\t") == ["layers.0.weight", "(16, 4)", "float64", "64"]
    assert "369 numbers" in rows[-1]


def test_the_progress_bar_is_one_line_and_nothing_is_red(shown, page):
    (line,) = shown["progress"].locator("pre").inner_text().strip().splitlines()
    assert line.startswith("epoch 5/5: 100%")
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()


def test_a_worksheet_survives_nbconvert(page, notebook):
    exported = page.context.browser.new_page(offline=True)  # so it goes without MathJax
    exported.set_content(nbconvert.HTMLExporter().from_notebook_node(notebook)[0])
    area = exported.locator(".jp-Cell-outputArea").nth(list(CELLS).index("worksheet"))
    check_worksheet(area)
    # MathJax would break a formula in a table at each operator, so it is told to keep out.
    assert area.locator(".tex2jax_ignore table").count() == area.locator("table").count()

"""A second engine. Playwright cannot drive a stock Firefox, so a script around the page does."""

import html
import json
import shutil
import subprocess

import pytest
from browsing import CELLS

import minigrad as mg

TOUR = """
<meta charset="utf-8">
<iframe width="1280" height="720" srcdoc="%s"></iframe>
<script>
const tour = new Promise(done => addEventListener("load", () => {
    const page = frames[0].document, byId = id => page.getElementById(id), seen = [];
    frames[0].addEventListener("error", ({message}) => seen.push(message));
    const look = () => seen.push([
        (%s)(page.querySelector("#graph svg")),
        ...["lines", "update-lines", "alarm", "slope", "progress"].map(id => byId(id).textContent),
    ]);
    const field = page.querySelector("#fields input");
    for (const typed of ["−1.25", "inf", "0.3"]) {
        field.value = typed;
        field.dispatchEvent(new Event("input"));
        for (const id of ["first", "next", "next", "next", "last", "update", "update"]) {
            byId(id).click();
            look();
        }
    }
    done(seen);
}));
tour.then(seen => globalThis.dump?.("seen:" + JSON.stringify(seen) + "\\n"));
</script>
"""


def tour_of(picture):
    return TOUR % (html.escape(picture.player().html), CELLS)


@pytest.mark.parametrize("view", ["units", "layers"])
def test_firefox_shows_what_chromium_shows(opened, tmp_path, view):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    if firefox is None:
        pytest.skip("needs Firefox on PATH")
    loss = mg.FeedForwardNetwork(2, [3], seed=0).loss([[0, 1], [1, 1]], [1, 0])
    page = opened(tour_of(mg.draw(loss, view=view)))
    (tmp_path / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
    # With a screenshot to take, it quits once the page has loaded.
    options = ["--headless", "--offline", "--profile", tmp_path, "--screenshot", tmp_path / "a.png"]
    done = subprocess.run([firefox, *options, page.url], capture_output=True, timeout=180)
    (seen,) = (line[5:] for line in done.stdout.splitlines() if line.startswith(b"seen:"))
    assert json.loads(seen) == page.evaluate("tour")
    assert len(json.loads(seen)) == 21

"""A JupyterLab of our own on 127.0.0.1, and a browser page to drive it with."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager

SETTINGS = {
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},  # lay out every cell
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
}


@contextmanager
def server(folder):
    """Serves the folder and gives the address. Its settings and its key of trust are new."""
    home = folder / "jupyter"
    for name, settings in SETTINGS.items():
        path = home / "lab" / "user-settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    places = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    environment = os.environ | dict.fromkeys(places, str(home))
    environment |= {"JUPYTER_TOKEN": secrets.token_hex()}
    environment.pop("MPLBACKEND", None)  # the kernel chooses the inline one
    options = ["--ip=127.0.0.1", "--port=0", "--no-browser", "--allow-root"]
    options += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            yield _address(home, process)
        finally:
            process.terminate()


def _address(home, process):
    deadline = time.monotonic() + 120
    # The page that would open a browser is written after the server's description.
    while not any(home.glob("jpserver-*-open.html")):
        assert process.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
        time.sleep(0.1)
    described = json.loads(next(home.glob("jpserver-*.json")).read_text())
    return f"{described['url']}lab?token={described['token']}"


def visit(browser, address):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(30_000)
    page.goto(address)
    page.wait_for_function("window.jupyterapp")
    page.evaluate("jupyterapp.restored.then(() => null)")
    return page


def open_notebook(page, name):
    """Open it in place of any other."""
    script = """async path => {
        await jupyterapp.commands.execute("application:close-all");
        window.panel = await jupyterapp.commands.execute("docmanager:open", {path});
        await panel.context.ready;
        await panel.revealed;
    }"""
    page.evaluate(script, name)


def run_and_save(page):
    script = """async () => {
        await panel.sessionContext.ready;
        await panel.sessionContext.session.kernel.info;
        await jupyterapp.commands.execute("notebook:run-all-cells");
        await panel.context.save();
    }"""
    page.evaluate(script)

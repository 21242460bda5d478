"""A report as a real browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium"
)


@dataclass
class Opened:
    page: str
    """The page after its scripts have run, without them."""
    console: list
    requests: list
    """The addresses that the page asked for, whether or not they answered."""

    @property
    def figures(self):
        return dict(re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", self.page))

    @property
    def answer(self):
        """What the `script` returned."""
        return json.loads(html.unescape(re.search(r"<output>(.*?)</output>", self.page, re.S)[1]))


def opened(report, folder, script="return null"):
    """Open a report, and then run the body of an async function in it. Only loopback resolves."""
    probe = f"""(async () => {{ {script} }})().then((answer) => {{
        document.body.appendChild(document.createElement("output")).textContent =
            JSON.stringify(answer);
    }})"""
    copy = folder / "opened.html"
    copy.write_text(f"{Path(report).read_text()}<script>{probe}</script>")
    log = folder / "network.json"
    quiet = "background-networking component-update sync quic gpu".split()
    flags = ["--headless", "--no-first-run", *(f"--disable-{each}" for each in quiet)]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    flags += [f"--user-data-dir={folder / 'profile'}", f"--log-net-log={log}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    flags += ["--enable-logging=stderr", "--virtual-time-budget=10000", "--window-size=1280,800"]
    done = subprocess.run(
        [CHROMIUM, *flags, "--dump-dom", copy],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    page = re.sub(r'<script>.*?</script>|data-\w+="[^"]*"', "", done.stdout, flags=re.S)
    lines = done.stderr.splitlines()
    console = [line for line in lines if "CONSOLE" in line and "chrome://" not in line]
    # The browser's own requests have no origin, and a file's page has the origin "null".
    events = (line for line in log.read_text().splitlines() if '"initiator":"null"' in line)
    return Opened(page, console, [re.search(r'"url":"(.*?)"', line)[1] for line in events])

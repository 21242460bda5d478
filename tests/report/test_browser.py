import os
import re
import shutil
import subprocess

import pytest

import vsray
from tests.networks import places, streets

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
HOSTILE = '</script><img src=x id=injected><a href="x">'


def opened(report, profile):
    """The page after its scripts have run, without them; and what it wrote to the console."""
    quiet = "background-networking component-update sync quic gpu".split()
    flags = ["--headless", "--no-first-run", *(f"--disable-{each}" for each in quiet)]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [
        CHROMIUM,
        *flags,
        "--enable-logging=stderr",
        "--virtual-time-budget=10000",
        "--dump-dom",
        report,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    page = re.sub(r'<script>.*?</script>|data-\w+="[^"]*"', "", done.stdout, flags=re.S)
    return page, [
        line for line in done.stderr.splitlines() if "CONSOLE" in line and "chrome://" not in line
    ]


@pytest.mark.parametrize(
    ("study", "options", "plots"),
    [
        ("select", {"keep": 3, "model": "ridge", "must_keep": [HOSTILE]}, 13),
        ("impute", {"method": "linear,smoother"}, 2),
        ("augment", {"generator": "copula", "count": 50}, 5),
        (
            "sweep",
            {"models": "tft", "trials": 2, "window": 3, "space": "epochs=2,epoch_rows=200"},
            9,
        ),
        ("density", {}, 6),
        ("info", {}, 2),
        ("estimate", {"grid": 6}, 7),
        ("estimate", {"station": [HOSTILE], "model": "ridge+idw"}, 4),
    ],
)
@pytest.mark.slow
def test_a_report_draws_every_plot_and_keeps_text_text(store, tmp_path, study, options, plots):
    frame = streets().rename(columns={"s00": HOSTILE})
    run = getattr(vsray, study)(
        frame, stations=places(frame).assign(name=HOSTILE), variable="traffic_flow", **options
    )
    page, console = opened(run.report, tmp_path / "profile")
    assert console == []
    assert page.count('js-plotly-plot"') == page.count('class="plot-container') == plots
    assert re.search(r"<h1>(.*?)</h1>", page)[1].startswith(run.finding[0][:12])
    assert "vehicles/h" in page
    assert not re.search(r"<img|<a [^>]*href=\"x\"", page)

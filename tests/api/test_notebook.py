import json
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "plan.ipynb"
CHECK = """
assert len(comparison) == 4 and not set(comparison.index) & set(plan.kept)
assert ((comparison["value"] / comparison["simulated"] - 1).abs() < 0.05).all(), comparison
"""


def test_the_notebook_is_stored_without_outputs():
    cells = json.loads(NOTEBOOK.read_text())["cells"]
    assert not any(cell.get("outputs") for cell in cells)


@pytest.mark.slow
def test_the_notebook_goes_from_a_dataframe_to_a_plan_a_plot_and_a_years_means(
    tmp_path, monkeypatch
):
    # A kernel of this very Python, whichever others the developer has installed.
    kernel = tmp_path / "kernels" / "tests" / "kernel.json"
    kernel.parent.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel.write_text(json.dumps({"argv": command, "display_name": "Tests", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))

    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECK))
    NotebookClient(notebook, kernel_name="tests", timeout=120).execute(cwd=tmp_path)

    outputs = {cell.source: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    (plan,) = [shown for source, shown in outputs.items() if "vsray.select(" in source]
    assert "Keep 4" in plan[-1].data["text/html"]
    assert outputs["plan.plot()"][-1].data["application/vnd.plotly.v1+json"]["data"]

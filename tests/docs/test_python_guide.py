import re
import subprocess
import sys
from pathlib import Path

GUIDE = (Path(__file__).parents[2] / "docs" / "guide" / "python.md").read_text()

BEFORE = """
import sys, warnings
sys.modules["typer"] = sys.modules["rich"] = None  # so that importing either fails
import aerosource
warnings.simplefilter("error", aerosource.StaleResultsWarning)

# Refits take much of the time, and the guide shows none of their results, nor the valley.
def with_quick_refits(out, write=aerosource.write_demo):
    path = write(out)
    quick = "bayesian_days = 0\\nwindow_runs = 10\\n"
    harbour = path.read_text().partition("[stations.valley]")[0]
    path.write_text(harbour.replace("timezone =", quick + "timezone ="))
    return path

aerosource.write_demo = with_quick_refits
"""
AFTER = """
assert not [name for name in sys.modules if name.startswith("aerosource.cli")]
with aerosource.open_network(settings) as network:
    assert network["harbour"].libraries.show().state.startswith("accepted")
assert str(daily["time"].dt.tz) == "UTC"
assert daily["period"].unique().tolist() == [f"2025-03-{day}" for day in range(10, 32)]
assert {"traffic", "dust", "sulfate", "unexplained"} <= set(daily["source"])
in_legend = {trace.name for trace in figure.data if trace.showlegend is not False}
assert in_legend == {*daily["source"], "PM2.5"}
assert 0.05 < plan.means.set_index("source").loc["dust", "relative_change"] < 0.15
assert frozen["period"].nunique() == 7
"""


def test_the_guide_goes_from_files_to_a_library_a_table_and_a_figure_with_the_api_alone(tmp_path):
    script = "".join([BEFORE, *re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL), AFTER])
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "log entry 1, xact: rescale by 1.1" in done.stdout
    assert "traffic" in (tmp_path / "harbour.html").read_text()

"""Runs one cheap row, and checks the shape of what it reports. Usage: smoke_test.py BUILD"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

with tempfile.TemporaryDirectory() as folder:
    driver = Path(__file__).with_name("driver")
    options = ["--quick", "--build", sys.argv[1], "--output", folder]
    table = subprocess.check_output([sys.executable, "-B", driver, "headers", *options], text=True)
    rows = json.loads(Path(folder, "results.json").read_text())["rows"]
    chart = Path(folder, "results.svg").read_bytes()
    Path(folder, "results.svg").unlink()
    subprocess.check_call(
        [sys.executable, "-B", driver / "charts.py", Path(folder, "results.json")]
    )
    assert Path(folder, "results.svg").read_bytes() == chart, "Drawn again, the chart differs"

labels = list(ElementTree.fromstring(chart).itertext())
assert list(rows) == ["headers"], rows
figures = {figure["case"]: figure for figure in rows["headers"]["figures"]}
assert all(f"| {case} " in table for case in figures), table

hit = figures["Hit, 500 headers"]
assert hit["case"] in labels, labels
assert hit["kiln"]["samples"] == hit["peers"]["stat"]["samples"] > 1, hit
assert hit["ratio"] == hit["kiln"]["median"] / hit["peers"]["stat"]["median"], hit
assert hit["comparison"].endswith(" stat"), hit
assert any(label.endswith(hit["comparison"]) for label in labels), labels

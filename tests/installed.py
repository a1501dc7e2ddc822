"""Install cellbits outside the checkout, and run every command there: ``make test-install``.

This downloads the newest dependencies and compiles every kernel, so ``make test`` leaves it out.
The git URL installs the last commit, and the wheel the working tree.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PYTHONS = os.environ.get("CELLBITS_TEST_PYTHONS", "python3").split()
INFER = (
    "infer states.csv --prior edges.csv -o network "
    "--path stem,left --path stem,right --stable left --stable right"
)


def uv(*arguments):
    subprocess.run(["uv", "--quiet", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", ROOT, "--out-dir", folder)
    return {"wheel": next(folder.glob("*.whl")).as_uri(), "git": f"git+{ROOT.as_uri()}"}


@pytest.fixture
def types(tmp_path, monkeypatch):
    """Write the input files into an empty working directory, and return the cells' types."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    types = np.arange(120) % 3
    counts = rng.poisson(np.where(rng.random((3, 300)) < 0.4, 30, 0.3)[types])
    pd.DataFrame(counts).add_prefix("gene").add_prefix("cell", axis=0).to_csv("counts.csv")
    Path("states.csv").write_text("state,a,b\nstem,0,0\nleft,1,0\nright,0,1\n")
    Path("edges.csv").write_text("source,target,sign\na,b,-1\nb,a,-1\n")
    Path("model.bnet").write_text("a, a\nb, a\nc, b\n")
    return types


@pytest.mark.parametrize("route", ["wheel", "git"])
@pytest.mark.parametrize("python", PYTHONS)
def test_every_command_runs(python, route, sources, types, tmp_path):
    def cellbits(arguments, status=0):
        command = [tmp_path / "env" / "bin" / "cellbits", *arguments.split()]
        process = subprocess.run(command, capture_output=True, text=True)
        assert process.returncode == status, process.stderr
        assert "Traceback" not in process.stderr
        return process.stdout + process.stderr

    uv("venv", "--python", python, "env")
    uv("pip", "install", "--python", "env", f"cellbits @ {sources[route]}")

    cellbits("cluster counts.csv -o clusters")
    found = pd.read_csv("clusters/labels.csv")["cluster"]
    assert found.nunique() == len(set(zip(found, types, strict=True))) == 3
    assert {"report.html", "result.h5ad"} <= {path.name for path in Path("clusters").iterdir()}
    cellbits("binarize counts.csv -o bits.csv")
    assert set(pd.read_csv("bits.csv", index_col=0).melt()["value"].dropna()) == {0, 1}
    cellbits("synthesize states.csv --reference counts.csv -o cells.csv --cells-per-state 5")
    assert pd.read_csv("cells.csv", index_col=0).shape == (15, 2)
    assert "okaty" in cellbits("data")

    assert "pip install '.[networks]'" in cellbits(INFER, status=1)
    assert "pip install '.[book]'" in cellbits("book", status=1)
    on_dask = "cluster counts.csv -o clusters --scheduler tcp://127.0.0.1:1"
    assert "pip install '.[dask]'" in cellbits(on_dask, status=1)
    assert "in a clone of cellbits" in cellbits("study sampler_race", status=1)

    uv("pip", "install", "--python", "env", f"cellbits[networks] @ {sources[route]}")
    cellbits(INFER)
    assert "a, !b\nb, !a" in Path("network/network.bnet").read_text()
    cellbits("synthesize model.bnet --reference counts.csv -o lineage.h5ad")
    assert Path("lineage.h5ad").exists()

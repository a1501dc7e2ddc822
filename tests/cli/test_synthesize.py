from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

from cellbits.cli import main
from cellbits.io.states import read_states


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(1, 1, 40) * np.where(rng.random((150, 40)) < 0.5, 0.1, 3))
    pd.DataFrame(counts).add_prefix("g").add_prefix("c", axis=0).to_csv("counts.csv")
    Path("states.csv").write_text("state,A,B,g7\nearly,0,1,\nlate,1,0,1\n")


def run(command):
    return main(["synthesize", "--reference", "counts.csv", *command.split()])


def test_the_cells_carry_their_truth(capsys):
    assert run("states.csv -o cells.h5ad --cells-per-state 50 --counts --n-genes 5") == 0
    cells = anndata.read_h5ad("cells.h5ad")
    assert list(cells.obs["state"]) == ["early"] * 50 + ["late"] * 50
    assert cells.X.dtype.kind == "i"
    np.testing.assert_array_equal(cells.layers["states"][[0, -1]], [[0, 1, np.nan], [1, 0, 1]])
    assert cells.var.at["g7", "gene"] == "g7"
    assert cells.X[:50, 0].mean() < cells.X[50:, 0].mean() / 2
    assert "2 states × 3 nodes" in capsys.readouterr().out


def test_a_seed_and_a_saved_matching_give_the_same_cells():
    assert run("states.csv -o first.csv --seed 3 --save-matching genes.csv") == 0
    assert run("states.csv -o again.csv --seed 3 --matching genes.csv --jobs 1") == 0
    assert run("states.csv -o other.csv --seed 4") == 0
    first, again, other = (Path(f"{name}.csv").read_text() for name in ("first", "again", "other"))
    assert first == again != other


def test_dropout_options_reach_the_sampler():
    options = "--sampler paper --dropout uniform --dropout-rate 0.7 --cells-per-state 1000"
    assert run(f"states.csv -o cells.h5ad {options}") == 0
    assert (anndata.read_h5ad("cells.h5ad").X == 0).mean() == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffstate;A;B;g7\r\nearly;FALSE;TRUE;?\r\nlate;1,0;off;On\r\n",
        '"A","B","g7"\n"early",0,1,NA\n"late",1,0,1\n',
        "My states\n\n\tA\tB\tg7\nearly\t0.0\t1.0\t*\nlate\t1\t0\t1\n",
    ],
)
def test_states_are_read_as_people_write_them(text):
    Path("typed.csv").write_bytes(text.encode())
    assert read_states("typed.csv").equals(read_states("states.csv"))


def test_a_first_column_of_bits_is_a_node_and_nodes_may_be_rows():
    Path("bare.csv").write_text("A,B\n0,1\n1,1\n")
    Path("turned.csv").write_text("node,1,2\nA,0,1\nB,1,1\n")
    assert list(read_states("bare.csv")) == ["A", "B"]
    assert read_states("turned.csv", nodes_in_rows=True).equals(read_states("bare.csv"))


@pytest.mark.parametrize(
    ("text", "command", "message"),
    [
        ("state,A\nearly,2\n", "bad.csv", "line 2, column 'A'"),
        ("gene,early\ng1,0\ng2,1\n", "bad.csv", "--nodes-in-rows"),
        ("node,gene\nA,Nanog\n", "states.csv --matching bad.csv", "Nanog"),
        ("node,gene\nA,g1\nA,g2\n", "states.csv --matching bad.csv", "two genes"),
        ("from,to\nA,g1\n", "states.csv --matching bad.csv", "columns node and gene"),
        ("", "states.csv --cells-per-state 1000000000", "at most"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(text, command, message, capsys):
    Path("bad.csv").write_text(text)
    assert run(f"{command} -o cells.csv") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("cells.csv").exists()

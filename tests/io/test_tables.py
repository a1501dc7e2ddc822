import csv

import pandas as pd
import pytest

from cellbits import InputError
from cellbits.io import read_names, read_table, write_matrix, write_table

EDGES = "source,target,sign\nNA,007,1\nGata1,Spi1,-1\n"
RISKY = ["=1+1", "+A1", "-A1", "@SUM(A1)", "SEPT2", "March1", "1-Mar", "007", "2310009E13", "'=x"]
HARMLESS = ["NA", "12", "-1", "AAAC-1", "5'UTR", 'a "b", c', "Marcks", "'quoted'"]


@pytest.mark.parametrize(
    "text",
    [
        EDGES,
        "\ufeff" + EDGES.replace("\n", "\r\n"),
        "The prior,,\nSource,DoRothEA,\n\n" + EDGES,
        EDGES.replace(",", " ; "),
        EDGES.replace("\n", ",\n") + ",,,\n",
    ],
)
def test_small_tables_keep_their_text(tmp_path, text):
    (tmp_path / "edges.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "edges.csv").to_dict("list") == {
        "source": ["NA", "Gata1"],
        "target": ["007", "Spi1"],
        "sign": ["1", "-1"],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [(EDGES + "a,b,1,2\n", "line 4 has 4 fields"), ("a,b\n", "no rows"), ("a,a\nb,c", "named 'a'")],
)
def test_faulty_small_tables(tmp_path, text, cause):
    (tmp_path / "edges.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "edges.csv")


def test_lists_of_names(tmp_path):
    (tmp_path / "genes.txt").write_bytes('\ufeffNA\r\n"007"\r\n\r\n Spi1 \r\n'.encode())
    assert read_names(tmp_path / "genes.txt") == ["NA", "007", "Spi1"]


def test_risky_names_are_guarded_and_read_back(tmp_path):
    names, path = RISKY + HARMLESS, tmp_path / "a.csv"
    frame = pd.DataFrame(
        {"=gene": pd.Categorical(names), "score": -1.5}, pd.Index(names, name="id")
    )
    write_table(frame, path)
    header, *rows = csv.reader(path.read_text().splitlines())
    assert header == ["id", "'=gene", "score"]
    assert rows == [[name, name, "-1.5"] for name in [*("'" + name for name in RISKY), *HARMLESS]]
    table = read_table(path)
    assert table["id"].tolist() == table["=gene"].tolist() == names
    assert frame["=gene"].tolist() == names


def test_matrices_guard_formulas_and_write_plain_numbers(tmp_path):
    frame = pd.DataFrame([[1, 0.1, None]], ["@c"], ["=g", "Sept2", "x"], dtype="f4")
    write_matrix(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "cell,'=g,Sept2,x\n'@c,1,0.1,\n"
    with pytest.raises(InputError, match=r"must end in \.h5ad, \.csv"):
        write_matrix(frame, tmp_path / "a.xlsx")

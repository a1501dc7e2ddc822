import sys

import pytest

from cellbits import InputError
from cellbits.networks import (
    BooleanNetwork,
    example,
    fixed_points,
    influence_graph,
    parse_network,
    read_network,
    trajectory,
    write_network,
)

CLEAN = {"A": "S & !B", "B": "!A | (S & B)", "S": "1"}
ODD_NAMES = [
    "Nkx2-5",
    "Nkx2_5",
    "RP11-34P13.7",
    "2810417H13Rik",
    "Gt(ROSA)26Sor",
    "1",
    "not",
    "a#b",
]


@pytest.mark.parametrize(
    "text",
    [
        "targets, factors\nA, S & !B\nB, !A | S & B\nS, 1\n",
        "\ufeffTargets,Factors\r\nA,S&!B\r\n\r\nB,!A|(S&B)\r\nS,1",
        "A, S & !B\rB, !A | S & B\rS, 1",
        "# a switch\nA <- S & !B  # one side\n// the other\nB<-!A|(S&B)\nS <- True\n",
        "Gene\tRule\nA\tS and not (B)\nB\tnot (A and not (S and B))\nS\t1\t\n",
        "A* = S AND NOT B\nB *= ~A || S && B\nS = !0\n",
        '"targets","factors"\n"A","S & !B"\n"B","!A | S & B"\n"S","1"\n',
        "targets;factors;\nA;S & !B;\nB;!A | S & B;\nS;1;\n;;\n",
        "  A\t<- S\xa0& !B\n  B\t, !A | S & B\n  S\t= 1\n",
    ],
)
def test_files_as_people_write_them(text, tmp_path):
    (tmp_path / "model.txt").write_bytes(text.encode())
    assert dict(read_network(tmp_path / "model.txt")) == CLEAN


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("B, A &", "ends where a name"),
        ("B, (A", "never closed"),
        ("B, A)", "never opened"),
        ("B, A C", "expected & or |"),
        ("B, A+C", "found '\\+'"),
        ("B, A, 0.5", "found ','"),
        ("B", "expected 'node, rule'"),
        ("A, 0", "already has a rule, on line 2"),
        ("B, a", "a has no rule, but A has"),
        ("or, A", "is an operator"),
        ("B, __import__('os').getcwd()", "expected & or |"),
        ("B, " + "(A & (C | " * 80 + "A" + "))" * 80, "nested"),
    ],
)
def test_a_bad_rule_gives_its_line(line, cause):
    with pytest.raises(InputError, match=f"line 4: .*({cause})"):
        parse_network(f"targets, factors\nA, 1\n\n{line}\n")


def test_unreadable_files_name_the_cause(tmp_path):
    file = tmp_path / "model.bnet"
    for content, cause in [("A, 1".encode("utf-16"), "UTF-8"), (b"# nothing\n", "at least one")]:
        file.write_bytes(content)
        with pytest.raises(InputError, match=f"model.bnet: .*{cause}"):
            read_network(file)
    file.write_bytes("A, 1 # café".encode("latin-1"))
    assert dict(read_network(file)) == {"A": "1"}
    file.write_text("<html></html>")
    with pytest.raises(InputError, match="SBML"):
        read_network(file)


def test_odd_names_survive_and_portable_ones_suit_aeon(tmp_path):
    aeon = pytest.importorskip("biodivine_aeon")
    pairs = zip(ODD_NAMES, [*ODD_NAMES[1:], ODD_NAMES[0]], strict=True)
    network = BooleanNetwork({name: f"!`{regulator}`" for name, regulator in pairs})
    write_network(network, tmp_path / "model.bnet")
    assert "Nkx2-5, !Nkx2_5\n" in (tmp_path / "model.bnet").read_text()
    assert read_network(tmp_path / "model.bnet").rules == network.rules
    portable = aeon.BooleanNetwork.from_bnet(network.to_bnet(portable=True))
    assert portable.variable_count() == portable.regulation_count() == len(ODD_NAMES)


def test_wide_and_bracketed_rules():
    names = [f"r{index}" for index in range(2000)]
    nested = "(" * 1999 + names[0] + "".join(f" | {name})" for name in names[1:])
    # As an OR of ANDs, this rule would have 2^25 terms.
    product = " & ".join(f"(r{2 * pair} | !r{2 * pair + 1})" for pair in range(25))
    network = BooleanNetwork({"any": nested, "all": product})
    after = trajectory(network, ["r1999"], mode="synchronous").iloc[-1]
    assert (after["any"], after["all"]) == (1, 1)
    assert trajectory(network, ["r49"]).iloc[-1]["all"] == 0
    assert len(influence_graph(network).query("target == 'all'")) == 50


def test_sbml_and_bnet_are_the_same_model(data_file):
    stem = "bbm/070_mapk-cancer-cell-fate"
    sbml, bnet = (read_network(data_file(stem + suffix)) for suffix in (".sbml", ".bnet"))
    assert influence_graph(sbml).equals(influence_graph(bnet))
    points = [fixed_points(model).states[bnet.nodes].to_numpy().tolist() for model in (sbml, bnet)]
    assert sorted(points[0]) == sorted(points[1])


def test_boolode_tables_hold_their_published_fates(data_file):
    for name, n_nodes, n_fixed in [("GSD", 19, 3), ("VSC", 8, 5), ("mCAD", 5, 2)]:
        network = read_network(data_file(f"boolode/{name}.txt"))
        assert (len(network), len(fixed_points(network).states)) == (n_nodes, n_fixed)


def test_without_the_extra_only_sbml_is_refused(tmp_path, monkeypatch):
    for module in ("biodivine_aeon", "mpbn", "bonesis"):
        monkeypatch.setitem(sys.modules, module, None)
    assert len(fixed_points(example("reprogramming")).states) == 2
    (tmp_path / "model.sbml").write_text("<sbml/>")
    with pytest.raises(ImportError, match=r"pip install .*\[networks\]"):
        read_network(tmp_path / "model.sbml")

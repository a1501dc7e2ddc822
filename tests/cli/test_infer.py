import os
import signal
import subprocess
import sys
from zipfile import ZipFile

import pandas as pd
import pytest

from cellbits import networks
from cellbits.cli import main

STATES = "state,Nkx2-5,9030H.1,house,Csx\nstem,0,0,1,\nleft,1,0,1,1\nright,0,1,?,0\n"
PRIOR = "source,target,sign\nNkx2-5,9030H.1,-1\n9030H.1,Nkx2-5,-1\nNkx2-5,house,1\n"
SWITCH = ["--path", "stem,left", "--path", "stem, right", "--stable", "left", "--stable", "right"]
COMMAND = ["infer", "states.csv", "--prior", "edges.csv", "-o", "out"]


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "states.csv").write_text(STATES)
    (tmp_path / "edges.csv").write_text(PRIOR)
    return tmp_path / "out"


def test_rules_and_genes_are_written_and_verified(out, capsys):
    assert main([*COMMAND, *SWITCH]) == 0
    rules = {"9030H.1": "!Nkx2-5", "Nkx2-5": "!9030H.1", "house": "1"}
    assert dict(networks.read_network(out / "network.bnet")) == rules
    assert (out / "genes.txt").read_text() == "9030H.1\nNkx2-5\n"
    assert "g_9030H_1, !Nkx2_5" in (out / "network_portable.bnet").read_text()
    assert list(pd.read_csv(out / "edge_frequencies.csv")["frequency"]) == [1, 1]
    with ZipFile(out / "ensemble.zip") as archive:
        assert archive.read("network_1.bnet").decode() == (out / "network.bnet").read_text()
    printed = capsys.readouterr().out
    assert "Other fixed points that stem can reach: none" in printed
    for part in ("3 states × 4 genes", "--alias): Csx", "(proven optimal)", "Verified"):
        assert part in printed


def test_perturb_reads_the_folder(out):
    assert main([*COMMAND, *SWITCH]) == 0
    assert main(["perturb", "out", "--knock-out", "Nkx2-5", "-o", "lost.csv"]) == 0
    assert pd.read_csv("lost.csv").set_index("fate")["lost"].to_dict() == {"left": 1, "right": 0}


def test_a_mutant_with_one_state_brings_no_message_from_the_solver(out, capfd):
    (out.parent / "chain.bnet").write_text("a, 1\nb, a\n")
    assert main(["perturb", "chain.bnet", "-o", "lost.csv"]) == 0
    assert capfd.readouterr().err == ""


def test_spreadsheet_files_and_aliases_give_the_same_rules(out):
    assert main([*COMMAND, *SWITCH]) == 0
    clean = (out / "network.bnet").read_text()
    for name, text in [
        ("states.csv", STATES.replace("house", "old")),
        ("edges.csv", PRIOR.title()),
    ]:
        text = text.replace("House", "house").replace(",", ";").replace("\n", "\r\n")
        (out.parent / name).write_bytes(text.encode("utf-8-sig"))
    assert main([*COMMAND, *SWITCH, "--alias", "old=house", "--keep-all"]) == 0
    assert (out / "network.bnet").read_text() == clean


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--path", "left,right", "--stable", "left"], "no network fits"),
        (["--path", "stem,middle"], "no state 'middle'"),
        ([*SWITCH, "--alias", "Csx"], "OURS=PRIOR"),
        ([*SWITCH, "--time-limit", "1e-6"], "before it found any network"),
        ([*SWITCH, "--prior", "collectri"], "--prior is a file or one of collectri-mouse"),
        ([*SWITCH, "--prior", "states.csv"], "states.csv: the prior needs the columns"),
    ],
)
def test_failures_are_one_line_and_write_nothing(options, cause, out, capsys):
    assert main([*COMMAND, *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not out.exists()


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_keeps_the_best_network(out):
    # Many switches: far more optima than the test waits for.
    pairs = [(f"a{index}", f"b{index}") for index in range(30)]
    genes = [gene for pair in pairs for gene in pair]
    states = pd.DataFrame([[0, 0] * 30, [1, 0] * 30, [0, 1] * 30], ["stem", "left", "right"], genes)
    states.to_csv("states.csv")
    edges = [(x, y, -1) for a, _ in pairs for _, b in pairs[:4] for x, y in ((a, b), (b, a))]
    pd.DataFrame(edges, columns=["source", "target", "sign"]).to_csv("edges.csv", index=False)
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from cellbits.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", program, *COMMAND, *SWITCH, "--ensemble", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "genes kept" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 130
    assert networks.read_network(out / "network.bnet")

import errno
import sys
import warnings

import pytest

import cellbits
from cellbits.cli import COMMANDS, main
from cellbits.datasets import DataUnavailableError
from cellbits.errors import ConvergenceWarning, InputError
from cellbits.studies import store


def run_with(monkeypatch, action):
    """Run a command whose work is ``action``."""
    monkeypatch.setattr(store, "all_studies", lambda: action() or {})
    return main(["study"])


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("no gene [bold]\nin x.csv"), 1, "error: no gene [bold] in x.csv"),
        (DataUnavailableError("no okaty"), 1, "error: no okaty"),
        (OSError(errno.ENOSPC, "No space left", "out.csv"), 1, "error: out.csv: No space left"),
        (OSError("bad header"), 1, "error: bad header"),
        (MemoryError("Unable to allocate"), 1, "error: out of memory. Unable to allocate"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_a_users_error_is_one_line(monkeypatch, capsys, error, status, message):
    def fail():
        raise error

    assert run_with(monkeypatch, fail) == status
    assert capsys.readouterr().err.strip() == message


def test_a_bug_keeps_its_traceback(monkeypatch):
    with pytest.raises(ZeroDivisionError):
        run_with(monkeypatch, lambda: 1 / 0)


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line(monkeypatch, capsys):
    assert run_with(monkeypatch, lambda: warnings.warn("slow", ConvergenceWarning, 1)) == 0
    assert capsys.readouterr().err == "warning: slow\n"


def test_a_missing_extra_names_its_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "papermill", None)
    assert main(["book"]) == 1
    assert "pip install '.[book]'" in capsys.readouterr().err


def test_help_lists_every_command(capsys):
    assert main(["--help"]) == 0
    listing = capsys.readouterr().out.partition("Commands:")[2]
    assert [line.split()[0] for line in listing.strip().splitlines()] == list(COMMANDS)


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"cellbits {cellbits.__version__}\n"


def test_a_wrong_option_is_a_usage_error(capsys):
    assert main(["study", "--jbos", "2"]) == 2
    assert "--jbos" in capsys.readouterr().err

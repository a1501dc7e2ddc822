"""Numba's own cache misses an edit to a callee in another module; ours must not."""

import subprocess
import sys

MODULES = {
    "__init__": "",
    "inner": "@kernel\ndef value():\n    return 1\n",
    "middle": "from toy.inner import value\n@kernel\ndef twice():\n    return 2 * value()\n",
    "outer": "from toy import middle\n@kernel\ndef total():\n    return 10 + middle.twice()\n",
}
PROGRAM = "from toy.outer import total; print(total(), len(total.stats.cache_hits))"


def test_a_cached_kernel_is_reused_until_a_distant_callee_changes(tmp_path):
    def result_and_cache_hits():
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (tmp_path / "toy").mkdir()
    for name, source in MODULES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(f"from cellbits.jit import kernel\n{source}")
    assert result_and_cache_hits() == ["12", "0"]
    assert result_and_cache_hits() == ["12", "1"]

    inner = tmp_path / "toy" / "inner.py"
    inner.write_text(inner.read_text().replace("return 1", "return 3"))
    assert result_and_cache_hits() == ["16", "0"]

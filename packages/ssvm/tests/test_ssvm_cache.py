"""The compiled code that numba keeps on disk."""

import os
import subprocess
import sys

HEADER = "from tectum_ssvm._jit import kernel\n"


def run(code, folder, **variables):
    command, variables = [sys.executable, "-B", "-c", code], os.environ | variables
    return subprocess.check_output(command, cwd=folder, env=variables, text=True).split()


def test_an_upgrade_of_a_kernel_reaches_its_callers_in_other_files(tmp_path):
    for name, callee in ("outer", "middle"), ("middle", "inner"):
        source = f"from {callee} import {callee}\n@kernel\ndef {name}(): return {callee}()"
        (tmp_path / f"{name}.py").write_text(HEADER + source)
    code = "from outer import outer; print(outer(), outer.stats.cache_hits.total())"
    for value, hits in ("1", "0"), ("2", "0"), ("2", "1"):
        (tmp_path / "inner.py").write_text(f"{HEADER}@kernel\ndef inner(): return {value}")
        assert run(code, tmp_path) == [value, hits]


def test_kernels_work_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "lone.py").write_text(f"{HEADER}@kernel\ndef lone(): return 7")
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run("from lone import lone; print(lone())", tmp_path, **homes) == ["7"]

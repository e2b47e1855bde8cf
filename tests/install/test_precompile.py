import os
import subprocess
import sys

import pytest

UNREACHED = """
import importlib, pkgutil, edge
from numba.extending import is_jitted
from edge.install.precompile import precompile
precompile()
for found in pkgutil.walk_packages(edge.__path__, "edge."):
    with open(found.module_finder.find_spec(found.name).origin) as source:
        has_kernels = "@njit" in source.read()
    for name, kernel in vars(importlib.import_module(found.name)).items() if has_kernels else ():
        if is_jitted(kernel) and not kernel.overloads and "inline" not in kernel.targetoptions:
            print(found.name, name)
"""


@pytest.mark.slow
def test_after_precompiling_nothing_is_left_to_compile(tmp_path):
    def python(*words):
        settings = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic"}
        return subprocess.check_output([sys.executable, *words], env=os.environ | settings)

    assert python("-c", UNREACHED).decode() == ""
    compiled = set(tmp_path.rglob("*.nbc"))
    python("-m", "edge", "demo", "--json")
    assert set(tmp_path.rglob("*.nbc")) == compiled != set()

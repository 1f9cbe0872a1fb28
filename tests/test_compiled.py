"""A cached kernel is compiled again when something that it imports has changed."""

import os
import subprocess
import sys

import pytest

RUN = """
import sys, grammarnn
grammarnn.__path__.append(sys.argv[1])
from grammarnn.scratch import scaled
print(scaled(5))
"""


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("from grammarnn.constants import FACTOR", "FACTOR"),
        ("from grammarnn.constants import (\n    FACTOR,\n)", "FACTOR"),
        ("from grammarnn import (\n    errors,\n    constants,\n)", "constants.FACTOR"),
    ],
)
def test_a_changed_constant_of_another_file_is_not_served_from_the_cache(tmp_path, statement, name):
    kernel = f"@kernel\ndef scaled(x):\n    return {name} * x\n"
    imports = f"from grammarnn.compiled import kernel\n{statement}\n"
    (tmp_path / "scratch.py").write_text(imports + kernel)
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    for factor in (2, 30):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}\n")
        command = [sys.executable, "-c", RUN, str(tmp_path)]
        assert int(subprocess.check_output(command, env=environment)) == 5 * factor

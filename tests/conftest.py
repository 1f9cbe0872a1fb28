import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, named by GRAMMARNN_SHARED."""
    folder = Path(os.environ.get("GRAMMARNN_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "evidence.json").exists():
        pytest.skip(f"no outside data in {folder}: set GRAMMARNN_SHARED")
    return folder

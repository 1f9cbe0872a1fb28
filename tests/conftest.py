import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],  # `device` holds no state
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, named by GRAMMARNN_SHARED."""
    folder = Path(os.environ.get("GRAMMARNN_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "evidence.json").exists():
        pytest.skip(f"no outside data in {folder}: set GRAMMARNN_SHARED")
    return folder


def pytest_addoption(parser):
    parser.addoption(
        "--simulated-gpu",
        action="store_true",
        help="run the tests that take `device` on a simulated GPU, which is slow",
    )


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        import torch

        present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        simulated = metafunc.config.getoption("--simulated-gpu")
        metafunc.parametrize("device", ["simulated"] if simulated else present, indirect=True)


@pytest.fixture
def gpu():
    """A simulated device named "cuda", as the record of its traffic."""
    from tests.devices.simulated import simulated_gpu

    with simulated_gpu() as traffic:
        yield traffic


@pytest.fixture
def eager(monkeypatch):
    """Every device, the CPU too, takes every batch as an accelerator would."""
    from grammarnn.devices import Accelerator

    monkeypatch.setattr(Accelerator, "of", lambda device: Accelerator(str(device), 0.0, 0.0))


@pytest.fixture
def device(request):
    """The name of each device present, in turn."""
    if request.param == "simulated":
        request.getfixturevalue("gpu")
        return "cuda"
    return request.param

import pytest

from grammarnn import corpus


@pytest.fixture
def write(tmp_path):
    def write(content, name="calls.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def lines(write):
    """The sequences of a file, as "a b / c"."""

    def lines(content, name="calls.csv", **options):
        return " / ".join(str(corpus(write(content, name), **options)).splitlines())

    return lines

import pytest


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    """Write text or bytes to a named file. Module scope lets Hypothesis tests use it."""
    folder = tmp_path_factory.mktemp("files")

    def write(content, name="matches.csv"):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write

import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes lines of text to a file, and gives its path."""

    def save(lines, name="a.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_text("".join(f"{line}\n" for line in lines), encoding=encoding)
        return path

    return save

from pathlib import Path


def test_count() -> None:
    assert int(Path("/app/count.txt").read_text()) == Path("/etc/passwd").read_text().count("\n")

import pytest
from hypothesis import given
from hypothesis import strategies as st

from terminal_gym.shell.display import Display
from terminal_gym.shell.protocol import Marker, Scanner

PIECES = [
    b"a",
    b"word ",
    b"\r\n",
    b"\r",
    b"\b",
    b"\t",
    "漢".encode(),
    b"\xff",
    b"\0",
    b"\x1b[31m",
    b"\x1b[K",
    b"\x1b[2A",
    b"\x1b[5C",
    b"\x1b]0;title\x07",
    b"\x1b[?1049h",
    b"\x1b[?1049l",
    b"\x1b[3;4H",
    b"\x1b[1;2;3;4r",
    b"\x1b[9b",
]
terminal_bytes = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join)


def show(*chunks, limit=16_000):
    display = Display(limit)
    for chunk in chunks:
        display.feed(chunk)
    display.end_command()
    return display.take()


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"abcdef\rXY", "XYcdef"),
        (b"abc\b\bX", "aXc"),
        (b"a\tb  \r\n", "a\tb  \n"),
        (b"old\x1b[2K\x1b[1Gnew", "new"),
        (b"\x1b]8;;link\x1b\\label\x1b]8;;\x1b\\", "label"),
        (b"before\r\n\x1b[?1049h\x1b[Hinside\x1b[?1049lafter", "before\nafter"),
        (b"\x1b[?1049h\x1b[2;3Hx\x1b[3b", "\n  xxxx\n"),
        (b"\x1b[?1049h\x1b[Hone\r\ntwo\x1b[S", "two\n"),
        (b"first\r\n\x1b[Hagain", "again\n"),
    ],
)
def test_shows_what_a_person_would_see(data, text):
    assert show(data) == text


def test_the_cap_keeps_both_ends_and_counts_the_rest():
    head, note, tail = show(b"a" * 500 + b"z" * 500, limit=100).split("\n")
    assert (set(head), set(tail)) == ({"a"}, {"z"})
    assert note == f"[... {1000 - len(head) - len(tail)} characters cut ...]"
    assert show(b"a" * 100, limit=100) == "a" * 100


@given(terminal_bytes, st.integers(0, 200))
def test_where_a_read_ends_does_not_matter(data, cut):
    assert show(data[:cut], data[cut:]) == show(data)


@given(st.lists(st.binary(max_size=30) | st.sampled_from([*PIECES, b"\x1b", b"\x1b[", b"\x1b]"])))
def test_any_bytes_give_clean_text_within_the_cap(chunks):
    text = show(*chunks, limit=64)
    assert len(text) <= 64
    assert not [char for char in text if char < " " and char not in "\n\t"]


@given(st.integers(0, 40))
def test_markers_survive_any_cut(cut):
    data, scanner = b"x\x1b[m\x1b]tg;done;7;0\r\n/a\x07b\0y", Scanner()
    events = [*scanner.feed(data[:cut]), *scanner.feed(data[cut:])]
    assert [event for event in events if isinstance(event, Marker)] == [Marker("done", 7, "0\r\n/a\x07b")]
    assert b"".join(event for event in events if isinstance(event, bytes)) == b"x\x1b[my"

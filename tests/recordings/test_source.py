import pytest
from hypothesis import given
from hypothesis import strategies as st

from recordings.source import encoding_of

WORDS = st.lists(st.sampled_from(["path", "Zoë", "m/s²", "“so”", "5 €", "œuvre", "encoding=latin-1", "\n"]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@given(WORDS)
def test_text_comes_back_from_each_encoding(encoding, words):
    content = (text := ",".join(words)).encode(encoding)
    assert content.decode(encoding_of(content)) == text


@given(st.sampled_from([b"", b"\xff\xfe", b"\xef\xbb\xbf"]), st.binary())
def test_any_bytes_have_an_encoding(mark, content):
    (mark + content).decode(encoding_of(mark + content))

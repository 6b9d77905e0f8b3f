import pytest

from tlsgate.terminal import safe, table


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("www.example.com", "www.example.com"),
        ("café", "café"),
        ("\x1b[2Ja\r\n\x00\x7f\x9b", r"\x1b[2Ja\r\n\x00\x7f\x9b"),
        ("a\u202eb\udcff", r"a\u202eb\udcff"),
    ],
)
def test_control_characters_are_spelled_out(text, shown):
    assert safe(text) == shown


def test_text_goes_left_and_numbers_right():
    rows = [["a\nb", "1,200", "192.0.2.1"], [None, 7, "192.0.2.10"]]
    assert table(["Name", "Handshakes", "Client"], rows).splitlines() == [
        "Name  Handshakes  Client",
        r"a\nb       1,200  192.0.2.1",
        "-              7  192.0.2.10",
    ]


def test_a_table_without_rows_is_its_header():
    assert table(["Name", "Count"], []) == "Name  Count"

import pytest

from tlsgate import __version__
from tlsgate.cli import main


def test_version_is_printed(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["--version"])
    assert stop.value.code == 0
    assert capsys.readouterr().out == f"tlsgate {__version__}\n"

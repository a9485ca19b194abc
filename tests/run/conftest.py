import tempfile
from pathlib import Path

import pytest

from rig import Rig


@pytest.fixture
def bare():
    """With no daemon. It is not under TMPDIR, which may be too deep for a socket's path."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        rig = Rig(Path(folder))
        yield rig
        rig.close()
        assert "Sanitizer" not in rig.log
        assert "runtime error" not in rig.log


@pytest.fixture
def rig(bare):
    bare.start()
    return bare

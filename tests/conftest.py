import os
import shutil
from pathlib import Path

import pytest

# Tests run side by side, and threads would only fight each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder with `data/` (real studies, images and exports) and `reference/` (R's values)."""
    folder = os.environ.get("SPANFLOW_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set SPANFLOW_TEST_DATA to the folder that holds data/ and reference/")
    return Path(folder).resolve()


@pytest.fixture
def real_study(shared, tmp_path):
    """Makes a writable copy of a real study, by name."""

    def copy(name):
        target = shutil.copytree(
            shared / "data" / "studies" / name, tmp_path / name, copy_function=shutil.copyfile
        )
        for folder in (target, *target.rglob("*/")):
            folder.chmod(0o755)
        return target

    return copy

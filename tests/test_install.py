"""The package as pip installs it, used from outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import needs

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_gives_the_command_and_its_presets(tmp_path, source):
    def pip(*words):
        subprocess.run(
            [sys.executable, "-m", "pip", *words, "--quiet", "--no-deps", "--no-build-isolation"], check=True
        )

    if source == "wheel":
        pip("wheel", ROOT, "--wheel-dir", tmp_path)
    else:
        needs((ROOT / ".git").exists(), "this is not a git checkout")
    pip("install", next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"), "--target", tmp_path / "site")
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "text": True}
    home = subprocess.check_output([sys.executable, "-c", "import sweep; print(sweep.__file__)"], **options)
    assert home.startswith(str(tmp_path / "site")) and (tmp_path / "site/sweep/py.typed").exists()
    assert {file.suffix for file in tmp_path.glob("site/sweep/reporting/page/templates/*")} == {".html", ".css", ".js"}
    assert "sklearn-wine" in subprocess.check_output([tmp_path / "site/bin/sweep", "plan", "demo"], **options)

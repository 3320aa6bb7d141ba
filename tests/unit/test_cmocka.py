"""Runs each cmocka test as a test of its own, so that one command counts them all."""

import subprocess

import pytest
from harness.paths import BUILD

PROGRAM = BUILD / "unit-tests"


@pytest.mark.smoke
@pytest.mark.threads
@pytest.mark.parametrize("name", subprocess.check_output([PROGRAM, "--list"], text=True).split())
def test_unit(name, tmp_path):
    done = subprocess.run([PROGRAM, name], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 test(s) run" in done.stdout

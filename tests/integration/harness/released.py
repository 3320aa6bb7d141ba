"""Builds the released commits from the repository's history."""

import fcntl
import os
import shutil
import subprocess

import pytest

from harness.paths import ROOT

# The commit that released each version of the state's format.
RELEASES = {1: "ca9ba64"}


def build(commit):
    """Gives that commit's program, which is built once for all of pytest's processes."""
    home = ROOT / "build" / "released" / commit
    program = home / "build" / "tailrace"
    home.parent.mkdir(parents=True, exist_ok=True)
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if program.exists():
            return program
        if subprocess.run(["git", "cat-file", "-e", commit], cwd=ROOT).returncode:
            pytest.skip(f"the release {commit} needs a clone with the whole history")
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=home, check=True)
        # The flags of the `make test` around this one are for the new program alone.
        plain = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        subprocess.run(["make", "-s", "-j2", "CFLAGS=-O0"], cwd=home, env=plain, check=True)
    return program

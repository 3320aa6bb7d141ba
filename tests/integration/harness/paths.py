import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("TAILRACE_BUILD", "build")
PROGRAM = BUILD / "tailrace"
SEED = int(os.environ.get("TAILRACE_SEED", "1"))


def seeds(count):
    """For a random test: as many as CI has time for, unless more are asked for."""
    return range(SEED, SEED + int(os.environ.get("TAILRACE_SEEDS", count)))

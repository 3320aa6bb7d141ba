import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("TAILRACE_BUILD", "build")
PROGRAM = BUILD / "tailrace"
SEED = int(os.environ.get("TAILRACE_SEED", "1"))

"""Where the files that ship inside the package are."""

from pathlib import Path

DATA = Path(__file__).parent / "data"
POLICIES = DATA / "policies"
BUILT = DATA / "built"

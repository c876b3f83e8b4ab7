"""Where the notebooks and the recorded results lie, in a checkout and in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parent
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
NOTEBOOKS = ROOT / "notebooks"
RESULTS = ROOT / "figures" / "results"

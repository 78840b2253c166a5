"""Makes `tools` importable, since it is in no wheel."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))  # Last, or the source would hide an installed wheel.

"""Where the package finds what is not Python."""

import sys
from pathlib import Path


def packaged_file(name: str) -> Path:
    """An editable install keeps what was built apart from the sources, and conda keeps it in its prefix."""
    places = [Path(folder, name) for folder in [*sys.modules[__package__].__path__, sys.base_prefix]]
    return next(filter(Path.exists, places), places[0])


def header_path() -> Path:
    """Imported from a checkout, the package has no copy."""
    in_checkout = Path(__file__).resolve().parents[3] / "include/kpconv/kpconv.h"
    return in_checkout if in_checkout.exists() else packaged_file("include/kpconv/kpconv.h")

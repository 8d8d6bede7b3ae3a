"""Runs one pytest file for CTest. If a case is skipped the status is 77, not that of a pass."""

import importlib.util
import os
import sys

SKIPPED = 77


def main():
    needed = {"pytest", "numpy", "laspy", os.environ.get("KPCONV_TEST_NEEDS", "laspy")}
    missing = [name for name in sorted(needed) if importlib.util.find_spec(name) is None]
    if missing:
        print(f"{sys.executable} lacks {', '.join(missing)}; scripts/test installs them")
        return 1 if "CI" in os.environ else SKIPPED

    import pytest

    class Skips:
        count = 0

        def pytest_runtest_logreport(self, report):
            self.count += report.skipped

    skips = Skips()
    status = pytest.main(
        ["-q", "--tb=short", "-rs", "-p", "no:cacheprovider", *sys.argv[1:]], plugins=[skips]
    )
    return SKIPPED if status == 0 and skips.count > 0 else status


if __name__ == "__main__":
    sys.exit(main())

"""The `kpconv` command, and `python -m kpconv`: hands the process over to the program in this package."""

import os
import signal
import sys

from ._files import packaged_file


def main() -> None:
    program = packaged_file("bin/kpconv")
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execv(program, ["kpconv", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"kpconv: cannot run {program}: {error.strerror}. Install the package again with pip.")


if __name__ == "__main__":
    main()

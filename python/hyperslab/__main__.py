"""`python -m hyperslab` and the `hyperslab` command: runs the executable in this package."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these signals, and the executable would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.environ["HYPERSLAB_PYTHON"] = sys.executable  # which draws for `plot`
    os.execv(os.path.join(os.path.dirname(__file__), "hyperslab"), ["hyperslab", *sys.argv[1:]])


if __name__ == "__main__":
    main()

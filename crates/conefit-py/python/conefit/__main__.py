"""The ``conefit`` command, which is the same Rust code as the native binary."""

import signal
import sys
from typing import NoReturn

from . import _conefit


def main() -> NoReturn:
    # The command handles Ctrl-C itself. Python's handler would add a KeyboardInterrupt after it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_conefit.main(sys.argv))


if __name__ == "__main__":
    main()

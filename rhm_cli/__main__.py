"""The `rhm` process."""

import gc
import signal


def run() -> None:
    # Imports make many objects and no garbage. Sweeping them, then and at exit, is slow.
    gc.set_threshold(200_000)
    # A cluster ends a job with SIGTERM, which should stop the workers as tidily as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from rhm_cli.main import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()

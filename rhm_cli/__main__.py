"""The `rhm` process."""

import gc


def run() -> None:
    # Imports make many objects and no garbage. Sweeping them, then and at exit, is slow.
    gc.set_threshold(200_000)
    from rhm_cli.main import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()

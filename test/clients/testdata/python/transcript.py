"""Prints sections in the form that clients_test.go compares."""

from collections.abc import Callable


def play[T](connect: Callable[[], T], *sections: Callable[[T], None]) -> None:
    """Runs each section on what connect returns, so that a failure spoils only its own."""
    for section in sections:
        print("==", section.__name__)
        try:
            section(connect())
        except Exception as error:  # noqa: BLE001 - The test reports it.
            print("FAILED", type(error).__name__, error)

"""The driver that Triton finds through the entry point."""

from typing import Any

from triton.backends.driver import DriverBase

from . import _settings


class Driver(DriverBase):  # type: ignore[misc]
    """Stands for the emulator's driver, which is imported only when it is chosen."""

    @classmethod
    def is_active(cls) -> bool:
        return _settings.wants_emulator()

    def __new__(cls) -> Any:
        from ._driver import EmulatorDriver

        return EmulatorDriver()


# Triton looks for a class that is not abstract.
Driver.__abstractmethods__ = frozenset()

"""The compiler that Triton finds through the entry point."""

from typing import Any

from triton.backends.compiler import BaseBackend

from . import _settings


class Compiler(BaseBackend):  # type: ignore[misc]
    """Accepts no target. Libraries test for the target "hip", and Triton lets only one compiler accept that."""

    @staticmethod
    def supports_target(target: Any) -> bool:
        return False


# Triton looks for a class that is not abstract. This one is never instantiated.
Compiler.__abstractmethods__ = frozenset()

if _settings.wants_compiler():
    from . import _stages

    _stages.install()

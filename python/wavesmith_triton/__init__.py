"""Wavesmith as a Triton backend. docs/triton.md is its manual.

Whenever Triton is imported, it imports `compiler` and `driver` from here. So those two use only what every version of
Triton has, and load nothing more unless the environment asks for Wavesmith.
"""

# Triton must start the import of those two modules, or it would find one of them half made.
import triton  # noqa: F401

"""The options of a compilation, as the extension module reads them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    mcpu: str
    mattr: str = ""
    level: int = 2
    line_table: bool = False
    clang_flags: Sequence[str] = ()
    fuses_all_products: bool = False
    for_checks: bool = False

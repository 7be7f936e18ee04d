"""Holds one set of real programs against an outside reference. `cargo judges programs` compiles them and runs this."""

import argparse
import sys
from pathlib import Path

import clblast
import darktable
import hashes
import rocprim
from harness import Corpus

SETS = {"clblast": clblast.check, "darktable": darktable.check, "hashes": hashes.check, "rocprim": rocprim.check}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    for name in ("wavesmith", "corpus", "code"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    try:
        count = SETS[options.set](Corpus(options.wavesmith, options.corpus, options.code))
    except AssertionError as error:
        sys.exit(" ".join(str(error).split()))
    print(f"{count} kernels agree")

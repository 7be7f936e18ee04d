"""hashcat's MD5 and SHA-256 routines against hashlib, on messages of every length up to 255."""

import hashlib

import numpy as np
from harness import Corpus

COUNT = 256
ROOM = 320


def check(corpus: Corpus) -> int:
    messages = np.random.default_rng(1).integers(0, 256, (COUNT, ROOM), np.uint8)
    for length in range(COUNT):
        messages[length, length:] = 0
    for name, words, order in (("md5", 4, "<u4"), ("sha256", 8, ">u4")):
        digests = np.zeros((COUNT, words), np.uint32)
        corpus.run(f"hashes/{name}", "digest", [COUNT], [messages, np.int32(ROOM // 4), digests])
        for length, digest in enumerate(digests):
            expected = hashlib.new(name, messages[length, :length].tobytes()).digest()
            assert digest.astype(order).tobytes() == expected, f"{name} of {length} bytes"
    return 2

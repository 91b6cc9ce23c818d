"""Random streams that depend on the study's seed and on their purpose, never on the order of jobs."""

import hashlib

import numpy as np


def stream(seed: int, *purpose: object) -> np.random.Generator:
    digest = hashlib.sha256("\0".join(map(str, purpose)).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])

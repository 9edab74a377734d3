"""What the daemon promises when things go wrong, tested on the real program.

The tests need Linux and `cc`. By default each takes a sample that TABLEDOCK_SEED decides.
TABLEDOCK_FULL=1 runs every failpoint, 1,000 kills and 100,000 events; add `-s` to see the figures.
"""

import os
import random

FULL = os.environ.get("TABLEDOCK_FULL") == "1"
SEED = os.environ.get("TABLEDOCK_SEED", "1")


def seeded(*purpose):
    """A generator of its own for each purpose, so that a test draws the same when run alone."""
    return random.Random(" ".join(map(str, (SEED, *purpose))))


def sample(choices, count, *purpose):
    """All of `choices` in a full run, and otherwise `count` of them."""
    return list(choices) if FULL else seeded(*purpose).sample(choices, min(count, len(choices)))

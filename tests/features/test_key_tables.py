"""The hash tables behave as dicts do."""

import numpy as np
import pytest

from maxent.features.key_tables import MISSING, KeyTable, Numbering


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize("size", [0, 1, 15, 16, 17, 3000])
def test_keys_are_numbered_and_found_even_when_they_share_the_last_bucket(size, crowded):
    random = np.random.default_rng(size)
    keys = random.integers(2**64, size=2 * size, dtype=np.uint64) | np.uint64(1 + crowded * (2**64 - 2**44))
    wanted = [*range(size), *[MISSING] * size]
    assert KeyTable(keys[:size]).look_up(keys).tolist() == wanted
    assert KeyTable(np.tile(keys[:size], 2)).size == size
    numbering, seen = Numbering(first=7), {}
    for part in np.array_split(random.permutation(np.tile(keys, 2)), 5):
        numbering.intern(part, numbers := np.empty(len(part), np.uint32))
        assert numbers.tolist() == [seen.setdefault(key, 7 + len(seen)) for key in part.tolist()]

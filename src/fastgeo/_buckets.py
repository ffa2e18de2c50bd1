"""Splits ranges at bucket edges, so that a key-value store or an equi-join finds them by an address's first bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgeo._core.kernels import ADDRESS
from fastgeo._database import Boundaries, Ranges, take_addresses

_ALL_ONES = np.uint64(2**64 - 1)


class Pieces:
    """One family's ranges in address order, cut so that each lies in one bucket of the first `bits` (up to 16) bits.

    It holds only each piece's entry, bucket and record; `take` works out the ends of those asked for.
    """

    def __init__(self, boundaries: Boundaries, family: int, bits: int) -> None:
        self.family, self._starts = family, boundaries.starts
        self._word, self._shift = ("low", 32 - bits) if family == 4 else ("high", 64 - bits)
        self._within = np.uint64(2**self._shift - 1)

        kept = np.flatnonzero(boundaries.records).astype(np.uint32)
        start_buckets = np.append((self._starts[self._word] >> self._shift).astype(np.int32), np.int32(2**bits))
        on_edge = self._starts[self._word] & self._within == 0
        if family == 6:
            on_edge &= self._starts["low"] == 0
        first_buckets = start_buckets[kept]
        counts = start_buckets[kept + 1] - np.append(on_edge, True)[kept + 1] - first_buckets + 1
        first_pieces = np.cumsum(counts, dtype=np.int32) - counts

        self._entries = np.repeat(kept, counts)
        self.buckets = np.repeat(first_buckets - first_pieces, counts) + np.arange(len(self), dtype=np.int32)
        self.records = boundaries.records[self._entries]

    def __len__(self) -> int:
        return len(self._entries)

    def take(self, rows: NDArray[Any] | slice) -> Ranges:
        entries, edges = self._entries[rows], self.buckets[rows].astype(np.uint64) << np.uint64(self._shift)
        firsts = take_addresses(self._starts, entries)
        edge = np.zeros(len(entries), ADDRESS)
        edge[self._word] = edges
        firsts = np.where(firsts[self._word] < edges, edge, firsts)

        # After the final entry comes entry 0, whose start less one wraps round to beyond every bucket.
        lasts = take_addresses(self._starts, (entries + 1) % len(self._starts))
        if self.family == 6:
            lasts["high"] -= lasts["low"] == 0
            edge["low"] = _ALL_ONES
        lasts["low"] -= 1
        edge[self._word] = edges | self._within
        return Ranges(firsts, np.where(lasts[self._word] > edge[self._word], edge, lasts), self.records[rows])

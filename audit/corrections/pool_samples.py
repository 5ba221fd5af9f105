"""How much of a pool is replayed at once. One that memory cannot hold is replayed on a sample.

The sample is of series and not of days, since a verdict needs all the periods that there are,
while a margin gains nothing from more than some thousands of series.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b
from itertools import chain, zip_longest

from ..store.catalog import Catalog, Track

MOST_POOLED_ROWS = 1_500_000
SAMPLE_ROWS = 500_000  # fewer, since the catalog of such a fleet takes memory too


def fit_together(tracks: Iterable[Track]) -> bool:
    return sum(track.rows for track in tracks) <= MOST_POOLED_ROWS


def in_turns(tracks: Sequence[Track]) -> list[Sequence[Track]]:
    """All at once if they fit, else by model and horizon. Levels stay together, to be nested."""
    turns = defaultdict(list)
    for track in tracks:
        turns[track.model, track.horizon].append(track)
    return [tracks] if fit_together(tracks) else [*turns.values()]


def samples(catalog: Catalog, pools: Collection[Sequence[Track]]) -> list[set[Track]]:
    """The tracks of some pools, in samples that fit. The first gives the verdicts and the rules.

    The pools give a series each in turn, so a small one is whole in the first. Series are drawn by
    a hash of their names, which neither their order in the log nor the day can change.
    """

    def draw(track: Track) -> bytes:
        return blake2b(catalog.owner(track).name.encode(), digest_size=8).digest()

    if fit_together(chain(*pools)):
        return [{*chain(*pools)}]
    drawn, rows = [set[Track]()], 0
    for places in zip_longest(*(sorted(members, key=draw) for members in pools)):
        tracks = [*filter(None, places)]
        rows += (added := sum(track.rows for track in tracks))
        if rows > SAMPLE_ROWS and drawn[-1]:
            drawn.append(set())
            rows = added
        drawn[-1].update(tracks)
    return drawn

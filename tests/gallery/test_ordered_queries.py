"""Selection of the moments of an ordered query."""

from itertools import pairwise, product

from hypothesis import given
from hypothesis import strategies as st

from brdemo.gallery.ordered_queries import find_best_sequence
from brdemo.gallery.results import Moment

moments = st.builds(
    lambda start, length, score, source: Moment(start, start + length, score, source),
    st.integers(0, 9),
    st.integers(1, 3),
    st.integers(-5, 5),
    st.sampled_from(["visual", "speech"]),
)


def is_ordered(first, second):
    return first.end <= second.start if first.source == second.source else first.start < second.start


@given(st.lists(st.lists(moments, min_size=1, max_size=4), min_size=1, max_size=3))
def test_best_sequence_matches_brute_force(candidates):
    chains = [chain for chain in product(*candidates) if all(is_ordered(*pair) for pair in pairwise(chain))]
    best = find_best_sequence(candidates)
    assert (best is None) == (not chains)
    if chains:
        assert tuple(best) in chains
        assert sum(moment.score for moment in best) == max(sum(moment.score for moment in chain) for chain in chains)

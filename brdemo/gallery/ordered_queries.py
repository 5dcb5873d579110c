"""Hits for queries that list steps in order, such as "cutting an onion, then frying it"."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean

import numpy as np

from brdemo.gallery.queries import MAX_CONCEPTS, Query
from brdemo.gallery.results import MATCH_THRESHOLD, MAX_NON_MATCH_SCORE, Hit, Moment, QueryStep
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.gallery.video_scores import VideoScores, get_best_moment

Chain = tuple[float, list[Moment]]
"""A total score, and one moment for each of the first steps."""


@dataclass(frozen=True)
class ScoredStep:
    """One step's results in one video. `visual` is None for a quoted step, and for a video with no usable frame."""

    text: str
    visual: tuple[Query, VideoScores] | None
    spoken_moments: list[Moment]


def build_ordered_hit(file: VideoFile, steps: Sequence[ScoredStep]) -> Hit | None:
    """Return the hit of `file`, or None if no step has a score in it."""
    step_moments, in_order = _assign_moments(steps)
    moments = sorted({moment for moment in step_moments if moment}, key=lambda moment: moment.start)
    scores = [step.visual[1] for step in steps if step.visual]
    if not moments and not scores:
        return None
    if in_order is None:
        score = MAX_NON_MATCH_SCORE * fmean(map(_get_best_score, steps))
    else:
        score = fmean(moment.score for moment in step_moments if moment) if in_order else MATCH_THRESHOLD
    covered = moments or [max(scores, key=lambda step_scores: step_scores.best_score).find_nearest_moment()]
    extent = Moment(covered[0].start, max(moment.end for moment in covered), round(score, 4))
    if all(moment.source == "speech" for moment in covered):
        text = " … ".join(moment.text or "" for moment in covered)
        extent = replace(extent, source="speech", text=text, text_source=covered[0].text_source)
    parts, concepts = [], []
    for step, moment in zip(steps, step_moments, strict=True):
        parts.append(QueryStep(step.text, moment.start, moment.end) if moment else QueryStep(step.text))
        if moment and moment.source == "visual" and step.visual:
            query, step_scores = step.visual
            concepts += query.get_concepts(step_scores.video, moment)
    return Hit.from_moment(
        file,
        extent,
        moments=moments if all(step_moments) else [],
        parts=parts,
        in_order=in_order,
        concepts=list(dict.fromkeys(concepts))[:MAX_CONCEPTS],
        ranking_score=extent.score,
    )


def find_best_sequence(candidates: Sequence[Sequence[Moment]]) -> list[Moment] | None:
    """Return the sequence of one moment per step with the highest total score, or None.

    `candidates` holds each step's moments. A moment follows one of its own source only after that one's end. Speech
    usually overlaps a shot, so across sources only the starts must ascend. The search is dynamic programming.
    """
    chains: list[Chain] = [(moment.score, [moment]) for moment in candidates[0]]
    for moments in candidates[1:]:
        chains = [
            chain
            for source in ("visual", "speech")
            for chain in _extend_chains(chains, [moment for moment in moments if moment.source == source])
        ]
    return max(chains, key=lambda chain: chain[0])[1] if chains else None


def _select_better_chain(best: Chain, chain: Chain) -> Chain:
    return chain if chain[0] >= best[0] else best


def _extend_chains(chains: Sequence[Chain], moments: Sequence[Moment]) -> list[Chain]:
    """Append each of `moments`, which share one source, to the best chain that it can follow."""
    if not moments:
        return []

    def get_earliest_start(chain: Chain) -> float:
        last = chain[1][-1]
        return last.end if last.source == moments[0].source else math.nextafter(last.start, math.inf)

    chains = sorted(chains, key=get_earliest_start)
    earliest_starts = list(map(get_earliest_start, chains))
    best_chains = list(accumulate(chains, _select_better_chain))
    extended = []
    for moment in moments:
        if predecessor_count := bisect_right(earliest_starts, moment.start):
            total, chain = best_chains[predecessor_count - 1]
            extended.append((total + moment.score, [*chain, moment]))
    return extended


def _assign_moments(steps: Sequence[ScoredStep]) -> tuple[Sequence[Moment | None], bool | None]:
    """Return each step's moment or None, and whether they are in order (None if a step has no moment)."""
    margins = [step.visual[1].margins for step in steps if step.visual]
    exclusive_moments, candidate_moments = [], []
    for step in steps:
        exclusive, shared = [], []
        if step.visual:
            scores = step.visual[1]
            # Assign each frame to the step with the highest margin. A step without frames may share another step's
            # moments, which succeeds if there are two of them.
            exclusive = scores.drop_frames(scores.margins < np.max(margins, 0)).find_moments()
            shared = exclusive or scores.find_moments()
        exclusive_moments.append(exclusive + step.spoken_moments)
        candidate_moments.append(shared + step.spoken_moments)
    if chain := find_best_sequence(candidate_moments):
        return chain, True
    step_moments: list[Moment | None] = []
    for moments in exclusive_moments:
        used = {(moment.start, moment.end, moment.source) for moment in step_moments if moment}
        step_moments.append(get_best_moment(m for m in moments if (m.start, m.end, m.source) not in used))
    return step_moments, False if all(step_moments) else None


def _get_best_score(step: ScoredStep) -> float:
    return max([step.visual[1].best_score if step.visual else 0, *(moment.score for moment in step.spoken_moments)])

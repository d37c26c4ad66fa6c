"""The search again, with the labels of some fragments forced.

The blocks keep their analyses, so the voices, the fragments and their numbers are those of the first search.
"""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.fast import all_scores
from fragdec.acoustic.observation import observe
from fragdec.decoding.explanation import Analysis, DecodedBlock, explain_block
from fragdec.decoding.pipeline import Pipeline
from fragdec.errors import FragdecError
from fragdec.search.joint import JointSearch
from fragdec.search.margins import require_room


def checked_labels(labels: object, pipeline: Pipeline) -> dict[int, bool]:
    """A user's labels as plain numbers and truth values, if this pipeline can force them."""
    if not isinstance(labels, Mapping):
        raise FragdecError(f"labels map fragments' numbers to True or False, as in {{17: False}}, not {labels!r:.60}")
    for number, label in labels.items():
        if isinstance(number, bool) or not isinstance(number, Integral):
            raise FragdecError(f"a fragment is named by its number, such as 17, not by {number!r}")
        if not isinstance(label, Integral | np.bool_) or label not in (0, 1):
            raise FragdecError(f"the label of fragment {number} is True for speech or False for noise, not {label!r}")
    if labels and pipeline.mask.sources > 1:
        raise FragdecError("labels can be forced for one talker, and not for two")
    if labels and not pipeline.grouping:
        raise FragdecError("there are no labels to force, since only the method 'fragments' has fragments")
    return {int(number): bool(label) for number, label in labels.items()}


def with_labels(
    pipeline: Pipeline, decoded: Sequence[DecodedBlock], labels: Mapping[int, bool]
) -> Iterator[DecodedBlock]:
    """One talker's blocks, searched among the labellings that agree with `labels`."""
    firsts = np.cumsum([0, *(len(one.explanations[0].labels) for one in decoded)]).tolist()
    if unknown := [number for number in labels if not 0 <= number < firsts[-1]]:
        known = f"they are numbered from 0 to {firsts[-1] - 1}" if firsts[-1] else "the recording has none"
        raise FragdecError(f"there is no fragment {unknown[0]}: {known}")
    talkers, waiting = decoded[0].talkers, []
    require_room(talkers[0].graph, [one.analysis.segregations.schedule for one in decoded])
    search = JointSearch([talkers[0].graph], pipeline.beam, pipeline.exact)
    for one, first, stop in zip(decoded, firsts, firsts[1:], strict=False):
        own = {number - first: label for number, label in labels.items() if first <= number < stop}
        waiting.append(_forced(one, own, pipeline.exact) if own else one.analysis)
        # The best path with a forced label may lie far behind until its fragment starts, so a beam could lose it.
        search.advance(waiting[-1].scorers, waiting[-1].segregations, one.block.is_last, prunes=not own)
        while len(waiting) > (0 if one.block.is_last else 1):
            yield explain_block(waiting.pop(0), talkers, search.settle())


def _forced(decoded: DecodedBlock, labels: Mapping[int, bool], exact: bool) -> Analysis:
    """The block's analysis, in which no path can give these fragments another label."""
    analysis, (explanation,) = decoded.analysis, decoded.explanations
    (seen,), (scorer,), (scored,) = analysis.observations, analysis.scorers, explanation.scored
    acoustic, schedule, log_odds = explanation.acoustic, scored.schedule, seen.proposal.log_odds.copy()

    # A fragment that is not searched was scored under one label only. It gets the other as if the prior were sure.
    for number, label in labels.items():
        if not explanation.proposal.searched[number] and label != explanation.labels[number]:
            log_odds[scored.origins[number]] = np.inf if label else -np.inf
    if (log_odds != seen.proposal.log_odds).any():
        proposal = seen.proposal._replace(log_odds=log_odds)
        seen = observe(explanation.scene, seen.evidence, seen.level_db, proposal, acoustic.ubm, acoustic.settings)
        scorer = acoustic.scorer(seen, analysis.segregations, exact)

    # A searched one loses the rows of its other label, in the frame where it starts.
    scores = all_scores(scorer).copy()
    for number, label in labels.items():
        if explanation.proposal.searched[number]:
            fragment = scored.places[number]
            t = schedule.start[fragment]
            bit = schedule.fragment[schedule.first_piece[t] : schedule.first_piece[t + 1]].searchsorted(fragment)
            rows = scores[schedule.first_row[t] : schedule.first_row[t + 1]]
            rows[np.arange(len(rows)) >> bit & 1 != label] = -np.inf
    return analysis._replace(observations=[seen], scorers=[ScoreTable(scores)])

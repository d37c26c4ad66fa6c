"""The N best distinct word strings, each with its own times, fragment labels and score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from fragdec.acoustic.exact import ScoreTable
from fragdec.acoustic.fast import all_scores
from fragdec.decoding.blocks import ONE_BLOCK_S
from fragdec.decoding.explanation import DecodedBlock, explain_block
from fragdec.decoding.pipeline import Pipeline
from fragdec.decoding.results import decode
from fragdec.decoding.talkers import Talker
from fragdec.errors import FragdecError
from fragdec.frontend.recording import Recording
from fragdec.models.grammar import Arc, Grammar, word_loop
from fragdec.result import MAX_N_BEST, Result
from fragdec.search.n_best import n_best_strings
from fragdec.search.viterbi import viterbi

_WIDER = 4.0
_MOST_LOST = 50
_ROUNDING = 1e-3  # Nats.


def with_alternatives(pipeline: Pipeline, recording: Recording, count: int) -> Result:
    """One talker's usual result, with the `count` best strings as its alternatives.

    The later strings keep all their words, because rejection would turn most of them into the first.
    """
    if not (isinstance(count, Integral) and 1 <= count <= MAX_N_BEST):
        raise FragdecError(f"n_best must be a whole number from 1 to {MAX_N_BEST}, not {count!r}")
    if recording.duration_s > ONE_BLOCK_S:
        raise FragdecError(
            f"the N best are for utterances of at most {ONE_BLOCK_S} s, and this one lasts"
            f" {recording.duration_s:.1f} s: cut it, as with a segments file"
        )
    pipeline, blocks = pipeline.for_speaker(recording.speaker), list[DecodedBlock]()
    (best,) = decode(pipeline, recording, blocks.append)
    found = {best.text: best}
    for block in _best_strings(pipeline, blocks[0], int(count)):
        (result,) = decode(pipeline, recording, blocks=[block], rejects=False)
        found.setdefault(result.text, result)
    others = sorted(list(found.values())[1:], key=lambda result: -result.log_score)
    return replace(best, alternatives=(best, *others[: count - 1]))


def _best_strings(pipeline: Pipeline, decoded: DecodedBlock, count: int) -> Iterator[DecodedBlock]:
    """The block as it is decoded under each of the best strings in turn."""
    analysis = decoded.analysis
    ((acoustic, _),), (scorer,), spellings = pipeline.candidates, analysis.scorers, pipeline.spellings
    graph = Talker.of(acoustic, whole := pipeline.grammar or word_loop(spellings)).graph
    schedule, singles = analysis.segregations.schedule, analysis.segregations.log_prior.singles
    log_odds, beam = singles[:, 1] - singles[:, 0], np.inf if pipeline.exact else pipeline.settings.beam
    # Words that are written alike, as "zero" and "oh" may be, count as one.
    texts, labels = np.unique([spellings.get(word, "") for word in acoustic.model.topology.words], return_inverse=True)
    graph = graph._replace(word=np.where(graph.word < 0, graph.word, labels[graph.word.clip(0)]))
    table = ScoreTable(all_scores(scorer))
    searched = table.scores, schedule, log_odds
    # As in a lattice, a string that the beam lost is no candidate, though it would have beaten the one that was found.
    ceiling, strings = decoded.paths[0].log_score + _ROUNDING, n_best_strings(graph, *searched, count, beam)
    if strings and strings[0].log_score > ceiling:
        strings = n_best_strings(graph, *searched, count + _MOST_LOST, beam)
    for string in [string for string in strings if string.log_score <= ceiling][:count]:
        grammar = _limited_to(texts[list(string.words)].tolist(), whole, spellings)
        talker = Talker.of(acoustic, grammar)
        # With no beam, the cost grows with the square of the length. The score shows whether one lost the path.
        path = viterbi(talker.graph, table, schedule, log_odds, _WIDER * beam)
        if path.log_score < string.log_score - _ROUNDING:
            path = viterbi(talker.graph, table, schedule, log_odds)
        yield explain_block(analysis, [talker], [path])


def _limited_to(words: Sequence[str], grammar: Grammar, spellings: Mapping[str, str]) -> Grammar:
    """The grammar's ways to say these words, with their weights."""
    arcs, nodes, node_count = [], {0: 0}, 1
    for word in words:
        following: dict[int, int] = {}
        for source, target, name, log_weight in grammar.arcs:
            if source in nodes and spellings[name] == word:
                arcs.append(
                    Arc(nodes[source], following.setdefault(target, node_count + len(following)), name, log_weight)
                )
        nodes, node_count = following, node_count + len(following)
    return Grammar(tuple(arcs), {nodes[node]: log for node, log in grammar.final_log_weights.items() if node in nodes})

"""Viterbi training of phone models: monophones from a flat start, and then triphones with tied states."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from fragdec.batch import ALONE, Workers
from fragdec.cues.normalisation import Normalisation
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.grid import FrontEnd
from fragdec.models.gmm import GMMs
from fragdec.models.grammar import word_sequence
from fragdec.models.lexicon import Pronunciations
from fragdec.models.model import Model
from fragdec.models.topology import SILENCE
from fragdec.models.triphones import Triphones
from fragdec.progress import track
from fragdec.search.graph import compile_graph, word_spans
from fragdec.search.recogniser import Recogniser
from fragdec.training.example import Example
from fragdec.training.gmm import fit_states
from fragdec.training.hmms import Alignment, aligned_frames, stay_probabilities, variance_floor
from fragdec.training.state_tying import context_questions, monophone_states, tie_states
from fragdec.training.word_models import ratemap_mixtures

_MONOPHONE_GAUSSIANS = (1, 1, 1, 1, 2, 2, 4, 4)  # In each round.
_MONOPHONE_FRAMES = 300_000
_BEAM = 200.0


class PhoneHmms(NamedTuple):
    triphones: Triphones
    stay: np.ndarray
    mixtures: GMMs


class _Spelling(NamedTuple):
    chains: dict[str, list[np.ndarray]]
    stay: np.ndarray


def train_phone_model(
    ratemaps: Iterable[Example],
    lexicon: Pronunciations,
    vocabulary: Iterable[str],
    front_end: FrontEnd,
    normalisation: Normalisation,
    states: int = 900,
    gaussians: int = 16,
    workers: Workers = ALONE,
) -> Model:
    """From `clean_levels_db` of utterances whose words are all in the `lexicon`.

    The model starts with the words of `vocabulary`, and `Model.with_words` gives it any others.
    """
    rows = sorted(ratemaps, key=lambda row: row.id)
    examples = [Example(id, cepstral_features(levels), words) for id, levels, words in rows]
    said = {word: lexicon[word] for row in rows for word in row.words}
    phones = tuple(sorted({phone for own in said.values() for pronunciation in own for phone in pronunciation}))
    some = examples[:: 1 + sum(len(row.features) for row in rows) // _MONOPHONE_FRAMES]
    floor = variance_floor(np.concatenate([example.features for example in some]))

    def fit(triphones: Triphones, frames: np.ndarray, untied: np.ndarray, size: int, start: GMMs | None) -> PhoneHmms:
        tied, count = triphones.states.ravel()[untied], 1 + int(triphones.states.max())
        return PhoneHmms(
            triphones, stay_probabilities(tied, count), fit_states(frames, tied, count, size, floor, start)
        )

    def realigned(hmms: PhoneHmms, examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
        return aligned_frames([one.features for one in examples], align_phones(hmms, said, examples, workers))

    monophones = Triphones(phones, monophone_states(len(phones)))
    evenly = [_flat_start(monophones, said, example) for example in some]
    hmms = fit(monophones, *aligned_frames([one.features for one in some], evenly), 1, None)
    for size in track(_MONOPHONE_GAUSSIANS, "Training monophones", len(_MONOPHONE_GAUSSIANS)):
        hmms = fit(monophones, *realigned(hmms, some), size, hmms.mixtures)

    frames, untied = realigned(hmms, examples)
    means = np.einsum("sg,sgf->sf", hmms.mixtures.weights, hmms.mixtures.means) / np.sqrt(floor)
    triphones = Triphones(phones, tie_states(frames, untied, context_questions(means), states, floor))
    hmms = fit(triphones, frames, untied, min(4, gaussians), None)
    del frames
    hmms = fit(triphones, *realigned(hmms, examples), gaussians, hmms.mixtures)
    paths = align_phones(hmms, said, examples, workers)
    hmms = fit(triphones, *aligned_frames([one.features for one in examples], paths), gaussians, hmms.mixtures)

    frames, untied = aligned_frames([row.features for row in rows], paths)
    spectral, bands, background = ratemap_mixtures(frames, triphones.states.ravel()[untied], len(hmms.stay), gaussians)
    topology = triphones.topology({word: lexicon[word][0] for word in vocabulary}, hmms.stay)
    return Model(front_end, topology, spectral, hmms.mixtures, background, {}, normalisation, triphones, bands)


def align_phones(
    hmms: PhoneHmms, lexicon: Pronunciations, examples: Sequence[Example], workers: Workers = ALONE
) -> list[Alignment | None]:
    """Each word takes its best pronunciation. The states are untied: flat indices into `Triphones.states`."""
    return list(chain(*workers.chunked(partial(_align_all, hmms, lexicon), examples)))


def _align_all(hmms: PhoneHmms, lexicon: Pronunciations, examples: Sequence[Example]) -> list[Alignment | None]:
    recogniser, tied, untied = Recogniser(hmms.mixtures), hmms.triphones.states.ravel(), _untied(hmms.triphones)
    stay = hmms.stay[tied]

    def align(example: Example) -> Alignment | None:
        spelling = _Spelling({word: list(map(untied.spell, lexicon[word])) for word in example.words}, stay)
        graph = compile_graph(spelling, word_sequence(example.words))
        path = recogniser.best_path(
            graph._replace(model_state=tied[graph.model_state].astype(int)), example.features, _BEAM
        )
        spans = word_spans(list(spelling.chains), path.arcs)
        return Alignment(graph.model_state[path.states], spans) if path.complete else None

    return list(map(align, examples))


def _untied(triphones: Triphones) -> Triphones:
    table = triphones.states
    return Triphones(triphones.phones, np.arange(table.size, dtype=np.uint32).reshape(table.shape))


def _flat_start(monophones: Triphones, lexicon: Pronunciations, example: Example) -> Alignment | None:
    """The loud frames are shared evenly among the states, and the rest are silence."""
    loudness, untied = example.features[:, 0], _untied(monophones)
    if not len(loudness) or not example.words:
        return None
    spelt = np.concatenate([untied.spell(lexicon[word][0]) for word in example.words])
    loud = np.flatnonzero(loudness >= loudness.min() + 0.25 * np.ptp(loudness))
    states = np.full(len(loudness), SILENCE)
    states[loud] = spelt[np.arange(len(loud)) * len(spelt) // len(loud)]
    return Alignment(states, [])

"""Word models such as users train for themselves, of few words and little speech, for the verifier to learn from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fragdec.corpora.strings import Speech, join
from fragdec.formats.transcripts.word_maps import DIGITS
from fragdec.frontend.cues.normalisation import LEVEL_ONLY
from fragdec.masks.network_inputs import FRONT_END
from fragdec.models.model import Model
from fragdec.training.simulation.perturbation import perturb
from fragdec.training.simulation.scene_material import Aligned, cut_words
from fragdec.training.word_models import clean_example, fit_normalisation, train_model

_LEAST_EXAMPLES = 20


def small_digit_model(tokens: Sequence[Speech], rng: np.random.Generator) -> Model:
    """A whole-word model of some of the digits, trained on one corpus or on all."""
    words = {str(word) for word in rng.choice(sorted(DIGITS), rng.choice([2, 5, 8, 11, 11]), replace=False)}
    corpus = rng.choice(["fsdd", "an4", ""])
    return _trained([one for one in tokens if words.issuperset(one.words) and corpus in ("", one.corpus)], rng)


def small_word_model(sentences: Sequence[Aligned], rng: np.random.Generator) -> Model:
    """A whole-word model of some of AN4's letters and words, which are spoken as commands are."""
    sentences = [one for one in sentences if one.speech.corpus == "an4"]
    counts = Counter(word for one, *_ in sentences for word in one.words)
    common = sorted(word for word, count in counts.items() if count >= _LEAST_EXAMPLES and word not in DIGITS)
    words = set(rng.permutation(common)[: rng.choice([4, 8, 12, 20, 40])].tolist())
    return _trained([token for one, spans, _ in sentences for token in cut_words(one, spans, words.__contains__)], rng)


def _trained(tokens: Sequence[Speech], rng: np.random.Generator) -> Model:
    vocabulary = {word for one in tokens for word in one.words}
    chosen = (tokens[index] for index in rng.permutation(len(tokens))[: len(vocabulary) * rng.choice([8, 20, 50])])
    speech = [copy for one in chosen for copy in (join("", [one], rng), perturb(join("", [one], rng), rng))]
    normalisation = fit_normalisation(speech, FRONT_END) if rng.random() < 0.7 else LEVEL_ONLY
    examples = (clean_example(replace(one, id=f"{k:05d}"), FRONT_END, normalisation) for k, one in enumerate(speech))
    return train_model(examples, FRONT_END, int(rng.choice([2, 4, 16])), normalisation=normalisation)

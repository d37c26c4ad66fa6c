"""The clean speech that the bundled models learn from: every digit in the training splits of FSDD and AN4."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from fragdec.corpora.strings import Speech, active_rms, by_speaker, corpus_speech, join, join_all, seeded
from fragdec.formats.word_maps import DIGITS
from fragdec.frontend.cepstra import cepstral_features
from fragdec.frontend.grid import FrontEnd, frames_in
from fragdec.training.example import Example
from fragdec.training.hmms import train_hmms
from fragdec.training.perturbation import perturb
from fragdec.training.word_models import clean_levels_db

_MARGIN = frames_in(0.08)
_FADE_S = 0.005
_AN4_SHARE = 0.6  # AN4 has fewer words than FSDD, but seven times the speakers.


def digit_tokens(split: str, front_end: FrontEnd, seed: int, without_speakers: Collection[str] = ()) -> list[Speech]:
    """FSDD's digits, AN4's digit strings, and the runs of digits inside AN4's other utterances.

    Small models of AN4's whole vocabulary find those runs. The letter O counts as "oh".
    """
    fsdd = [one for one in corpus_speech("fsdd", split, front_end.sample_rate) if one.speaker not in without_speakers]
    an4 = [
        replace(one, words=tuple("oh" if word == "o" else word for word in one.words))
        for one in corpus_speech("an4", split, front_end.sample_rate)
    ]
    speech = [*an4, *join_all(fsdd[::8], seed)]
    examples = [Example(one.id, cepstral_features(clean_levels_db(one, front_end)), one.words) for one in speech]
    aligner = train_hmms(examples, gaussians=2)
    tokens = fsdd
    for one, path in zip(an4, aligner.alignments, strict=False):
        if DIGITS.issuperset(one.words):
            tokens.append(one)
        elif path is not None:
            tokens += _digit_runs(one, path.spans, front_end.hop)
    return tokens


def _digit_runs(speech: Speech, spans: Sequence[tuple[str, int, int]], hop: int) -> Iterator[Speech]:
    for is_digit, group in groupby(range(len(spans)), lambda index: spans[index][0] in DIGITS):
        if is_digit:
            run = list(group)
            start = max(spans[run[0]][1] - _MARGIN, spans[run[0] - 1][2] if run[0] else 0)
            stop = min([spans[run[-1]][2] + _MARGIN, *(span[1] for span in spans[run[-1] + 1 :])])
            samples = speech.samples[start * hop : stop * hop]
            ramp = np.minimum(np.arange(len(samples), dtype=np.float32) / (_FADE_S * speech.sample_rate), 1)
            samples = samples * ramp * ramp[::-1] / active_rms(samples, speech.sample_rate)
            yield replace(speech, id=f"{speech.id}-{start}", words=tuple(spans[i][0] for i in run), samples=samples)


class StringMaker:
    """Endless perturbed strings. Each depends only on the seed and its index."""

    def __init__(self, tokens: Sequence[Speech], seed: int, perturbed_share: float = 0.85):
        self._speakers = list(by_speaker(tokens).values())
        self._seed, self._perturbed_share = seed, perturbed_share
        counts = Counter((token.corpus, word) for token in tokens for word in token.words)
        # Rare words are drawn more often: AN4 has ten times as many ones as zeros.
        self._rarities = [
            np.array([np.mean([counts[token.corpus, word] ** -0.5 for word in token.words]) for token in own])
            for own in self._speakers
        ]
        words = np.array([sum(len(token.words) for token in own) for own in self._speakers], float)
        an4 = np.array([own[0].corpus == "an4" for own in self._speakers])
        self._shares = np.where(
            an4, _AN4_SHARE * words / words[an4].sum(), (1 - _AN4_SHARE) * words / words[~an4].sum()
        )

    def string(self, index: int) -> Speech:
        rng = seeded(self._seed, "training string", index)
        speaker = rng.choice(len(self._speakers), p=self._shares)
        own, rarity = self._speakers[speaker], self._rarities[speaker]
        tokens, wanted = [], int(rng.integers(1, 8))
        for choice in rng.choice(len(own), min(len(own), wanted), replace=False, p=rarity / rarity.sum()):
            tokens.append(own[choice])
            if sum(len(token.words) for token in tokens) >= wanted:
                break
        # A string that was spoken as one keeps its own pauses and background.
        whole = len(tokens) == 1 and len(tokens[0].words) > 3
        speech = tokens[0] if whole else join("", tokens, rng, longest_gap_s=rng.choice([0.02, 0.1, 0.1, 0.5]))
        return replace(perturb(speech, rng) if rng.random() < self._perturbed_share else speech, id=f"{index:07d}")

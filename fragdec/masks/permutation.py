"""Permutation alignment. The network may swap its two voices now and then, and its embeddings show where it has."""

import numpy as np

from fragdec.cues.level import DEPTH_DB
from fragdec.frontend.grid import FrontEnd
from fragdec.scene import Scene

SLICE_FRAMES = 4
_SIZE = FrontEnd().channels
# Two slices are in one order if their embeddings' product under these weights is above 0. The negative ones let a
# change from one lone talker to another count against it.
EMBEDDING_WEIGHTS = np.where(np.arange(_SIZE) < 2, -1, 1).astype(np.float32) / _SIZE**0.5
_SWAP_COST = 0.5
_ROUNDS = 3


def crossed_frames(scene: Scene, masks: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Where to exchange the two `masks`, so that all their slices' `embeddings` agree best about the order."""
    starts = np.arange(0, len(embeddings), SLICE_FRAMES)
    weights = np.add.reduceat(audible_contrast(scene, *masks), starts)[:, None] / SLICE_FRAMES
    embeddings = weights * np.add.reduceat(embeddings, starts) / SLICE_FRAMES
    crossed, so_far = np.zeros(len(embeddings), bool), np.zeros(embeddings.shape[1])
    for t, own in enumerate(embeddings):  # At first, each slice follows those before it.
        crossed[t] = own * EMBEDDING_WEIGHTS @ so_far < 0
        so_far += -own if crossed[t] else own
    for _ in range(_ROUNDS):
        when_crossed = np.where(crossed, 1, -1) @ embeddings / (weights.sum() + 1e-9)
        crossed = cheapest_crossings(embeddings @ (EMBEDDING_WEIGHTS * when_crossed), _SWAP_COST)
    return crossed.repeat(SLICE_FRAMES)[: scene.shape[0]]


def audible_contrast(scene: Scene, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(frames,), from 0 to 1: how much it matters which way round two masks are."""
    return (np.abs(first - second) * np.clip((scene.ratemap - scene.reference_db + DEPTH_DB) / 20, 0, 1)).mean(axis=1)


def cheapest_crossings(gains: np.ndarray, swap_cost: float) -> np.ndarray:
    """Which slices to cross, given what crossing each one gains. The slices are on the first axis."""
    leads = gains.copy()
    for t in range(1, len(leads)):
        leads[t] += leads[t - 1].clip(-swap_cost, swap_cost)
    crossed = leads > 0
    for t in reversed(range(len(leads) - 1)):
        crossed[t] = np.where(np.abs(leads[t]) > swap_cost, crossed[t], crossed[t + 1])
    return crossed

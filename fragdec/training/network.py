"""Train the mask network with PyTorch. The word models judge its output, and are never changed by it."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from fragdec.cues.level import speech_level_db
from fragdec.frontend.decibels import to_power
from fragdec.masks.network import Network
from fragdec.masks.trunk import DEPTH_UNIT_DB
from fragdec.models.model import Model
from fragdec.training.losses import JUDGED_EVERY, audibility, link_loss, relative_db, state_loss, word_loss
from fragdec.training.network_examples import INPUT_STEP, LEVEL_STEP_DB, LOWEST_DB, NetworkExample
from fragdec.training.trunk import TorchTrunk, batches_of, fit, stacked
from fragdec.training.word_loss import WordLoss

DILATIONS = (1, 2, 4, 8, 16, 32, 1, 2, 4, 1)
_LOSS_WEIGHTS = {
    "mask": 2.0,
    "links": 1.0,
    "repair": 0.01,
    "words": 0.6,
    "labelled repair": 0.015,
    "labelled words": 0.3,
    "states": 0.2,
}
_DROPOUT = 0.1
_REGION = (9, 7)
_LABEL_SHIFT = 3.0


def train_network(
    examples: Sequence[NetworkExample], model: Model, width: int, epochs: int, seed: int, threads: int = 1
) -> Network:
    assert model.cepstral
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    trunk = TorchTrunk(Network, width, DILATIONS, len(model.topology.stay), _DROPOUT)
    batches = (batch for _ in range(epochs) for batch in batches_of(examples, rng))
    fit(trunk, batches, epochs * len(examples), partial(_loss, trunk, WordLoss(model.cepstral)), threads)
    return Network(trunk.layers(), DILATIONS, {})


def _loss(trunk: TorchTrunk, judge: WordLoss, batch: list[NetworkExample]) -> torch.Tensor:
    inputs, levels, dominant, states = stacked(batch)
    ratemap, floor_db, speech_db = (levels * LEVEL_STEP_DB + LOWEST_DB).unbind(2)
    outputs, state_logits = trunk(inputs * INPUT_STEP)
    log_odds, depth, link_before, link_below = outputs.unbind(2)
    speech, depth_db = log_odds.sigmoid(), DEPTH_UNIT_DB * functional.softplus(depth)

    estimates = to_power((ratemap - (1 - speech) * depth_db).detach().numpy())
    level_db = torch.tensor(
        np.stack(list(map(speech_level_db, estimates, to_power(ratemap.numpy()), floor_db.numpy())))
    )
    seen_db, hidden_db, clean_db = (relative_db(part, level_db) for part in (ratemap, ratemap - depth_db, speech_db))
    repaired_db = torch.lerp(hidden_db, seen_db, speech)
    # The search shifts whole regions towards speech or noise. The depths must be right under such labels too.
    leaning = functional.avg_pool2d(
        2.0 * dominant - 1, _REGION, 1, [size // 2 for size in _REGION], count_include_pad=False
    )
    labelled_db = torch.lerp(hidden_db, seen_db, (log_odds.detach() + _LABEL_SHIFT * leaning).sigmoid())
    phase, audible = int(torch.randint(JUDGED_EVERY, ())), audibility(seen_db)
    losses = {
        "mask": functional.binary_cross_entropy_with_logits(log_odds, dominant.float(), audible),
        "links": link_loss(link_before, link_below, dominant, audible),
        "repair": functional.mse_loss(repaired_db, clean_db),
        "words": word_loss(judge, repaired_db, states.long(), phase),
        "labelled repair": functional.mse_loss(labelled_db, clean_db),
        "labelled words": word_loss(judge, labelled_db, states.long(), JUDGED_EVERY - 1 - phase),
        "states": state_loss(state_logits, states.long()),
    }
    return torch.stack([_LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()

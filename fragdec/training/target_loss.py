"""The loss of a network of one voice. The word models judge its output, and are never changed by it."""

import numpy as np
import torch
from torch.nn import functional

from fragdec.cues.level import speech_level_db
from fragdec.frontend.decibels import to_power
from fragdec.masks.network import DEPTH_UNIT_DB
from fragdec.training.losses import JUDGED_EVERY, affinity_loss, audibility, relative_db, state_loss, word_loss
from fragdec.training.network_examples import INPUT_STEP, LEVEL_STEP_DB, LOWEST_DB
from fragdec.training.word_loss import WordLoss

_LOSS_WEIGHTS = {
    "mask": 2.0,
    "affinities": 1.0,
    "repair": 0.01,
    "words": 0.6,
    "labelled repair": 0.015,
    "labelled words": 0.3,
    "states": 0.2,
}
_REGION = (9, 7)
_LABEL_SHIFT = 3.0


def target_loss(network: torch.nn.Module, judge: WordLoss, batch: list[torch.Tensor]) -> torch.Tensor:
    """`batch` holds the fields of NetworkExamples."""
    inputs, levels, dominant, states = batch
    ratemap, floor_db, speech_db = (levels * LEVEL_STEP_DB + LOWEST_DB).unbind(2)
    outputs, state_logits = network(inputs * INPUT_STEP)
    log_odds, depth, before, below = outputs.unbind(2)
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
        "affinities": affinity_loss(before, below, dominant, audible),
        "repair": functional.mse_loss(repaired_db, clean_db),
        "words": word_loss(judge, repaired_db, states.long(), phase),
        "labelled repair": functional.mse_loss(labelled_db, clean_db),
        "labelled words": word_loss(judge, labelled_db, states.long(), JUDGED_EVERY - 1 - phase),
        "states": state_loss(state_logits, states.long()),
    }
    return torch.stack([_LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()

"""Train the two-talker network, from the one-talker network. Either voice may take either output."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch.nn import functional

from fragdec.masks.network import Network
from fragdec.masks.trunk import DEPTH_UNIT_DB, FRONT_END, STRIDE
from fragdec.masks.voice_network import VoiceNetwork
from fragdec.masks.voice_order import PRINT_WEIGHTS, SLICE_FRAMES, cheapest_crossings
from fragdec.models.model import Model
from fragdec.training.losses import JUDGED_EVERY, audibility, link_loss, relative_db, state_loss, word_loss
from fragdec.training.trunk import TorchTrunk, batches_of, fit, stacked
from fragdec.training.voice_examples import VoiceExample
from fragdec.training.word_loss import WordLoss

_DILATIONS = (1, 2, 4, 8, 16, 32, 64, 2, 4, 1)  # It looks further than the other network, to follow a voice.
_LOSS_WEIGHTS = {
    "mask": 1.4,
    "mask in one order": 0.6,
    "prints": 1.5,
    "links": 0.5,
    "depth": 0.1,
    "repair": 0.02,
    "words": 0.8,
    "states": 0.3,
}
_SWAP_COST = 100.0  # Nats, summed over cells.
_DEEPEST_DB = -60.0
_DROPOUT = 0.03
_SCENES_AT_A_TIME = 2000


def train_voice_network(
    examples: Iterable[VoiceExample], scene_count: int, start: Network, model: Model, seed: int, threads: int = 1
) -> VoiceNetwork:
    """Each scene is seen once, so they need not fit in memory."""
    assert model.cepstral
    torch.manual_seed(seed)
    rng, stream = np.random.default_rng(seed), iter(examples)
    trunk = TorchTrunk(VoiceNetwork, len(start.layers[0][1]), _DILATIONS, 2 * len(model.topology.stay), _DROPOUT)
    trunk.start_from(_widened(start, rng))
    chunks = iter(lambda: list(islice(stream, _SCENES_AT_A_TIME)), [])
    batches = (batch for chunk in chunks for batch in batches_of(chunk, rng))
    fit(trunk, batches, scene_count, partial(_loss, trunk, WordLoss(model.cepstral)), threads)
    return VoiceNetwork(trunk.layers(), _DILATIONS, {})


def _widened(network: Network, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """The new inputs count for nothing yet, the two voices start as near copies of the one, and the prints as noise."""
    (first, first_bias), *middle, (last, last_bias) = network.layers
    width, added = len(first_bias), VoiceNetwork.input_count - Network.input_count
    first = np.pad(first.reshape(STRIDE, -1, width), ((0, 0), (0, added), (0, 0)))
    last, last_bias = (
        part.reshape(-1, STRIDE, Network.output_count, FRONT_END.channels)[:, :, [0, 0, 1, 1, 2, 3, 3]]
        for part in (last, last_bias)
    )
    last = last * rng.normal(0.7, 0.2, last.shape)
    last[:, :, -1], last_bias[:, :, -1] = rng.normal(0, 0.01, (width, 1, FRONT_END.channels)), 0
    return [(first, first_bias), *middle, (last, last_bias.ravel())]


def _loss(trunk: TorchTrunk, judge: WordLoss, batch: list[VoiceExample]) -> torch.Tensor:
    inputs, mixture_db, clean_db, source, states = stacked(batch)
    outputs, state_logits = trunk(inputs)
    log_masks = functional.pad(outputs[:, :, :2], (0, 0, 0, 1)).log_softmax(2)
    masks, depths_db = log_masks[:, :, :2].exp(), DEPTH_UNIT_DB * functional.softplus(outputs[:, :, 2:4])
    level = torch.zeros(())
    audible = audibility(mixture_db.amin(2))

    # The truth takes the order that suits the masks, slice by slice. Held to one order, the masks would hedge.
    swapped_source = torch.where(source == 2, 2, 1 - source)
    straight, crossed = (
        -(log_masks.gather(2, truth[:, :, None])[:, :, 0] * audible).mean(2) for truth in (source, swapped_source)
    )
    gains = FRONT_END.channels * (straight - crossed).detach().unflatten(1, (-1, SLICE_FRAMES)).sum(2)
    crossings = torch.tensor(cheapest_crossings(gains.numpy().T, _SWAP_COST).T)
    is_crossed = crossings.repeat_interleave(SLICE_FRAMES, 1)
    mixture_db, clean_db, states = (
        torch.where(is_crossed.view(*is_crossed.shape, *[1] * (part.ndim - 2)), part.flip(2), part)
        for part in (mixture_db, clean_db, states)
    )
    masked = torch.where(is_crossed[..., None], swapped_source, source)[:, :, None] != torch.arange(2)[:, None]
    hidden_db = mixture_db - depths_db
    repaired_db = torch.lerp(relative_db(hidden_db, level), relative_db(mixture_db, level), masks)
    # Under the models' floor the other losses have no gradient, and a silent voice's depths would run away.
    depth_errors = functional.smooth_l1_loss(hidden_db, clean_db.clamp(min=_DEEPEST_DB), reduction="none", beta=5)

    def by_voice(values: torch.Tensor) -> torch.Tensor:
        return values.transpose(1, 2).flatten(0, 1)

    losses = {
        "mask": torch.where(is_crossed, crossed, straight).mean(),
        "mask in one order": torch.minimum(straight.mean(1), crossed.mean(1)).mean(),
        "prints": _print_loss(outputs[:, :, 6], crossings, gains),
        "links": link_loss(outputs[:, :, 4], outputs[:, :, 5], source, audible),
        "depth": (depth_errors * masked * audible[:, :, None]).mean(),
        "repair": functional.mse_loss(repaired_db, relative_db(clean_db, level)),
        "words": word_loss(judge, by_voice(repaired_db), by_voice(states), int(torch.randint(JUDGED_EVERY, ()))),
        "states": state_loss(by_voice(state_logits.unflatten(2, (2, -1))), by_voice(states)),
    }
    return torch.stack([_LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()


def _print_loss(prints: torch.Tensor, crossings: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
    """How well the prints tell whether two slices are in one order, where the order matters in both."""
    prints, matters = prints.unflatten(1, (-1, SLICE_FRAMES)).mean(2), (2 * gains.abs() / _SWAP_COST).clamp(1e-3, 1)
    log_odds, weights = prints * torch.tensor(PRINT_WEIGHTS) @ prints.mT, matters[:, None] * matters[..., None]
    alike = (crossings[:, None] == crossings[..., None]).float()
    return functional.binary_cross_entropy_with_logits(log_odds, alike, weights) / weights.mean()

"""Repaired features for many recordings, as a folder of ID.npy."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from fragdec.batch import Workers, lost_recording
from fragdec.decoder import Decoder
from fragdec.errors import FragdecError
from fragdec.formats.files import file_name_for
from fragdec.formats.mask_files import write_array
from fragdec.formats.utterance import Utterance
from fragdec.repair.exemplars import Exemplars
from fragdec.repair.features import FeatureKind


def feature_file(folder: Path, id: str) -> Path:
    return folder / f"{file_name_for(id)}.npy"


def repair_all(
    make_decoder: Callable[[], Decoder],
    utterances: Sequence[Utterance],
    folder: Path,
    workers: Workers,
    imputation: Literal["states", "exemplars"] = "states",
    features: FeatureKind = "ratemap",
    exemplars: Path | None = None,
) -> list[FragdecError]:
    """Returns the errors of the bad recordings, which cost nothing else."""
    if exemplars and imputation != "exemplars":
        raise FragdecError(f"{exemplars}: is only used with --imputation exemplars")
    work = partial(_repair_one, Exemplars.load(exemplars) if exemplars else imputation, features)
    outcomes, errors = workers.map(make_decoder, work, utterances, "Repairing", lost_recording), []
    for utterance, outcome in zip(utterances, outcomes, strict=True):
        try:
            if isinstance(outcome, FragdecError):
                raise outcome
            # Not in a worker, which would leave half a file if it were killed.
            write_array(feature_file(folder, utterance.id), outcome)
        except FragdecError as error:
            errors.append(error)
    return errors


def _repair_one(
    imputation: Literal["states", "exemplars"] | Exemplars,
    features: FeatureKind,
    decoder: Decoder,
    utterance: Utterance,
) -> np.ndarray | FragdecError:
    try:
        return decoder.repair(utterance, imputation=imputation, features=features)
    except FragdecError as error:
        return error

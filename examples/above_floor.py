"""A mask in plain numpy, on fragdec's own frames and channels."""

import numpy as np

import fragdec


def mask(scene: fragdec.Scene) -> np.ndarray:
    """The further a cell stands above its channel's quietest fifth, the likelier it is to be speech."""
    height_db = scene.ratemap - np.quantile(scene.ratemap, 0.2, axis=0)
    return np.clip((height_db - 4) / 10, 0, 1)

"""Ordinary GMM-HMM recognition of whole feature vectors, for alignment and for the baselines."""

import numpy as np

from fragdec.acoustic.fast import fast_scorer
from fragdec.acoustic.gaussians import NOTHING, pack_for_densities
from fragdec.acoustic.scoring import Scoring
from fragdec.acoustic.streams import marginal_cells, plain_features
from fragdec.fragments.schedule import make_schedule
from fragdec.models.gmm import GMMs
from fragdec.search.graph import Graph
from fragdec.search.viterbi import BestPath, viterbi

_NO_CELLS = marginal_cells(
    np.zeros((0, 0), np.float32), np.zeros((0, 0), np.int32), np.zeros((2, 0, 0), np.float32), "bounded", 1.0
)


class Recogniser:
    def __init__(self, gmms: GMMs):
        self._streams = NOTHING, pack_for_densities(gmms)

    def best_path(self, graph: Graph, features: np.ndarray, beam: float = np.inf) -> BestPath:
        schedule = make_schedule(len(features))
        scoring = Scoring(spectral=0.0, cepstral=1.0)
        scorer = fast_scorer(*self._streams, _NO_CELLS, plain_features(features), schedule, scoring)
        return viterbi(graph, scorer, schedule, beam=beam)

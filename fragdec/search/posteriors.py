"""State posteriors, by the forward-backward algorithm."""

import numpy as np

from fragdec.kernels.jit import kernel
from fragdec.search.graph import NO_NODE, START, Graph

_TINY = 1e-300


def state_posteriors(graph: Graph, log_scores: np.ndarray) -> np.ndarray:
    """Each model state's posterior in each frame, from log likelihoods of (frames, model states).

    All are 0 if the frames are too few for any path.
    """
    scores = np.exp(np.maximum(log_scores - log_scores.max(axis=1, keepdims=True), -60))
    weights = (np.exp(part) for part in (graph.log_stay, graph.log_enter, graph.log_exit, graph.log_final))
    return _forward_backward(graph, scores, *weights)


@kernel
def _forward_backward(
    graph: Graph, scores: np.ndarray, stay: np.ndarray, enter: np.ndarray, leave: np.ndarray, final: np.ndarray
) -> np.ndarray:
    """Each frame is scaled by the sum of the one before, or nothing would be left of a long utterance."""
    states, summed = len(stay), 1.0
    forward, nodes = np.zeros((len(scores) + 1, states)), np.zeros(len(final))
    forward[0, START] = 1.0
    for t in range(len(scores)):
        nodes[:] = 0.0
        for chain, s in enumerate(graph.exit_state):
            nodes[graph.exit_node[chain]] += forward[t, s] * leave[chain]
        scale, summed, before = 1 / max(summed, _TINY), 0.0, 0.0
        for s in range(states):
            source = before if graph.entry_node[s] == NO_NODE else nodes[np.uint64(graph.entry_node[s])]
            before, score = forward[t, s], scores[t, np.uint64(graph.model_state[s])]
            forward[t + 1, s] = (before * stay[s] + source * enter[s]) * scale * score
            summed += forward[t + 1, s]

    posteriors, backward, summed = np.zeros(scores.shape), np.zeros(states), 1.0
    nodes[:] = final
    for t in range(len(scores) - 1, -1, -1):
        for chain, s in enumerate(graph.exit_state):
            backward[s] += leave[chain] * nodes[graph.exit_node[chain]]
        nodes[:] = 0.0
        scale, summed, occupancy = 1 / max(summed, _TINY), 0.0, 0.0
        for s in range(states):
            own, share = np.uint64(graph.model_state[s]), forward[t + 1, s] * backward[s] * scale
            onward = backward[s] * scale * scores[t, own]
            posteriors[t, own] += share
            backward[s], summed, occupancy = onward * stay[s], summed + onward, occupancy + share
            if graph.entry_node[s] == NO_NODE:
                backward[np.uint64(s - 1)] += onward * enter[s]
            else:
                nodes[np.uint64(graph.entry_node[s])] += onward * enter[s]
        for column in range(scores.shape[1]):
            posteriors[t, column] /= max(occupancy, _TINY)
    return posteriors

"""The latest seconds of a stream, as a Scene and its evidence. Only the new audio is analysed at each step."""

import numpy as np

from fragdec.decoding.streaming.buffer import SampleBuffer
from fragdec.frontend.cues.periodicity import Periodicity
from fragdec.frontend.grid import FRAMES_PER_S, FrontEnd, frames_in
from fragdec.frontend.scene import Scene, scene_from, scene_like
from fragdec.masks.estimators import MaskEstimator
from fragdec.masks.evidence import Evidence
from fragdec.masks.network import STRIDE, Network, Past
from fragdec.masks.network_inputs import FRONT_END, network_inputs

LOOKAHEAD = frames_in(0.2)  # The network's outputs for the latest frames are provisional, and are worked out again.
LENGTH = frames_in(3.4)
_RUN_IN, _RUN_OUT = frames_in(0.1), frames_in(0.06)  # The filters need so long to settle, and lag by so much.
_NETWORK_RUN_IN = frames_in(0.8)
_NEW_REFERENCE_DB = 4.0


class Window:
    """It moves in steps of whole pairs of frames, which the networks take together."""

    def __init__(self, buffer: SampleBuffer, rate: int, front_end: FrontEnd, mask: MaskEstimator, speaker: str):
        self._buffer, self._rate, self._mask = buffer, rate, mask
        self._empty = Scene(np.zeros(0), rate, front_end, speaker=speaker)
        self.scene, self.first_frame = self._empty, 0
        self._past, self._outputs = Past(), list[np.ndarray]()

    @property
    def stop(self) -> int:
        return self.first_frame + self.scene.shape[0]

    def samples_in(self, frames: int) -> int:
        return round(frames / FRAMES_PER_S * self._rate)

    def advance(self, stop: int) -> Evidence:
        """Move on, to end at this frame of the stream."""
        earlier, dropped = self.scene, max((stop - LENGTH) // STRIDE * STRIDE - self.first_frame, 0)
        self.first_frame += dropped
        self.scene = self._extended(earlier, dropped, stop)
        self._buffer.drop_before(self.samples_in(self.first_frame))
        if isinstance(network := self._mask.function, Network) and self.scene.front_end == FRONT_END:
            return self._mask.as_evidence(self.scene, self._run(network, earlier, dropped))
        return self._mask(self.scene)

    def _extended(self, earlier: Scene, dropped: int, stop: int) -> Scene:
        front_end, count = earlier.front_end, stop - self.first_frame
        kept = max(earlier.shape[0] - _RUN_OUT - dropped, 0)
        run_in, samples = min(_RUN_IN, kept), self._buffer.read(*map(self.samples_in, (self.first_frame, stop)))
        new = Scene(samples[self.samples_in(kept - run_in) :], self._rate, front_end)
        if len(new.waveform) != (length := (count - kept + run_in) * front_end.hop):  # Resampling rounds it.
            new = scene_like(new, new.samples, new.waveform.take(np.arange(length), mode="clip"))

        def joined(old: np.ndarray, later: np.ndarray, each: int = 1) -> np.ndarray:
            return np.concatenate([old[dropped * each : (dropped + kept) * each], later[run_in * each :]])

        waveform = joined(earlier.waveform, new.waveform, front_end.hop)
        scene = scene_like(self._empty, samples, waveform, power=joined(earlier.power, new.power))
        if not kept or "periodicity" in vars(earlier):
            vars(new)["floor_db"] = scene.floor_db[kept - run_in :]
            tracks = zip(earlier.periodicity if kept else new.periodicity, new.periodicity, strict=True)
            tracks_joined = (joined(old.swapaxes(0, 1), later.swapaxes(0, 1)).swapaxes(0, 1) for old, later in tracks)
            vars(scene)["periodicity"] = Periodicity(*map(_frozen, tracks_joined))
        return scene

    def _run(self, network: Network, earlier: Scene, dropped: int) -> Evidence:
        """The network goes on from where its outputs were provisional."""
        scene, first = self.scene, max(earlier.shape[0] - LOOKAHEAD - dropped, 0)
        # Its inputs are relative to the loudest sound nearby. When a much louder one comes, its past no longer holds.
        if first and scene.reference_db[first, 0] - earlier.reference_db[first + dropped, 0] < _NEW_REFERENCE_DB:
            self._past.drop(LOOKAHEAD)
        else:
            self._past, first = Past(), max(first - _NETWORK_RUN_IN, 0)
        run_in = min(first, _RUN_OUT)
        inputs = network_inputs(scene_from(scene, first - run_in), network.voices, network.bounded)[run_in:]
        cells, log_posteriors = network.outputs(inputs, self._past)
        outputs = [cells] if log_posteriors is None else [cells, log_posteriors]
        for k, (old, step) in enumerate(zip(self._outputs, (1, STRIDE), strict=False)):
            outputs[k] = np.concatenate([old[:, dropped // step : (dropped + first) // step], outputs[k]], axis=1)
        self._outputs = outputs
        return network.evidence(scene, scene, outputs[0], None if log_posteriors is None else outputs[1])


def _frozen(array: np.ndarray) -> np.ndarray:
    array = np.ascontiguousarray(array)
    array.flags.writeable = False
    return array

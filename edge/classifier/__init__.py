"""One decision window's prediction: the model's, the verifier's, and the checks on both."""

from msgspec.structs import replace

from edge.capture.health import SensorHealth
from edge.classifier.detection import Detection
from edge.classifier.window import WindowMeter
from edge.detect.detector import HOPS_PER_S, Onset
from edge.recognise.reverberation import has_reverberation
from edge.recognise.sound_field import Origin
from edge.recognise.verifier import Verifier
from edge.records import (
    ANALYSIS_RATE_HZ,
    HOP,
    LABELS,
    NOTABLE,
    VOICES,
    Bearing,
    Prediction,
    Recogniser,
    eased,
)
from edge.site import Site

AFTER_SHOT, AFTER_SHOT_STEPS = 5 * ANALYSIS_RATE_HZ, 2  # just after gunfire, a scream is likelier
VETOED = Prediction("other", dict.fromkeys(LABELS, 0.0) | {"other": 1.0}, 1.0)


class Classifier:
    """Times are samples at the analysis rate."""

    def __init__(
        self,
        site: Site,
        model: Recogniser,
        verifier: Verifier | None,
        meter: WindowMeter,
        health: SensorHealth,
    ) -> None:
        self.model, self._verifier = model, verifier
        self._meter, self._health = meter, health
        self._shot_at = -AFTER_SHOT  # the onset of the last one that was beyond doubt
        self._sensitivity = site.rules.sensitivity

    def windows(self) -> list[int]:
        return sorted(HOP * round(window_s * HOPS_PER_S) for window_s in self.model.windows_s)

    def classify(self, onset: Onset, stop: int, bearing: Bearing) -> Detection | None:
        """None if it is only the background with which the stream began."""
        window = self._meter.measure(onset, stop, bearing)
        prediction = self._undoubted(self.model.classify(window.sound))
        beyond_doubt = window.loud_as_a_gun and prediction.sure and prediction.label == "gunshot"
        if self._verifier and not beyond_doubt:
            # It was not trained on overloaded or faulty sensors, so there it may only add odds.
            may_veto = window.all_working and not (window.distorted or self._health.faults)
            prediction = self._verifier.review(window.sound, prediction, may_veto=may_veto)
        sensitivity = self._sensitivity.get(prediction.label, 0.0)
        sensitivity = max(sensitivity, 0.0) if beyond_doubt else sensitivity
        after_shot = prediction.label == "scream" and onset.at - self._shot_at < AFTER_SHOT
        steps = sensitivity + (AFTER_SHOT_STEPS if after_shot else 0)
        prediction = replace(prediction, threshold=eased(prediction.threshold, steps))

        if onset.opens_stream and window.steady and prediction.label not in VOICES | {"beep"}:
            return None
        detection = Detection(
            onset=onset,
            decided_at=stop,
            bearing=bearing,
            sound=window.sound,
            prediction=prediction,
            model=self.model.name,
            verifier=self._verifier.name if self._verifier else None,
            sensitivity=sensitivity,
            rise_db=window.rise_db,
            clipped=window.clipped,
            all_working=window.all_working,
            beyond_doubt=beyond_doubt,
        )
        self._meter.foreground.note(detection)
        return detection

    def _undoubted(self, prediction: Prediction) -> Prediction:
        """A shout or glass keeps its name if it is sure enough for this site's sensitivity."""
        if prediction.doubted:
            label, needed = prediction.doubted
            if prediction.scores[label] >= eased(needed, self._sensitivity.get(label, 0.0)):
                return replace(prediction, label=label, threshold=needed, doubted=None)
        return prediction

    def check_origin(self, detection: Detection) -> Detection:
        """Veto what did not come through the air, and remember a shot that surely did."""
        origin = self._meter.origin(detection) if detection.prediction.label in NOTABLE else None
        if origin in (Origin.SENSOR, Origin.GARBAGE):
            return replace(detection, prediction=VETOED, beyond_doubt=False, veto=origin.value)
        if not detection.beyond_doubt:
            return detection
        # Where the channels cannot tell, the pressure alone may still show a room.
        pressure = detection.sound.pressure[detection.sound.onset :]
        in_air = origin is Origin.AIR if origin else has_reverberation(pressure)
        if in_air:
            self._shot_at = detection.onset.at
        return replace(detection, beyond_doubt=in_air)

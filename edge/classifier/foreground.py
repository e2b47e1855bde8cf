"""The level of the talk, music and clatter that came just before a sound.

Without a calibration it is the best guide to loudness: a scream is far louder than the talk around
it, and an excited talker or a drum is not.
"""

from collections import deque
from math import inf

import numpy as np

from edge.capture.ring import Ring
from edge.classifier.detection import Detection
from edge.recognise.loudness import LOUDEST_HOPS, QUIETEST_ROOM_DBFS, decibels, hop_powers
from edge.records import ANALYSIS_RATE_HZ, HOP, LEAD, Bearing

SPAN = LOUDEST_HOPS * HOP
RECENT_SPANS, RECENT_RANK = 8, 3  # the third loudest, so that one knock does not count
TALK_REMEMBERED = 6 * ANALYSIS_RATE_HZ  # longer than a talker's pauses
AFTER_THREAT = 3 * ANALYSIS_RATE_HZ


class Foreground:
    """Times are samples at the analysis rate."""

    def __init__(self, pressure: Ring) -> None:
        self._pressure = pressure
        self._talk: deque[tuple[int, float, Bearing]] = deque()  # by the window's end, in dBFS
        self._threat_at, self._before_threat_dbfs = -AFTER_THREAT, -inf

    def dbfs(self, at: int, bearing: Bearing, *, room_heard: bool) -> float:
        """Before an onset, or minus infinity if nothing is known.

        Talk from another direction does not count, since that talker may be much nearer.
        Until the room has been heard, what came before may be this sound's own start.
        """
        if at - self._threat_at < AFTER_THREAT:  # one shot or scream must not hide the next
            return self._before_threat_dbfs
        levels = [
            dbfs
            for end, dbfs, talker in self._talk
            if 0 < at - end < TALK_REMEMBERED and bearing.matches(talker)
        ]
        if room_heard:
            recent = self._pressure.read(at - LEAD - RECENT_SPANS * SPAN, at - LEAD)[:, 0]
            powers = hop_powers(recent).reshape(RECENT_SPANS, LOUDEST_HOPS).mean(axis=1)
            levels.append(decibels(np.sort(powers)[-RECENT_RANK]))
        return max((dbfs for dbfs in levels if dbfs > QUIETEST_ROOM_DBFS), default=-inf)

    def note(self, detection: Detection) -> None:
        sound, at, scores = detection.sound, detection.onset.at, detection.prediction.scores
        if detection.prediction.sure_threat:
            self._threat_at, self._before_threat_dbfs = at, sound.foreground_dbfs
        elif max(scores, key=scores.__getitem__) == "speech":  # a doubtful shout has that label too
            self._talk.append((detection.decided_at, sound.level_dbfs, detection.bearing))
        while self._talk and at - self._talk[0][0] > 2 * TALK_REMEMBERED:
            self._talk.popleft()

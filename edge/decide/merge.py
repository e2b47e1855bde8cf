"""Whether a detection is a new event, or a further syllable or echo of an earlier one."""

from edge.classifier.detection import Detection
from edge.detect.detector import OnsetKind
from edge.recognise.loudness import LOUDEST_S
from edge.records import ANALYSIS_RATE_HZ

LONGEST_EVENT = 10 * ANALYSIS_RATE_HZ  # a sound that goes on is reported again this often
LATEST_STRONG_ECHO_S = 0.445  # 150 m of extra path. Sooner, an echo may be as loud as its source
SLOWEST_DECAY_DB_PER_S = 10.0  # a cathedral's reverberation
NEW_BLAST_DB = 2.0  # reverberation only falls, so a rise of this much takes another shot
QUIETER_DB = 6.0  # an everyday sound this far under an earlier one is its rattle or tail


def could_be_echo(apart_s: float, loss_db: float) -> bool:
    """Whether a sound so much later and weaker than another could be that one's echo."""
    decayed_db = SLOWEST_DECAY_DB_PER_S * (apart_s - LOUDEST_S)  # levels are taken over this long
    return apart_s < LATEST_STRONG_ECHO_S or loss_db > decayed_db


def continues(earlier: Detection, later: Detection) -> bool:
    """Both are of one active segment. `earlier` was decided first, and has been reported."""
    apart = abs(later.onset.at - earlier.onset.at)
    loss_db = earlier.sound.level_dbfs - later.sound.level_dbfs
    first, second = earlier.prediction, later.prediction
    if apart > LONGEST_EVENT:
        return False
    if not second.urgent:
        alike = second.label == first.label and later.bearing.matches(earlier.bearing)
        return alike or loss_db > QUIETER_DB or later.onset.kind is OnsetKind.SUSTAINED
    if not (first.sure and first.label == second.label):
        return False
    if second.label == "gunshot":
        return later.rise_db < NEW_BLAST_DB and could_be_echo(apart / ANALYSIS_RATE_HZ, loss_db)
    return later.onset.kind is OnsetKind.SUSTAINED or later.bearing.matches(earlier.bearing)

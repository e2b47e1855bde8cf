import numpy as np
import pytest

from edge.recognise import model as models
from edge.recognise.bundle import Bundle, read_bundle
from tools.training.ending import Ending


@pytest.mark.parametrize(("bias", "change"), [(2.0, -1.5), (-2.0, 0.5)])
def test_a_unit_lowers_one_logit_only_while_it_fires(bias, change):
    parent, sound = read_bundle(), models.test_sound()
    ending = Ending(parent)
    unit = np.append(np.zeros(ending.inputs([sound]).shape[1]), bias)
    ending.subtract(1, unit[None], gain=0.5)
    child = models.Model(Bundle(parent.manifest, ending.packed()))
    moved = child.logits(sound) - parent.manifest.known_answer
    assert moved == pytest.approx([0, change, *[0] * 7], abs=models.ANSWER_TOLERANCE)

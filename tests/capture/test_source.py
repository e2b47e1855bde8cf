from hypothesis import given
from hypothesis import strategies as st

from edge.capture.source import Timeline


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_positions_agree_with_a_stream_written_out_in_full(runs):
    timeline, stream, heard = Timeline(), [], 0
    for lost, received in runs:
        timeline.skip(heard, lost)
        stream += [None] * lost + list(range(heard, heard + received))
        heard += received
    assert [stream[timeline.position(frame)] for frame in range(heard)] == list(range(heard))
    found = []
    while len(found) < len(stream):
        first, count = timeline.find(len(found), len(stream), heard)
        found += [None] * count if first is None else range(first, first + count)
    assert found == stream


def test_sound_that_ran_ahead_is_drawn_back():
    timeline = Timeline()
    timeline.skip(10, -3)
    assert (timeline.position(9), timeline.position(10)) == (9, 7)
    assert timeline.find(8, 20, heard=15) == (11, 4)


def test_old_frames_are_not_needed_past_the_widest_gap_since():
    timeline = Timeline()
    timeline.skip(10, 100)
    assert (timeline.first_position_since(4), timeline.first_position_since(12)) == (104, 112)

from tests.rigs.listener import Bench


def test_a_gain_turned_up_while_the_box_was_off_is_a_fault(tmp_path):
    Bench(tmp_path).run(31).listener.source.close()
    restarted = Bench(tmp_path)
    restarted.sensor.gain = 4
    assert "turned up by 12 dB" in restarted.run(92).status().faults[0]
    restarted.listener.maintain()  # and then the power is cut
    again = Bench(tmp_path)
    again.sensor.gain = 4
    assert "turned up" in again.run(2).status().faults[0]


def test_a_damaged_memory_is_learnt_afresh(tmp_path):
    Bench(tmp_path).run(31).listener.source.close()
    (file,) = tmp_path.rglob("room.json")
    file.write_bytes(file.read_bytes()[:100])
    assert Bench(tmp_path).run(2).status().faults == []

"""The parts of `tools.benchmark` and `tools.alarm_latency`."""

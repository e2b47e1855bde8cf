import subprocess
import sys

EVERY_KERNEL = """
from edge.listen.lean import keep_lean, shed_start_up
keep_lean()
from edge.install.rehearsal import rehearse

def resident_mib():
    return int(open("/proc/self/statm").read().split()[1]) / 256

rehearse()
before_mib = resident_mib()
shed_start_up()
rehearse()
assert resident_mib() < before_mib - 15
"""


def test_every_kernel_loads_and_still_runs_once_the_compiler_is_shed():
    subprocess.run([sys.executable, "-c", EVERY_KERNEL], check=True)

import re

from built import BUILD, run

# scripts/test-sanitizers sets it apart from 1, which the tests of the program would take for a refusal.
FINDING = 86


def check_found(fault, report):
    run(BUILD / "bin/planted_faults", "none")
    assert re.search(report, run(BUILD / "bin/planted_faults", fault, status=FINDING).stderr, re.S)

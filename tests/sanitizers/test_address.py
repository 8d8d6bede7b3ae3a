import pytest
from planted import check_found

REPORTS = {
    "arena_overrun": "use-after-poison.*src/cpu/",
    "heap_overrun": "(use-after-poison|heap-buffer-overflow).*src/cpu/",
    "read_after_release": "use-after-poison.*src/cpu/",
    "overflow": "signed integer overflow.*src/core/",
    "leak": "detected memory leaks.*src/core/",
}


@pytest.mark.parametrize("fault", REPORTS)
def test_a_fault_ends_the_program(fault):
    check_found(fault, REPORTS[fault])

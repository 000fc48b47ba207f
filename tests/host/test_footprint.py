"""What the programs that last as long as a sandbox cost in memory, where no guest is needed."""

import pytest
from harness import MIB, host


@pytest.mark.parametrize("name", ["supervisor", "monitor", "session", "stack", "proxy"])
def test_a_program_has_too_few_static_bytes_to_be_given_a_huge_page(vmm, name):
    _, data, bss, *_ = host("size", vmm.home / f"libexec/vmm-{name}").splitlines()[1].split()
    assert int(data) + int(bss) < 1.5 * MIB

"""Random cells at awkward shapes: the compiled code against the reference interpreter."""

import pytest

from tectum_backend_cpu import CpuBackend, _ir
from tectum_backend_cpu._target import host
from tests.random_cells import check_random_network


@pytest.mark.parametrize("seed", range(36))
def test_random_cells_match_the_reference(seed):
    widths = [bits for bits in (512, 256, 128) if bits <= host().vector_bits]
    backend = CpuBackend(threads=1 + seed % 4, vector_bits=widths[seed % len(widths)])
    check_random_network(seed, backend)


@pytest.mark.parametrize("seed", range(100, 104))
def test_long_functions_are_cut_into_pieces_that_match_the_reference(monkeypatch, seed):
    monkeypatch.setattr(_ir, "_LONG_LINES", 1)
    check_random_network(seed, CpuBackend(threads=2))

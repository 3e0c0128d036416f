"""Everything that is installed passes the conformance kit."""

import re

import pytest

import tectum
from tectum.testing import check_registered

REGISTRIES = "layers", "trainers", "environments", "losses", "backends", "models", "datasets"
COULD_RUN = re.compile("tectum_examples|tectum_problems|needs data=|no validation loss")
"""Checks that are skipped for such a reason only lack an example."""


@pytest.mark.parametrize(
    ("registry", "name"),
    [(registry, name) for registry in REGISTRIES for name in getattr(tectum, registry)],
)
def test_a_component_keeps_its_contract(registry, name):
    report = check_registered(getattr(tectum, registry), name)
    assert not COULD_RUN.search(str(report.reasons("skipped")))
    report.require()

import sys
from dataclasses import dataclass

import numpy as np
import pytest

import tectum
from tectum import PluginError, SpecError, UnknownNameError, layers

CELL = """
    from dataclasses import dataclass

    @dataclass(frozen=True)
    class Cell:
        units: int
        inner: object = None
"""


@dataclass(frozen=True)
class Local:
    setting: object = None


@pytest.fixture
def rivals(site):
    site.install("acme-cells", CELL, layers={"mgu": "Cell"})
    site.install("zeta-cells", CELL, layers={"mgu": "Cell", "janet": "Cell"})


def maker(spec):
    return type(layers.build(spec)).__module__


def test_listing_imports_nothing_and_a_look_up_imports_one_module(site):
    site.install("acme", CELL, layers={"mgu": "Cell"})
    site.install("zeta", CELL, layers={"janet": "Cell"})
    assert (list(layers), len(layers), "mgu" in layers) == (["janet", "mgu"], 2, True)
    assert not {"acme", "zeta"} & sys.modules.keys()
    assert layers["mgu"].__name__ == "Cell"
    assert {"acme", "zeta"} & sys.modules.keys() == {"acme"}


@pytest.mark.parametrize("source", ["import no_such_module", "raise SystemExit", "def (", ""])
def test_a_broken_plugin_spoils_only_its_own_names(site, source):
    site.install("acme", CELL, layers={"mgu": "Cell"})
    site.install("faulty-cells", source, layers={"janet": "Cell"})
    with pytest.raises(PluginError, match="faulty-cells could not load 'janet'") as failure:
        layers["janet"]
    assert failure.value.__cause__ is not None
    assert str(layers.spec_of("mgu(2)")) == "mgu(units=2, inner=None)"


def test_a_contested_name_is_an_error_that_names_both(rivals):
    with pytest.raises(PluginError, match="acme-cells and zeta-cells each have a layer"):
        layers.build("mgu(1)")
    assert maker("janet(1)") == "zeta_cells"


def test_provider_picks_a_distribution_however_it_is_spelt(rivals):
    assert maker("mgu(1, provider='acme-cells')") == "acme_cells"
    assert maker("mgu(1, provider='Zeta_Cells')") == "zeta_cells"


def test_a_provider_that_lacks_the_name_is_refused(rivals):
    with pytest.raises(PluginError, match="comes from zeta-cells, not from acme-cells"):
        layers.build("janet(1, provider='acme-cells')")


@pytest.mark.parametrize("provider", ["acme", "3"])
def test_a_provider_must_be_quoted_text(rivals, provider):
    with pytest.raises(SpecError, match="in quotes"):
        layers.build(f"mgu(1, provider={provider})")


def test_the_preference_holds_unless_a_spec_names_a_provider(rivals, monkeypatch):
    monkeypatch.setenv("TECTUM_PREFER", "absent, zeta_cells, acme-cells")
    assert maker("mgu(1)") == "zeta_cells"
    assert maker("mgu(1, provider='acme-cells')") == "acme_cells"


def test_an_entry_that_is_listed_twice_is_no_clash(site):
    entries = site.install("acme", CELL, layers={"mgu": "Cell"})
    entries.write_text(entries.read_text() + "mgu = acme:Cell\n")
    assert maker("mgu(1)") == "acme"


def test_a_plugin_for_another_api_is_refused_by_name_and_not_imported(site):
    site.install("future", CELL, api=[2, 3], layers={"mgu": "Cell"})
    site.install("both", CELL, api=[1, 2], layers={"janet": "Cell"})
    with pytest.raises(PluginError, match="future was built for plugin API 2 or 3"):
        layers["mgu"]
    assert "future" not in sys.modules
    assert maker("janet(1)") == "both"


@pytest.mark.parametrize("typed", ["jannet", "JANET"])
def test_an_unknown_name_suggests_near_ones_and_imports_nothing(rivals, typed):
    with pytest.raises(UnknownNameError, match=r"Did you mean 'janet'\? Installed: janet, mgu"):
        layers[typed]
    assert layers.get(typed) is None
    assert "zeta_cells" not in sys.modules


def test_wrong_settings_are_answered_with_the_signature(rivals):
    with pytest.raises(SpecError, match=r"'size'.*Use: janet\(units, inner=None\)"):
        layers.build("janet(size=3)")


def test_nested_specs_are_built_and_spelt_out_again(site):
    site.install("acme", CELL, layers={"janet": "Cell"})
    built = layers.build("janet(1, [janet(2)])")
    assert built.inner[0].units == 2
    assert str(layers.spec_of(built)) == "janet(units=1, inner=[janet(units=2, inner=None)])"


def test_a_model_gets_the_specs_among_its_settings_unbuilt(site):
    tectum.models.add("local", Local)
    assert tectum.models.build("local(lstm(3))") == Local(tectum.Spec("lstm", (3,)))
    assert tectum.models.build("local(setting=1)", setting=2) == Local(2)


def test_an_object_stands_for_itself_but_a_class_is_refused(site):
    instance = Local()
    assert layers.build(instance) is instance
    with pytest.raises(SpecError, match=r"Pass an instance, Local\(\.\.\.\)"):
        layers.build(Local)


def test_add_replaces_its_own_names_and_never_an_installed_one(rivals):
    layers.add("local", dict)
    layers.add("local", Local)
    assert layers.build("local(3)") == Local(3)
    with pytest.raises(PluginError, match="zeta-cells has a layer called 'janet'"):
        layers.add("janet", Local)
    with pytest.raises(SpecError, match="identifier"):
        layers.add("my-cell", Local)


def test_numpy_settings_are_spelt_as_plain_numbers(site):
    assert str(layers.spec_of(Local((np.int64(2), np.ones(1))))) == "Local(setting=(2, [1.0]))"


def test_settings_that_cannot_be_spelt_are_refused(site):
    class Plain:
        def __init__(self, units):
            self.units = units

    with pytest.raises(SpecError, match="Make Plain a dataclass"):
        layers.spec_of(Plain(1))
    with pytest.raises(SpecError, match="The function len cannot be saved"):
        layers.spec_of(Local(len))

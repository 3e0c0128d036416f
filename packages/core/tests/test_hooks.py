import pytest

import tectum
from tectum import PluginError, UnknownNameError
from tectum._plugins.registries import REGISTRIES


def offering(hook="layers", result="{'made': dict}", arguments=""):
    return f"""
        import tectum

        @tectum.hookimpl
        def tectum_{hook}({arguments}):
            return {result}
    """


@pytest.mark.parametrize("registry", REGISTRIES, ids=lambda registry: registry.name)
def test_each_registry_takes_components_from_its_hook(site, registry):
    site.install("acme", offering(registry.name), version="2.5", hooks=True)
    assert registry.build("made(a=1)") == {"a": 1}
    assert [other.name for other in REGISTRIES if "made" in other] == [registry.name]
    [provider] = registry.providers()["made"]
    assert (provider.distribution, provider.version) == ("acme", "2.5")


def test_a_hook_can_contest_the_name_of_an_entry_point(site):
    site.install("acme", offering(), hooks=True)
    site.install("zeta", "Cell = list", layers={"made": "Cell"})
    with pytest.raises(PluginError, match="acme and zeta each have"):
        tectum.layers["made"]
    assert tectum.layers.build("made(provider='acme')") == {}


@pytest.mark.parametrize(
    ("source", "api", "reason"),
    [
        ("import no_such_module", None, "could not load 'hooks'"),
        (offering(result="1 / 0"), None, "could not list its layers"),
        (offering(arguments="surplus"), None, "does not fit"),
        (offering(hook="layres"), None, "does not fit"),
        (offering(), [2], "was built for plugin API 2"),
    ],
    ids=["import", "call", "argument", "name", "api"],
)
def test_broken_hooks_spoil_no_others_and_are_named_when_a_name_is_missing(
    site, source, api, reason
):
    site.install("faulty", source, hooks=True, api=api)
    site.install("sound", offering(), hooks=True)
    assert tectum.layers["made"] is dict
    with pytest.raises(UnknownNameError, match=f"Note that faulty.*{reason}"):
        tectum.layers["absent"]


def test_a_hook_module_that_is_listed_twice_is_called_once(site):
    entries = site.install("acme", offering(), hooks=True)
    entries.write_text(entries.read_text() + "again = acme\n")
    assert tectum.layers["made"] is dict


def test_a_hook_module_may_use_a_registry_while_it_is_imported(site):
    site.install("acme", "import tectum\nlist(tectum.backends)\nif True:" + offering(), hooks=True)
    assert tectum.layers["made"] is dict


def test_an_object_is_plugged_in_for_its_block_alone_even_if_that_fails(site):
    class Notebook:
        @tectum.hookimpl
        def tectum_layers(self):
            return {"made": dict}

    with pytest.raises(KeyError, match="dict"), tectum.plugged_in(Notebook()):
        raise KeyError(tectum.layers["made"])
    assert "made" not in tectum.layers


def test_an_object_whose_hook_does_not_fit_is_refused_and_leaves_nothing_behind(site):
    class Misfit:
        @tectum.hookimpl
        def tectum_layers(self):
            return {"made": dict}

        @tectum.hookimpl
        def tectum_run_end(self, surplus):
            pass

    with pytest.raises(PluginError, match="does not fit"), tectum.plugged_in(Misfit()):
        pass
    assert "made" not in tectum.layers

import importlib
import sys
import textwrap

import importlib_metadata
import pytest

from tectum._plugins import discovery, hooks, registries


class Site:
    """A folder of made-up distributions. Besides them, only core counts as installed."""

    def __init__(self, folder):
        self.folder, self.modules = folder, set()

    def install(self, name, source="", *, version="1.0", hooks=False, api=None, **groups):
        """``layers={"mgu": "Mgu"}`` registers the module's ``Mgu`` in ``tectum.layers``."""
        module = name.replace("-", "_")
        self.modules.add(module)
        (self.folder / f"{module}.py").write_text(textwrap.dedent(source))
        lines = ["[tectum]", f"hooks = {module}"] if hooks else []
        lines += ["[tectum.api]", *(f"{number} = {module}" for number in api)] if api else []
        for group, entries in groups.items():
            lines += [f"[tectum.{group}]", *(f"{k} = {module}:{v}" for k, v in entries.items())]
        info = self.folder / f"{module}.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text("\n".join(lines) + "\n")
        self.restart()
        return info / "entry_points.txt"

    def uninstall(self, name):
        (self.folder / f"{name.replace('-', '_')}.dist-info" / "entry_points.txt").unlink()
        self.restart()

    def restart(self):
        """Forget what has been found and imported, as a new process would."""
        for cached in discovery._entry_points, discovery.installed, hooks.hooks:
            cached.cache_clear()
        for module in self.modules:
            sys.modules.pop(module, None)
        importlib.invalidate_caches()

    def entry_points(self):
        found = [importlib_metadata.distribution("tectum-core")]
        found += map(importlib_metadata.Distribution.at, sorted(self.folder.glob("*.dist-info")))
        return importlib_metadata.EntryPoints(e for dist in found for e in dist.entry_points)


@pytest.fixture
def site(tmp_path_factory, monkeypatch):
    site = Site(tmp_path_factory.mktemp("site"))
    monkeypatch.syspath_prepend(site.folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(importlib_metadata, "entry_points", site.entry_points)
    monkeypatch.delenv("TECTUM_PREFER", raising=False)
    for registry in registries.REGISTRIES:
        monkeypatch.setattr(registry, "_added", {})
    site.restart()
    yield site
    site.restart()

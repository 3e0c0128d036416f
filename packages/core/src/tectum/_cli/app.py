"""Gathers the commands, and turns a user's mistake into one plain message."""

import atexit
import gc
import sys
import warnings
from collections.abc import Callable, Sequence

import typer

from tectum._cli.check import check
from tectum._cli.convert import convert
from tectum._cli.data import spell_out_data_options
from tectum._cli.evaluate import evaluate
from tectum._cli.new_plugin import new_plugin
from tectum._cli.plugins import plugins
from tectum._cli.predict import predict
from tectum._cli.report import tell
from tectum._cli.show import show
from tectum._cli.train import train
from tectum._errors import PluginError, TectumError
from tectum._plugins.hooks import hooks
from tectum._plugins.registry import Registry

Command = Callable[..., None]

OWN_COMMANDS: dict[str, Command] = {
    command.__name__.replace("_", "-"): command
    for command in (train, predict, evaluate, show, convert, plugins, new_plugin, check)
}
_OBJECTS_PER_COLLECTION = 100_000


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # so the process is the command's own
        _collect_less()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            _application()(args=arguments, prog_name="tectum")
    except (TectumError, OSError, MemoryError) as error:
        tell(f"Error: {str(error) or type(error).__name__}")
        sys.exit(2)


def _collect_less() -> None:
    """Searching the libraries' objects for cycles, as they load and at exit, takes 0.4 s."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def _application() -> typer.Typer:
    app = typer.Typer(
        help="Train, run and inspect tectum's models.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, command in OWN_COMMANDS.items():
        app.command(name)(spell_out_data_options(command))
    offered = Registry("commands", "command")
    for name in offered:
        try:
            app.command(name)(_plugin_command(offered, name))
        except PluginError as error:
            hooks().failures[f"command {name}"] = str(error)
            if name not in OWN_COMMANDS:
                _add_refusal(app, name, error)
    return app


def _plugin_command(offered: Registry, name: str) -> Command:
    owners = " and ".join(sorted(offer.distribution for offer in offered.providers()[name]))
    if name in OWN_COMMANDS:
        raise PluginError(f"{owners} cannot replace tectum's own command {name!r}.")
    try:
        command = spell_out_data_options(offered[name])
        # Typer reads all commands at once, so one that it cannot read would stop the others.
        trial = typer.Typer()
        trial.command(name)(command)
        typer.main.get_command(trial)
    except PluginError as error:
        raise PluginError(
            f"{owners} each have a command called {name!r}. Set TECTUM_PREFER to one of them."
        ) from error
    except Exception as error:
        raise PluginError(f"{owners} has a command {name!r} that is broken: {error}") from error
    return command


def _add_refusal(app: typer.Typer, name: str, error: PluginError) -> None:
    any_arguments = {"allow_extra_args": True, "ignore_unknown_options": True}

    @app.command(name, help="Cannot be used; run it to see why.", context_settings=any_arguments)
    def refuse() -> None:
        raise error

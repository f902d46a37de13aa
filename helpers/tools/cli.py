"""The `course` command, with one subcommand for each module in `commands/`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

import typer

from helpers.kit.errors import CourseError
from helpers.tools import commands

app = typer.Typer(
    help="Densities and Doubt: open, test, build and grade the lessons.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except CourseError as error:
            typer.echo(error, err=True)
            raise typer.Exit(1) from None

    return run


for found in pkgutil.iter_modules(commands.__path__):
    module = importlib.import_module(f"{commands.__name__}.{found.name}")
    # A command that takes `context` passes the arguments it does not know to another program.
    passes_on = "context" in module.command.__annotations__
    settings = {"allow_extra_args": passes_on, "ignore_unknown_options": passes_on}
    app.command(found.name, context_settings=settings)(_with_plain_errors(module.command))

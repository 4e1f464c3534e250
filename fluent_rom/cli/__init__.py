"""The command line: options in, one library call, a summary out."""

import sys
from collections.abc import Sequence
from contextvars import ContextVar
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules

from cyclopts import App, CycloptsError, Parameter

from fluent_rom.cli import commands
from fluent_rom.flow.errors import InputError

COMMAND: ContextVar[Sequence[str]] = ContextVar("the arguments, for a model to record", default=())


def build_app() -> App:
    app = App(
        name="fluent-rom",
        help="Physics-informed reduced-order models of Ansys Fluent results.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for module in iter_modules(commands.__path__):
        command = getattr(import_module(f"{commands.__name__}.{module.name}"), module.name)
        app.command(command, name=module.name)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    COMMAND.set(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, TextIOWrapper):  # a pipe on Windows has no room for most names
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        return _fail(str(error), 2)
    except InputError as error:
        return _fail(str(error), 1)
    except BrokenPipeError:
        return 1
    except OSError as error:
        return _fail(_explained(error), 1)
    except KeyboardInterrupt:
        return _fail("interrupted.", 130)
    return 0


def _explained(error: OSError) -> str:
    path = error.filename2 or error.filename  # of a draft and its output, the user knows the second
    if not path:
        return str(error)
    remedy = " Close it in other programs, or check its permissions."
    return f"{path}: {error.strerror}." + remedy * isinstance(error, PermissionError)


def _fail(message: str, status: int) -> int:
    print("fluent-rom:", " ".join(message.splitlines()), file=sys.stderr)
    return status

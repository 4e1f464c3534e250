"""Joining a Fluent that someone else started, or launching one of our own."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from fluent_rom.flow.errors import InputError
from fluent_rom.read.table import read_text

OLDEST_CLIENT = (0, 43)
INSTALL = 'Run: pip install "ansys-fluent-core=={}.{}.*"'.format(*OLDEST_CLIENT)
SUPPORTED = (
    "PyFluent needs Fluent 2024 R2 SP05, 2025 R1 SP04, 2025 R2 SP03, 2026 R1 or later. "
    "With an older one, save files instead: see `fluent-rom udf`."
)
ADDRESS = re.compile(r"unix:.+|[\w.-]+:\d{1,5}")
LONGEST_SERVER_INFO = 4096
EXIT_SECONDS = 30


def pyfluent() -> Any:
    """The client's module."""
    try:
        import ansys.fluent.core as client
    except ImportError:
        raise InputError(f"A live session needs PyFluent, which is missing. {INSTALL}") from None
    if tuple(map(int, re.findall(r"\d+", client.__version__)[:2])) < OLDEST_CLIENT:
        raise InputError(f"PyFluent {client.__version__} is too old. {INSTALL}")
    return client


def reason(error: BaseException, password: str | None) -> str:
    """What the client or the server said, on one line and without the password."""
    details = getattr(error, "details", None)
    text = str(details() if callable(details) else error) or type(error).__name__
    return " ".join((text.replace(password, "***") if password else text).split()).rstrip(".")


@contextmanager
def attach(
    server_info: str | Path, *, certificates: str | Path | None = None, insecure: bool = False
) -> Iterator[Any]:
    """A PyFluent session on the Fluent that wrote `server_info`. Fluent outlives the block.

    Another machine needs `certificates`, a folder with ca.crt, client.crt and client.key, or
    else `insecure`, which sends the password and the flow unencrypted.
    """
    client = pyfluent()
    address, password = _read_server_info(Path(server_info))
    if certificates and insecure:
        raise InputError("--certificates and --insecure exclude each other. Give one.")
    try:
        with redirect_stdout(sys.stderr):
            session = client.connect_to_fluent(
                address=address,
                password=password,
                allow_remote_host=bool(certificates or insecure),
                certificates_folder=str(certificates) if certificates else None,
                insecure_mode=insecure,
                cleanup_on_exit=False,
                start_watchdog=False,
                start_transcript=False,
            )
    except Exception as error:
        cause = reason(error, password)
        raise InputError(f"Cannot join the Fluent of {server_info}: {_advice(cause)}") from None
    try:
        yield session
    finally:
        # With a timeout, which the environment can set, the client kills a Fluent that is slow.
        timeout, client.config.force_exit_timeout = client.config.force_exit_timeout, None
        try:
            session.exit()
        finally:
            client.config.force_exit_timeout = timeout


@contextmanager
def launch(dimension: int, cores: int | None, folder: Path) -> Iterator[Any]:
    """A session on a new Fluent that works in `folder`, and that ends with the block."""
    client = pyfluent()
    if cores is not None and cores < 1:
        raise InputError(f"--cores is {cores}. It must be 1 or more.")
    try:
        with redirect_stdout(sys.stderr):
            session = client.launch_fluent(
                dimension=dimension,
                precision="double",
                processor_count=cores,
                cwd=folder.resolve(),
                start_container=False,
                cleanup_on_exit=True,
                start_transcript=False,
            )
    except FileNotFoundError:
        raise InputError(
            "No Fluent is found to launch. Set AWP_ROOT252, or the like for its release, to the "
            f"Ansys folder, or start Fluent yourself and give --server-info. {SUPPORTED}"
        ) from None
    except Exception as error:
        raise InputError(
            f"Fluent did not start: {reason(error.__cause__ or error, None)}. Check its licence, "
            f"and its transcript in {folder}. {SUPPORTED}"
        ) from None
    try:
        yield session
    finally:
        session.exit(timeout=EXIT_SECONDS)  # then it is killed, so that it holds no licence


def _advice(cause: str) -> str:
    if "allow_remote_host" in cause:
        return "it is on another machine. Give --certificates."
    if "transport mode" in cause:
        return f"it offers no secure local route. Give --certificates if it has them. {SUPPORTED}"
    if "version" in cause.lower():
        return f"its release is not supported. {SUPPORTED}"
    return f"{cause}. Check that it runs, and that this file and any certificates are its own."


def _read_server_info(path: Path) -> tuple[str, str]:
    lines = list(filter(None, map(str.strip, read_text(path, LONGEST_SERVER_INFO).splitlines())))
    # No line is quoted in the message: any of them may be the password.
    if len(lines) < 2 or not ADDRESS.fullmatch(lines[0]):
        raise InputError(
            f"{path} is not a server-info file, which holds HOST:PORT (not IPv6) or unix:PATH and "
            "then a password. Have Fluent write one with /server/start-grpc-server."
        )
    return lines[0], lines[1]

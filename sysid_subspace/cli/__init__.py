"""The ``sysid-subspace`` command. Nothing heavy is imported until the arguments are known."""

import sys
import warnings
from collections.abc import Sequence

from .arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    arguments = parser().parse_args(argv)
    try:
        from . import commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            getattr(commands, arguments.command.replace("-", "_"))(arguments)
    except KeyboardInterrupt:
        _complain("stopped", "interrupted")
        return 130
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        sys.stdout = None
        return 141
    except OSError as error:
        _complain("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, MemoryError, ModuleNotFoundError) as error:
        _complain("error", str(error) or "out of memory")
        return 1
    return 0


def _complain(kind: str, message: object) -> None:
    print(f"sysid-subspace: {kind}: {' '.join(str(message).split())}", file=sys.stderr)

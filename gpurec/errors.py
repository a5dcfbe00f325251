"""What gpurec raises and warns. Each message is one line that names the cause."""

import warnings


class GpurecError(Exception):
    exit_code = 1


class InputError(GpurecError, ValueError):
    """A file, model or option that cannot be used as given."""

    exit_code = 2


class DeviceError(GpurecError):
    """The GPU is missing or full, or disagrees with the CPU."""

    exit_code = 3


class OutputError(GpurecError):
    """A result could not be written; what was on disk is unchanged."""

    exit_code = 4


class GpurecWarning(UserWarning):
    """The work went on, but not quite as asked."""


def warn(message: str) -> None:
    warnings.warn(message, GpurecWarning, stacklevel=2)


def cause(error: BaseException) -> str:
    """Another library's error, cut to one line."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0][:300]


def counted(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("ry") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def check_choice(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"no {what} {value!r}; choose from {', '.join(choices)}")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"a seed lies between 0 and {2**32 - 1}, which {seed} does not")

"""The failures that a user can cause or mend. Each carries its exit code."""


class SwapError(Exception):
    """The job failed; the message says why in one line."""

    exit_code = 1


class UsageError(SwapError):
    """The options contradict each other, or the files."""

    exit_code = 2


class NoFaceError(SwapError):
    """There is no face to work on."""

    exit_code = 3


class ContentRefusedError(SwapError):
    """The input is sexually explicit."""

    exit_code = 4


def explain(error: SwapError | OSError | MemoryError, path: object = None) -> SwapError:
    """The system's complaint as one of ours. `path` is what was being worked on."""
    if isinstance(error, SwapError):
        return error
    if isinstance(error, MemoryError):
        return SwapError(f"{path}: out of memory" if path else "out of memory")
    name = error.filename or path
    return SwapError(f"{name}: {error.strerror or error}" if name else str(error.strerror or error))

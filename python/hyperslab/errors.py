"""The exceptions. Each derives from `Error` and from the built-in that fits it."""


class Error(Exception):
    """The base of hyperslab's failures."""


class ArgumentError(Error, ValueError):
    """A wrong option or argument."""


class SelectionError(Error, IndexError):
    """An index that is malformed or outside the array."""


class NotFoundError(Error, FileNotFoundError):
    """No such source, object, group or array."""


class NoSuchArrayError(NotFoundError, KeyError):
    """A dataset has no array of this name."""

    __str__ = Exception.__str__


class FormatError(Error, ValueError):
    """Malformed, truncated or corrupt input, or input past a limit."""


class UnsupportedError(FormatError):
    """Valid input in a codec or type that is not implemented."""


class CombineError(Error, ValueError):
    """The sources do not form one dataset."""


class BudgetError(Error, MemoryError):
    """The job does not fit in the context's `memory`, or the system refused an allocation."""


class StoreError(Error, OSError):
    """A disk, network or server failure."""


class DeniedError(StoreError, PermissionError):
    """Missing permission or credentials."""


class ChangedError(StoreError):
    """An object changed since it was opened or indexed."""


class ExistsError(Error, FileExistsError):
    """The target is taken."""


class CancelledError(Error, RuntimeError):
    """The operation was stopped before it finished."""


class EngineWarning(UserWarning, RuntimeWarning):
    """Something to know of a call that succeeded, such as a source that was left out."""


# By the values of slab_status.
BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: SelectionError,
    3: NotFoundError,
    4: FormatError,
    5: UnsupportedError,
    6: CombineError,
    7: BudgetError,
    8: BudgetError,
    9: StoreError,
    10: DeniedError,
    11: ChangedError,
    12: ExistsError,
    13: CancelledError,
}

"""Errors that a user can act on. Each message gives the cause, then the cure."""


class CovauditError(Exception):
    """Base of every error that is shown without a traceback."""

    exit_code = 2


class InputError(CovauditError, ValueError):
    """Bad usage or refused input. Nothing was written."""


class ForbiddenError(CovauditError):
    """The actor's role does not allow the action."""


class NoStoreError(CovauditError):
    """A question was asked before anything was loaded."""

    exit_code = 3


class UnreachableError(CovauditError):
    """The store or a source could not be reached."""

    exit_code = 3

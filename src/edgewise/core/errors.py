"""What edgewise raises. Every message names the cause and the cure."""


class EdgewiseError(Exception):
    """A problem that the user can put right. The command prints it and exits with status 2."""


class InputError(EdgewiseError, ValueError):
    """An argument, a graph or a table cannot be used."""


class ModelError(EdgewiseError, ValueError):
    """The model cannot be run, or cannot be explained in the way that was asked."""


class StorageError(EdgewiseError, ValueError):
    """A saved file is missing, damaged, or belongs to something else."""


class EdgewiseWarning(UserWarning):
    """A result was produced, but should not be trusted without a look."""

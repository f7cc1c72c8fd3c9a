"""The error that users can act on."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the cause."""

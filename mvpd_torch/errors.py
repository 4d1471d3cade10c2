"""The exceptions that a user can cause. The command line prints them without a traceback."""


class MvpdError(ValueError):
    """A mistake in the input. The message names the file or key, the cause and the remedy."""


class RefusedError(MvpdError):
    """A recording that cannot be scored. The message opens with the kind of fault, then a colon."""


class SingularError(MvpdError):
    """The rows given do not determine the output weights."""

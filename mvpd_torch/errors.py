"""The exceptions that a user can cause. The command line prints them without a traceback."""

from collections.abc import Collection

from mvpd_torch.reasons import Reason, Refusal


class MvpdError(ValueError):
    """A mistake in the input. The message names the file or key, the cause and the remedy."""


class RefusedError(MvpdError):
    """A recording that cannot be scored. `reason` holds the kind of fault and the remedy."""

    def __init__(self, kind: Refusal, detail: str) -> None:
        super().__init__(kind, detail)
        self.reason = Reason(kind, detail)

    def __str__(self) -> str:
        return str(self.reason)


class SingularError(MvpdError):
    """The rows given do not determine the output weights."""


class NoEncoderError(MvpdError):
    """The weights of the encoder that hears speech cannot be had."""


class WorseThanPromisedError(MvpdError):
    """New visits do clearly worse than the model's own figures. `finding` says so without naming any command."""

    def __init__(self, finding: str, remedies: str = "") -> None:
        super().__init__(f"{finding} {remedies}".strip())
        self.finding = finding


class TooFewRemainError(MvpdError):
    """No model can be fitted without the people who are to be erased."""


class MissingColumnError(MvpdError):
    """A corpus lacks a column that the command needs."""

    def __init__(self, message: str, columns: Collection[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns

"""What a run reports while it works, and when it is stopped."""

from dataclasses import dataclass


class ConvergenceWarning(UserWarning):
    """A limit stopped the run. The result is the best so far, and its ``status`` says why."""


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a run has come.

    Attributes
    ----------
    stage : str
        What is being done, such as "solving".
    done, total : int
        The finished units of this stage, and all of them.
    elapsed : float
        Seconds since the run began.
    gap : float or None
        During a long sparse search, the share of its best residual norm that is not yet proved
        necessary.
    """

    stage: str
    done: int
    total: int
    elapsed: float
    gap: float | None = None

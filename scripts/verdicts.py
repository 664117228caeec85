"""The exit status of a command that runs several checks."""

from collections.abc import Iterable

from ..models.checks.report import FAIL, INCONCLUSIVE, PASS, CheckReport
from .result import STATUS


def exit_status(checks: Iterable[CheckReport]) -> int:
    """That of the worst verdict."""
    verdicts = {check.verdict for check in checks}
    if FAIL in verdicts:
        return STATUS[FAIL]
    if INCONCLUSIVE in verdicts:
        return STATUS[INCONCLUSIVE]
    return STATUS[PASS]

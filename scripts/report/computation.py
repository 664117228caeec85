"""Whether the computation is verified, in plain words."""

from typing import NamedTuple

from ..result import Result


class Computation(NamedTuple):
    verdict: str
    answer: str
    explanation: str
    reasons: list[str]


def of(result: Result) -> Computation:
    if (check := result.check) is None:
        accuracy = result.model.accuracy_
        if accuracy.approximate:
            return Computation(
                "inconclusive", "No.", f"It comes from {accuracy}. Fit with --method mcmc for a verified answer.", []
            )
        return Computation("pass", "It needed no sampling.", f"The answer comes from {accuracy}.", [])
    if check.verdict == "pass":
        against = (
            "exact identities of the posterior"
            if "posterior" not in check.parts
            else "a second, analytic solution of the same model"
        )
        explanation = (
            f"The MCMC draws agree with {against}, and the coefficients, effects, predictions and scores were worked "
            f"out from them a second time, starting from the table. {check.sensitivity} The check does not cover how "
            "the file was read, what is said of the prior's influence, or the signs of a bad fit."
        )
        return Computation("pass", "Yes, the check passed.", explanation, [])
    answer = "No, the check failed:" if check.verdict == "fail" else "Not fully, the check was inconclusive:"
    return Computation(check.verdict, answer, check.headline, check.reasons)

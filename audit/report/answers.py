"""What verifying a report finds."""

from dataclasses import dataclass

import pandas as pd

_QUESTIONS = {
    "files": "Files intact",
    "signature": "Signed by the key given",
    "figures": "Figures recomputed",
    "countersignatures": "Countersigned by a key given",
}


@dataclass(frozen=True)
class Answer:
    """`passed` is None where the answer is open, as for a signature without a key."""

    check: str
    passed: bool | None
    detail: str

    @property
    def question(self) -> str:
        return _QUESTIONS[self.check]

    @property
    def word(self) -> str:
        return {True: "yes", False: "NO", None: "not established"}[self.passed]


@dataclass(frozen=True)
class Verification:
    files: Answer
    signature: Answer
    figures: Answer
    subject: str  # which report the file says that it is
    countersignatures: Answer | None = None

    @property
    def answers(self) -> tuple[Answer, ...]:
        return tuple(
            filter(None, (self.files, self.signature, self.figures, self.countersignatures))
        )

    @property
    def refuted(self) -> bool:
        return any(answer.passed is False for answer in self.answers)

    @property
    def failed(self) -> bool:
        """Documents that could not be compared byte for byte pass only under a trusted signature,
        since anyone can edit the software versions that an unsigned manifest names."""
        return self.refuted or not (self.figures.passed or self.signature.passed)

    @property
    def sound(self) -> bool:
        """Intact and recomputed. That says nothing of who issued it."""
        return bool(self.files.passed and self.figures.passed)

    @property
    def authentic(self) -> bool:
        """Signed by the keys given, and no check failed."""
        return bool(self.signature.passed) and not self.refuted

    @property
    def conclusion(self) -> str:
        if self.refuted:
            return "Verification failed. Do not rely on this report."
        if self.failed:
            return (
                "Not verified: the HTML and the PDF could be checked only in part, and nothing "
                "shows that they are the issuer's. Verify a signed report with the issuer's public "
                "key, or any report with the software that it names."
            )
        if not self.authentic:
            return "Not verified: the report agrees with itself, but nothing shows who issued it."
        rest = "" if self.sound else " The HTML and the PDF could be checked only in part."
        return f"The report is authentic, and its figures follow from its rows.{rest}"

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([vars(answer) for answer in self.answers])

"""The two ways in which a rule test can end badly."""


class InvalidTest(ValueError):
    """A rule or a step is wrong in itself, as when it names a rule that does not exist."""


class ExpectationFailed(AssertionError):
    """The rules did not do what a step expected or needed. `why` is what `dagcue why` would say."""

    def __init__(self, message: str, why: str) -> None:
        super().__init__(f"{message}\n\n{why}")
        self.message, self.why = message, why

"""The one error type for what a user can mend."""

from pydantic import ValidationError


class UserError(Exception):
    """Its message is one sentence that names the cause and the mend, and never quotes a post."""


def first_problem(error: ValidationError) -> str:
    """The first failed check of a settings file, as `section.key: what is wrong`."""
    problem = error.errors()[0]
    setting = ".".join(map(str, problem["loc"]))
    reason = problem["msg"].removeprefix("Value error, ")
    return f"{setting}: {reason}" if setting else reason

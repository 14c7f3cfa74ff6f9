"""Finds in a process's output why it ended."""

import re

from deployments.runtimes.logs import ENDED_FROM_OUTSIDE, KILLED

_PREFIX = re.compile(r"^(\([\w -]+pid=\d+\) )?(ERROR [\d-]+ [\d:]+ \[\S+\] ?)?")
_ERROR = re.compile(r"[\w.]*(Error|Exception|\berror): \S.*")
# vLLM's outer processes report these after the one that failed has said why.
_ECHO = re.compile(r"root cause|See stack trace|initialization failed")
_NO_ERROR = re.compile(r"(DEBUG|INFO|WARNING)\b")  # whatever exception it goes on to quote
_LINES = 400
_LONGEST = 500


def cause_in(output: str) -> str:
    output = output.replace("\0", "")  # the cause is stored, and PostgreSQL holds no NUL
    lines = [_PREFIX.sub("", line).strip() for line in output.splitlines()[-_LINES:]]
    if lines and lines[-1].startswith(ENDED_FROM_OUTSIDE):
        return lines[-1].removeprefix(ENDED_FROM_OUTSIDE)
    lines = [line for line in lines if line and not line.startswith("────")]
    if not lines:
        return "It left no output."
    if "on signal 9" in lines[-1]:
        return KILLED
    for index in reversed(range(len(lines))):
        if _NO_ERROR.match(lines[index]):
            continue
        if (error := _ERROR.search(lines[index])) and not _ECHO.search(lines[index]):
            # Pydantic gives the reason on the line after.
            detail = lines[index + 1 : index + 2] if "validation error" in error[0] else []
            return " ".join([error[0], *detail]).partition(" [type=")[0][:_LONGEST]
    if lines[-1] == "The engine ended with status 0.":  # as vLLM does once its core is gone
        return "Its engine core ended without an error, as when it is killed for lack of memory."
    return f"Its last output was: {lines[-1][:_LONGEST]}"

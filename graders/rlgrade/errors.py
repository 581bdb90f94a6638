"""The two ways in which a command stops short."""


class UsageError(Exception):
    """A wrong call or a bad file. The message names the cause and the fix; the exit code is 2."""


class GraderError(Exception):
    """Our own fault, or the machine's. It never becomes a student's zero; the exit code is 1."""

"""Other courses' solution markers, rewritten as ours."""

import re

from rlgrade.grading.assignment.markers import region_marker

_WHAT = r"(?:CODE|CODING|SOLUTIONS?|ANSWER|IMPLEMENTATION|TODO)"
_OF = r"(?:[ _]+OF)?(?:[ _]+(?:YOUR|MY|STUDENT'?S?))?[ _]+"
_AROUND = r"(?i)\s*#[\W_]*(?:{})(?:[ _]+HERE)?[\W_]*(?:[(:~].*)?$"
OPENS = re.compile(
    _AROUND.format(rf"(?:START|BEGIN){_OF}{_WHAT}|(?:YOUR[ _])?{_WHAT}[ _](?:STARTS?|BEGINS?)")
    + r"|\s*#\s*<(?:solution|answer)>"
)
CLOSES = re.compile(
    _AROUND.format(rf"(?:END|STOP){_OF}{_WHAT}|(?:YOUR[ _])?{_WHAT}[ _]ENDS?")
    + r"|\s*#\s*</(?:solution|answer)>"
)
# It opens a region if one is closed below, and otherwise points to the function around it.
ASKS = re.compile(r"(?i)\s*#[\W_]*(?:TODO[\W_]*)?(?:\w+ )?YOUR[ _]CODE\b")
ENDS_BARELY = re.compile(r"(?i)\s*#[\W_]*END[\W_]*$")
SOLVED = re.compile(r"(?i)\s*#[\W_]*(?:to_remove |title )?solution[\W_]*$")
HIDDEN_TESTS = re.compile(r"(?im)^([ \t]*)#.*\b(BEGIN|END)[ _]HIDDEN[ _]TESTS?\b.*$")


def with_our_markers(source: str) -> str:
    """A region that never ends runs to the end of its block, so that nothing of it is shown."""
    lines = HIDDEN_TESTS.sub(r"\1### \2 IGNORE", source).split("\n")
    inside, ended = False, 0
    for index, line in enumerate(lines):
        if (marker := region_marker(line)) or inside:
            if marker and marker.region == "SOLUTION":
                if not inside and not marker.begins:  # so the region went on to here
                    lines[ended or index] = ""
                inside, ended = marker.begins, index
            elif not marker and (OPENS.match(line) or CLOSES.match(line)):
                lines[index] = ""
        elif OPENS.match(line) or ASKS.match(line):
            if (end := _partner(lines, index)) is not None:
                lines[end] = f"{margin(lines[end])}### END SOLUTION"
            elif OPENS.match(line):
                lines.insert(_block_end(lines, index), f"{margin(line)}### END SOLUTION")
            else:
                continue
            lines[index], inside = f"{margin(line)}### BEGIN SOLUTION", True
        elif CLOSES.match(line) or SOLVED.match(line):
            lines[index] = f"{margin(line)}# YOUR CODE HERE"
    return "\n".join(lines)


def _partner(lines: list[str], start: int) -> int | None:
    for index, line in enumerate(lines[start + 1 :], start + 1):
        if CLOSES.match(line) or ENDS_BARELY.match(line):
            return index
        is_another = ASKS.match(line) and not OPENS.match(lines[start])
        if OPENS.match(line) or region_marker(line) or is_another:
            return None
    return None


def _block_end(lines: list[str], start: int) -> int:
    depth = len(margin(lines[start]))
    below = enumerate(lines[start + 1 :], start + 1)
    code = ((index, line) for index, line in below if line.strip() and line.strip()[0] != "#")
    return next((index for index, line in code if len(margin(line)) < depth), len(lines))


def margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]

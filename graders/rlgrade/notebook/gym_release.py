"""Tell which release of the retired `gym` a notebook was written for, by what it unpacks."""

import re
from collections.abc import Iterable

CALL = r"(?m)^([^#=\n]++)=[ \t]*+[\w.\[\]]+\.{}\("
STEP, RESET = re.compile(CALL.format("step")), re.compile(CALL.format("reset") + r"(.*)")
WRAPPED = re.compile(
    r"def step\(self.*\n(?:.*\n){0,8}?([^#=\n]++)= *+(?:self\.env|super\(\))\.step\("
)
NESTED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def gym_release(texts: Iterable[str]) -> int:
    """Return 21, 25 or 26, for 0.21 and so on. The first text that shows which it is decides."""
    texts = [text for text in texts if ".step(" in text or ".reset(" in text]
    for text in texts:
        sizes = [_size(targets) for targets in STEP.findall(text) if "*" not in targets]
        # A course's own wrapper may turn five values into the four that all its code unpacks.
        if sizes.count(5) > sizes.count(4) or 5 in map(_size, WRAPPED.findall(text)):
            return 25 if "new_step_api" in text or "return_info" in text else 26
        if 4 in sizes:
            return 21
    starts = (found for text in texts for found in RESET.findall(text))
    has_info = any(
        re.search(r",\s*(_+|\w*info)\W*$", targets) or ")[0]" in rest for targets, rest in starts
    )
    return 26 if has_info else 21


def _size(targets: str) -> int:
    flat = NESTED.sub("part", targets).strip(", \t")
    return (targets if flat == "part" else flat).strip("()[], \t").count(",") + 1

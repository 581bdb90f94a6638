"""What a file's code defines and imports, judged from its text: it need not even parse."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec

DEFINITION = re.compile(r"(?m)^([ \t]*)(?:(?:def|class) +(\w+)|(\w+) *=)")
COMMENT = re.compile(r'(?s)""".*?"""|\'\'\'.*?\'\'\'|#[^\n]*')
GAP = re.compile(r"(?m)\braise NotImplementedError|(?:^|[=:]|\breturn)[ \t]*\.\.\.[ \t]*$")
IDLE_BODY = re.compile(r"(?:\s*(?:pass|return(?: None)?|\w+ = None)(?![^\n]))*+\s*")
HEADER_END = re.compile(r"(?m):[ \t]*$|\):")


def imported(code: str) -> set[str]:
    """Return every word that may name a module on an `import` or `%run` line."""
    lines = re.findall(r"(?m)^[ \t]*(?:from +([\w.]+) +import|(?:import|%run) +([^#\n]+))", code)
    return {word for line in lines for word in re.findall(r"[\w-]+", "".join(line))}


@cache
def is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except (ImportError, ValueError):
        return False


def defined(code: str) -> set[str]:
    """Also return each function as a method of the class above it."""
    names, owner = set(), ""
    for found in DEFINITION.finditer(code):
        owner = found[2] if found[0].startswith("class") else owner
        names |= {found[2] or found[3], f"{owner}.{found[2]}"}
    return names


@dataclass
class Asked:
    """The graded names, and the handout's code, which is read only if there is a choice to make."""

    names: Collection[str] = ()
    handout: Callable[[], str] = str

    def answers(self, code: str) -> dict[str, str]:
        """Return the functions and classes that are neither blank nor as they were handed out."""
        found = _filled_in(code, self.names)
        return {name: text for name, text in found.items() if self._given.get(name) != text}

    @cached_property
    def _given(self) -> dict[str, str]:
        return _filled_in(self.handout(), self.names)


def _filled_in(code: str, names: Collection[str]) -> dict[str, str]:
    """Return the last definition of each of these functions and classes, unless it is a blank."""
    code, wanted = COMMENT.sub("", code), {name.rpartition(".")[2] for name in names}
    last = {found[2]: found for found in DEFINITION.finditer(code) if found[2] in wanted}
    given = {}
    for name, found in last.items():
        end = re.compile(rf"\n[ \t]{{0,{len(found[1])}}}[^\s)]").search(code, found.end())
        lines = code[found.start() : end.start() if end else None].split("\n")
        text = "\n".join(line.strip() for line in lines if line.strip())
        body = HEADER_END.split(text, maxsplit=1)[-1]
        if not GAP.search(text) and not IDLE_BODY.fullmatch(body):
            given[name] = text
    return given


def has_gaps(code: str) -> bool:
    return bool(GAP.search(COMMENT.sub("", code)))

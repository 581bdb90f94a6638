"""The names and methods that may run when a question is checked."""

import re
from collections.abc import Iterable

from rlgrade.grading.outcomes import Pass
from rlgrade.notebook.members import called, root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.needs import Depth, Needs, Request


def as_run(notebook: Notebook, names: set[str], done: Pass | None) -> Needs:
    """A drafted function's check brings its own inputs, so it rests only on what was run."""
    graph, code = notebook.graph(), set(map(root, names))
    lean = notebook.select(Request(frozenset(filter(graph.is_code, code)), Depth.LEAN))
    ran = {*lean.statements, *(done.reasons if done else ())}
    used = [*(graph.effects[index] for index in ran), *(graph.uses(name)[1] for name in code)]
    return Needs(names.union(code, *(effects.names for effects in used)), ran)


def with_methods(
    notebook: Notebook, needs: Needs, own: list[str], done: Pass | None, known: Iterable[str]
) -> set[str]:
    """Return the needed names, and those of the `known` methods that may be called."""
    methods = [name for name in known if "." in name and root(name) in needs.names]
    if not methods:
        return needs.names
    words = set(re.findall(r"[^\W\d]\w*", "\n".join([*(done.attempt.sent if done else ()), *own])))
    is_method = "." in "".join(own)
    if not is_method:
        words |= notebook.words([])  # a given module may drive the object
    reached = called(map(notebook.statements.__getitem__, needs.statements), words)
    used = needs.names
    if is_method:  # of all that its class needs, it uses only the functions that it may call
        asked = done.attempt.consulted if done else ()
        used = used & {*reached, *own, *asked, *notebook.script.classes}
    return used | {name for name in methods if name.partition(".")[2] in reached}

"""Write a fit as lines of `checks.py`: an adapter, and the rule with its settings."""

import ast
import re
from collections.abc import Iterable, Iterator
from string import Template

import numpy as np

from rlgrade.authoring.drafting.proposal import plain
from rlgrade.authoring.drafting.recognition.entries import Fit
from rlgrade.authoring.drafting.recognition.literals import Unwritable, constant, container
from rlgrade.authoring.drafting.recognition.scene import as_table
from rlgrade.authoring.drafting.recognition.slots import CALL, GLOBALS, Slot, is_made, parts
from rlgrade.checks.source import literal
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.model import Made, Path, Recipe

WIDTH = 100
STRING = r"'[^'\n]*'|\"[^\"\n]*\""
LONG = 40  # characters in an argument that gets a line of its own
# Only kernels load PyTorch, so these stand inside the adapter.
LATE_IMPORTS = {
    "torch": "import torch",
    "Constant": "from rlgrade.runtime.probes.deep.gradients import Constant",
}
RESERVED = {"nb", "np", "layout", "agent", "result", "each", "made", "setting"}


def adapter(fit: Fit, name: str) -> str:
    body = "\n".join(_Adapter(fit).lines())
    layout = [f"layout = {_layout(fit)}"] if re.search(r"(?<![\w.])layout\.", body) else []
    body = "\n".join([*fit.entry.opening.splitlines(), *fit.opening, *layout, body])
    body = Template(body).safe_substitute(fit.scene.sizes | fit.blanks)
    if re.search(r"\$(states|actions)\b", body):  # a world, of which this rule knows no size
        raise Unwritable
    names = _names(body)
    body = "\n".join([*(line for name, line in LATE_IMPORTS.items() if name in names), body])
    takes = fit.entry.takes.split(", ")
    if fit.entry.picks_arguments:
        takes = [each for each in takes if each in names]
    lines = [f"def {name}({', '.join(['nb', *takes])}):", *_indented(body.split("\n"))]
    return "\n".join(map(wrapped, lines))


def rule(fit: Fit, name: str) -> str:
    settings = dict(fit.settings)
    if given := _given(fit):
        settings["given"] = literal(given)
    text = f"{fit.entry.rule}({', '.join([name, *map('='.join, settings.items())])})"
    if fit.other_sizes:
        text += f".also_at({', '.join(map('='.join, fit.other_sizes.items()))})"
    if names := [f"{role}={name!r}" for role, name in _own_names(fit).items()]:
        text += f".naming({', '.join(names)})"
    return f"{text}.allowing({', '.join(map(repr, fit.allowed))})" if fit.allowed else text


def checks(fit: Fit, suffix: str) -> str:
    id = fit.scene.seen.name
    name = f"call_{plain(id)}{suffix}"
    arguments = [repr(id), *(f"{key}={weight}" for key, weight in fit.weights.items())]
    test = f"test_{plain(id)}{suffix}_rule = {rule(fit, name)}.checks({', '.join(arguments)})"
    lines = [adapter(fit, name), "", "", wrapped(test)]
    return re.sub(STRING, _double_quoted, "\n".join(lines)) + "\n"


def _double_quoted(string: re.Match[str]) -> str:
    text = string[0][1:-1]
    return string[0] if '"' in text else f'"{text}"'


def _own_names(fit: Fit) -> dict[str, str]:
    slots = {role: fit.cast[role].slot for role in fit.entry.quotes if role in fit.cast}
    return {r: s.name for r, s in slots.items() if s.path[-1] == s.name and s.name != r}


def _given(fit: Fit) -> dict[str, str]:
    """Return the globals that the rule edits, so that what is derived from them follows."""
    return {
        role: slot.name
        for role, (slot, expression) in fit.cast.items()
        if role in fit.entry.given and expression == role
        if slot.path[:-1] == (GLOBALS,) and not slot.is_changed
    }


def _layout(fit: Fit) -> str:
    if fit.scene.mdp:
        return fit.scene.mdp.source
    if not (table := fit.scene.table):
        raise Unwritable
    states, actions = (
        f"${axis}" if isinstance(each, int) else constant(each)
        for axis, each in zip(fit.scene.sizes, table[:2], strict=True)
    )
    if table.grid:
        return f"Layout(actions={actions}, form={table.form!r}, grid={table.grid})"
    arguments = [states, actions, *[repr(table.form)] * (table.form != "array")]
    is_sparse = table.form == "pairs" and any(map(_lacks_pairs, fit.scene.inputs))
    return f"Layout({', '.join(arguments + ['sparse=True'] * is_sparse)})"


def _lacks_pairs(slot: Slot) -> bool:
    """Whether the course's own table has had a state with only some of its actions."""
    return any(
        len(value) < len({state for state, _ in value}) * table.shape[1]
        for value in slot.values
        if type(value) is dict and (table := as_table(value)) and table.form == "pairs"
    )


class _Adapter:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.entry, self.seen = fit, fit.entry, fit.scene.seen
        self.case = self.seen.cases[fit.scene.model]
        self.slots = {slot.path: slot for slot in fit.scene.inputs}
        edited = {(GLOBALS, name) for name in _given(fit).values()}
        self.cast = {s.path: form for s, form in fit.cast.values() if s.path not in edited}
        self.inline = {fit.cast[role].slot.path for role in self.entry.varying if role in fit.cast}
        self.guarded = [] if self.entry.steps else list(filter(self._is_only_read, self.cast))
        self.variables: dict[Path, str] = {}

    def _shared(self) -> Iterator[str]:
        """What is one table in the notebook, such as a learner's and its policy's, stays one."""
        for path, form in list(self.cast.items()):
            value = self.slots[path].value if path in self.slots else None
            is_mutable = isinstance(value, np.ndarray | list | dict | Made)
            others = [p for p, slot in self.slots.items() if slot.value is value and is_mutable]
            aliases = [other for other in others if other not in self.cast]
            if aliases and {other[0] for other in others} <= {CALL, GLOBALS}:
                name = form if form.isidentifier() else f"shared_{self.slots[path].name}"
                yield from [f"{name} = {form}"] * (name != form)
                self.cast |= dict.fromkeys([path, *aliases], name)

    def lines(self) -> list[str]:
        apart = [(CALL, "self"), *(cast.slot.path[:2] for cast in self.fit.read.values())]
        if any(path[0] != CALL or path[:2] in apart for path in self.inline):
            raise Unwritable  # such a value is made once, before the calls
        entry, lines = self.entry, list(self._shared())
        needed = [*(cast.slot.path for cast in self.fit.read.values()), *self.guarded]
        needed += [path for path, form in self.cast.items() if len(path) > 2 or len(form) > LONG]
        needed += [self.fit.cast[role].slot.path for role in self._quoted()]
        needed += [path for path in self.cast if self.inline and self.slots[path].is_changed]
        needed = [path for path in needed if path[:2] not in {each[:2] for each in self.inline}]
        roots = [(CALL, "self")] * (self.seen.kind == "method")
        for root in dict.fromkeys(roots + [path[:2] for path in needed if path[0] == CALL]):
            lines += self._variable(root)
        changed = [path for path, slot in self.slots.items() if slot.is_changed]
        roots = [p[:2] for p in [*self.cast, *changed] if p[0] == GLOBALS and self._is_set(p[:2])]
        roots = [*self._lookalikes(roots), *roots]
        values = [f"{root[1]}={self._value(root)}" for root in dict.fromkeys(roots)]
        values += [f"{n}={v}" for n, v in self.fit.also_sets.items() if (GLOBALS, n) not in roots]
        contexts = [f"setting(nb, {', '.join(values)})"] if values else []
        if self.guarded:
            contexts.append(f"only_read({', '.join(map(self._place, self.guarded))})")
        body = [*self._calls(), *entry.ending.format_map(self._readings()).splitlines()]
        body = [line for line in body if not re.fullmatch(r" *(\w+)\[:\] = \1", line)]
        is_short = len(body) == 2 and len(self.fit.read) == 1
        is_short = is_short and (not entry.each or body[1] == "return result")
        if is_short and body[0].startswith("result = ") and body[1].count("result") == 1:
            body = [body[1].replace("result", body[0].removeprefix("result = "))]
        elif "".join(body).count("result") == 1:
            body = [line.replace("result = ", "", 1) for line in body]
        return lines + ([f"with {', '.join(contexts)}:", *_indented(body)] if contexts else body)

    def _lookalikes(self, roots: list[Path]) -> list[Path]:
        """Equal numbers in one statement are one object, which `setting` takes for aliases."""
        binders = self.fit.scene.notebook.binders
        reals = [s for s in self.slots.values() if s.path[:-1] == (GLOBALS,)]
        marks = {s.path: (s.value, binders(s.name)) for s in reals if type(s.value) is float}
        moved = [marks[root] for root in roots if root in marks]
        edited = {*roots, *((GLOBALS, name) for name in _given(self.fit).values())}
        return [path for path, mark in marks.items() if mark in moved and path not in edited]

    def _quoted(self) -> list[str]:
        """Return the inputs that the adapter's ending speaks of."""
        inputs = [role for role in self.fit.cast if role not in self.fit.read]
        return [role for role in inputs if f"{{{role}}}" in self.entry.ending]

    def _is_set(self, root: Path) -> bool:
        """The course's own world is left as it is, unless it has a role."""
        has_role = any(path[:2] == root for path in self.cast)
        return has_role or not is_made(self.slots[root].value, "world", "rng", "space")

    def _is_only_read(self, path: Path) -> bool:
        slot = self.slots[path]
        is_data = isinstance(slot.value, np.ndarray | list) or as_table(slot.value) is not None
        is_plain = self.entry.guards and not self.entry.call.startswith("def")
        is_plain = is_plain and path not in self.inline
        is_read = any(cast.slot.path == path for cast in self.fit.read.values())
        return (
            is_data and is_plain and not is_read and not slot.is_changed and not self.entry.methods
        )

    def _variable(self, root: Path) -> list[str]:
        value, name = self._value(root), root[1]
        if value.isidentifier():
            self.variables[root] = value
            return []
        ours = re.findall(r"\w+", f"{self.entry.takes} {self.entry.opening} {self.entry.each}")
        is_taken = name in RESERVED or name in ours
        self.variables[root] = "agent" if name == "self" else f"their_{name}" if is_taken else name
        return [f"{self.variables[root]} = {value}"]

    def _calls(self) -> list[str]:
        name = self.seen.name
        target = f"agent.{name.split('.')[-1]}" if self.seen.kind == "method" else f"nb.{name}"
        call = f"{target}({self._arguments()})"
        if is_made(self.seen.outcomes[self.fit.scene.model].result, "generator"):
            call = f"list({call})"
        if not self.entry.methods:
            each = self.entry.each
            return self.entry.call.format(f"[{call} {each}]" if each else call).splitlines()
        lines, first = [f"agent = {call}"], self.case.then[0].method
        if first not in self.fit.methods.values() and first != "__setattr__":
            lines.append(self._method(first))  # such as `agent_init`, which finishes making it
        for ours, theirs in self.fit.methods.items():
            lines += [
                f"def {ours}({self.entry.methods[ours]}):",
                f"    return {self._method(theirs)}",
            ]
        return lines

    def _method(self, name: str) -> str:
        call = next(call for call in self.case.then if call.method == name)
        if not name.isidentifier():
            raise Unwritable
        values = [
            self._value((name, key))
            if index < call.positional
            else f"{key}={self._value((name, key))}"
            for index, key in enumerate(call.arguments)
        ]
        return "len(agent)" if name == "__len__" else f"agent.{name}({', '.join(values)})"

    def _arguments(self) -> str:
        found, has_gap = [], False
        for parameter in self.seen.parameters:
            root = CALL, parameter.name
            if root == (CALL, "self"):
                continue
            is_passed = parameter.name in self.case.call.arguments
            if not is_passed and not any(path[:2] == root for path in self.cast):
                has_gap = True
                continue
            value = self.variables.get(root) or self._value(root)
            is_named = has_gap or parameter.keyword_only
            found.append(f"{parameter.name}={value}" if is_named else value)
        return ", ".join(found)

    def _value(self, path: Path) -> str:
        if path not in self.slots:
            raise Unwritable
        slot = self.slots[path]
        if path in self.cast:
            return self.cast[path]
        if is_made(slot.value, "named") and not self.fit.scene.notebook.may_define(slot.value.name):
            raise Unwritable  # such as a named tuple that a constructor makes
        is_object = is_made(slot.value, "object", "world", "instance")
        if not is_object and not any(other[: len(path)] == path for other in self.cast):
            return constant(_fresh(slot))
        cast = [other[len(path)] for other in self.cast if other[:-1][: len(path)] == path]
        sizes = self.fit.scene.sizes
        return container(slot.value, lambda key: self._value((*path, key)), cast, sizes)

    def _place(self, path: Path) -> str:
        """Return the expression that reads a slot after the call."""
        known = {slot.path: slot.value for slot in self.fit.scene.outputs + self.fit.scene.inputs}
        if path[0] == RESULT:
            text, start = (
                "agent" if self.entry.methods else "each" if self.entry.each else "result",
                1,
            )
        else:
            text, start = f"nb.{path[1]}" if path[0] == GLOBALS else self.variables[path[:2]], 2
        for end in range(start, len(path)):
            is_indexed = isinstance(known[path[:end]], dict | tuple)
            text += f"[{path[end]!r}]" if is_indexed else f".{path[end]}"
        return text

    def _readings(self) -> dict[str, str]:
        found = {}
        for role, (slot, form) in self.fit.read.items():
            found[role] = form.format(self._place(slot.path))
            if self.entry.each and slot.path[0] == RESULT:
                found[role] = (
                    "result" if found[role] == "each" else f"[{found[role]} for each in result]"
                )
        quoted = {role: self._place(self.fit.cast[role].slot.path) for role in self._quoted()}
        extras = [role.name for role in self.entry.extras if role.name in found]
        return found | quoted | {"extras": "".join(f", {e!r}: {found[e]}" for e in extras)}


def _fresh(slot: Slot) -> Recipe:
    """A counter or a falling epsilon starts as it did in the notebook's first call."""
    is_scalar = not parts(slot.value) and isinstance(slot.value, float)
    return slot.values[0] if slot.is_changed and is_scalar else slot.value


def _names(source: str) -> set[str]:
    function = "def f():\n" + "\n".join(_indented(source.split("\n")))
    return {node.id for node in ast.walk(ast.parse(function)) if isinstance(node, ast.Name)}


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def wrapped(line: str) -> str:
    """Break a long line inside its widest brackets."""
    if len(line) <= WIDTH:
        return line
    masked = re.sub(STRING, lambda text: "_" * len(text[0]), line)
    masked = masked.replace("lambda i, n", "lambda i_ n")
    masked = re.sub(r"^( *)[)\]}]", r"\1_", masked)  # which closes an earlier line's
    depths = np.cumsum([(c in "([{") - (c in ")]}") for c in masked])
    spans = [m.span() for m in re.finditer(r"1+", "".join(str(min(d, 1)) for d in depths))]
    if not spans:
        return line
    start, end = max(spans, key=lambda span: span[1] - span[0])
    commas = [i for i in range(start, end) if masked[i] == "," and depths[i] == 1]
    pieces = [
        line[a + 1 : b + 1].strip()
        for a, b in zip([start, *commas], [*commas, end - 1], strict=True)
    ]
    indent = " " * (len(line) - len(line.lstrip()))
    rows = [f"{indent}    {pieces[0]}"]
    for piece in pieces[1:]:
        if len(rows[-1]) + len(piece) < WIDTH:
            rows[-1] += f" {piece}"
        else:
            rows.append(f"{indent}    {piece}")
    return "\n".join([line[: start + 1], *map(wrapped, rows), wrapped(indent + line[end:])])

"""Write a recognised helper afresh from the library's references, as a provisional stand-in.

A loop calls such a helper at every step, which is slow to forward to the solution's kernel. This
one holds none of the solution's code, so it may run in the student's own.
"""

from dataclasses import replace

from rlgrade.authoring.drafting.proposal import plain
from rlgrade.authoring.drafting.recognition.entries import Fit
from rlgrade.authoring.drafting.recognition.literals import Unwritable, constant
from rlgrade.authoring.drafting.recognition.slots import CALL, GLOBALS, is_made, is_name
from rlgrade.authoring.drafting.recognition.trying import Bench, defined
from rlgrade.authoring.drafting.recognition.writing import wrapped
from rlgrade.runtime.recipes.cases import RESULT

CHOICES = {
    "EpsilonGreedy": "epsilon_greedy({row}, {epsilon}, {rng})",
    "RandomArgmax": "argmax_random({rng}, {row})",
}
# The values whose best is that of the next state.
UPDATES = {
    "QUpdate": "{row}",
    "SarsaUpdate": "[{Q}[{s_next}][{a_next}]]",
    "ExpectedSarsaUpdate": "[greedy_policy({row}, {epsilon}) @ {row}]",
}


def stand_in(bench: Bench, fit: Fit) -> str:
    """Return its source, if it would itself earn full marks as an answer. Otherwise, nothing.

    A caller that passes with it would then have passed with a right helper of the student's own.
    """
    id = fit.scene.seen.name
    name = f"textbook_{plain(id)}"
    try:
        heading = f"def {name}({', '.join(_parameters(fit))}):"
        lines = [f'@stand_in("{id}", provisional=True)', heading]
        source = "\n".join(map(wrapped, [*lines, *(f"    {line}" for line in _body(fit))])) + "\n"
        function = defined(source)[name]
    except (Unwritable, KeyError, SyntaxError):
        return ""
    return "" if replace(bench, edits={id: function}).failures(fit) else source


def _parameters(fit: Fit) -> list[str]:
    found = ["nb"]
    for each in fit.scene.seen.parameters:
        if not is_name(each.name) or is_made(each.default, "named"):
            raise Unwritable
        found += ["*"] * (each.keyword_only and "*" not in found)
        found.append(each.name if each.required else f"{each.name}={constant(each.default)}")
    return found


def _body(fit: Fit) -> list[str]:
    rule, roles = fit.entry.rule, {role: _place(fit, role) for role in fit.cast}
    roles.setdefault("rng", "np.random.default_rng()")
    is_returned = [cast.slot.path for cast in fit.read.values()] == [(RESULT,)]
    if not is_returned and any(each.result is not None for each in fit.scene.seen.outcomes):
        raise Unwritable
    if rule in UPDATES:
        entry = "{Q}[{s}][{a}]".format_map(roles)
        ended, ahead = _ended(fit, roles), "[0]"
        if "s_next" in roles:
            ahead = UPDATES[rule].format(row=_row(roles, "Q", "s_next"), **roles)
        if ended.endswith(" is None"):
            ahead = f"[0] if {ended} else {ahead}"
        rates = roles["alpha"], roles.get("gamma", "1")
        value = f"updated_value({', '.join([entry, roles['reward'], ahead, ended, *rates])})"
        return [f"return {value}" if is_returned else f"{entry} = {value}"]
    if rule == "ActionValues":
        return [f"return {_lookahead(fit, roles)}"]
    row = _row(roles, "q", "s") if "s" in roles else roles["q"]
    if rule == "EpsilonGreedyChances":
        return [f"return greedy_policy({row}, {roles.get('epsilon', 0)})"]
    choice = CHOICES[rule].format(row=row, **roles)
    if "legal" in roles:
        choice = f"list({roles['legal']}({roles['s']}))[{choice}]"
    return [f"return {choice}"]


def _lookahead(fit: Fit, roles: dict[str, str]) -> str:
    actions, masked = "{P}[{s}]".format_map(roles), fit.settings.get("terminal") != "'zero'"
    call = f"lookahead({actions}[{roles.get('a', 'each')}], {roles['V']}, {roles['gamma']}"
    call += f", masked={masked})"
    return call if "a" in roles else f"np.array([{call} for each in {actions}])"


def _row(roles: dict[str, str], table: str, state: str) -> str:
    row = f"{roles[table]}[{roles[state]}]"
    if "legal" not in roles:
        return row
    return f"[{row}[each] for each in {roles['legal']}({roles[state]})]"


def _ended(fit: Fit, roles: dict[str, str]) -> str:
    """An ending is told by a flag, or by None in the place of what comes next."""
    if "terminated" in roles:
        return roles["terminated"]
    told = [role for role in ("s_next", "a_next") if role in roles]
    absent = [role for role in told if fit.cast[role].expression.startswith("None if")]
    return f"{roles[absent[0]]} is None" if absent else str(not told)


def _place(fit: Fit, role: str) -> str:
    """Return the expression with which the helper reads the role's value."""
    path, known = fit.cast[role].slot.path, {slot.path: slot.value for slot in fit.scene.inputs}
    if path[0] not in (CALL, GLOBALS):
        raise Unwritable
    text = f"nb.{path[1]}" if path[0] == GLOBALS else str(path[1])
    for end in range(2, len(path)):
        if is_made(holder := known[path[:end]], "instance"):
            raise Unwritable  # students name its attributes
        text += f"[{path[end]!r}]" if isinstance(holder, dict | tuple) else f".{path[end]}"
    return text

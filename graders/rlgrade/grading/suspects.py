"""For each kind of mistake, what the line that makes it looks like.

A kind is listed only if its line was the edited one in nearly all the banks' answers.
"""

import ast
import re
from collections.abc import Callable
from typing import NamedTuple

Test = Callable[[ast.AST], bool]  # whether this part of a line does the job in question


class Suspect(NamedTuple):
    codes: str  # a pattern for the finding's code
    said: str  # and one for its first sentence
    tests: list[Test]  # the first that any line meets is used


def word(node: ast.AST) -> str:
    return getattr(node, "id", "") or getattr(node, "attr", "")


def _reads(pattern: str, node: ast.AST) -> bool:
    return any(re.fullmatch(pattern, word(part), re.IGNORECASE) for part in ast.walk(node))


def _calls(pattern: str) -> Test:
    return lambda node: isinstance(node, ast.Call) and bool(re.fullmatch(pattern, word(node.func)))


def _operates(operator: type[ast.operator], pattern: str) -> Test:
    def test(node: ast.AST) -> bool:
        is_due = isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, operator)
        return is_due and _reads(pattern, node)

    return test


def _adds_the_reward(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return bool({word(left), word(right)} & {"r", "reward", "rewards"})
    return False


def _picks_a_value_or_nothing(node: ast.AST) -> bool:
    """As in `0.0 if ... else V[s]`, where an ending's mask belongs."""
    match node:
        case ast.IfExp(_, ast.Constant(0) | ast.Name("r" | "reward")):
            return True
    return False


def _stops_by_one_flag(node: ast.AST) -> bool:
    match node:
        case ast.Assign(value=ast.Tuple(parts)):
            return "terminated" in map(word, parts)
        case ast.Assign(value=flag) | ast.If(flag, [ast.Break()]) | ast.While(ast.UnaryOp(_, flag)):
            return word(flag) == "terminated"
    return False


def _rebinds_a_table(node: ast.AST) -> bool:
    match node:
        case ast.Assign([ast.Name(name)], value) if re.fullmatch(r"[QV]\d?|w", name):
            return _reads(name, value)
    return False


DISCOUNTS = _operates(ast.Mult, "gamma|discount")
STEPS = _operates(ast.Mult, "alpha|lr|step_size|learning_rate|tau")
SUSPECTS = [
    Suspect("biased-ties", "always takes the first", [_calls("argmax")]),
    Suspect("uneven-exploration", "^An exploring", [_calls("integers|randint|randrange|choice")]),
    Suspect("wrong-discount", "", [DISCOUNTS, _adds_the_reward]),
    Suspect("mean-instead-of-max", "", [_calls("mean|average")]),
    Suspect("off-policy-target", "^The target uses the best", [_calls("a?max|argmax")]),
    Suspect("wrong-step-size", "step size (is|weighs|never)|weights", [STEPS]),
    Suspect("wrong-sign", "weights", [STEPS]),
    Suspect("wrong-visit-count", "^The step size", [STEPS]),
    Suspect(
        "missing-terminal-mask|truncation-masked",
        "value|target|outcome",
        [_picks_a_value_or_nothing, DISCOUNTS],
    ),
    Suspect("ignores-truncation", "", [_stops_by_one_flag]),
    Suspect("wrong-value", "^The target", [DISCOUNTS]),
    Suspect("wrong-value", "0 / 0", [_operates(ast.Div, ".*")]),
    Suspect("wrong-value", "whole numbers", [_calls("(zeros|empty|full)(_like)?")]),
    Suspect("wrong-value", "in place", [_rebinds_a_table]),
    Suspect("overflow", "", [_calls("exp")]),
    Suspect("wrong-posterior", "", [_calls("beta(variate)?")]),
    Suspect("wrong-bonus", "", [_calls("sqrt")]),
    Suspect("wrong-trace", "decay", [_operates(ast.Mult, "lam(bda_?)?")]),
    Suspect("wrong-entropy", "sign", [_operates(ast.Mult, "ent(ropy)?_coef")]),
    Suspect("wrong-log-probability", "softmax", [_calls("(log_)?softmax")]),
]

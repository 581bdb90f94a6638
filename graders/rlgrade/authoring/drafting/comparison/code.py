"""What the code of one question does, as far as its text shows."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from rlgrade.authoring.drafting.comparison.roles import role_of
from rlgrade.authoring.drafting.witness import Solution, Witnessed
from rlgrade.notebook.members import FUNCTIONS, root
from rlgrade.notebook.statements import Statement

CLOSENESS, CLOSE = ("allclose", "isclose"), 1e-3  # by default, for values of about a hundred
MARGIN = 0.013
CHANGING = {"append", "pop", "popleft", "remove", "clear", "add", "update", "extend", "shuffle"}


def mentioned(node: ast.AST) -> set[str]:
    return {last_name(part) for part in ast.walk(node) if is_named(part)}


def is_named(node: ast.AST) -> bool:
    """Whether it is `x`, `a.x` or `a["x"]`."""
    key = node.slice if isinstance(node, ast.Subscript) else None
    is_key = isinstance(key, ast.Constant) and isinstance(key.value, str)
    return is_key or isinstance(node, ast.Name | ast.Attribute)


def last_name(node: ast.AST) -> str:
    """Return `x` for `x`, `a.x`, `a["x"]`, `x[i]` and `x()`."""
    while isinstance(node, ast.Subscript | ast.Call):
        if isinstance(node, ast.Subscript) and is_named(node):
            return str(ast.literal_eval(node.slice))
        node = node.value if isinstance(node, ast.Subscript) else node.func
    return getattr(node, "attr", None) or getattr(node, "id", "")


class Code:
    def __init__(self, solution: Solution, seen: Witnessed) -> None:
        self.notebook, self.name = solution.notebook, seen.name
        self.trees: list[ast.AST] = [statement.node for statement in self.notebook.statements]
        for name, data in self.notebook.files.items():
            with suppress(SyntaxError, ValueError):
                self.trees += [ast.parse(data)] if name.endswith(".py") else []
        self.nodes = [node for tree in self.trees for node in ast.walk(tree)]
        self.functions = dict(self._functions())
        own = (n for n in self.functions if self.name in (n, root(n) if "." in n else ""))
        self.own = {name: self.functions[name] for name in own}
        if not self.own and (code := self.notebook.code(self.name)):  # an inherited method
            self.own = {n: s for n, s in self.functions.items() if s.node is code.node}
        self.meanings: dict[str, str] = {}  # the roles that names have by their use

    def role(self, name: str) -> str:
        return self.meanings.get(name, role_of(name))

    @property
    def draws(self) -> bool:
        return self.says("^(randint|randrange|integers|choices?|sample)$")

    @property
    def makes_generator(self) -> bool:
        return bool(self.words & {"default_rng", "RandomState", "Generator", "Random"})

    @property
    def replays(self) -> bool:
        """Whether it draws from a model or a memory."""
        return self.draws and "memory" in map(self.role, self.own_words)

    @property
    def bootstraps(self) -> bool:
        return "discount" in map(self.role, self.words)

    @property
    def is_optimistic(self) -> bool:
        return self.says("^sqrt$") and self.says("^log$") and self.says("argmax")

    def _functions(self) -> Iterator[tuple[str, Statement]]:
        """Yield the last version of each function and method."""
        names = set[str]()
        for statement in self.notebook.statements:
            match statement.node:
                case ast.FunctionDef(name=name):
                    names.add(name)
                case ast.ClassDef(name=name, body=body):
                    names |= {f"{name}.{part.name}" for part in body if isinstance(part, FUNCTIONS)}
                case ast.Assign(targets=[ast.Attribute(value=ast.Name(id=owner), attr=name)]):
                    names.add(f"{owner}.{name}")
        for name in sorted(names):
            if (code := self.notebook.code(name)) and isinstance(code.node, ast.FunctionDef):
                yield name, code

    @cached_property
    def reached(self) -> dict[str, Statement]:
        """Its own functions, and those that they may call."""
        found = dict(self.own)
        while True:
            lineage = set[str]().union(*map(self._lineage, {*map(root, found)}))
            nodes = [part for code in found.values() for part in ast.walk(code.node)]
            plain = {node.id for node in nodes if isinstance(node, ast.Name)}
            dotted = [node for node in nodes if isinstance(node, ast.Attribute)]
            own = {f"{c}.{n.attr}" for n in dotted if last_name(n.value) == "self" for c in lineage}
            others = {node.attr for node in dotted if last_name(node.value) != "self"}
            more = {
                name: code
                for name, code in self.functions.items()
                if name not in found and (name in plain | own or name.partition(".")[2] in others)
            }
            if not more:
                return found
            found |= more

    def _lineage(self, owner: str) -> set[str]:
        """Return the class, with those that it derives from and that derive from it."""
        classes = [node for node in self.nodes if isinstance(node, ast.ClassDef)]
        links = {(node.name, last_name(base)) for node in classes for base in node.bases}
        above, below = {owner}, {owner}
        for _ in classes:
            above |= {base for child, base in links if child in above}
            below |= {child for child, base in links if base in below}
        return above | below

    @cached_property
    def words(self) -> set[str]:
        return set[str]().union(*(mentioned(code.node) for code in self.reached.values()))

    @cached_property
    def own_words(self) -> set[str]:
        return set[str]().union(*(mentioned(code.node) for code in self.own.values()))

    @cached_property
    def consulted(self) -> set[str]:
        """The names whose contents it reads, and does not just measure, write or add to."""
        nodes = [part for code in self.reached.values() for part in ast.walk(code.node)]
        idle = {node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)}
        for node in nodes:  # parents come first
            match node:
                case ast.Subscript(value=table) if node in idle:
                    idle.add(table)
                case ast.Attribute(value=table, attr="shape") | ast.Call(ast.Name("len"), [table]):
                    idle.add(table)
        return {last_name(node) for node in nodes if is_named(node) and node not in idle}

    def says(self, pattern: str) -> bool:
        return any(re.search(pattern, word, re.IGNORECASE) for word in self.words)

    @property
    def places_itself(self) -> bool:
        """Whether it tells a world which state to step from, as a planner does."""
        for node in (part for code in self.reached.values() for part in ast.walk(code.node)):
            match node:
                case ast.Call(ast.Attribute(owner, "step"), [_, _, *_]):
                    if not re.search("agent|learner", last_name(owner)):
                        return True
                case ast.Attribute(owner, name, ast.Store()) if self.role(name) == "state":
                    if re.search("env|unwrapped|world", last_name(owner)):
                        return True
        return self.says("^set_?(state|pos)")

    @property
    def lists_a_set(self) -> bool:
        """Whether it returns a set as a list, whose order is then an accident."""
        nodes = (node for code in self.own.values() for node in ast.walk(code.node))
        returned = (ast.unparse(node) for node in nodes if isinstance(node, ast.Return))
        return any(re.match(r"return (list|tuple)\((set\(|\{[^:]*$)", text) for text in returned)

    def only_reads(self, method: str) -> bool:
        """Whether a method of its class sets nothing but its own variables, as far as shows."""
        code = self.functions.get(f"{self.name}.{method}")
        parts = list(ast.walk(code.node)) if code else []
        held = (part for part in parts if isinstance(part, ast.Attribute | ast.Subscript))
        is_written = any(not isinstance(part.ctx, ast.Load) for part in held)
        return bool(code) and not is_written and not set(map(last_name, parts)) & CHANGING

    def returns(self, method: str) -> bool:
        """Whether a method of its class gives something back, and does not merely show it."""
        parts = ast.walk(self.functions[f"{self.name}.{method}"].node)
        values = [part.value for part in parts if isinstance(part, ast.Return) and part.value]
        return bool(values) and not any(isinstance(value, ast.JoinedStr) for value in values)

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The names that the code gives to the parts of a tuple, by the tuple's own name."""
        found = {}
        for node in (part for code in self.reached.values() for part in ast.walk(code.node)):
            match node:
                case (
                    ast.Assign(targets=[ast.Tuple(elts=parts)], value=whole)
                    | ast.For(target=ast.Tuple(elts=parts), iter=whole)
                    | ast.comprehension(target=ast.Tuple(elts=parts), iter=whole)
                ):
                    if last_name(whole) == "enumerate" and isinstance(parts[-1], ast.Tuple):
                        parts = parts[-1].elts
                    while last_name(whole) in ("zip", "reversed", "enumerate"):
                        if len(args := getattr(whole, "args", [])) != 1:
                            break
                        whole = getattr(args[0], "value", args[0])
                    found[last_name(whole)] = list(map(last_name, parts))
        return found

    @cached_property
    def stops(self) -> set[ast.AST]:
        """All the parts of the tests by which its loops end."""
        return {part for code in self.reached.values() for part in _stops(code.node)}

    @cached_property
    def tolerance(self) -> float:
        """The smallest typed number against which a loop tests a change, or 0."""
        numbers = [node.value for node in tolerances(self.stops)]
        numbers += [CLOSE] * any(last_name(node) in CLOSENESS for node in self.stops)
        return min((n for n in numbers if isinstance(n, float)), default=0.0)

    def is_tolerance(self, name: str, value: float) -> bool:
        most = 1 if name in self.meanings else 0.01
        return self.role(name) == "tolerance" and name in self.words and bool(0 < value <= most)

    @cached_property
    def typed_rates(self) -> set[float]:
        """The numbers by which it multiplies, but for those that any formula may hold."""
        nodes = (part for code in self.reached.values() for part in ast.walk(code.node))
        products = (n for n in nodes if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Mult))
        sides = (getattr(side, "value", None) for n in products for side in (n.left, n.right))
        return {side for side in sides if isinstance(side, float) and side % 0.5}

    @cached_property
    def typed_counts(self) -> set[int]:
        """The whole numbers in its code that may stand for a size, as in `range(4)`."""
        nodes = [part for code in self.reached.values() for part in ast.walk(code.node)]
        others = {node.slice for node in nodes if isinstance(node, ast.Subscript)}
        others |= {n.right for n in nodes if isinstance(n, ast.BinOp) and type(n.op) is ast.Pow}
        others |= {
            n.value for n in nodes if isinstance(n, ast.keyword) and n.arg in ("axis", "dim")
        }
        others |= {each for n in nodes if isinstance(n, ast.arguments) for each in n.defaults}
        found = set[int]()
        for node in nodes:
            match node:
                case ast.Constant(value=int(number)) if node not in others:
                    found.add(number)
                case ast.List(elts=items) if not mentioned(node):
                    found.add(len(items))
                case ast.Call(args=[_, ast.Constant(value=int(last))]) if (
                    last_name(node) == "randint"
                ):
                    found.add(last + 1)
        return {number for number in found if number > 1}

    @cached_property
    def iterates(self) -> bool:
        """Whether it sweeps until a change is small."""
        nodes = (node for code in self.own.values() for node in ast.walk(code.node))
        tests = (mentioned(node) for node in nodes if isinstance(node, ast.Compare))
        return bool(self.tolerance) or any("tolerance" in map(self.role, names) for names in tests)

    @cached_property
    def thresholds(self) -> list[tuple[ast.expr, float]]:
        """What it holds against a typed number, with a value on each side of that."""
        found: list[tuple[ast.expr, float]] = []
        for node in (part for code in self.own.values() for part in ast.walk(code.node)):
            match node:
                case ast.Compare(
                    left, [ast.Lt() | ast.GtE() | ast.LtE() | ast.Gt() as order], [limit]
                ):
                    if mentioned(limit) or not isinstance(limit, ast.Constant | ast.UnaryOp):
                        continue
                    if type(number := ast.literal_eval(limit)) is int and number > 1:
                        beside = number + (1 if isinstance(order, ast.LtE | ast.Gt) else -1)
                        found += [(left, number), (left, beside)]
                    if isinstance(number, int | float):
                        found += [(left, number - MARGIN), (left, number + MARGIN)]
        return found

    @cached_property
    def reads_endings(self) -> bool:
        nodes = (part for code in self.reached.values() for part in ast.walk(code.node))
        read = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Load))
        return any(self.role(last_name(node)) == "terminal" for node in read)


def tolerances(parts: Iterable[ast.AST]) -> Iterator[ast.Constant]:
    for part in parts:
        if isinstance(part, ast.Constant) and type(part.value) is float:
            yield from [part] if 0 < part.value <= 0.01 else []


def _stops(function: ast.AST) -> Iterator[ast.AST]:
    for loop in (node for node in ast.walk(function) if isinstance(node, ast.While | ast.For)):
        tests = [loop.test] if isinstance(loop, ast.While) else []
        for node in ast.walk(loop):
            if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Break | ast.Return):
                tests.append(node.test)
        yield from (part for test in tests for part in ast.walk(test))

"""Read statements in order, as if running them, to learn which earlier ones each needs."""

import ast
from collections.abc import Collection, Iterable

from rlgrade.selection.calls import Arguments, Calls
from rlgrade.selection.effects import Binding, Effects, Needs, Opaque
from rlgrade.selection.heap import (
    ANY,
    CLASS,
    COLLECTION,
    Code,
    Frame,
    Thing,
    Things,
    collection,
    contents,
    holding,
    merged,
    parts,
    reachable,
    values_in,
)
from rlgrade.selection.libraries import INSTALLED


class Flow:
    """`failed` statements may have stopped part of the way, so they hide no earlier binding."""

    def __init__(
        self, nodes: list[ast.stmt], failed: Collection[int] = (), replaced: Iterable[str] = ()
    ) -> None:
        self.effects = Effects(frozenset(replaced))
        self.calls = Calls(self.effects, self._run_body)
        self.codes: dict[ast.AST, Code] = {}
        self.looping = False
        self.direct: list[Needs] = []
        self.nodes = nodes
        try:
            for index, node in enumerate(nodes):
                self._read(index, node, may_stop=index in failed)
            self.opaque = False
        except (Opaque, RecursionError):
            self.opaque = True

    def needs(self, names: Iterable[str]) -> Needs:
        """Return the statements that leave `names` as the whole notebook would."""
        state = self.effects.names
        try:
            if self.opaque:
                raise Opaque
            unbound = Binding(frozenset(), set())
            needs = self.effects.needs([(name, state.get(name, unbound)) for name in names], state)
        except Opaque:
            used = (n for node in self.nodes for n in ast.walk(node) if isinstance(n, ast.Name))
            return Needs(set(range(len(self.nodes))), {*names, *(name.id for name in used)})
        todo = list(needs.statements)
        while todo:
            direct = self.direct[todo.pop()]
            todo.extend(direct.statements - needs.statements)
            needs.statements.update(direct.statements)
            needs.names.update(direct.names)
        return needs

    def _read(self, index: int, node: ast.stmt, *, may_stop: bool) -> None:
        effects, before = self.effects, dict(self.effects.names)
        effects.index, effects.read, effects.changed = index, [], []
        if may_stop:
            self._perhaps([node], None)
        else:
            self._run(node, None)
        self.direct.append(effects.needs(effects.read, before))

    def _run_body(self, function: ast.AST, frame: Frame) -> None:
        if isinstance(function, ast.Lambda):
            frame.returned |= self._value(function.body, frame)
        elif isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            self._perhaps(function.body, frame)

    def _perhaps(self, body: list[ast.stmt], frame: Frame | None) -> None:
        with self.effects.perhaps(frame):
            for node in body:
                self._run(node, frame)

    def _run(self, node: ast.AST, frame: Frame | None) -> None:
        effects = self.effects
        match node:
            case ast.Assign(targets=targets, value=value):
                self._assign_all(targets, value, frame)
            case ast.expr():
                self._value(node, frame)
            case ast.AnnAssign(target=target, value=value) if value:
                self._assign_all([target], value, frame)
            case ast.AugAssign(target=target, value=value):
                current, added = self._value(target, frame), self._value(value, frame)
                added = added if _may_join(node) else set()
                effects.change({t for t in current if t.kind != "library"}, contents(added))
                self._assign(target, current | holding(contents(current | added), "data"), frame)
            case ast.Return(value=value) if value and frame:
                frame.returned |= self._value(value, frame)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node, frame)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._define(node, frame)
            case ast.Import() | ast.ImportFrom():
                self._import(node, frame)
            case ast.Delete(targets=targets):
                for target in targets:
                    self._value(target, frame)
                    self._assign(target, set(), frame)
            case ast.withitem(context_expr=manager, optional_vars=target) if target:
                self._assign(target, self._value(manager, frame), frame)
            case ast.Match(subject=subject, cases=cases):
                matched = reachable(self._value(subject, frame))
                for pattern in (part for case in cases for part in ast.walk(case.pattern)):
                    if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                        effects.bind(name, matched, frame, surely=False)
                self._run_children(node, frame)
            case ast.Nonlocal(names=names) if frame and frame.parent:
                frame.shared.update(names)
            case _:
                self._run_children(node, frame)

    def _run_children(self, node: ast.AST, frame: Frame | None) -> None:
        for _, child in ast.iter_fields(node):
            if isinstance(child, list) and child and isinstance(child[0], ast.stmt):
                self._perhaps(child, frame)
            else:
                for item in child if isinstance(child, list) else [child]:
                    if isinstance(item, ast.AST):
                        self._run(item, frame)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, frame: Frame | None) -> None:
        # A second pass sees what the first one aliased.
        outermost, self.looping = not self.looping, True
        with self.effects.perhaps(frame):
            for _ in range(2 if outermost else 1):
                if isinstance(node, ast.While):
                    self._value(node.test, frame)
                else:
                    self._assign(node.target, parts(self._value(node.iter, frame)), frame)
                for child in node.body:
                    self._run(child, frame)
        self.looping = not outermost
        self._perhaps(node.orelse, frame)

    def _define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, frame: Frame | None
    ) -> None:
        if isinstance(node, ast.ClassDef):
            bases = merged(self._value(base, frame) for base in node.bases)
            for keyword in node.keywords:
                self._value(keyword.value, frame)
            body = Frame(frame, is_class=True)
            self._perhaps(node.body, body)
            value = {Thing("class", body.names | {CLASS: {b for b in bases if b.kind == "class"}})}
        else:
            value = self._function(node, frame)
        for decorator in reversed(node.decorator_list):
            wrapped = self.calls.call(self._value(decorator, frame), Arguments([value]))
            value = (
                value | wrapped if isinstance(node, ast.ClassDef) else wrapped | collection(value)
            )
        self.effects.bind(node.name, value, frame)

    def _function(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, frame: Frame | None
    ) -> Things:
        args = node.args
        defaults = [
            *zip(reversed(args.posonlyargs + args.args), reversed(args.defaults), strict=False),
            *zip(args.kwonlyargs, args.kw_defaults, strict=True),
        ]
        held = {arg.arg: set(self._value(value, frame)) for arg, value in defaults if value}
        home = frame.parent if frame and frame.is_class else frame
        return {Thing("function", held, code=self.codes.setdefault(node, Code(node)), frame=home)}

    def _import(self, node: ast.Import | ast.ImportFrom, frame: Frame | None) -> None:
        for alias in node.names:
            module = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else ""
            name = alias.asname or alias.name.partition(".")[0]
            dotted = module or (alias.name if alias.asname else name)
            if dotted.partition(".")[0] == "__main__":
                raise Opaque
            if dotted.partition(".")[0] not in INSTALLED:
                self.effects.touch_files()
            if name == "*":
                self.effects.stars |= {self.effects.index}
            else:
                # `import scipy` does not undo an earlier `import scipy.stats`.
                self.effects.bind(name, {self.effects.library(dotted)}, frame, surely=False)

    def _assign_all(self, targets: list[ast.expr], value: ast.expr, frame: Frame | None) -> None:
        match targets, value:
            case [ast.Tuple(elts=names)], ast.Tuple(elts=items) if len(names) == len(items):
                values = [self._value(item, frame) for item in items]
                for name, things in zip(names, values, strict=True):
                    self._assign(name, things, frame)
            case _:
                things = self._value(value, frame)
                for target in targets:
                    self._assign(target, things, frame)

    def _assign(self, target: ast.expr, things: Things, frame: Frame | None) -> None:
        match target:
            case ast.Name(id=name):
                self.effects.bind(name, things, frame)
            case ast.Subscript(value=owner, slice=index):
                owners = self._value(owner, frame)
                self._value(index, frame)
                self.effects.change(owners, things, _key(index))
                self.effects.change_deeply({item for item in owners if item.kind == "instance"})
            case ast.Attribute(value=owner, attr=name):
                self.effects.change(self._value(owner, frame), things, name)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                for item in items:
                    self._assign(item, parts(things), frame)
            case ast.Starred(value=inner):
                self._assign(inner, holding(things), frame)

    def _value(self, node: ast.AST, frame: Frame | None) -> Things:
        """Return the mutable objects that an expression may evaluate to."""
        self.effects.check_time()
        match node:
            case ast.Name(id=name):
                return self.effects.load(name, frame)
            case ast.Constant():
                return set()
            case ast.Call():
                return self._call(node, frame)
            case ast.Subscript(value=owner, slice=index):
                owners = self._value(owner, frame)
                self._value(index, frame)
                instances = {item for item in owners if item.kind == "instance"}
                inside = values_in(instances) - instances
                found = parts(owners, _key(index)) | inside
                return found | holding(found) if isinstance(index, ast.Slice) else found
            case ast.Attribute(value=owner, attr=name):
                owners = self._value(owner, frame)
                if name == "modules" and any(thing.name == "sys" for thing in owners):
                    raise Opaque
                return self.calls.attribute(owners, name)
            case ast.Lambda():
                return self._function(node, frame)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._comprehension(node, frame)
            case ast.NamedExpr(target=target, value=value):
                things = self._value(value, frame)
                self.effects.bind(target.id, things, frame and frame.outside(), surely=False)
                return things
            case ast.Dict(keys=keys, values=values):
                table = Thing("container", name=COLLECTION)
                for key, value in zip(keys, values, strict=True):
                    things = self._value(value, frame)
                    things = things | self._value(key, frame) if key else parts(things)
                    table.parts.setdefault(_key(key), set()).update(things)
                return {table}
        inner = merged(
            self._value(child, frame)
            for child in ast.iter_child_nodes(node)
            if isinstance(child, ast.expr)
        )
        return self._combine(node, inner, frame)

    def _combine(self, node: ast.AST, inner: Things, frame: Frame | None) -> Things:
        match node:
            case ast.BinOp() | ast.UnaryOp() | ast.Compare():
                overloaded = any(thing.kind == "instance" for thing in inner)
                make = holding if overloaded else collection
                shared = contents(inner) if overloaded or _may_join(node) else set()
                return make(shared, "data") if inner else set()
            case ast.Tuple():
                return collection(inner) if inner else set()
            case ast.List() | ast.Set():
                return collection(inner)
            case ast.Starred():
                return parts(inner)
            case ast.JoinedStr():
                return set()
            case ast.Yield() | ast.YieldFrom() if frame:
                frame.returned |= inner | parts(inner)
        return inner

    def _comprehension(
        self,
        node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp,
        frame: Frame | None,
    ) -> Things:
        inner, start = Frame(frame, is_comprehension=True), len(self.effects.changed)
        for loop in node.generators:
            self._assign(loop.target, parts(self._value(loop.iter, inner)), inner)
            for condition in loop.ifs:
                self._value(condition, inner)
        items = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        made = merged(self._value(item, inner) for item in items)
        if not isinstance(node, ast.GeneratorExp):
            return collection(made)
        code, pending = self.codes.setdefault(node, Code(node)), set(self.effects.changed[start:])
        return {Thing("iterator", {ANY: made}, code=code, frame=frame, pending=pending)}

    def _call(self, node: ast.Call, frame: Frame | None) -> Things:
        args = Arguments()
        for argument in node.args:
            things = self._value(argument, frame)
            if isinstance(argument, ast.Starred) or args.loose:
                args.loose |= things | holding(set())
            else:
                args.positional.append(things)
        for keyword in node.keywords:
            if keyword.arg:
                args.named[keyword.arg] = self._value(keyword.value, frame)
            else:
                args.loose |= parts(self._value(keyword.value, frame))
        match node.func:
            case ast.Attribute(value=owner, attr=name):
                return self.calls.method(self._value(owner, frame), name, args)
            case ast.Name(id="super") if frame and frame.names:
                return next(iter(frame.names.values()))
        return self.calls.call(self._value(node.func, frame), args)


def _key(index: ast.expr | None) -> str:
    return index.value if isinstance(index, ast.Constant) and isinstance(index.value, str) else ANY


def _may_join(node: ast.AST) -> bool:
    """Whether the operator may put its operands' items into its result, as `+` does for lists."""
    joining = ast.Add | ast.Mult | ast.BitOr | ast.BitAnd | ast.BitXor
    return isinstance(getattr(node, "op", None), joining)

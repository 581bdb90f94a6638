"""Read a statement as if running it, to learn what it reads, binds and changes."""

import ast
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

from rlgrade.notebook.selection.calls import Arguments, Calls, has_attribute
from rlgrade.notebook.selection.heap import ANY, CLASS, NOTHING, OPAQUE, Heap, Link, Thing, Things
from rlgrade.notebook.selection.libraries import HARMLESS, INSTALLED, MOVE
from rlgrade.notebook.selection.scopes import FUNCTIONS, children, locals_of, operands
from rlgrade.notebook.statements import UNPARSABLE

RETURN = "<return>"
JOINING = (ast.Add, ast.Mult, ast.BitOr, ast.BitAnd, ast.BitXor)  # as `+` joins lists
NODE = 10  # what reading one costs, in objects looked at
PLACES = {str(place) for place in range(100)}
TOP = Thing("frame")  # the notebook's top level


class Flow:
    """Each `_Node` method returns the objects that such a node may evaluate to."""

    def __init__(self, heap: Heap, replaced: Collection[str], stateful: Collection[str]) -> None:
        self.heap, self.calls = heap, Calls(heap, self.enter)
        self.replaced = replaced  # by stand-ins, which may do more than the notebook's own code
        self.stateful = stateful  # submitted modules that may keep something from call to call
        self._reader = cache(lambda kind: getattr(self, f"_{kind}", self._children))
        self._parse = cache(ast.parse)  # objects are known by the node that makes them

    def value(self, node: ast.AST, frame: Thing) -> Things:
        self.heap.work_left -= NODE
        return self._reader(type(node).__name__)(node, frame) or NOTHING

    def _children(self, node: ast.AST, frame: Thing) -> Things:
        return self._values(children(node), frame)

    def _values(self, nodes: Iterable[ast.AST], frame: Thing) -> Things:
        found: Things = NOTHING
        for node in nodes:
            found |= self.value(node, frame)
        return found

    def _block(self, body: list[Any], frame: Thing) -> None:
        for node in body:
            if isinstance(frame.code, FUNCTIONS):
                self.heap.start((node, frame), partial(self.value, node, frame))
            else:
                self.value(node, frame)

    def _branch(self, body: list[Any], frame: Thing) -> frozenset[str]:
        """Read a block that may be skipped, and return the globals that are set if it is not."""
        before = self.heap.surely_set
        self._block(body, frame)
        after, self.heap.surely_set = self.heap.surely_set, before
        return after

    def enter(self, function: Thing, args: Arguments) -> Things:
        heap, code = self.heap, function.code
        assert isinstance(code, FUNCTIONS)
        heap.effects.busy, frame = True, self._frame(code, function.outer or TOP)
        ordered = [arg.arg for arg in code.args.posonlyargs + code.args.args]
        given = dict(zip(ordered, args.positional, strict=False)) | args.named
        for name in ordered + [arg.arg for arg in code.args.kwonlyargs]:
            things = given.pop(name) if name in given else heap.local(function, f"<{name}>")
            heap.put(frame, name, things | args.loose)
        extra = {str(place): things for place, things in enumerate(args.positional[len(ordered) :])}
        for rest, items in ((code.args.vararg, extra), (code.args.kwarg, given)):
            if rest:
                held = self._holding(rest, "container", items | {ANY: args.loose})
                heap.put(frame, rest.arg, {held})
        if isinstance(code.body, list):
            heap.start(frame, partial(self._block, code.body, frame))
        else:
            heap.start(frame, partial(self.value, ast.Return(code.body), frame))
        returned = heap.local(frame, RETURN) | function.parts.get(RETURN, NOTHING)
        if not locals_of(code).is_generator:
            return returned
        generator = heap.new((args.site, frame), "container", returned)
        generator.resume = partial(self.enter, function, args)
        return {generator}

    def _frame(self, code: ast.AST, outer: Thing) -> Thing:
        frame = self.heap.new((code, outer), "frame")
        if not frame.code:
            own, declared, _ = locals_of(code)
            shared = {name: owner for name, owner in outer.owners.items() if name not in declared}
            frame.code, frame.outer, frame.owners = code, outer, shared | dict.fromkeys(own, frame)
        return frame

    def _holding(self, site: object, kind: str, items: Mapping[str, Things]) -> Thing:
        thing = self.heap.new(site, kind)
        for key, things in items.items():
            self.heap.put(thing, key, things)
        return thing

    def bind(self, name: str, things: Things, frame: Thing, *, surely: bool = True) -> None:
        if owner := frame.owners.get(name):
            self.heap.change([owner], Link.CHANGES, name, things)
            return
        self.heap.bind(name, things)
        if surely and frame is TOP:
            self.heap.surely_set |= {name}

    def assign(self, target: ast.AST | None, things: Things, frame: Thing) -> None:
        match target:
            case ast.Name():
                self.bind(target.id, things, frame)
            case ast.Subscript(value=owner, slice=index):
                owners = self.value(owner, frame)
                self.calls.operate(owners, target, things | self.value(index, frame))
                self.heap.change(owners, Link.CHANGES, _key(index), things)
            case ast.Attribute(value=owner, attr=name):
                owners = self.value(owner, frame)
                self.heap.change(owners, _link(target, frame), name, things)
                classes = (cls for owner in owners for cls in owner.parts.get(CLASS, ()))
                if any(has_attribute(cls, name) for cls in classes):  # it may be a property
                    self.calls.attribute(owners, name)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                is_plain = ast.Starred not in map(type, items)
                for place, item in enumerate(items):
                    key = str(place) if is_plain else ANY
                    self.assign(item, self._items(things, item, key), frame)
            case ast.Starred(value=inner):
                self.assign(inner, {self.heap.new(target, "container", things)}, frame)

    def _items(self, things: Things, site: object, key: str = ANY) -> Things:
        found = self.heap.get(things, key) | self.calls.operate(things, site)
        return found if key == ANY else found | self.heap.get({t for t in things if t.resume})

    def _Name(self, node: ast.Name, frame: Thing) -> Things:
        heap, name = self.heap, node.id
        found = heap.local(owner, name) if (owner := frame.owners.get(name)) else NOTHING
        if owner and not isinstance(owner.code, ast.ClassDef):  # a class may read a global too
            return found
        found |= heap.load(name, is_fresh=frame is TOP and name in heap.surely_set)
        return found | {heap.new(name, "unknown")} if name in self.replaced else found

    def _Attribute(self, node: ast.Attribute, frame: Thing) -> Things:
        found = self.calls.attribute(self.value(node.value, frame), node.attr)
        is_of_a_space = getattr(node.value, "attr", "").endswith("_space")
        if node.attr == "shape" or (node.attr == "n" and is_of_a_space):  # no view of its owner
            return {thing for thing in found if thing.kind not in OPAQUE}
        return found

    def _Subscript(self, node: ast.Subscript, frame: Thing) -> Things:
        owners, index = self.value(node.value, frame), node.slice
        is_pair = isinstance(index, ast.Tuple)
        self.heap.within(self._children(index, frame) if is_pair else self.value(index, frame))
        if self.heap.lasting.get("sys.modules") in owners:
            return {self.heap.namespace}
        found = self._items(owners, node, _key(index))
        is_slice = isinstance(index, ast.Slice)
        return found | {self.heap.new(node, "container", found)} if is_slice else found

    def _BinOp(self, node: ast.AST, frame: Thing) -> Things:
        return self._combined(node, self._values(operands(node), frame))

    _UnaryOp = _JoinedStr = _BinOp

    def _combined(self, node: ast.AST, terms: Things) -> Things:
        if not terms:
            return NOTHING
        self.heap.within(terms)
        made, held = self.calls.operate(terms, node, terms), NOTHING
        if isinstance(getattr(node, "op", None), JOINING):
            if any(thing.kind == "container" for thing in terms):
                return made | {self.heap.new(node, "container", self.heap.get(terms))}
            held = NOTHING.union(*(thing.parts.get(ANY, ()) for thing in terms))
        return made | {self.heap.new(node, "container" if held else "array", held)}

    def _Compare(self, node: ast.Compare, frame: Thing) -> Things:
        if isinstance(node.ops[0], ast.In | ast.NotIn) and _key(node.left) != ANY:
            self.heap.get(self._children(node, frame), _key(node.left))
            return NOTHING
        return self._BinOp(node, frame)

    def _Tuple(self, node: ast.Tuple, frame: Thing) -> Things:
        if ast.Starred in map(type, node.elts):
            return self._List(node, frame)
        items = {str(place): self.value(item, frame) for place, item in enumerate(node.elts)}
        return {self._holding(node, "container", items)} if any(items.values()) else NOTHING

    def _List(self, node: ast.AST, frame: Thing) -> Things:
        return {self.heap.new(node, "container", self._children(node, frame))}

    _Set = _List

    def _Dict(self, node: ast.Dict, frame: Thing) -> Things:
        table = self.heap.new(node, "container")
        for key, value in zip(node.keys, node.values, strict=True):
            things = self.value(value, frame)
            things = things | self.value(key, frame) if key else self.heap.get(things)
            self.heap.change({table}, key=_key(key), stored=things)
        return {table}

    def _Starred(self, node: ast.Starred | ast.YieldFrom, frame: Thing) -> Things:
        return self._items(self.value(node.value, frame), node)

    def _NamedExpr(self, node: ast.NamedExpr, frame: Thing) -> Things:
        things = self.value(node.value, frame)
        self.bind(node.target.id, things, frame, surely=False)
        return things

    def _ListComp(self, node: Any, frame: Thing) -> Things:
        inner = self._frame(node, frame)
        for loop in node.generators:
            source = self.value(loop.iter, frame if loop is node.generators[0] else inner)
            self.assign(loop.target, self._items(source, loop), inner)
            self.heap.get(self._values(loop.ifs, inner))
        items = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        made = self.heap.new(node, "container", self._values(items, inner))
        if isinstance(node, ast.GeneratorExp):
            made.resume = partial(self._ListComp, node, frame)
        return {made}

    _SetComp = _DictComp = _GeneratorExp = _ListComp

    def _Call(self, node: ast.Call, frame: Thing, *, discarded: bool = False) -> Things:
        heap, args = self.heap, self._arguments(node, frame, discarded)
        if isinstance(node.func, ast.Attribute):
            return self.calls.method(self.value(node.func.value, frame), node.func.attr, args)
        name = getattr(node.func, "id", "")
        if name == "super" and isinstance(frame.code, FUNCTIONS) and frame.code.args.args:
            return heap.local(frame, frame.code.args.args[0].arg)
        if name in ("exec", "eval") and node.args:
            if len(node.args) == 1:  # otherwise its names are those of another namespace
                with suppress(*UNPARSABLE, TypeError):
                    return self.value(self._parse(ast.literal_eval(node.args[0]), mode=name), frame)
            everything = heap.get({heap.namespace})
            if name == "exec":
                heap.bind(ANY, everything)
            return self.calls.foreign(NOTHING, Arguments(node, loose=everything | args.all))
        return self.calls.call(self.value(node.func, frame), args)

    def _arguments(self, node: ast.Call, frame: Thing, discarded: bool) -> Arguments:
        """A tuple that is spread keeps its places, and a dictionary its keys."""
        heap, key, is_placed = self.heap, ANY, True
        positional: list[Things] = []
        named: dict[str, Things] = {}
        loose: Things = NOTHING
        for item in node.args:
            key = _key(item) if key == ANY else key
            if not isinstance(item, ast.Starred) and is_placed:
                positional.append(self.value(item, frame))
            elif isinstance(item, ast.Starred) and is_placed:
                things, is_placed = self.value(item.value, frame), False
                last = max(map(int, self._keys(things) & PLACES), default=-1)
                positional += [heap.get(things, str(place)) for place in range(last + 1)]
                loose |= self._items(things, item, "<others>")
            else:
                loose |= self.value(item, frame)
        for keyword in node.keywords:
            things = self.value(keyword.value, frame)
            if keyword.arg == "entry_point" and ":" in _key(keyword.value):  # "__main__:World"
                things |= heap.load(_key(keyword.value).partition(":")[2])
            if keyword.arg:
                named[keyword.arg] = things
            else:
                named |= {k: heap.get(things, k) for k in self._keys(things) if k.isidentifier()}
                loose |= self._items(things, keyword, "<others>")
        return Arguments(node, positional, named, loose, key, discarded)

    def _keys(self, things: Things) -> set[str]:
        self.heap.get(things)  # any key matters, also one that holds only a number
        return {key for thing in things for key in thing.parts}

    def _Expr(self, node: ast.Expr, frame: Thing) -> None:
        if isinstance(node.value, ast.Call):
            self._Call(node.value, frame, discarded=True)
        else:
            self.value(node.value, frame)

    def _Return(self, node: Any, frame: Thing) -> None:
        read = self._Starred if isinstance(node, ast.YieldFrom) else self._children
        if frame is not TOP:
            self.heap.put(frame, RETURN, read(node, frame))

    _Yield = _YieldFrom = _Return

    def _Assign(self, node: Any, frame: Thing) -> None:
        if node.value:
            things = self.value(node.value, frame)
            for target in getattr(node, "targets", None) or [node.target]:
                self.assign(target, things, frame)

    _AnnAssign = _Assign

    def _AugAssign(self, node: ast.AugAssign, frame: Thing) -> None:
        current, added = self.value(node.target, frame), self.value(node.value, frame)
        joined = self.heap.get(added) if isinstance(node.op, JOINING) else NOTHING
        link = _link(node.target, frame)
        self.heap.change((thing for thing in current if thing.kind != "library"), link)
        self.heap.change((t for t in current if t.kind == "container"), link, stored=joined)
        self.assign(node.target, current | self._combined(node, current | added), frame)

    def _Delete(self, node: ast.Delete, frame: Thing) -> None:
        self._children(node, frame)
        self.assign(ast.Tuple(node.targets), NOTHING, frame)

    def _If(self, node: ast.If, frame: Thing) -> None:
        self.heap.get(self.value(node.test, frame))
        self.heap.surely_set = self._branch(node.body, frame) & self._branch(node.orelse, frame)

    def _For(self, node: Any, frame: Thing) -> None:
        self.heap.effects.busy = self.heap.effects.loops = True
        items = self._items(self.value(getattr(node, "iter", None) or node.test, frame), node)
        before = self.heap.surely_set
        self.assign(getattr(node, "target", None), items, frame)
        self._block(node.body, frame)
        self.heap.surely_set = before
        self._branch(node.orelse, frame)

    _AsyncFor = _While = _For

    def _Try(self, node: Any, frame: Thing) -> None:
        for child in children(node):
            self._branch([child], frame)

    _TryStar = _ExceptHandler = _match_case = _Module = _Try

    def _With(self, node: Any, frame: Thing) -> None:
        for item in node.items:
            manager = self.value(item.context_expr, frame)
            self.assign(item.optional_vars, manager | self._items(manager, item), frame)
        self._branch(node.body, frame)

    _AsyncWith = _With

    def _Match(self, node: ast.Match, frame: Thing) -> None:
        matched = self.heap.within(self.value(node.subject, frame))
        for case in node.cases:
            for name in locals_of(ast.match_case(case.pattern, None, [])).own:
                self.bind(name, matched, frame, surely=False)
            self.value(case, frame)

    def _Lambda(self, node: Any, frame: Thing) -> Things:
        args = node.args
        defaults = [
            *zip(reversed(args.posonlyargs + args.args), reversed(args.defaults), strict=False),
            *zip(args.kwonlyargs, args.kw_defaults, strict=True),
        ]
        held = {f"<{arg.arg}>": self.value(value, frame) for arg, value in defaults if value}
        function = self._holding((node, frame), "function", held)
        is_method = isinstance(frame.code, ast.ClassDef)
        function.code, function.outer = node, frame.outer if is_method else frame
        return {function}

    def _FunctionDef(self, node: Any, frame: Thing) -> None:
        if isinstance(node, ast.ClassDef):
            bases = self._values(node.bases + node.keywords, frame)
            self._block(node.body, body := self._frame(node, frame))
            made: Things = {self._holding((node, frame), "class", {**body.parts, CLASS: bases})}
        else:
            made = self._Lambda(node, frame)
        for decorator in reversed(node.decorator_list):
            if "cache" in ast.unparse(decorator):  # every call may then give the same object
                self.heap.change(made, key=RETURN, stored={self.heap.new(node, "unknown")})
            # A library's decorator is taken to leave what the code does as it is.
            own = {t for t in self.value(decorator, frame) if t.kind not in ("library", "unknown")}
            made = made | self.calls.call(own, Arguments(decorator, [made]))
        self.bind(node.name, made, frame)

    _AsyncFunctionDef = _ClassDef = _FunctionDef

    def _Import(self, node: ast.Import | ast.ImportFrom, frame: Thing) -> None:
        heap = self.heap
        for alias in node.names:
            name = alias.asname or alias.name.partition(".")[0]
            dotted = alias.name if alias.asname else name
            dotted = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else dotted
            package, _, member = dotted.partition(".")
            things: Things = {heap.outside(dotted)}
            heap.packages.add(package)
            if package == "__main__":
                things = heap.get({heap.namespace}, member) if member else {heap.namespace}
            elif package not in INSTALLED | HARMLESS:
                heap.get({heap.files}, "by import")
                if package in self.stateful:
                    things = {heap.outside(f"<{package}>", "unknown")}
            # `import a` does not undo `import a.b`.
            self.bind(name, things, frame, surely=isinstance(node, ast.ImportFrom))

    _ImportFrom = _Import


def _link(target: ast.AST, frame: Thing) -> Link:
    """An environment of the notebook's own keeps its position in attributes."""
    is_moving = isinstance(target, ast.Attribute) and getattr(frame.code, "name", "") in MOVE
    return Link.MOVES if is_moving else Link.CHANGES


def _key(index: ast.AST | None) -> str:
    """Return a string's text. What an f-string leaves open is `*`, and so is any other value."""
    if isinstance(index, ast.JoinedStr):
        return "".join(map(_key, index.values))
    return index.value if isinstance(index, ast.Constant) and isinstance(index.value, str) else ANY

"""What a call may change and return."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from rlgrade.selection import libraries as known
from rlgrade.selection.effects import Effects, Opaque
from rlgrade.selection.heap import (
    ANY,
    CLASS,
    COLLECTION,
    Frame,
    Thing,
    Things,
    collection,
    contents,
    holding,
    lineage,
    merged,
    methods,
    parts,
    reachable,
    values_in,
)

CACHE = "<cache>"  # the key of a cached function's first result, which stands for all


@dataclass
class Arguments:
    positional: list[Things] = field(default_factory=list)
    named: dict[str, Things] = field(default_factory=dict)
    loose: Things = field(default_factory=set)  # may arrive in any parameter

    @property
    def all(self) -> Things:
        return merged([*self.positional, *self.named.values(), self.loose])


@dataclass
class Calls:
    effects: Effects
    run_body: Callable[[ast.AST, Frame], None]
    active: set[ast.AST] = field(default_factory=set)

    def attribute(self, owners: Things, name: str) -> Things:
        if name in known.SEE_EVERYTHING:
            raise Opaque
        found: Things = set()
        for owner in owners:
            if owner.kind == "library":
                found |= {self.effects.library(f"{owner.name}.{name}"), *owner.parts.get(name, ())}
            elif owner.kind in ("instance", "class"):
                found |= self._member(owner, name)
            elif name not in known.PLAIN_ATTRIBUTES:
                found |= parts({owner}, name)
                if name in known.CHANGE_RECEIVER:
                    found.add(Thing("method", name=name, bound=[{owner}]))
        return found

    def _member(self, owner: Thing, name: str) -> Things:
        bound = methods(owner, name) if owner.kind == "instance" else set()
        found = bound | owner.parts.get(name, set()) if bound else parts({owner}, name)
        for member in parts(lineage({owner}), name):
            if bound and member.kind == "function":
                continue
            if any(thing.code for thing in parts({member})):  # a property or a decorated method
                found |= holding({member, owner}) | parts({owner})
            else:
                found.add(member)
        return found

    def method(self, owners: Things, name: str, args: Arguments) -> Things:
        result: Things = set()
        for owner in owners:
            self.effects.check_time()
            members = self.attribute({owner}, name)
            if owner.kind not in ("library", "instance", "class"):
                members = {member for member in members if member.code}
            result |= self.call(members, args)
            if owner.kind != "library" and (owner.kind != "instance" or not members):
                result |= self._library_method(owner, name, args)
        return result

    def call(self, callees: Things, args: Arguments) -> Things:
        result: Things = set()
        for callee in callees:
            self.effects.check_time()
            if callee.kind == "function":
                result |= self._function(callee, args)
            elif callee.kind == "method":
                result |= self.method(callee.bound[0], callee.name, args)
            elif callee.kind == "class":
                result |= self._instantiate(callee, args)
            elif callee.kind == "library":
                result |= self._library_function(callee, args)
            elif callee.kind == "instance" and (code := methods(callee, "__call__")):
                result |= self.call(code, args)
            elif callee.kind == "stand-in":
                result |= self._stand_in(callee, args)
            else:
                result |= self._unknown(callee, args)
        return result

    def _stand_in(self, callee: Thing, args: Arguments) -> Things:
        """It may change its arguments, at once or whenever what it returns is used."""
        start = len(self.effects.changed)
        items = {ANY: self._unknown(callee, args)}
        return {Thing("iterator", items, pending=set(self.effects.changed[start:]))}

    def _function(self, function: Thing, args: Arguments) -> Things:
        code = function.code
        assert code and isinstance(code.node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        if code.node in self.active:
            self.effects.change_deeply(args.all)
            return values_in(args.all) | holding(args.all)
        signature = code.node.args
        frame = Frame(function.frame, code.declared)
        ordered = [arg.arg for arg in signature.posonlyargs + signature.args]
        given = dict(zip(ordered, function.bound + args.positional, strict=False)) | args.named
        for name in ordered + [arg.arg for arg in signature.kwonlyargs]:
            frame.names[name] = given.get(name, function.parts.get(name, set())) | args.loose
        for rest in filter(None, (signature.vararg, signature.kwarg)):
            frame.names[rest.arg] = holding(args.all | merged(function.bound) | parts({function}))
        start = len(self.effects.changed)
        self.active.add(code.node)
        self.run_body(code.node, frame)
        self.active.remove(code.node)
        if CACHE in function.parts:
            function.parts[CACHE] = function.parts[CACHE] or set(frame.returned)
            frame.returned |= function.parts[CACHE]
        if not code.is_generator:
            return frame.returned
        pending = set(self.effects.changed[start:])
        items = {ANY: frame.returned}
        return {Thing("iterator", items, code=code, frame=function.frame, pending=pending)}

    def _instantiate(self, cls: Thing, args: Arguments) -> Things:
        instance = Thing("instance", {CLASS: {cls}})
        if constructors := self._member(instance, "__init__"):
            self.call(constructors, args)
        else:
            instance.parts[ANY] = args.all
            self.call(methods(instance, "__post_init__"), Arguments())
        return {instance}

    def _unknown(self, callee: Thing, args: Arguments) -> Things:
        """Call a wrapper, a callable instance or a helper file's function."""
        if callee.name == COLLECTION or callee.kind == "iterator":
            return set()
        involved = args.all | {callee}
        if not any(thing.code for thing in reachable({callee})):
            self.effects.change_deeply(involved)
            self.effects.change({callee}, args.all)
        return self._call_back(reachable(involved), involved) | parts(involved) | holding(involved)

    def _call_back(self, candidates: Things, involved: Things) -> Things:
        """Code handed to a library may be called, with anything else that it was handed."""
        functions = {thing for thing in candidates if thing.kind in ("function", "method")}
        handed = values_in(involved) if functions else set()
        return merged(self.call({f}, Arguments(loose=handed - {f})) for f in functions)

    def _library_function(self, function: Thing, args: Arguments) -> Things:
        package, name = function.name.partition(".")[0], function.name.rpartition(".")[2]
        given = args.all
        if function.name in ("builtins.vars", "builtins.locals") and not given:
            raise Opaque
        if name in known.CHANGE_SETTINGS or function.name.startswith("sys.path."):
            self.effects.change({self.effects.settings})
        is_known = package in known.PLOTTING | known.NUMERIC | known.GENERAL
        if package == "os" or not (is_known or package in known.NO_FILES):
            self.effects.touch_files()
        if not is_known:
            return self._unknown(function, args)
        if (exact := self._higher_order(function, args)) is not None:
            return exact
        self._side_effects(name if function.name not in known.RETURN_COPIES else "", args)
        ufunc = vars(np).get(name) if package == "numpy" else None
        if isinstance(ufunc, np.ufunc):
            self.effects.change(merged(args.positional[ufunc.nin :]))
        if args.named.keys() == {"key"} and function.name in known.TAKE_A_KEY:
            self.call(args.named["key"], Arguments([merged(args.positional) | parts(given)]))
            return self._library_function(function, replace(args, named={}))
        callables = given | {
            part for part in parts(given) if name not in known.RETURN_CONTAINERS and part.code
        }
        start = len(self.effects.changed)
        calls_back = known.may_call_back(function.name)
        returned = self._call_back(callables, given) if calls_back else set()
        if package in known.PLOTTING:
            return {Thing("plot")}
        if name in known.RETURN_SCALARS:
            return set()
        if function.name in ("builtins.max", "builtins.min") and len(args.positional) == 1:
            return parts(args.positional[0]) | args.named.get("default", set()) | args.loose
        if name in known.RETURN_ITERATORS or package == "itertools":
            items = {ANY: given | parts(given) | returned}
            return {Thing("iterator", items, pending=set(self.effects.changed[start:]))}
        if name in known.RETURN_CONTAINERS:
            shared = parts(given) if package == "builtins" else contents(given)
            make = holding if name == "copy" else collection
            return make(shared | merged(args.named.values()) | returned, "data")
        if package in known.NUMERIC and name not in known.RETURN_VIEWS:
            return holding({thing for thing in callables if thing.code and calls_back}, "data")
        if name in ("range", "abs", "sum", "any", "all", "deepcopy"):
            return holding({thing for thing in reachable(given) if thing.code}, "data")
        data = {thing for thing in parts(given) if thing.kind != "library"}
        return data | holding(given | returned, "data")

    def _higher_order(self, function: Thing, args: Arguments) -> Things | None:
        """Follow the usual ways to pass functions about, where a guess would taint every call."""
        first, *rest = args.positional or [set()]
        only_functions = bool(first) and all(thing.kind == "function" for thing in first)
        match function.name:
            case _ if args.loose:
                return None
            case "dataclasses.dataclass" | "functools.total_ordering" | "functools.wraps()":
                return first or {function}
            case "collections.namedtuple" | "typing.NamedTuple":
                return {Thing("class")}
            case "functools.wraps":
                return {self.effects.library("functools.wraps()")}
            case "functools.cache" | "functools.lru_cache" if only_functions or not first:
                return {replace(f, parts=f.parts | {CACHE: set()}) for f in first} or {function}
            case "functools.partial" if only_functions:
                return {replace(f, parts=f.parts | args.named, bound=f.bound + rest) for f in first}
            case "builtins.map":
                start = len(self.effects.changed)
                items = {ANY: self.call(first, Arguments([parts(things) for things in rest]))}
                pending = set(self.effects.changed[start:])
                return {Thing("iterator", items, bound=[args.all], pending=pending)}
        return None

    def _library_method(self, owner: Thing, name: str, args: Arguments) -> Things:
        self._side_effects(
            name if name in ("shuffle", "readinto", *known.TOUCH_FILES) else "", args
        )
        if name in known.RETURN_NEW_DATA:
            return {Thing()}
        if name in known.RETURN_CONTAINERS:
            return (holding if name == "copy" else collection)(contents({owner}), "data")
        if name in known.RETURN_VIEWS:
            return parts({owner} | args.all) | args.all
        given = args.all
        returned = set() if owner.kind == "plot" else self._call_back(given, given | {owner})
        self.effects.change({owner}, given | parts(given) if name != "append" else given)
        return parts({owner}) | holding(returned, "data")

    def _side_effects(self, name: str, args: Arguments) -> None:
        if name in known.TOUCH_FILES:
            self.effects.touch_files()
        if name in known.CHANGE_ARGUMENTS:
            target = args.positional[0] if args.positional else args.all
            self.effects.change(target, args.all - target)
        self.effects.change(args.named.get("out", set()))

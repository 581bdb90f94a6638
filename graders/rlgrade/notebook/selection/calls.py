"""What a call may read, change and return."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rlgrade.notebook.selection import libraries as known
from rlgrade.notebook.selection import pytorch
from rlgrade.notebook.selection.heap import (
    ANY,
    CALLABLE,
    CLASS,
    CODE,
    FUNCTION,
    NOTHING,
    Heap,
    Link,
    Thing,
    Things,
)

FOREIGN = "<foreign>"  # the site of all calls of code that is not in the notebook
RESUMED = "<resumed>"


@dataclass
class Arguments:
    site: object  # the place of the call, by which its result is known
    positional: list[Things] = field(default_factory=list)
    named: dict[str, Things] = field(default_factory=dict)
    loose: Things = NOTHING  # may arrive in any parameter
    key: str = ANY  # the first argument that is a string
    discarded: bool = False  # nothing takes the result, so the call is made for its effect

    def __post_init__(self) -> None:
        self.all = NOTHING.union(self.loose, *self.positional, *self.named.values())


@dataclass
class Calls:
    heap: Heap
    enter: Callable[[Thing, Arguments], Things]  # runs one of the notebook's functions
    seeded: bool = False
    instances: set[Thing] = field(default_factory=set)  # of the notebook's own classes

    @property
    def uses_torch(self) -> bool:
        return "torch" in self.heap.packages

    def has_own(self, thing: Thing, name: str) -> bool:
        return thing in self.instances and has_attribute(thing, name)

    def attribute(self, owners: Things, name: str) -> Things:
        if name in known.NAMESPACES:
            return {self.heap.namespace}
        if name == "grad":
            self.heap.get({self.heap.gradients})
        found = set(owners if name == "__dict__" else self.heap.get(owners, name))
        for owner in owners:
            if owner.kind == "library":
                found.add(self.heap.outside(f"{owner.name}.{name}"))
            elif owner.kind in ("instance", "class"):
                classes = {thing for thing in _lineage(owner) if thing.kind == "class"}
                for member in self.heap.get(classes, name):
                    found |= self._member(owner, name, member)
            elif name in known.CHANGE or name in known.BY_CHANCE:
                found.add(self._bound(owner, name, NOTHING))
        return found

    def _member(self, owner: Thing, name: str, member: Thing) -> Things:
        if getattr(member.code, "decorator_list", None):  # it may be a property, or static
            wrapper = self.heap.new((owner, member), "unknown", {owner, member})
            return self.enter(member, Arguments(member, loose={owner})) | {wrapper}
        is_method = member.kind == "function" and owner.kind == "instance"
        return {self._bound(owner, name, {member}) if is_method else member}

    def _bound(self, owner: Thing, name: str, functions: Things) -> Thing:
        method = self.heap.new((owner, name), "method")
        self.heap.put(method, FUNCTION, functions)
        method.name, method.outer = name, owner
        return method

    def members(self, things: Things, wanted: Callable[[str], bool] = bool) -> Things:
        """Return the attributes that the notebook's own classes give to these things."""
        instances = things & self.instances
        names = {name for thing in instances for cls in _lineage(thing) for name in cls.parts}
        names -= {CLASS, ANY, "__init__", "__post_init__"}
        return NOTHING.union(*(self.attribute(instances, name) for name in names if wanted(name)))

    def operate(self, things: Things, site: object, given: Things = NOTHING) -> Things:
        """Indexing, looping and arithmetic may call any of an instance's special methods."""
        if self.instances.isdisjoint(things):
            return NOTHING
        special = self.members(things, lambda name: name[:2] == "__" and name != "__call__")
        if not special or not self.heap.once((site, frozenset(special))):
            return NOTHING
        return self.call(special, Arguments(site, loose=given))

    def _note(self, name: str) -> None:
        """Some functions and methods do the same whoever owns them."""
        self.heap.effects.acts |= name in known.BY_CHANCE
        if name in known.USE_FILES:
            self.heap.get({self.heap.files})
            self.heap.change({self.heap.files}, Link.MAY_CHANGE)

    def draw(self, *, seeds: bool) -> None:
        """Until the notebook `seeds` the global generators, each statement draws apart."""
        self.seeded |= seeds
        if self.seeded:
            self.heap.get({self.heap.chance})
            self.heap.change({self.heap.chance}, Link.DRAWS)

    def method(self, owners: Things, name: str, args: Arguments) -> Things:
        if self.heap.lasting.get("torch") not in owners:  # whose files are known apart
            self._note(name)
        if not owners:  # an argument of a graded function, which may call what it is handed
            return {self.heap.new(args.site, "unknown", args.all), *self._call_back(args.all, args)}
        named = {owner for owner in owners if owner.kind == "library" or has_attribute(owner, name)}
        result = self.call(self.attribute(named, name), args) if named else NOTHING
        if name == "__init__":  # a library's base class may keep the arguments under any name
            heirs = (t for t in owners if any(base.kind == "library" for base in _lineage(t)))
            self.heap.change(heirs, stored=args.all)
        elif others := owners - named:
            result |= self._library_method(others, name, args)
        return result

    def call(self, callees: Things, args: Arguments) -> Things:
        result: set[Thing] = set()
        for callee in callees:
            match callee.kind:
                case "library":
                    result |= self._library_function(callee.name, args)
                case "function":
                    result |= self.enter(callee, args)
                case "method" if callee.outer and FUNCTION in callee.parts:
                    bound = replace(args, positional=[{callee.outer}, *args.positional])
                    result |= self.call(callee.parts[FUNCTION], bound)
                case "method" if callee.outer:
                    result |= self._library_method({callee.outer}, callee.name, args)
                case "class":
                    result.add(self._instantiate(callee, args))
                case "instance" if self.heap.once((callee, args.site)):
                    result |= self.method({callee}, "__call__", args)
                case "unknown" if pytorch.LAYER in callee.parts:
                    result |= self._library_method({callee}, "__call__", args)
                case "unknown" if _is_wrapper(callee):
                    result |= self._call_back(self.heap.get({callee}) | args.all, args)
        unknown = {t for t in callees if t.kind == "unknown" and pytorch.LAYER not in t.parts}
        if unknown := {thing for thing in unknown if not _is_wrapper(thing)}:
            result |= self.foreign(unknown, args)
        return result

    def _instantiate(self, cls: Thing, args: Arguments) -> Thing:
        self.instances.add(instance := self.heap.new((args.site, cls), "instance"))
        self.heap.put(instance, CLASS, {cls})
        if not has_attribute(cls, "__init__"):
            self.heap.put(instance, ANY, args.all)
        for name in ("__init__", "__post_init__"):
            self.call({t for t in self.attribute({instance}, name) if t.name == name}, args)
        return instance

    def _call_back(self, given: Things, args: Arguments) -> Things:
        """Code that a library is given may be called with anything else that it is given."""
        functions = {thing for thing in given if thing.kind in CALLABLE}
        if not functions or not self.heap.once((args.site, frozenset(given))):
            return NOTHING
        return self.call(functions, Arguments(args.site, loose=self.heap.within(given - functions)))

    def foreign(self, owners: Things, args: Arguments) -> Things:
        """Call code that is not in the notebook, and may do anything with what it can reach.

        One statement's results count as one object. Else a network's tensors take seconds to read.
        """
        heap, code = self.heap, {thing for thing in args.all | owners if thing.kind in CODE}
        heap.effects.busy, data = True, (args.all | owners) - code
        heap.change(owners, Link.MAY_CHANGE, stored=args.all - code)
        heap.get({heap.files}, "by code")
        if heap.packages - known.INSTALLED - known.HARMLESS:
            heap.get({heap.files}, pytorch.CHECKPOINT)
        if any(owner.name for owner in owners):  # a module that we know nothing of
            heap.change({heap.files}, Link.MAY_CHANGE, "by code")
            self.draw(seeds=True)
        result, lent = heap.new(FOREIGN, "unknown", data), heap.new(FOREIGN, "container", args.all)
        heap.change((owners - code) | {result}, Link.MAY_CHANGE, FUNCTION, code)
        result.resume = partial(self._resume, lent.parts.get(ANY, NOTHING))
        heap.start(result, partial(self._use_freely, result))
        return data | {result}

    def _resume(self, lent: Things) -> None:
        """A result may be a generator. What all such hold is read together, as it is much alike."""
        pool = self.heap.new(RESUMED, "container", lent)
        self.heap.start(pool, partial(self.heap.may_change, {pool}))

    def _use_freely(self, result: Thing) -> None:
        """Change all that the result holds, and call each function and method in it."""
        self.heap.may_change({result})
        inside = self.heap.within({result})
        found = inside | self.members(inside) | self.heap.get(inside, FUNCTION)
        code = {thing for thing in found if thing.kind in CALLABLE}
        self.heap.put(result, ANY, self.call(code, Arguments(FOREIGN)))

    def _library_function(self, dotted: str, args: Arguments) -> Things:
        heap, package, name = self.heap, dotted.partition(".")[0], dotted.rpartition(".")[2]
        if name == "globals" or (name in ("vars", "locals") and not args.positional):
            return {heap.namespace}
        if name in ("namedtuple", "NamedTuple"):
            return {heap.new(args.site, "class")}
        if package == "torch":
            self._note("" if dotted in pytorch.CHECKPOINTING else name)
            found = pytorch.function(self, dotted, args)
            return self.foreign(NOTHING, args) if found is None else found
        if package not in known.HARMLESS:
            self._note("open" if package in known.INSTALLED else name)
            self.draw(seeds=package not in known.INSTALLED)
            return self.foreign(NOTHING, args)
        if name in known.CHANGE_SETTINGS or (package in ("sys", "os") and name in known.CHANGE):
            heap.change({heap.settings, heap.files})
        if package in ("gymnasium", "gym") and name == "register":
            heap.put(heap.settings, "worlds", args.all)
        if package in ("gymnasium", "gym") and name == "make":
            made = self.call(heap.get({heap.settings}, "worlds"), replace(args, positional=[]))
            return made | self._result(name, args.all, args)
        self._note(name)
        if name in known.BY_CHANCE:
            self.draw(seeds=name in known.SEED)
        if package in known.PLOTTING:
            heap.effects.busy, name = True, "array"
        elif package in ("numpy", "pylab", "scipy"):
            if args.discarded or args.named.keys() & known.OVERWRITE:
                heap.change((t for t in args.all if t.kind not in CODE), Link.MAY_CHANGE)
            if isinstance(ufunc := vars(np).get(name), np.ufunc):
                outputs = NOTHING.union(args.named.get("out", ()), *args.positional[ufunc.nin :])
                name, args = "array", replace(args, named={"out": outputs})
            elif name in known.NUMPY_COPIES and dotted.count(".") == 1:
                name = "array"
        if name in known.CHANGE or name in known.TAKE_A_PART:
            first, *rest = args.positional or [args.all]
            return self._library_method(first, name, replace(args, positional=rest))
        return self._result("iter" if package == "itertools" else name, args.all, args)

    def _library_method(self, owners: Things, name: str, args: Arguments) -> Things:
        if (made := pytorch.method(self, owners, name, args)) is not None:
            return made
        heap, given = self.heap, args.all
        key = args.key if name in known.TAKE_A_PART else ANY
        if name in ("setattr", "delattr"):
            key = "?*" if args.key == ANY else args.key  # as a pattern, any name
        if name in known.MOVE and owners & self.instances:  # a wrapper, whose hooks it calls
            self.foreign(owners & self.instances, args)
        if name in known.BY_CHANCE:
            heap.get(owners, name)
            heap.change(owners, Link.MOVES if name in known.MOVE else Link.DRAWS)
            if name == "shuffle":
                heap.change(given)
            return self._result(name, given, args)
        if name in known.CHANGE:
            items = heap.get(given) if name in ("extend", "update") else NOTHING
            heap.change(owners, Link.CHANGES, key, given | items)
            if name == "sort":
                self._call_back(given | heap.get(owners), args)
        if name in known.TAKE_A_PART:
            found = self.attribute(owners, key) if key != ANY else self.members(owners)
            return found | given | heap.get(owners, key) | self.operate(owners, args.site)
        if name in known.CHANGE:
            return NOTHING
        if name not in known.READ_ONLY and any(owner.kind != "array" for owner in owners):
            return self.foreign(owners, args)
        if name not in known.READ_ONLY or "inplace" in args.named:
            heap.change(owners, Link.MAY_CHANGE)
        elif args.discarded and name in known.MAKE_ARRAYS:
            heap.change(given, Link.MAY_CHANGE)  # such as an output that is passed by position
        if name not in known.READ_ONLY:  # a plot counts as an array, and has such methods
            return self._result("array", given | owners, args) | owners
        return self._result("array" if name in known.NUMPY_COPIES else name, given | owners, args)

    def _result(self, name: str, given: Things, args: Arguments) -> Things:
        """Return what a library makes of its arguments. By default it may be any part of them."""
        heap, site, out = self.heap, args.site, args.named.get("out", NOTHING)
        heap.change(out)
        if name in known.WRAP:
            return {heap.new(site, "unknown", given)}
        inside, operated = heap.within(given), self.operate(given, site)
        if name in known.LOOK_AT:
            return NOTHING
        if name not in known.COLLECT or name == "map" or "key" in args.named:
            operated |= self._call_back(given, args)
        holds_objects = args.key == "object" or heap.lasting.get("builtins.object") in given
        if name in known.MAKE_ARRAYS and "copy" not in args.named and not holds_objects:
            return {heap.new(site, "array"), *out}
        items = heap.get(given) | operated
        if name in ("copy", "deepcopy"):
            shared = {t for t in inside if t.code} if name == "deepcopy" else items
            return {heap.new(site, "unknown", shared - {t for t in given if t.kind == "array"})}
        if name in ("zip", "enumerate", "items"):
            places = args.positional or [given - args.loose]
            items = {row := heap.new((site, name), "container", heap.get(args.loose))}
            for place, things in enumerate(places, start=0 if name == "zip" else 1):
                heap.put(row, str(place), heap.get(things) | self.operate(things, site))
        if name in known.COLLECT:
            values = heap.get(items) if name == "dict" else NOTHING
            made = heap.new(site, "container", NOTHING.union(items, values, *args.named.values()))
            if name in known.ITERATE:
                made.resume = partial(self._result, name, given, args)
            return {made}
        parts = {thing for thing in given | items if thing.kind != "library"}
        return parts if name in ("max", "min") else {heap.new(site, "unknown", given), *parts}


def has_attribute(owner: Thing, name: str) -> bool:
    """Whether the notebook has given it one. A dictionary's keys are not its attributes."""
    if CLASS in owner.parts:
        return any(name in cls.parts for cls in _lineage(owner))
    return owner.kind != "container" and name in owner.parts


def _is_wrapper(thing: Thing) -> bool:
    """Whether a library holds some of the notebook's code in it, as `partial` does."""
    return not thing.resume and any(part.kind in CALLABLE for part in thing.parts.get(ANY, ()))


def _lineage(thing: Thing) -> Things:
    found, new = {thing}, {thing}
    while new := {base for item in new for base in item.parts.get(CLASS, ())} - found:
        found |= new
    return found

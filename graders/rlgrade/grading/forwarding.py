"""Stand-ins that run in the solution's own kernel, so that no student's ever holds their code."""

import ast
import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import Notebook
from rlgrade.runtime.inside.messages import Override, Relayed
from rlgrade.runtime.kernel.kernel import Lost
from rlgrade.runtime.kernel.session import Session

ENDS = "from rlgrade.runtime.inside.forwarding.ends import"
KEPT_DECORATORS = ("property", "staticmethod")
CLASS = re.compile(rb"(?m)^class +(\w+)")
PRIVATE = re.compile(r"\._(?!_\w+__$)")
# What one question may forward, in messages and in bytes: some seconds' worth of each.
MAX_MESSAGES, MAX_BYTES = 25_000, 100 << 20
TOO_SLOW = "it is called too often to be forwarded in time"


class Stubs:
    """What a student's kernel gets in place of the solution: only names that the handout shows."""

    def __init__(
        self, solved: Notebook, handout: Notebook, files: dict[str, bytes], asked: Iterable[str]
    ) -> None:
        self.solved, self.handout, self.files = solved, handout, files
        self.asked = set(map(root, asked))  # students write these, even if it has no stub for them

    @cached_property
    def classes(self) -> list[str]:
        found = self.handout.script.classes | (self.asked & self.solved.script.classes)
        for path, data in self.files.items():
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            if path.endswith(".py"):
                found |= {f"{module}:{name.decode()}" for name in CLASS.findall(data)}
        return sorted(found)

    def reads(self, name: str) -> list[str]:
        """Return the given names that its calls may read."""
        graph, handout = self.solved.graph(), self.handout
        names = graph.uses(root(name))[1].names
        return sorted(n for n in names if handout.binders(n) and n not in handout.script.classes)

    def members(self, name: str) -> list[str]:
        """A class is stood in for by its methods. Private ones are called only by the others."""
        if name not in self.solved.script.classes:
            return [name]
        methods = (f"{name}.{method}" for method in self.solved.methods(name))
        return [m for m in methods if not PRIVATE.search(m) or self.handout.definitions(m)]

    def overrides(self, name: str, notebook: Notebook) -> list[Override]:
        owner = root(name)
        if owner in self.solved.script.classes and not notebook.may_define(owner):
            body = "".join(
                f"{m.partition('.')[2]!r}: {self._stub(m)}, " for m in self.members(owner)
            )
            whole = f"type({owner!r}, (), {{{body}'__module__': '__main__'}})"
            return [Override(owner, whole, f"{ENDS} forwarded")]
        return [Override(m, self._stub(m), f"{ENDS} forwarded") for m in self.members(name)]

    def _stub(self, name: str) -> str:
        stub = f"forwarded(nb, {name!r}, {self.reads(name)}, {self.classes})"
        code = self.solved.code(name)
        decorators = set(map(ast.unparse, getattr(code and code.node, "decorator_list", [])))
        if "classmethod" in decorators:
            return f"staticmethod({stub})"
        return next((f"{kind}({stub})" for kind in KEPT_DECORATORS if kind in decorators), stub)


class Relay:
    """Passes a student's calls to the solution's kernel, without looking into them."""

    def __init__(self, stubs: Stubs, open_session: Callable[[], Session]) -> None:
        self.stubs, self._open = stubs, open_session
        self.names: list[str] = []  # that have a stand-in at present
        self.trouble = ""  # why a failure may be the stand-in's doing
        self.was_used = False
        self._session: Session | None = None
        self._is_ready = False
        self._share = 0.0  # of what the question may forward

    @property
    def spent(self) -> float:
        return self._share

    def start_question(self) -> None:
        self.trouble, self.was_used, self._share = "", False, 0.0

    def hindrance(self, codes: set[str]) -> str:
        """Return why a failure with these findings may not be the student's."""
        was_stopped = self.was_used and not codes.isdisjoint({"timeout", "crash"})
        return self.trouble or (TOO_SLOW if was_stopped else "")

    def __call__(self, message: Relayed) -> Relayed:
        self.was_used = True
        if self._share > 1:
            raise Lost(TOO_SLOW, timeout=True)
        try:
            reply = self._ready().exchange(message)
        except Lost as loss:
            self.trouble = self.trouble or f"it was stopped: {loss.fault.text}"
            raise
        if message.trouble:  # a student's own words go no further
            self.trouble = self.trouble or "what it was given could not be copied"
        self.trouble = self.trouble or reply.trouble
        self._share += 1 / MAX_MESSAGES + (len(message.data) + len(reply.data)) / MAX_BYTES
        return Relayed(reply.data)

    def _ready(self) -> Session:
        session = self._session = self._session or self._open()
        if not self._is_ready:
            names = {member for name in self.names for member in self.stubs.members(name)}
            offered = {name: self.stubs.reads(name) for name in sorted(names)}
            names |= {name for name in self.stubs.classes if ":" not in name}  # of arguments
            session.expect(session.needs(names).statements)
            request = f"offer(nb, {self.stubs.classes}, {offered})"
            scope = partial(session.scope, names)
            if fault := session.evaluate(scope, session.seed, f"{ENDS} offer", [request])[1]:
                raise Lost(fault.text)
            self._is_ready = True
        return session

    def reset(self) -> None:
        """The student's kernel has gone, and with it all that the solution's held of it."""
        self._is_ready = False
        session, self._session = self._session, None
        if session:
            session.close()

"""How the rest of the master uses one question, and what it tells students."""

import ast
import re
from functools import cached_property

from rlgrade.authoring.drafting.comparison.code import Code, last_name, mentioned
from rlgrade.authoring.drafting.witness import Solution, Witnessed
from rlgrade.notebook.members import FUNCTIONS, root
from rlgrade.notebook.statements import Statement


class Study(Code):
    def __init__(self, solution: Solution, seen: Witnessed) -> None:
        super().__init__(solution, seen)
        self.lines, self.handout = solution.master.solution_lines, solution.master.blank

    @property
    def backpropagates(self) -> bool:
        """Whether anything in the notebook may follow a result back to the weights."""
        return any(getattr(node, "attr", "") in ("backward", "autograd") for node in self.nodes)

    def tells(self, pattern: str) -> bool:
        """Whether its name, a docstring, or a paragraph that names it says so."""
        functions = (code.node for code in self.own.values())
        texts = [ast.get_docstring(node) or "" for node in functions if isinstance(node, FUNCTIONS)]
        prose = (cell.source for cell in self.notebook.cells if cell.kind != "code")
        named = re.compile(rf"`(\w+\.)?{self.name.rpartition('.')[2]}\b")
        texts += [part for text in prose for part in text.split("\n\n") if named.search(part)]
        return any(re.search(pattern, text, re.IGNORECASE) for text in (self.name, *texts))

    def solution_lines(self, code: Statement) -> set[int]:
        cell = self.notebook.cell_of(code)
        return self.lines[cell - 1] if cell else set()

    @cached_property
    def read_attributes(self) -> set[str]:
        """Those that some code reads. What is only ever written is nobody's concern."""
        lineage, found = self._lineage(root(self.name)), set[str]()
        is_method = "." in self.name
        for tree in self.trees:
            classes = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
            strangers = [node for node in classes if is_method and node.name not in lineage]
            apart = {part for node in strangers for part in ast.walk(node)}
            written = set[ast.AST]()
            for node in ast.walk(tree):
                if isinstance(node, ast.Subscript) and (
                    isinstance(node.ctx, ast.Store) or node in written
                ):
                    written.add(node.value)
                if not isinstance(node, ast.Attribute) or not isinstance(node.ctx, ast.Load):
                    continue
                # A sibling class may read an attribute of its own that has the same name.
                is_theirs = node in apart and last_name(node.value) == "self"
                if node not in written and not (is_theirs and node.attr in self.own_words):
                    found.add(node.attr)
        return found

    @cached_property
    def uses_of_result(self) -> set[bool]:
        """For each call of it in the notebook's text, whether it uses the result."""
        name = self.name.rpartition(".")[2]
        dropped = {node.value for node in self.nodes if isinstance(node, ast.Expr)}
        calls = (node for node in self.nodes if isinstance(node, ast.Call))
        return {call not in dropped for call in calls if last_name(call.func) == name}

    @cached_property
    def changes_arguments(self) -> bool:
        """Whether it is called once, before a loop that goes on with its result and its table."""
        functions = (node for node in self.nodes if isinstance(node, ast.FunctionDef))
        for body in [self.trees, *(list[ast.AST](function.body) for function in functions)]:
            loops = [mentioned(node) for node in body if isinstance(node, ast.For | ast.While)]
            for statement in body:
                match statement:
                    case ast.Assign([made], ast.Call(args=[table, *_]) as call):
                        pair = {last_name(made), last_name(table)}
                        goes_on = any(pair <= names and self.name not in names for names in loops)
                        if last_name(call) == self.name and goes_on:
                            return True
        return False

    @property
    def is_shown(self) -> bool:
        """Whether a call of it is a statement of its own at the top level."""
        values = (tree.value for tree in self.trees if isinstance(tree, ast.Expr))
        return self.name.rpartition(".")[2] in map(last_name, values)

    def options(self, name: str) -> list[str]:
        """Return the words that it compares this argument with, as far as students are told."""
        found = set[str]()
        for node in (part for code in self.own.values() for part in ast.walk(code.node)):
            match node:
                case ast.Compare(ast.Name(id=left), [ast.Eq()], [ast.Constant(value=str(word))]):
                    found |= {word} if left == name else set()
        handout = "\n".join(cell.source for cell in self.handout)
        return sorted(
            word for word in found if re.search(rf"""['"`]{re.escape(word)}['"`]""", handout)
        )

    def derived_from(self, names: set[str]) -> set[str]:
        """Return these globals, and those that top-level assignments work out from them."""
        found = set(names)
        for tree in self.trees if names else ():
            if isinstance(tree, ast.Assign | ast.AnnAssign) and tree.value:
                called = [self.functions[n].node for n in mentioned(tree.value) & {*self.functions}]
                if any(mentioned(node) & found for node in (tree.value, *called)):
                    found |= mentioned(tree) - mentioned(tree.value)
        return found

    def is_constant(self, name: str) -> bool:
        """Whether given lines set this global, and to nothing but a typed number."""
        statements = [self.notebook.statements[index] for index in self.notebook.binders(name)]
        return bool(statements) and all(
            isinstance(item.node, ast.Assign | ast.AnnAssign)
            and item.node.lineno not in self.solution_lines(item)
            and mentioned(item.node.value or item.node) <= {"int", "float"}
            for item in statements
        )

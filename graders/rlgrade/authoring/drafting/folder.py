"""Read a solved folder of Python files."""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from rlgrade.authoring.drafting.cleaning import withhold
from rlgrade.authoring.drafting.given import Carrier, read_given
from rlgrade.authoring.drafting.homework import Homework
from rlgrade.authoring.drafting.sheet import Sheet
from rlgrade.authoring.drafting.sources import ask, without_answers
from rlgrade.errors import UsageError
from rlgrade.notebook import limits
from rlgrade.notebook.folder.imports import INIT, Modules, imports_in, parsed
from rlgrade.notebook.folder.layout import TESTS, text_of
from rlgrade.notebook.intake.choice import listed as some_of
from rlgrade.notebook.intake.files import in_folder
from rlgrade.submission import Cell

MAX_SCRIPTS = 12
# Students should have these, even if no code names them.
WORTH_HAVING = re.compile(r"(?i)(readme|requirements|licen[cs]e)[^/]*$|\.(toml|cfg|ya?ml)$")
NEEDS_ARGUMENTS = re.compile(r"""required *= *True|add_argument\(\s*["']\w|sys\.argv\[[1-9]\]""")
COMMAND = re.compile(r"\bpython[\d.]* +(?:-u +)?([^`#|>&;\n]+)")
PLACEHOLDER = re.compile(r"[{<$]|\[-|\.\.\.")
SOLVED = re.compile(r"(?i)(?<![a-z])(solutions?|solved)[/_-]|[_-](solutions?|solved)(?=\.py$)")


def from_folder(path: Path, listed: str | None, runs: Sequence[str] = ()) -> Homework:
    """One script stands for itself and what it needs."""
    homework = Homework(path.resolve().stem, [])
    base, paths = _files(path.resolve(), homework)
    texts = _texts(paths, homework)
    code = [name for name in texts if name.endswith(".py") and not TESTS.search(name)]
    homework.sheets = [Sheet(Cell("code", texts[name], file=name), name) for name in code]
    try:
        ask(homework, listed)
    except UsageError as error:
        notebooks = some_of(str(paths[name]) for name in texts if name.endswith(".ipynb"))
        hint = f" If the answers are in a notebook, give that: {notebooks}." if notebooks else ""
        raise UsageError(f"{error}{hint}") from None
    modules = {asked.file for asked in homework.asked}
    modules |= {s.cell.file for s in homework.sheets if any(line.is_hidden for line in s.lines)}
    homework.sheets = [sheet for sheet in homework.sheets if sheet.cell.file in modules]
    carrier = Carrier(homework, base)
    for name, text in texts.items():
        carrier.follow(text, paths[name].parent, base)
    rest = {n: p for n, p in paths.items() if n in texts or WORTH_HAVING.search(n)} | carrier.found
    left_out = modules | carrier.written
    read_given(homework, {name: path for name, path in rest.items() if name not in left_out})
    carried = {n: text_of(data, n) for n, data in homework.given.items() if n.endswith(".py")}
    links = Modules(carried | texts)
    imported = {other for name in texts if name in homework.given for other in links.needs(name)}
    withhold(homework, links.reached(modules, packages=True), imported)
    homework.scripts = _scripts(homework, texts)
    for name in [n for n in homework.given if n.endswith(".ipynb") and n not in homework.scripts]:
        del homework.given[name]
    homework.commands = _commands(homework, texts, paths, runs)
    return without_answers(homework)


def _files(path: Path, homework: Homework) -> tuple[Path, dict[str, Path]]:
    """A package keeps its own name, if its modules import each other through it."""
    files = (
        [Path(str(f.source)) for f in in_folder(path) if not f.fault] if path.is_dir() else [path]
    )
    if len(files) > limits.FILES:
        raise UsageError(f"it holds over {limits.FILES:,} files. Give only the homework's folder.")
    base = path if path.is_dir() else path.parent
    by_name = rf"(from|import)\s+{re.escape(base.name)}\b"
    own = [re.compile(rf"(?m)^\s*({form})".encode()) for form in (by_name, rf"from\s+\.|{by_name}")]
    modules = (file for file in files if file.suffix == ".py")
    is_package = any(own[file.parent == base].search(file.read_bytes()) for file in modules)
    is_shadowed = (base / base.name).exists() or (base / f"{base.name}.py").exists()
    is_meant = not is_shadowed or _resolved(files, base.parent) > _resolved(files, base)
    if base.name.isidentifier() and is_package and is_meant:
        homework.package, base = f"{base.name}/", base.parent
    return base, {file.relative_to(base).as_posix(): file for file in files}


def _resolved(files: list[Path], base: Path) -> int:
    """Count the names whose imports would work if Python were started in this folder."""
    code = {file.relative_to(base).as_posix(): file for file in files if file.suffix == ".py"}
    modules = Modules({name: text_of(file.read_bytes(), name) for name, file in code.items()})
    wanted = (
        (modules.at((node.module or "").replace(".", "/")), alias.name)
        for text in modules.sources.values()
        for node, _ in imports_in(parsed(text))
        if isinstance(node, ast.ImportFrom) and not node.level
        for alias in node.names
    )
    return sum(name in modules.sources.get(path, "") for path, name in wanted)


def _texts(paths: dict[str, Path], homework: Homework) -> dict[str, str]:
    """A file such as agent_solution.py takes the place of its twin, agent.py."""
    texts = {
        n: text_of(p.read_bytes(), n) for n, p in paths.items() if n.endswith((".py", ".ipynb"))
    }
    for name in list(texts):
        twin = homework.package + SOLVED.sub("", name.removeprefix(homework.package))
        if twin != name and twin in texts:
            texts[twin], paths[twin] = texts.pop(name), paths.pop(name)
            homework.notes.append(f"{name} is taken as the solved {twin}.")
    return texts


def _scripts(homework: Homework, texts: dict[str, str]) -> list[str]:
    """Return the files that use the modules and that no other such file imports, tests first."""
    own = set(homework.modules)
    modules = Modules({n: text for n, text in texts.items() if n in own or n in homework.given})
    users = [n for n in modules.sources if n not in own and own & {*modules.reached([n])}]
    imported = {other for name in [*users, *own] for other in modules.needs(name)}
    found = [name for name in users if name not in imported and not name.endswith(INIT)]
    found = sorted(found, key=lambda name: not TESTS.search(name))[:MAX_SCRIPTS]
    if tests := [name for name in homework.given if TESTS.search(name)]:
        homework.notes.append(f"Students get the tests: {some_of(tests)}.")
    if any(map(TESTS.search, found)):
        found[:0] = [name for name in modules.sources if name.endswith("conftest.py")]
    return list(dict.fromkeys(found))


def _commands(
    homework: Homework, texts: dict[str, str], paths: dict[str, Path], runs: Sequence[str]
) -> list[str]:
    """A script that needs arguments is run as the teacher says, or as the folder's notes show."""
    scripts = [*homework.modules, *homework.scripts]
    chosen = dict(_spelt_out(runs, scripts))
    if len(chosen) < len(runs):
        raise UsageError(f"each --run must start with another of these files: {some_of(scripts)}.")
    notes = (p.read_bytes() for n, p in paths.items() if n.endswith((".md", ".rst", ".sh")))
    text = "\n".join([*(data.decode(errors="replace") for data in notes), *texts.values()])
    lines = filterfalse(PLACEHOLDER.search, COMMAND.findall(re.sub(r"\\\r?\n", " ", text))[::-1])
    shown = dict(_spelt_out(lines, scripts))
    for script in (s for s in scripts if s not in chosen and NEEDS_ARGUMENTS.search(texts[s])):
        if script in shown:
            chosen[script] = shown[script]
            homework.notes.append(f"It was run as its notes show: {shown[script]}")
        elif words := _first_choices(texts[script]):
            chosen[script] = shlex.join([script, *words])
            homework.notes.append(f"It was run as {chosen[script]}. For another way, give --run.")
        else:
            example = shlex.quote(f"{script} ...")
            homework.notes.append(f"If {script} needs arguments, give them as --run {example}.")
    return list(chosen.values())


def _first_choices(script: str) -> list[str]:
    """Return the arguments that it requires, if it lists the choices for each of them."""
    words = []
    for node in ast.walk(parsed(script)):
        match node:
            case ast.Call(ast.Attribute(attr="add_argument"), [ast.Constant(str(flag)), *_]):
                options = {option.arg: option.value for option in node.keywords}
                is_flag = flag.startswith("-")
                is_marked = getattr(options.get("required"), "value", False)
                if is_marked or not (is_flag or "nargs" in options):
                    try:
                        words += [*[flag] * is_flag, str(ast.literal_eval(options["choices"])[0])]
                    except (LookupError, TypeError, ValueError):
                        return []
    return words


def _spelt_out(commands: Iterable[str], scripts: list[str]) -> Iterator[tuple[str, str]]:
    for command in commands:
        with suppress(ValueError):
            first, *rest = shlex.split(re.sub(r"^(python[\d.]* +)?(-m +)?", "", command.strip()))
            name = (
                first.removeprefix("./")
                if first.endswith(".py")
                else first.replace(".", "/") + ".py"
            )
            for script in (
                s for s in scripts if f"/{s}".endswith(f"/{name}") or name.endswith(f"/{s}")
            ):
                yield from [(script, shlex.join([script, *rest]))] * bool(rest)

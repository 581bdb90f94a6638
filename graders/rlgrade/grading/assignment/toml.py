"""Read a TOML file as typed data, or say which line is wrong and how to mend it."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec

from rlgrade.errors import UsageError

T = TypeVar("T")
Keys = tuple[str, ...]
SYNTAX = {
    "Invalid value": "Put text in quotes, and write true, false and 1.5 like this",
    "Expected newline": "Write one setting to a line, with text, times and percentages in quotes",
    "overwrite|twice|Duplicate": "Give each name once",
    "inline table": "Keep { ... } on one line, with commas between its entries",
    "Unescaped|escape|hex": "Put text that has a backslash between ''' and '''",
    "Illegal character|Unterminated|Expected \"'": "Close the quotes; several lines need '''",
}
KINDS = {
    "float": "a number",
    "int": "a whole number",
    "str": "text in quotes",
    "bool": "true or false",
    "array": 'a list, such as ["a", "b"]',
    "object": "a table, such as { key = value }",
}


def parse_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise UsageError(f"{path} has a value that is too deeply nested.") from None
    except ValueError as error:
        raise UsageError(f"{path}, {_syntax_problem(text, str(error))}") from None


def read_toml(path: Path, kind: type[T]) -> T:
    data = parse_toml(path)
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise mistake(path, *next(_problems(data, kind, ()), ((), f"{error}."))) from None


def mistake(path: Path, keys: Sequence[str], problem: str) -> UsageError:
    """Return an error that points to the line of a nested key."""
    text, at = path.read_text(encoding="utf-8-sig"), 0
    for key in keys:
        name = rf"""["']?{re.escape(key)}["']?"""
        pattern = re.compile(
            rf"(?m)^[ \t]*\[[^\n=]*?(?<![\w-]){name} *[\].]|(?<![\w-]){name} *[=.]"
        )
        found = [m for m in pattern.finditer(text, at) if not _commented(text, m.start())]
        headings = [match for match in found if match[0].lstrip().startswith("[")]
        at = next((match.start() for match in headings + found), at)
    return UsageError(f"{path}, line {text.count(chr(10), 0, at) + 1}: {problem}")


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    close = get_close_matches(word, known, 1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known)}."


def _syntax_problem(text: str, message: str) -> str:
    problem, lines = message.partition(" (at ")[0], text.split("\n")
    line = int(found[1]) if (found := re.search(r"\(at line (\d+)", message)) else len(lines)
    remedies = (remedy for key, remedy in SYNTAX.items() if re.search(key, problem))
    remedy = next(remedies, 'Write one `key = "value"` or one [heading] to a line')
    if re.search("[\xa0\u2018\u2019\u201c\u201d]", lines[line - 1]):
        remedy = "Type its curly quotes or non-breaking spaces again, as plain ones"
    return f"line {line}: {problem}. {remedy}."


def _commented(text: str, at: int) -> bool:
    return text[text.rfind("\n", 0, at) + 1 : at].lstrip().startswith("#")


def _problems(value: Any, kind: Any, keys: Keys) -> Iterator[tuple[Keys, str]]:
    """Msgspec's own messages leave out the keys of tables, so look for the fault part by part."""
    bare = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    if isinstance(value, dict) and hasattr(bare, "__struct_fields__"):
        yield from _field_problems(value, bare, keys)
    elif isinstance(value, dict) and get_origin(bare) is dict:
        for key, item in value.items():
            yield from _problems(key, get_args(bare)[0], (*keys, key))
            yield from _problems(item, get_args(bare)[1], (*keys, key))
    try:
        msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        yield keys, f"`{'.'.join(keys)}` should be {_wanted(str(error))}, not {value!r:.60}."


def _field_problems(table: dict[str, Any], kind: Any, keys: Keys) -> Iterator[tuple[Keys, str]]:
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    for key, item in table.items():
        if key in fields:
            yield from _problems(item, fields[key].type, (*keys, key))
        elif isinstance(item, dict) and "points" in item and keys[:-1] == ("questions",):
            yield keys, f'put the id of a method in quotes: "{keys[-1]}.{key}".'
        else:
            yield (*keys, key), f"there is no key `{key}` here. {suggestion(key, fields)}"
    for name in (name for name in fields if fields[name].required and name not in table):
        place = f"to `{keys[-1]}`" if keys else "above the first [heading]"
        yield keys, f"`{name}` is missing. Add `{name} = ...` {place}."


def _wanted(message: str) -> str:
    if "regex" in message:
        return "a plain name, of letters, digits and _"
    if "length" in message:
        return "filled in"
    found = re.match(r"Expected `(\w+)[^`]*`( [<>]=? [\d.]+)?", message)
    return f"{KINDS.get(found[1], found[1])}{found[2] or ''}" if found else "another value"

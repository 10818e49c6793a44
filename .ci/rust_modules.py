"""Finds what each module of a crate names, from its source as rustfmt writes it.

Comments, strings and `#[cfg(test)]` modules are left out. Macros are not expanded,
and the call of a method names nothing.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

Segments = tuple[str, ...]
Reader = Callable[[PurePath], str | None]

TOKEN = re.compile(
    r"""
      //[^\n]* | /\*
    | [bc]?r(?P<fence>\#*)".*?"(?P=fence) | [bc]?"(?:\\.|[^"\\])*"
    | b?'(?:\\.[^']*|[^'\\])' | '\w+
    | (?:r\#)?\w+(?:::(?:r\#)?\w+)*
    | :: | -> | => | \.\. | \S
    """,
    re.VERBOSE | re.DOTALL,
)
COMMENT_EDGE = re.compile(r"/\*|\*/")
PATH = re.compile(r"[^\W\d][\w:#]*")
DEFINERS = {"const", "enum", "fn", "static", "struct", "trait", "type"}


@dataclass(frozen=True)
class Mention:
    path: Segments
    line: int
    is_reexport: bool = False


@dataclass(eq=False)
class Module:
    path: Segments
    file: PurePath
    parent: "Module | None" = None
    children: dict[str, "Module"] = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)
    imports: dict[str, Segments] = field(default_factory=dict)
    globs: list[Segments] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)

    def owner(self) -> Segments:
        """An inline module, such as `sealed`, counts as a part of its file."""
        if self.parent and self.parent.file == self.file:
            return self.parent.owner()
        return self.path

    def walk(self) -> Iterator["Module"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def resolve(
    module: Module, path: Segments, seen: frozenset[tuple[Module, str]] = frozenset()
) -> Module | Segments:
    """The module that defines what a path names, or else its path outside the crate."""
    if not path:
        return module
    name, rest = path[0], path[1:]
    if name in ("crate", "super") and module.parent:
        return resolve(module.parent, path if name == "crate" else rest, seen)
    if name in ("crate", "self"):
        return resolve(module, rest, seen)
    if (module, name) in seen:
        return module if name in module.defined else path
    seen |= {(module, name)}
    # A function may have the name of its module.
    if name in module.children and (rest or name not in module.imports):
        return resolve(module.children[name], rest, seen)
    if name in module.imports:
        imported = module.imports[name]
        if imported[0] == name and name in module.children:
            return resolve(module.children[name], imported[1:], seen)
        return resolve(module, imported + rest, seen)
    if name in module.defined and not (rest and name.islower()):
        return module
    for glob in module.globs:
        found = resolve(module, glob + path, seen)
        if isinstance(found, Module):
            return found
    return path


def tokenize(source: str) -> Iterator[tuple[str, int]]:
    """Gives each token with its line. A path is one token."""
    position, line = 0, 1
    while match := TOKEN.search(source, position):
        line += source.count("\n", position, match.start())
        position = match.end()
        if match[0] == "/*":
            position = end_of_comment(source, position)
        elif not match[0].startswith("//"):
            yield match[0], line
        line += source.count("\n", match.start(), position)


def end_of_comment(source: str, start: int) -> int:
    depth = 1
    for edge in COMMENT_EDGE.finditer(source, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    return len(source)


class Parser:
    """Reads one file, and those of the modules that it declares."""

    def __init__(self, source: str, read: Reader) -> None:
        self.tokens, self.read, self.index = list(tokenize(source)), read, 0

    def peek(self, offset: int = 0) -> str:
        index = self.index + offset
        return self.tokens[index][0] if 0 <= index < len(self.tokens) else ""

    def take(self) -> str:
        self.index += 1
        return self.peek(-1)

    def line(self) -> int:
        return self.tokens[min(self.index, len(self.tokens)) - 1][1]

    def body(self, module: Module, folder: PurePath) -> None:
        """Reads to the end of the file, or of an inline module."""
        depth, item_start = 0, self.index
        while depth >= 0 and (token := self.take()):
            if token == "pub" and self.peek() == "(":
                while self.take() not in (")", ""):
                    pass
            elif token == "use" and self.peek() != "<":
                self.use_tree(module, (), "pub" in self.since(item_start))
            elif token == "mod" and self.peek(1) in ("{", ";"):
                self.child(module, folder, "".join(self.since(item_start)))
            elif token in DEFINERS or (token, self.peek(-2)) == ("!", "macro_rules"):
                if self.peek(1) != "fn" and self.peek() != "fn":
                    module.defined.add(self.peek())
            elif self.is_mention(token):
                module.mentions.append(Mention(tuple(token.split("::")), self.line()))
            depth += (token == "{") - (token == "}")
            if token in ("{", "}", ";", "mod"):
                item_start = self.index

    def since(self, start: int) -> list[str]:
        return [token for token, _ in self.tokens[start : self.index]]

    def is_mention(self, token: str) -> bool:
        before = self.peek(-2)
        if not PATH.fullmatch(token) or before == "." or before in ("fn", "struct"):
            return False
        if before == "::" and self.peek(-3) == ">":
            return False
        # A lone word in lower case is taken for a variable, unless it is called.
        return "::" in token or token[0].isupper() or self.peek() in ("(", "!", "::")

    def use_tree(self, module: Module, path: Segments, is_reexport: bool) -> None:
        while self.peek() == "::" or PATH.fullmatch(self.peek()):
            if self.peek() == "as":
                break
            path += tuple(part for part in self.take().split("::") if part)
        if self.peek() == "{":
            while self.take() in ("{", ","):
                if self.peek() != "}":
                    self.use_tree(module, path, is_reexport)
            return
        if not path:
            return
        if self.peek() == "*":
            self.take()
            module.globs.append(path)
        else:
            path = path[:-1] if path[-1] == "self" else path
            name = path[-1]
            if self.peek() == "as":
                _, name = self.take(), self.take()
            module.imports[name] = path
        module.mentions.append(Mention(path, self.line(), is_reexport))

    def child(self, parent: Module, folder: PurePath, attributes: str) -> None:
        name, is_inline = self.take(), self.take() == "{"
        child = Module((*parent.path, name), parent.file, parent)
        if is_inline:
            self.body(child, folder / name)
        if "#[cfg(test)]" in attributes:
            return
        parent.children[name] = child
        if is_inline:
            return
        if given := re.search(r'#\[path="(.*?)"\]', attributes):
            file = parent.file.parent / given[1]
            load(child, [file], file.parent, self.read)
        else:
            files = [folder / f"{name}.rs", folder / name / "mod.rs"]
            load(child, files, folder / name, self.read)


def load(module: Module, files: list[PurePath], folder: PurePath, read: Reader) -> None:
    for file in files:
        if (source := read(file)) is not None:
            module.file = file
            Parser(source, read).body(module, folder)
            return
    raise SystemExit(f"error: cannot find {' or '.join(map(str, files))}")


def read_crate(root_file: PurePath, read: Reader) -> Module:
    root = Module((), root_file)
    load(root, [root_file], root_file.parent, read)
    return root

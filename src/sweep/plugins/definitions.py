"""The statements of the user's own modules that a method uses, read from their source. Nothing is imported.

A worker imports those modules anew, so their text says what it gets, where the values that this process has would not.
"""

import __future__

import ast
import dis
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from types import CodeType

from sweep.plugins import sources
from sweep.plugins.revisions import Files, is_versioned, source_of

Dotted = tuple[str, ...]  # a name with its attributes: ("np", "random", "seed")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Code with one of these may use anything in its package.
_DYNAMIC = {"globals", "eval", "exec", "__import__", "import_module", "importlib.import_module", "sys.modules"}
_MUTATORS = {"add", "append", "extend", "insert", "register", "setdefault", "update"}
_LAZY_ANNOTATIONS = __future__.annotations.compiler_flag


def canonical(node: object) -> str:
    """A syntax tree without docstrings and positions. Unlike `ast.dump`, it is the same in every version of Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        return f"[{','.join(canonical(item) for item in node if not _says_nothing(item))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):  # some versions pad an f-string with empty texts
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    texts = (f"{name}={canonical(value)}" for name, value in fields.items() if value not in (None, []))
    return f"{type(node).__name__}({','.join(texts)})"


def _says_nothing(node: object) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def global_names(code: CodeType) -> set[str]:
    steps = (step for inner in codes_in(code) for step in dis.get_instructions(inner))
    return {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")}


def names_in(node: ast.AST) -> Iterator[Dotted]:
    if isinstance(node, ast.Name | ast.Attribute) and (name := _dotted(node)):
        yield name
    else:
        for child in ast.iter_child_nodes(node):
            yield from names_in(child)


def _dotted(node: ast.AST) -> Dotted:
    """Empty for any other expression."""
    if isinstance(node, ast.Attribute):
        return (*owner, node.attr) if (owner := _dotted(node.value)) else ()
    return (node.id,) if isinstance(node, ast.Name) else ()


def imports_in(node: ast.AST, package: Dotted = ()) -> Iterator[tuple[str, Dotted, Dotted]]:
    """For each name that is imported: that name, what it stands for, and what the import runs."""
    for part in ast.walk(node):
        if isinstance(part, ast.Import):
            for alias in part.names:
                module = tuple(alias.name.split("."))
                yield alias.asname or module[0], module if alias.asname else module[:1], module
        elif isinstance(part, ast.ImportFrom):
            base = package[: len(package) + 1 - part.level] if part.level else ()
            module = (*base, *filter(None, (part.module or "").split(".")))
            for alias in part.names:
                target = module if alias.name == "*" else (*module, alias.name)
                yield alias.asname or alias.name, target, target


def _at_import(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes outside the bodies of functions."""
    yield node
    skipped = (node.body if isinstance(node.body, list) else [node.body]) if isinstance(node, _FUNCTIONS) else []
    for child in ast.iter_child_nodes(node):
        if child not in skipped:
            yield from _at_import(child)


def _assigned(nodes: Iterable[ast.AST]) -> Iterator[Dotted]:
    """The objects whose attributes or items are set, or that an operator such as `+=` may change in place."""
    for node in nodes:
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            yield (node.target.id,)
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            while isinstance(node, ast.Attribute | ast.Subscript) and not _dotted(node):
                node = node.value
            yield _dotted(node)


class _Statement:
    """At the top level of a module."""

    def __init__(self, node: ast.stmt, module: "_Module") -> None:
        self.node, self.module = node, module
        self.is_definition = isinstance(node, _DEFINITIONS)
        self.imports = list(imports_in(node, module.package))

    @cached_property
    def binds(self) -> set[str]:
        if isinstance(self.node, _DEFINITIONS):
            return {self.node.name}
        steps = dis.get_instructions(self._code)
        return {step.argval for step in steps if step.opname in ("STORE_NAME", "STORE_GLOBAL", "DELETE_NAME")}

    @cached_property
    def _code(self) -> CodeType:
        return compile(ast.Module([self.node], []), "", "exec", dont_inherit=True, optimize=0)

    def _in_full(self, names: Iterable[Dotted]) -> list[Dotted]:
        """From the top package. Local variables are left out, unless they are imports."""
        names, known = set(names) - {()}, global_names(self._code)
        if not self.is_definition:  # the `f` of `with open(…) as f` has nothing to do with that of another statement
            for node in _at_import(self.node):
                target = node.target if isinstance(node, ast.For) else getattr(node, "optional_vars", None)
                known -= {name[0] for name in names_in(target)} if target else set()
        found = [(*self.module.name, *name) for name in names if name[0] in known]
        return found + [(*target, *name[1:]) for alias, target, _ in self.imports for name in names if name[0] == alias]

    @cached_property
    def uses(self) -> list[Dotted]:
        names = set(names_in(self.node))
        is_dynamic = any(".".join(name[:2]) in _DYNAMIC or "__subclasses__" in name for name in names)
        return self._in_full(names) + ([self.module.name[:1]] if is_dynamic else [])

    @cached_property
    def _changed(self) -> list[Dotted]:
        nodes = list(ast.walk(self.node))
        called = (_dotted(node.func) for node in nodes if isinstance(node, ast.Call))
        declared = ((name,) for node in nodes if isinstance(node, ast.Global) for name in node.names)
        return [*_assigned(nodes), *declared, *(name for name in called if _MUTATORS & set(name[1:]))]

    @cached_property
    def writes(self) -> list[Dotted]:
        """The global variables that its functions change."""
        return self._in_full(self._changed)

    @cached_property
    def changes_arguments(self) -> bool:
        arguments = {node.arg for node in ast.walk(self.node) if isinstance(node, ast.arg)} - {"self", "cls"}
        return any(arguments.intersection(name[:1]) for name in self._changed)

    @cached_property
    def passes(self) -> list[Dotted]:
        """As arguments, while it is imported."""
        calls = [node for node in _at_import(self.node) if isinstance(node, ast.Call)]
        return self._in_full(name for call in calls for one in (*call.args, *call.keywords) for name in names_in(one))

    @cached_property
    def calls(self) -> list[Dotted]:
        """While it is imported. So are decorators and base classes."""
        called: list[ast.AST] = []
        for node in _at_import(self.node):
            called += [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]
            called += [node.func] if isinstance(node, ast.Call) else []
        return self._in_full(map(_dotted, called))

    @cached_property
    def effects(self) -> list[list[Dotted]]:
        """For each attribute or item that it sets, and each call whose result it drops: of what."""
        nodes = [] if self.is_definition else list(_at_import(self.node))
        dropped = [node.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)]
        dropped = [call for call in dropped if _dotted(call.func) != ("print",)]
        return [self._in_full([name]) for name in (*_assigned(nodes), *(_dotted(call.func)[:-1] for call in dropped))]


class _Module:
    def __init__(self, file: str, source: bytes) -> None:
        self.package = Path(file).parts[:-1]
        self.name = self.package if file.endswith("/__init__.py") else (*self.package, Path(file).stem)
        self.statements: list[_Statement] = []
        self.imports: list[tuple[str, Dotted, Dotted]] = []
        for node in _top_level(source):
            statement = _Statement(node, self)
            self.imports += [] if statement.is_definition else statement.imports
            if not isinstance(node, ast.Import | ast.ImportFrom):
                self.statements.append(statement)


def _top_level(source: bytes) -> Iterator[ast.stmt]:
    """Without what runs only in a script. A syntax error is reported if the file is ever imported."""
    with suppress(SyntaxError, ValueError):
        compile(tree := ast.parse(source), "", "exec", dont_inherit=True)
        for node in tree.body:
            if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
                yield from node.orelse
            elif not _says_nothing(node):
                yield node


_parsed = lru_cache(2**10)(_Module)


class Definitions:
    """The statements that define the `used` names, and those that these use or that change them on import."""

    def __init__(self, used: Iterable[Dotted], folder: Path) -> None:
        self.own: set[str] = set()  # the top packages that were read
        self._folder = folder
        self._files: dict[str, Files] = {}
        self._imported: dict[Dotted, _Module | None] = {}
        self._taken, self._foreign = self._reach(used)
        while more := [one for one in self._not_taken() if self._affects_taken(one)]:
            statements, foreign = self._reach(name for one in more for name in one.uses)
            self._taken |= {*more, *statements}
            self._foreign |= foreign

    @property
    def libraries(self) -> set[str]:
        return {name[0] for name in self._foreign} - {"sweep", *sys.stdlib_module_names}

    @property
    def text(self) -> str:
        """Where a function or a class stands in its file is layout, and so is the order of imports."""

        def order(one: _Statement) -> tuple[Dotted, str, int, int]:
            return one.module.name, getattr(one.node, "name", ""), one.node.lineno, one.node.col_offset

        parts: list[object] = [sorted(self._foreign)]
        for one in sorted(self._taken, key=order):
            names = {
                name[len(one.module.name)]
                for name in one.uses
                if name[: len(one.module.name)] == one.module.name and name != one.module.name
            }
            aliases = {(alias, target) for alias, target, _ in one.module.imports if alias in names}
            parts.append([one.module.name, canonical(one.node), sorted(aliases)])
        return ascii(parts)

    @property
    def lines(self) -> set[tuple[str, int, int]]:
        """Of each statement: its module, its first line and its last."""
        return {(".".join(one.module.name), first_line(one.node), one.node.end_lineno or 0) for one in self._taken}

    def _not_taken(self) -> list[_Statement]:
        modules = filter(None, list(self._imported.values()))
        return [one for module in modules for one in module.statements if one not in self._taken]

    def _affects_taken(self, statement: _Statement) -> bool:
        changed = [self._defining(names) for names in statement.effects]
        if not all(changed):  # of a library or a function, and so perhaps of anything
            return True
        # It may also change a variable through another name, by one of its methods, or in a function that it calls.
        changed += [
            self._defining(one.uses) for some in changed for one in some if not one.is_definition and not one.calls
        ]
        owners = self._defining(name[:-1] for name in statement.calls)
        called = self._reach(statement.calls)[0]
        written = self._defining(name for one in called for name in one.writes)
        if any(one.changes_arguments for one in called):
            owners |= self._defining(statement.passes)
        return not self._taken.isdisjoint(written.union((one for one in owners if not one.is_definition), *changed))

    def _defining(self, names: Iterable[Dotted]) -> set[_Statement]:
        found = (one for name in names for one in self._resolved(name, set(), whole=False))
        return {one for one in found if isinstance(one, _Statement)}

    def _reach(self, names: Iterable[Dotted]) -> tuple[set[_Statement], set[Dotted]]:
        """With the names from libraries that they use."""
        statements: set[_Statement] = set()
        foreign: set[Dotted] = set()
        waiting, seen = list(names), set[Dotted]()
        while waiting:
            for found in self._resolved(waiting.pop(), seen):
                if isinstance(found, tuple):
                    foreign.add(found)
                elif found not in statements:
                    statements.add(found)
                    waiting += found.uses
                    for _, _, module in found.imports:
                        self._import(module)
        return statements, foreign

    def _resolved(self, name: Dotted, seen: set[Dotted], whole: bool = True) -> Iterator[_Statement | Dotted]:
        """The statements that bind a name, or the name if it is a library's. A module stands for its `whole` text."""
        if not name or name in seen:
            return
        seen.add(name)
        if not (files := self._files_of(name[0])):
            yield name
            return
        prefixes = (self._import(name[:length]) for length in range(len(name), 0, -1))
        module = next(filter(None, prefixes), None)
        if module and (parent := self._import(module.name[:-1])):  # `from .pick import pick` hides the module
            hiding = (*module.name, module.name[-1])
            if any((alias, target) == (module.name[-1], hiding) for alias, target, _ in parent.imports):
                yield from self._resolved(hiding, seen, whole)
                whole = whole and name != module.name
        if module and (rest := name[len(module.name) :]):
            yield from (one for one in module.statements if one.binds & {rest[0], "__getattr__"})
            for alias, target, _ in module.imports:
                is_compiled = target[: len(module.name)] == module.name and not self._holds(
                    target[: len(module.name) + 1]
                )
                if alias in (rest[0], "*") and not is_compiled:
                    yield from self._resolved((*target, *rest[alias != "*" :]), seen, whole)
        for inner in (_parsed(file, files[file]) for file in self._holds(name) if whole):
            self._import(inner.name)
            yield from inner.statements
            for _, target, _ in inner.imports:
                yield from self._resolved(target, seen)

    def _holds(self, name: Dotted) -> list[str]:
        """The files of a module or a package."""
        stem = "/".join(name)
        return [file for file in self._files_of(name[0]) if file.startswith((f"{stem}/", f"{stem}.py"))]

    def _import(self, name: Dotted) -> _Module | None:
        """Notes the module as one that runs, with its parents and with those that it imports."""
        if name and name not in self._imported:
            files, stem = self._files_of(name[0]), "/".join(name)
            file = next((file for file in (f"{stem}/__init__.py", f"{stem}.py") if file in files), None)
            self._imported[name] = module = _parsed(file, files[file]) if file else None
            for other in (name[:-1], *(imported for _, _, imported in (module.imports if module else ()))):
                self._import(other)
        return self._imported.get(name)

    def _files_of(self, package: str) -> Files:
        """Empty for a library."""
        if package not in self._files:
            self._files[package] = own_files(package, self._folder)
            self.own |= {package} if self._files[package] else set()
        return self._files[package]


def own_files(package: str, folder: Path) -> Files:
    """Beside the spec, or elsewhere on the path and without a version that could be trusted."""
    if package in ("sweep", *sys.stdlib_module_names):
        return {}
    files = sources.beside(folder, package) or ({} if is_versioned(package) else source_of(package))
    return {name: source for name, source in files.items() if name.endswith(".py")}


def first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def syntax_of(code: CodeType, source: str) -> ast.AST | None:
    """Of a function that is in memory. None if it was not compiled from this source, as after an edit of the file."""
    with suppress(SyntaxError, ValueError):
        tree = _tree(source)
        top = [node for node in tree.body if first_line(node) <= code.co_firstlineno <= (node.end_lineno or 0)]
        flags = code.co_flags & _LAZY_ANNOTATIONS | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        # A notebook compiles each statement by itself, which can give other bytecode.
        units = (ast.Module(body, []) for body in (*([node] for node in top), tree.body))
        if any(code in codes_in(compile(unit, "", "exec", flags, dont_inherit=True)) for unit in units):
            nodes = [part for node in top for part in ast.walk(node) if _is_source_of(part, code)]
            return nodes[-1] if nodes else None  # the innermost
    return None


_tree = lru_cache(16)(ast.parse)


def _is_source_of(node: ast.AST, code: CodeType) -> bool:
    if not isinstance(node, _FUNCTIONS) or (getattr(node, "name", "<lambda>"), first_line(node)) != (
        code.co_name,
        code.co_firstlineno,
    ):
        return False
    if not isinstance(node, ast.Lambda):
        return True
    # One line may hold several lambdas.
    start, end = (node.body.lineno, node.body.col_offset), (node.body.end_lineno or 0, node.body.end_col_offset or 0)
    spans = [
        ((line or 0, left or 0), (last or 0, right or 0)) for line, last, left, right in code.co_positions() if right
    ]
    return bool(spans) and all(start <= first and last <= end for first, last in spans)

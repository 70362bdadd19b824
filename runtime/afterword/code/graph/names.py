"""Resolves a name through enclosing scopes, imports and packages."""

from itertools import chain
from posixpath import join

from afterword.code.caching import cached_method
from afterword.code.graph.classes import ClassHierarchy
from afterword.code.graph.evaluator import Evaluator, recursive_method
from afterword.code.graph.files import File, Scope, select_primary_definition
from afterword.code.graph.functions import get_parameter_name
from afterword.code.graph.module_names import get_file_module_key
from afterword.code.graph.values import (
    ClassValue,
    External,
    Function,
    Module,
    Uncertainty,
    Unknown,
    Value,
    Variable,
    get_defining_scope,
)
from afterword.code.languages import get_family, get_language
from afterword.code.languages.file_tree import get_directory, iter_parent_directories
from afterword.code.languages.language import GLOBAL_IMPORT, QUALIFIED_PREFIX
from afterword.code.parsing.facts import IMPORTS, ImportFact, get_last_name, get_module_key

_MAX_SCOPE_DEPTH = 200  # Deeper nesting is generated code. The search then skips to the top level.


class NameResolver:
    """`is_call` says that the name is being called, which matters where a function and a variable can share it."""

    def __init__(self, evaluator: Evaluator, classes: ClassHierarchy) -> None:
        self.evaluator, self._files, self._classes = evaluator, evaluator.files, classes

    def resolve_name(self, start: Scope, name: str, line: int = 0, is_call: bool = False) -> list[Value]:
        file, language = start.file, start.file.language
        sees_members = language.has_implicit_self
        for depth, scope in enumerate(start.iter_enclosing()):
            if not scope.index or depth > _MAX_SCOPE_DEPTH:
                break
            values: list[Value] = []
            if not scope.is_class:
                owner = language.has_implicit_self and scope.kind == "method" and self._classes.get_owner(scope)
                values = self.find_in_scope(scope, name, line, is_call)
                if owner and not values:
                    values = self._classes.find_member(ClassValue(owner), name, is_call)
                if scope.kind in ("function", "method"):
                    line = 0  # A function may run after any line of its enclosing scopes.
            elif sees_members:
                values = self._classes.find_member(ClassValue(scope), name, is_call)
                sees_members = language.inherits_outer_members or name[:1].isupper()
            elif scope == start and language.has_class_body_scope:
                values = self.find_in_scope(scope, name, line, is_call, earlier_only=True)
            if values and not (language.has_capitalized_members and _is_named_after_its_type(values[0])):
                return values
        values = self.find_in_scope(file.get_scope(0), name, line, is_call, earlier_only=True) if line else []
        return values or self._resolve_global(file, name, is_call)

    def find_in_scope(
        self, scope: Scope, name: str, line: int = 0, is_call: bool = False, earlier_only: bool = False
    ) -> list[Value]:
        """The definitions, imports and variables called `name` in `scope` itself.

        `earlier_only` ignores a variable that is first bound after `line`.
        """
        file, language = scope.file, scope.file.language
        values: list[Value] = []
        for child in scope.get_children(name):
            if child.is_class or child.kind == "module":
                values.append(ClassValue(child, "class", is_exact=True))
            elif child.kind != "method" or scope.is_class:
                values.append(Function(child))
        for fact in file.imports.get((scope.index, name), ()):
            values += self.resolve_import(file, fact)
        if language.has_separate_namespaces and is_call:
            return values
        bindings = scope.get_bindings(name)
        if bindings and line and (earlier_only or language.declares_before_use):
            first = bindings[0]
            if first.line > line or (first.line == line and first.value.partition(".")[0] == name):
                bindings = []  # The right side of `name = name()` reads the outer `name`.
        if bindings or any(get_parameter_name(parameter) == name for parameter in scope.parameters):
            if language.has_separate_namespaces:
                values = [value for value in values if not isinstance(value, Function)]
            values.append(Variable(scope, name, line, scope.is_class))
        return values

    def resolve_import(self, file: File, fact: ImportFact) -> list[Value]:
        if fact.name in ("", "*"):
            return self.resolve_module(file, fact.module)
        return self._resolve_module_member(file, fact.module, fact.name)

    def resolve_module(self, file: File, name: str) -> list[Value]:
        if file.language.is_relative_namespace(name):
            first, dot, rest = name[1:].partition(".")
            imported = [f"{fact.module}.{fact.name}{dot}{rest}" for fact in file.imports.get((0, first), ())]
            name = (imported[0] if imported else file.facts.package + name).lstrip(".")
        if paths := self._files.resolve_module(file, name):
            return [Module(name, paths, file.language)]
        outer, dot, inner = name.rpartition(".")
        if dot and file.language.package_scope == "name" and inner[:1].isupper():  # Imports the members of a class.
            return self._resolve_module_member(file, outer, inner)
        if file.language.is_standard_module(name):
            return [External(name, "name")]
        if not file.language.has_explicit_imports or name.startswith((".", "@/", "~/", "#")):
            return [Unknown(is_unscoped=True)]  # May be in the workspace: generated, ignored or a bundler alias.
        return [External(name, "name", is_third_party=True)]

    def find_global_class(self, file: File, name: str) -> list[Value]:
        """The only class called `name`, in a language whose classes need no import."""
        language = file.language
        if not language.global_class_kinds or not name[:1].isupper():
            return []
        classes = [
            d
            for d in self._files.find_definitions(name)
            if d.kind in language.global_class_kinds and get_family(d.path) == language.family
        ]
        classes = [d for d in classes if d.name == name] or classes
        if language.has_open_classes and not language.partial_modifier and len({d.name for d in classes}) == 1:
            classes = [select_primary_definition(classes)]
        if len(classes) != 1 or not (scope := self._files.get_scope(classes[0])):
            return []
        is_certain = scope.name == name and not scope.file.facts.package
        return [ClassValue(scope, "class", is_exact=True), *[Uncertainty()] * (not is_certain)]

    def resolve_qualified_name(self, scope: Scope, name: str, line: int) -> list[Value]:
        """Resolves an inline qualified name that ends in `name`, through the import recorded for it."""
        if not scope.file.language.has_qualified_name_imports:
            return []
        imports = scope.file.imports.get((scope.index, QUALIFIED_PREFIX + name), [])
        imports = [fact for fact in imports if fact.line == line] or imports
        return [value for fact in imports for value in self.resolve_import(scope.file, fact)]

    def find_fixture(self, function: Scope, name: str) -> Scope | None:
        """The fixture that provides the parameter `name`, if `function` is a test or a fixture."""
        file_name = function.file.language.fixture_file
        if not file_name or not (get_last_name(function.name).startswith("test") or _is_fixture(function)):
            return None
        files = (self._files.get_file(join(path, file_name)) for path in iter_parent_directories(function.file.path))
        scopes = chain(function.iter_enclosing(), (file.get_scope(0) for file in files if file))
        candidates = (child for scope in scopes for child in scope.get_children(name))
        return next((child for child in candidates if child != function and _is_fixture(child)), None)

    @recursive_method([])
    def get_export(self, module: Module, name: str) -> list[Value]:
        paths = module.paths
        if len(paths) > 1:
            paths = tuple(filter(set(self._files.find_defining_paths(name)).__contains__, paths))
        values: list[Value] = []
        for file in filter(None, map(self._files.get_file, paths)):
            own_values = self.find_in_scope(file.get_scope(0), name)
            if file.language.package_scope:  # A package exports what its files define, not what they import.
                values += [value for value in own_values if (scope := get_defining_scope(value)) and scope.file is file]
            else:
                values += own_values or self._find_in_star_imports(file, name, False)
        if values or not module.paths:
            return values
        submodule_paths = module.language.resolve_submodule(module.paths[0], name, self._files.file_tree)
        return [Module(f"{module.name}.{name}", tuple(submodule_paths), module.language)] if submodule_paths else []

    def _resolve_module_member(self, file: File, module: str, name: str) -> list[Value]:
        modules = self.resolve_module(file, module)
        is_unresolved = any(isinstance(value, External) and value.is_third_party for value in modules)
        # An alias or a search path that is configured elsewhere may lead to a file with the module's last name.
        key = get_module_key(module) if is_unresolved and not file.language.package_scope else module
        if key != module and key in map(get_file_module_key, self._files.find_defining_paths(name)):
            return [Unknown(name, is_unscoped=True)]
        return [member for value in modules for member in self.evaluator.resolve_attribute(value, name, file)]

    @recursive_method([])
    def _resolve_global(self, file: File, name: str, is_call: bool) -> list[Value]:
        language = file.language
        may_be_module = (language.package_scope == "name" and name.islower()) or (
            language.paths_start_with_module and not is_call
        )
        return (
            self.find_in_scope(file.get_scope(0), name, 0, is_call)
            or (language.package_scope and self.get_export(self._get_own_package(file), name))
            or self._find_in_star_imports(file, name, is_call)
            or self._find_in_project(file, name, is_call)
            or (language.imports_bind_package_name and self._find_imported_package(file, name))
            or (may_be_module and self._files.resolve_module(file, name) and self.resolve_module(file, name))
            or (language.has_global_scripts and self._find_script_global(file, name))
            or self.find_global_class(file, name)
            or [self._resolve_undeclared(file, name)]
        )

    def _resolve_undeclared(self, file: File, name: str) -> Value:
        """A build tool or a test runner may import `name` implicitly, from the workspace or from a library."""
        language = file.language
        if language.has_explicit_imports and language.is_builtin(name):
            return External(name, "name")
        if language.has_global_scripts and _is_script(file):  # Another script may assign it, as `window.name`.
            return Unknown(name, is_unscoped=True)
        if language.has_explicit_imports and not any(
            d.name == name and d.kind != "method" and get_family(d.path) == language.family
            for d in self._files.find_definitions(name)
        ):
            return External(name, "name", is_third_party=True)
        return Unknown(name, is_unscoped=True)

    def _find_in_project(self, file: File, name: str, is_call: bool) -> list[Value]:
        """Searches the parent namespaces of `file`, then the global imports of its project."""
        if not (get_project_directory := file.language.get_project_directory):
            return []
        namespace = file.facts.package
        while namespace:
            modules = self.resolve_module(file, namespace := namespace.rpartition(".")[0])
            if values := [value for m in modules if isinstance(m, Module) for value in self.get_export(m, name)]:
                return values
        for other in self._files.iter_files(IMPORTS + GLOBAL_IMPORT, file.language.family):
            if file.path.startswith(join(get_project_directory(other.path), "")):
                aliases = [v for fact in other.imports.get((0, name), ()) for v in self.resolve_import(other, fact)]
                if values := aliases or self._find_in_star_imports(other, name, is_call):
                    return values
        return []

    def _find_script_global(self, file: File, name: str) -> list[Value]:
        """Uncertain, because scripts share a scope only if they are loaded together."""
        paths = dict.fromkeys(
            d.path
            for d in self._files.find_definitions(name)
            if d.name == name and (language := get_language(d.path)) and language.family == file.language.family
            if _is_script(file) or d.path.endswith(language.declaration_suffixes)
        )
        scripts = [other for other in map(self._files.get_file, paths) if other and _is_script(other)]
        values = [value for script in scripts for value in self.find_in_scope(script.get_scope(0), name)]
        return [*values, Uncertainty()] if values else []

    def _find_in_star_imports(self, file: File, name: str, is_call: bool) -> list[Value]:
        if name == "default" or name.startswith(file.language.private_prefixes):
            return []
        for source in self._get_star_sources(file):
            match source:
                case File() if values := self.find_in_scope(source.get_scope(0), name):
                    return values
                case Module() if values := self.get_export(source, name):
                    return values
                case ClassValue() if values := self._classes.find_member(source, name, is_call):
                    return values
        return []

    @recursive_method([])
    def _get_star_sources(self, file: File) -> list[File | Value]:
        """The targets of the wildcard imports of `file`, transitively. They may form a cycle."""
        sources: list[File | Value] = [file]
        visited = set(sources)
        for source in (source for source in sources if isinstance(source, File)):
            for fact in reversed(source.imports.get((0, "*"), ())):
                for value in self.resolve_module(source, fact.module):
                    has_packages = source.language.package_scope
                    target = (
                        self._files.get_file(value.paths[0])
                        if isinstance(value, Module) and not has_packages
                        else value
                    )
                    if target and target not in visited:
                        visited.add(target)
                        sources.append(target)
        return sources[1:]

    def _find_imported_package(self, file: File, name: str) -> list[Value]:
        """The imported package that declares the name `name`, which may differ from its directory."""
        for fact in file.facts.imports:
            paths = self._files.resolve_module(file, fact.module) if fact.local == get_module_key(fact.module) else ()
            if paths and (first := self._files.get_file(paths[0])) and first.facts.package == name:
                return self.resolve_module(file, fact.module)
        return []

    @cached_method
    def _get_own_package(self, file: File) -> Module:
        file_tree, package, directory = self._files.file_tree, file.facts.package, get_directory(file.path)
        paths = file_tree.list_package(package) if package else file_tree.list_directory(directory)
        if file.language.package_scope == "directory":
            paths = [path for path in paths if get_directory(path) == directory]
        return Module(package, tuple(paths), file.language)


def _is_script(file: File) -> bool:
    return not (file.facts.imports or "export" in file.get_scope(0).modifiers or "default" in file.facts.bindings)


def _is_named_after_its_type(value: Value) -> bool:
    """After a member such as `Color Color { get; }`, the name also refers to the type."""
    return (
        isinstance(value, Variable)
        and value.is_member
        and any(binding.value.strip("{?}") == value.name for binding in value.scope.get_bindings(value.name))
    )


def _is_fixture(function: Scope) -> bool:
    return any(get_last_name(modifier.removesuffix(".()")) == "fixture" for modifier in function.modifiers)

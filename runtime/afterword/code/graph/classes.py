"""Inheritance: the ancestors, descendants and members of a class."""

from collections.abc import Iterator
from itertools import islice

from afterword.code.caching import cached_method, group_pairs
from afterword.code.graph.evaluator import Evaluator, recursive_method
from afterword.code.graph.files import File, Scope, select_primary_definition
from afterword.code.graph.mentions import find_mentions
from afterword.code.graph.values import ClassValue, External, Function, Unknown, Value, Variable
from afterword.code.model import Definition
from afterword.code.parsing.facts import EXTENDS, BindingFact, get_last_name

_MARKER_BASES = frozenset(["object", "Generic", "Protocol", "ABC"])  # They add no relevant members.
_MAX_DESCENDANTS = 60


class ClassHierarchy:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self._files = evaluator, evaluator.files

    def get_mro(self, cls: Scope) -> list[Scope]:
        """`cls` and its ancestors in the workspace, in member resolution order."""
        return self._compute_mro(cls) or [cls]

    def find_member(self, instance: ClassValue, name: str, is_call: bool = False) -> list[Value]:
        """For an overloaded method, returns the nearest definition with each parameter count."""
        members: list[Value] = []
        for cls in self.get_mro(instance.cls)[instance.role == "super" :]:
            hidden_counts = {len(value.scope.parameters) for value in members if isinstance(value, Function)}
            for value in self.get_own_members(cls, name, is_call):
                if not isinstance(value, Function):
                    members.append(value)
                elif len(value.scope.parameters) not in hidden_counts:
                    members.append(Function(value.scope, instance))
            if members and not (is_call and cls.file.language.has_overloads):
                break
        return members

    def resolve_undeclared_member(self, instance: ClassValue, name: str) -> list[Value]:
        """The possible values of a member that no class in the workspace declares."""
        language, external_bases = instance.cls.file.language, self.get_external_bases(instance.cls)
        for cls in self.get_mro(instance.cls) if language.has_embedding else ():
            for base in cls.bases:
                if get_last_name(base) == name:
                    return self.evaluator.resolve_annotation(cls, base)
        if self.find_member(instance, "__getattr__"):
            return [Unknown(name, is_unscoped=True)]
        has_unknown_base = any(isinstance(base, Unknown) for base in external_bases)
        if self.find_member(instance, "__get__") or has_unknown_base or not language.has_explicit_imports:
            return [Unknown(name)]
        if external_bases or language.has_implicit_root_class:
            return [External(name, "member")]
        # The inferred class must be wrong, unless this is `super` in a mixin.
        return [Unknown("" if instance.role == "super" else name)]

    @cached_method
    def get_external_bases(self, cls: Scope) -> list[Value]:
        return [
            base
            for ancestor in self.get_mro(cls)
            for base in self._get_bases(ancestor)
            if isinstance(base, Unknown)
            or (isinstance(base, External) and get_last_name(base.name) not in _MARKER_BASES)
        ]

    def find_direct_subclasses(self, cls: Scope) -> list[Scope]:
        if not cls.name:
            return []
        exporter = cls.file if cls.file.language.has_default_exports else None
        return self._get_subclass_index(cls.file.language.family, get_last_name(cls.name), exporter).get(cls, [])

    def iter_descendants(self, cls: Scope) -> Iterator[Scope]:
        """Breadth first, and lazily."""
        visited, queue = {cls}, [cls]
        for parent in queue:
            for child in self.find_direct_subclasses(parent):
                if child not in visited:
                    visited.add(child)
                    queue.append(child)
                    yield child

    def find_subtypes(self, cls: Scope) -> list[Scope]:
        """The descendants of `cls` and, for an implicit interface, the types that have all of its methods."""
        subtypes = list(self.iter_descendants(cls))
        names = self._get_method_names(cls) if cls.file.language.has_implicit_interfaces and cls.kind == "type" else []
        for method in map(self._files.get_scope, self._files.find_definitions(names[0]) if names else ()):
            if method and self.may_dispatch(ClassValue(cls), method) and (owner := self.get_owner(method)):
                subtypes += [owner, *self.iter_descendants(owner)]
        return subtypes

    def may_dispatch(self, instance: ClassValue, method: Scope) -> bool:
        """Whether a call on `instance` runs `method` if the run-time class differs from the declared class."""
        cls, owner, name = instance.cls, self.get_owner(method), get_last_name(method.name)
        if not owner or instance.is_exact or owner == cls:
            return False
        if instance.role != "super":
            if self.satisfies(owner, cls):
                return True
            if not cls.file.language.has_embedding and cls in self.get_mro(owner):
                return True
        if not cls.file.language.has_multiple_inheritance:
            return False
        # A third class may inherit from both. If `cls` has too many descendants, search those of `owner` too.
        descendants = self._get_nearest_descendants(cls)
        if len(descendants) == _MAX_DESCENDANTS:
            descendants = [owner, *descendants, *self._get_nearest_descendants(owner)]
        for mro in map(self.get_mro, descendants):
            if cls in mro and owner in mro:
                searched = mro[mro.index(cls) + 1 :] if instance.role == "super" else mro
                if next((base for base in searched if self.get_own_members(base, name, True)), None) == owner:
                    return True
        return False

    def find_nearest_relatives(self, cls: Scope) -> tuple[list[Scope], bool]:
        """The nearest descendants of `cls` with all their ancestors, and whether it has no other descendants."""
        descendants = self._get_nearest_descendants(cls)
        relatives = dict.fromkeys(relative for descendant in descendants for relative in self.get_mro(descendant))
        return list(relatives), len(descendants) < _MAX_DESCENDANTS

    def satisfies(self, cls: Scope, interface: Scope) -> bool:
        """Whether `interface` is structural, and `cls` has all of its methods."""
        return self.is_structural(interface) and all(
            self.find_member(ClassValue(cls), required) for required in self._get_method_names(interface)
        )

    def is_structural(self, cls: Scope) -> bool:
        """Whether a class can satisfy `cls` without naming it as a base."""
        if cls.file.language.has_structural_types:
            return cls.kind == "type"
        return any(get_last_name(base) == "Protocol" for base in cls.bases)

    @recursive_method([])
    def get_owner(self, method: Scope) -> Scope | None:
        if method.kind != "method" or not (parent := method.parent):
            return None
        if parent.is_class:
            return parent
        # An out-of-line method is qualified with the name of its class.
        qualifier = method.name.rpartition(".")[0]
        class_name = qualifier if method.file.language.has_prototypes else get_last_name(qualifier)
        values = self.evaluator.evaluate_expression(parent, class_name)
        return next((value.cls for value in values if isinstance(value, ClassValue)), None)

    @cached_method
    def find_member_owner(self, member: Definition) -> Scope | None:
        """The class of a method or a field."""
        if scope := self._files.get_scope(member):
            return self.get_owner(scope)
        name = member.name.rpartition(".")[0]
        owners = (
            d for d in self._files.find_definitions(get_last_name(name)) if (d.path, d.name) == (member.path, name)
        )
        return next(iter(self._files.get_class_scopes(owners)), None)

    @recursive_method([])
    def get_own_members(self, cls: Scope, name: str, is_call: bool) -> list[Value]:
        """The members called `name` that `cls` declares itself."""
        members, language = self.evaluator.find_in_scope(cls, name, is_call), cls.file.language
        if language.has_overloads and name == get_last_name(cls.name):
            return []  # A constructor is not a member.
        if not members and cls in self.get_field_assignments(cls.file, name):
            return [Variable(cls, name, is_member=True)]
        if cls.name and language.has_out_of_line_methods:
            suffix = f"{get_last_name(cls.name)}.{name}"
            methods = (self._files.get_scope(d) for d in self._files.find_definitions(name) if d.name.endswith(suffix))
            members += [Function(m) for m in methods if m and m.parent != cls and self.get_owner(m) == cls]
        if language.has_open_classes and (not members or language.has_overloads):
            members += self._find_in_other_parts(cls, name)
        return members

    @cached_method
    def get_field_assignments(self, file: File, name: str) -> dict[Scope, list[BindingFact]]:
        """The assignments to the field `name` in the methods of each class of `file`."""
        return group_pairs(
            (cls, binding)
            for index, bindings in file.get_bindings("." + name).items()
            if (cls := next((outer for outer in file.get_scope(index).iter_enclosing() if outer.is_class), None))
            for binding in bindings
        )

    @cached_method
    def _get_method_names(self, cls: Scope) -> list[str]:
        return [name for base in self.get_mro(cls) for index, name in base.file.children if index == base.index]

    @cached_method
    def _get_nearest_descendants(self, cls: Scope) -> list[Scope]:
        return list(islice(self.iter_descendants(cls), _MAX_DESCENDANTS))

    @recursive_method([])
    def _get_bases(self, cls: Scope) -> list[Value]:
        bases: list[Value] = []
        language = cls.file.language
        for base in cls.bases:
            if language.binds_qualified_bases and (bindings := cls.get_bindings("=" + base)):
                base = bindings[0].value.strip("{}").partition("<")[0]
            # The import of an inline qualified name, and a nested mixin, are in the scope of the class itself.
            is_inner = language.has_qualified_name_imports or (language.modules_are_mixins and cls.get_children(base))
            for value in self.evaluator.evaluate_expression(cls if is_inner else cls.parent or cls, base):
                if not isinstance(value, ClassValue):
                    bases.append(value if isinstance(value, External) and value.role == "name" else Unknown())
                elif value.cls != cls:
                    bases.append(value)
        return bases

    @recursive_method([])
    def _compute_mro(self, cls: Scope) -> list[Scope]:
        """C3 linearization. A chain of single inheritance is followed without recursion."""
        chain = {cls: None}
        while len(parents := self._get_parents(cls)) == 1 and parents[0] not in chain:
            chain[cls := parents[0]] = None
        if len(parents) < 2:
            return list(chain)
        sequences, merged = [*map(self.get_mro, parents), parents], [cls]
        while sequences := [rest for sequence in sequences if (rest := [c for c in sequence if c != merged[-1]])]:
            heads = (sequence[0] for sequence in sequences if not any(sequence[0] in other[1:] for other in sequences))
            merged.append(next(heads, sequences[0][0]))
        return list(chain | dict.fromkeys(merged))

    def _get_parents(self, cls: Scope) -> list[Scope]:
        parents = [base.cls for base in self._get_bases(cls) if isinstance(base, ClassValue)]
        if cls.file.language.mixins_override_base:
            parents.reverse()
        # A class's method takes precedence over an interface's declaration of it.
        return parents if cls.file.language.has_explicit_imports else sorted(parents, key=lambda p: p.kind == "type")

    def _find_in_other_parts(self, cls: Scope, name: str) -> list[Value]:
        """The members called `name` that the other parts of an open or partial class define."""
        file = cls.file
        if file.language.partial_modifier not in (cls.definition.signature if cls.definition else ""):
            return []
        members = [d for d in self._files.find_definitions(name) if d.name == f"{cls.name}.{name}"]
        if classes := [d for d in members if d.kind in ("class", "module")]:
            members = [select_primary_definition(classes)]
        return [
            ClassValue(scope, "class", is_exact=True) if scope.is_class else Function(scope)
            for scope in map(self._files.get_scope, members)
            if scope and scope.parent != cls
            if (scope.file.language.family, scope.file.facts.package) == (file.language.family, file.facts.package)
        ]

    @cached_method
    def _get_subclass_index(self, family: str, name: str, exporter: File | None) -> dict[Scope, list[Scope]]:
        """The direct subclasses of every class called `name`, found in one pass because thousands may share it."""
        return group_pairs(
            (parent, self._find_implementer(child) if file.language.has_impl_blocks else child)
            for path, alias in find_mentions(self._files, EXTENDS, family, name, exporter)
            if (file := self._files.get_file(path))
            for child in file.classes_by_base.get(alias, ())
            for parent in dict.fromkeys(self._get_parents(child))
        )

    def _find_implementer(self, block: Scope) -> Scope:
        """If `impl Trait for Type` is outside the file of `Type`, only its methods identify that type."""
        children = {} if block.name else block.file.children
        methods = [indexes[0] for (parent, _), indexes in children.items() if parent == block.index]
        return next(filter(None, (self.get_owner(block.file.get_scope(index)) for index in methods)), block)

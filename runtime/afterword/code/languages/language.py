"""The interface between a language package and the shared parser and resolver.

Shared code asks for a feature, never for a language's name. Every field has a default, so a package sets only what
applies to it, and a new field changes no existing package. Hooks take syntax nodes, strings and the `FileTree`.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from afterword.code.languages.file_tree import FileTree
from afterword.code.languages.nodes import COMMON_NODE_TYPES, Node, NodeTypes
from afterword.code.languages.outline import Outline
from afterword.code.model import Definition

GLOBAL_IMPORT = "global"  # A pseudo-module that marks a file whose imports apply to its whole project.
QUALIFIED_PREFIX = "?."  # Starts the local name of an import that stands for an inline qualified name.


@dataclass(kw_only=True, eq=False, repr=False)
class Language:
    """The rules of one language. Never modified; `frozen` is omitted because it would add 3 ms to start-up."""

    family: str = ""  # Names resolve only between files of one family. Empty for a file that is not code.

    # Parsing
    grammar: str = ""  # `go` means `tree_sitter_go.language`; `php.php` means `tree_sitter_php.language_php`.
    queries: tuple[Path, ...] = ()  # Concatenated in order. docs/code-graph.md lists the captures.
    node_types: NodeTypes = COMMON_NODE_TYPES
    # For prose, which has no grammar: the (line, level, title) of each heading in the text.
    find_headings: Callable[[str], list[tuple[int, int, str]]] | None = None
    # What the query cannot capture, or everything if there is no query. Takes the file's path and text.
    read_outline: Callable[[str, str], Outline] | None = None
    read_tree: Callable[[str, str, Node], Outline] | None = None  # Replaces the query. Also takes the root node.
    select_text: Callable[[str], str] = str  # The part of a file that is searchable. Must keep line numbers.
    indexes_only_signatures: bool = False  # The rest of the text may be data or secrets.
    max_length: int = 0  # In characters. A longer file is taken for data, and skipped. 0 means no limit.
    preprocess: Callable[[bytes], bytes] = bytes  # Applied before every parse. Must keep line numbers.
    rewrite_on_error: Callable[[bytes], bytes] = bytes  # The first repair after a syntax error. Must keep line numbers.
    line_comment: Literal["//", "#", "--"] = "//"
    unfinished_header: bytes = rb"(?!)"  # A regex for a statement that opens a block but was not typed to its end.
    extract_docstring: Callable[[Node | None], str] | None = None  # Takes a body. Replaces doc comments.
    evaluates_defaults_outside: bool = False  # Default arguments belong to the scope around the function.
    parses_type_arguments_as_index: bool = False  # The grammar parses `f[T]()` as a call of a subscript.
    has_blank_identifier: bool = True  # Assigning to `_` binds nothing.

    # Files
    declaration_suffixes: tuple[str, ...] = ()  # Of headers and stubs, which rank below implementations.
    compound_extension: str = ""  # An extension with two dots.
    index_files: tuple[str, ...] = ()  # File names, besides `index.*` and `__init__.*`, imported by directory name.
    directory_module_suffixes: tuple[str, ...] = ()  # Of files whose qualified names omit the file name.
    is_file_private: Callable[[Definition], bool] = lambda definition: False  # No other file can call it.
    prints_innermost_frame_last: bool = False  # In stack traces.

    # Imports
    # The (module, imported name, local name) of each import in a node captured as `@import`. See `ImportFact`.
    parse_import: Callable[[Node], Iterable[tuple[str, str, str]]] = lambda node: ()
    # The workspace files that make up `module` as imported from the path `importer`. Empty for a library.
    resolve_module: Callable[[str, str, FileTree], list[str]] = lambda module, importer, file_tree: []
    # The files of the submodule `name`, given the first path of its parent module.
    resolve_submodule: Callable[[str, str, FileTree], list[str]] = lambda parent_path, name, file_tree: []
    # Module names, other than its path, under which the file at `path` may be imported.
    list_module_aliases: Callable[[str, FileTree], list[str]] = lambda path, file_tree: []
    list_namespaces: Callable[[str], list[str]] | None = None  # Those that a file's text opens, if facts omit them.
    is_relative_namespace: Callable[[str], bool] = lambda module: False  # `.A.B` starts at the file's namespace.
    # The directory to which the `GLOBAL_IMPORT` of the file at `path` applies. Also makes parent namespaces visible.
    get_project_directory: Callable[[str], str] | None = None
    relative_module_keys: tuple[str, ...] = (".",)  # Module keys by which a file imports an enclosing directory.
    package_scope: Literal["", "directory", "name"] = ""  # What files must share to see each other with no import.
    private_prefixes: tuple[str, ...] = ()  # Of names that a wildcard import skips.
    global_class_kinds: tuple[str, ...] = ()  # Definition kinds that are visible everywhere with no import.
    has_explicit_imports: bool = False  # Imports account for every bare name, so an unresolved name is a built-in.
    has_default_exports: bool = False  # A module can export one unnamed value, and stand for that value.
    has_global_scripts: bool = False  # Files with no imports or exports share one global scope.
    has_qualified_name_imports: bool = False  # `parse_import` reports inline qualified names: see `QUALIFIED_PREFIX`.
    has_first_class_modules: bool = True  # A variable can hold a module.
    has_static_modules: bool = False  # A module cannot gain names at run time.
    imports_whole_files: bool = False  # An import never names a single definition.
    imports_submodules: bool = False  # The name that an import takes from a module may be a module itself.
    imports_bind_package_name: bool = False  # An import binds the declared package name, not the directory name.
    paths_start_with_module: bool = False  # A top-level module, or `super` as the parent module, needs no import.

    # Names and variables
    self_names: tuple[str, ...] = ("this",)  # Names of the current instance or class.
    super_names: tuple[str, ...] = ("super",)  # Names of the current instance as its base class.
    ignores_case: bool = False  # Names still resolve by exact case, but an empty answer checks the other spellings.
    reserves_this: bool = True  # `this` cannot be the name of a variable.
    has_explicit_self: bool = False  # A method's first parameter is its instance.
    has_implicit_self: bool = False  # A bare name may be a member of the enclosing class.
    inherits_outer_members: bool = True  # False if a nested class sees only the constants of its outer class.
    has_class_body_scope: bool = False  # Statements in a class body see the members defined above them.
    has_separate_namespaces: bool = False  # A variable does not hide a function of the same name.
    has_capitalized_members: bool = False  # A property is spelled like a type, and may be named after its type.
    has_variable_shadowing: bool = False  # A second declaration in one scope creates a new variable.
    declares_before_use: bool = False  # A local variable is not visible above its declaration.
    parameters_keep_declared_type: bool = False  # Assignments to a parameter add no types.
    # Other spellings under which generated code or a template uses a definition. They are searched as text.
    list_name_variants: Callable[[Definition], list[str]] = lambda definition: []
    # A clause on why a runtime or a framework may use a definition without its name. Empty if there is no reason.
    # Also takes the source line of the definition's name.
    describe_implicit_use: Callable[[Definition, str], str] = lambda definition, line: ""
    is_used_in_strings: bool = False  # Programs in other languages name its definitions in their string literals.
    reference_prefix: bytes = b""  # An identifier that is this prefix and a name also refers to that name.
    fixture_file: str = ""  # The name of the files that provide fixtures to the tests below their directory.

    # Classes
    constructor: str = ""  # The constructor's name. Empty if it is named after its class.
    own_class_names: tuple[str, ...] = ()  # Calling one of these constructs the enclosing class.
    base_constructor_names: tuple[str, ...] = ()  # Calling one of these, like `super`, runs the base constructor.
    has_constructor_delegation: bool = True  # `this(...)` and `super(...)` call constructors.
    super_calls_same_method: bool = False  # A bare `super` calls the overridden method.
    has_overloads: bool = False  # Methods of one name may differ in their parameters.
    has_open_classes: bool = False  # One class may be defined in several files.
    partial_modifier: str = ""  # Required in the signature of such a class.
    has_out_of_line_methods: bool = True  # A method may be defined outside the body of its class.
    has_impl_blocks: bool = False  # An unnamed block can add a base to a type of another file.
    has_prototypes: bool = False  # A function is declared in one place and defined, by its qualified name, in another.
    has_multiple_inheritance: bool = False  # A call on `self` or `super` may reach a sibling base class.
    has_implicit_root_class: bool = False  # Every class inherits members from a library class.
    has_embedding: bool = False  # A base is also a field, and its methods are not overridden.
    has_structural_types: bool = False  # A class satisfies a definition of kind `type` without naming it.
    has_implicit_interfaces: bool = False  # Such classes are listed as the subtypes of that type.
    modules_are_mixins: bool = False  # A definition of kind `module` can be a base, included from a class body.
    mixins_override_base: bool = False  # Later bases take precedence over earlier ones.
    binds_qualified_bases: bool = False  # `@base` captures a last name, and the `@again` binding of that name the rest.

    # Calls
    checks_arguments: bool = False  # A call with the wrong number of arguments is an error.
    allows_missing_arguments: bool = False
    has_keyword_only_marker: bool = False  # A bare `*` parameter accepts no arguments.
    has_multiple_results: bool = False  # One call can fill several parameters or variables.
    has_bare_calls: bool = False  # The query captures every bare word as a call, even one that reads a variable.
    has_callable_fields: bool = True  # `a.b()` may call the field `b`.
    has_extension_functions: bool = False  # A top-level function may be called as a method.
    has_strict_type_paths: bool = False  # A call on a type name never reaches a top-level function.
    functions_are_objects: bool = False  # They have `call`, `apply`, `bind` and assignable properties.
    macro_modifier: str = ""  # Marks a macro definition. A call with no `@arguments` capture invokes only those.
    # Decorators that keep a function's signature and result. None if all do.
    transparent_decorators: Container[str] | None = None

    # Library types
    # A function of any other library may return a workspace object, as injection and mocking libraries do.
    is_standard_module: Callable[[str], bool] = lambda module: False
    is_builtin: Callable[[str], bool] = lambda name: True  # Any other unresolved name may be imported implicitly.
    get_item_type: Callable[[str], str] = lambda annotation: ""  # Of a built-in container with its own syntax.
    lacks_member: Callable[[str, str], bool] = lambda type_name, member: False  # Known for a built-in type.
    hides_library_fields: bool = False  # A field of a library object is assumed to hold no workspace object.
    iterates_mapping_keys: bool = False  # A loop over a mapping yields its keys.
    abstract_collections: Container[str] = ()  # Types that any class with one of `collection_methods` may satisfy.
    collection_methods: tuple[str, ...] = ()

    @property
    def is_prose(self) -> bool:
        return not self.family


def get_query_path(module_file: str, name: str = "query.scm") -> Path:
    """The path of a query file in the package whose `__file__` is `module_file`."""
    return Path(module_file).with_name(name)

; Patterns that C and C++ share.
(function_definition type: (_)? @type declarator: [
  (function_declarator declarator: (_) @name parameters: (_) @parameters)
  (_ (function_declarator declarator: (_) @name parameters: (_) @parameters))
  (pointer_declarator (pointer_declarator (function_declarator declarator: (_) @name parameters: (_) @parameters)))
] (#not-match? @name "^(TYPED_)?TEST(_[FP])?$")) @definition.function
; A macro writes the head or the name: `COMMAND(name) {…}`, `SYSCALL(name, int, flags) {…}`, `int PREFIX(name)(…) {…}`.
(function_definition type: (type_identifier) declarator: (parenthesized_declarator (identifier) @name)) @definition.function
(translation_unit (expression_statement (call_expression arguments: (argument_list . (identifier) @name)))
  @definition.function . (compound_statement) @body)
(function_definition declarator: (function_declarator
  declarator: (function_declarator declarator: (_) @macro parameters: (parameter_list . (_ type: (_) @name) .)) @macro
  parameters: (_) @parameters)) @definition.function
; In a body, `FOR_EACH(item) {…}` is a loop. This match takes precedence and opens no scope.
(compound_statement (function_definition type: (_) @type declarator: (parenthesized_declarator (identifier) @name))
  @function @definition.function)
(declaration declarator: [
  (function_declarator declarator: (identifier) @name parameters: (_) @parameters)
  (_ (function_declarator declarator: (identifier) @name parameters: (_) @parameters))
]) @definition.function
([(struct_specifier name: (_) @name body: (_)) (union_specifier name: (_) @name body: (_))
  (enum_specifier name: (_) @name body: (_))] @definition.class)
(type_definition type: (_ !name body: (_) @body)
  declarator: [(type_identifier) @name (pointer_declarator (type_identifier) @name)]) @definition.class
; `typedef struct tag {…} name` defines the struct, and an alias only if `name` differs from `tag`.
(type_definition type: (_ name: (_) @_tag body: (_))
  declarator: [(type_identifier) @name (pointer_declarator (type_identifier) @name)] @definition.type
  (#not-eq? @_tag @name))
(type_definition type: (_ !body) declarator: [
  (type_identifier) @name
  (pointer_declarator (type_identifier) @name)
  (function_declarator (parenthesized_declarator (pointer_declarator (type_identifier) @name)))
]) @definition.type
(preproc_function_def name: (_) @name value: (_)? @body) @definition.function

(preproc_include) @import

(call_expression function: (_) @callee arguments: (_) @arguments)
([(preproc_function_def value: (_) @tokens) (preproc_def value: (_) @tokens)])
(initializer_pair designator: (field_designator (_) @key) value: (identifier) @stored)
(assignment_expression left: (field_expression field: (_) @key) right: (identifier) @stored)

(preproc_def name: (_) @bind value: (_)) @variable
(declaration declarator: [
  (identifier) @bind
  (pointer_declarator declarator: (identifier) @bind)
  (array_declarator declarator: (identifier) @bind)
  (init_declarator declarator: [(identifier) @bind (_ (identifier) @bind)] value: (_) @value)
]) @variable
(field_declaration declarator: [
  (field_identifier) @bind
  (pointer_declarator [(field_identifier) @bind (pointer_declarator (field_identifier) @bind)])
]) @variable
; Arrays, and pointers to functions.
(field_declaration declarator: [
  (array_declarator declarator: (field_identifier) @bind)
  (pointer_declarator (array_declarator declarator: (field_identifier) @bind))
  (function_declarator (parenthesized_declarator (pointer_declarator (field_identifier) @bind)))
  (pointer_declarator (function_declarator (parenthesized_declarator (pointer_declarator (field_identifier) @bind))))
]) @variable
(enumerator name: (_) @bind) @variable
(parameter_declaration type: (_) @type declarator: [(identifier) @bind (_ (identifier) @bind)])

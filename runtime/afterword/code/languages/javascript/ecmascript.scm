; Patterns that JavaScript and TypeScript share.
([(class_declaration name: (_) @name) (class name: (_) @name)] @definition.class)
([(function_declaration name: (_) @name) (generator_function_declaration name: (_) @name)] @definition.function)
(method_definition name: [(property_identifier) (private_property_identifier)] @name) @definition.method
(variable_declarator name: (identifier) @name
  value: [(arrow_function) (function_expression) (generator_function)] @function) @definition.function
; A component inside a React wrapper is still a function definition.
(variable_declarator name: (identifier) @name
  value: (call_expression function: (_) @_wrapper arguments: (arguments . [
    (arrow_function) @function (function_expression) @function
    (call_expression arguments: (arguments . [(arrow_function) (function_expression)] @function))
  ]))
  (#match? @_wrapper "^(React[.])?(memo|forwardRef|useCallback)$")) @definition.function
(variable_declarator name: (identifier) @name value: (class) @function) @definition.class
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)] @function) @definition.method
(variable_declarator name: (identifier) @owner
  value: (object [
    (method_definition name: (property_identifier) @name)
    (pair key: (property_identifier) @name value: [(arrow_function) (function_expression)] @function)
  ] @definition.method))
(assignment_expression left: (member_expression) @owner
  right: (object [
    (method_definition name: (property_identifier) @name)
    (pair key: (property_identifier) @name value: [(arrow_function) (function_expression)] @function)
  ] @definition.method) (#match? @owner "[.]prototype$"))
; A wrapped function in an object, as in `{ getUser: asyncHandler(async () => …) }`.
(pair key: (property_identifier) @name value: (call_expression function: (identifier)
  arguments: (arguments . [(arrow_function) (function_expression)] @function))) @definition.method
(assignment_expression left: (member_expression object: [(identifier) (member_expression)] @owner property: (_) @name)
  right: [(arrow_function) (function_expression) (generator_function)] @function) @definition.function
(assignment_expression left: (member_expression object: (this) @field property: (_) @name)
  right: [(arrow_function) (function_expression) (generator_function)] @function) @definition.method
(assignment_expression left: (member_expression object: (_) @_left property: (_) @name)
  right: (class !name) @function (#any-of? @_left "exports" "module.exports")) @definition.class
(export_statement "default" @name value: [(arrow_function) (function_expression)] @function) @definition.function
(export_statement "default" @name value: (call_expression
  arguments: (arguments . [(arrow_function) (function_expression !name)] @function))) @definition.function
(export_statement value: (call_expression
  arguments: (arguments (function_expression name: (_) @name) @function)) @definition.function)
(export_statement "default" @name value: (class) @function) @definition.class

[(arrow_function) (function_expression) (generator_function) (for_statement) (for_in_statement) (catch_clause)] @scope
(if_statement consequence: (statement_block) @scope)
([(else_clause) (try_statement) (while_statement)] @scope)
(class !name) @scope @members
(method_definition ["get" "set"] @mark)
(export_statement "export" @mark)
(function_expression "function" @mark)
(function_declaration "function" @mark)

[(import_statement) (export_statement source: (_))] @import
(call_expression function: (import)) @import
(variable_declarator name: (identifier) value: (call_expression
  arguments: (arguments . (arrow_function body: (call_expression function: (import)))))) @import
(call_expression function: (identifier) @_require (#eq? @_require "require")) @import

(call_expression function: (_) @callee arguments: (_) @arguments)
(new_expression constructor: (_) @callee arguments: (_)? @arguments)
(decorator [(identifier) (member_expression)] @callee)

(variable_declarator name: (_) @bind) @variable
(for_in_statement kind: _ left: (_) @bind "of" right: (_) @each)
(for_in_statement kind: _ left: (_) @bind "in")
(catch_clause parameter: (_) @bind)
(assignment_expression left: (member_expression object: (this)) @bind right: (_) @value)
(assignment_expression left: (identifier) @bind @again right: (_) @value)
(return_statement (_) @return)
(arrow_function body: [(new_expression) (call_expression) (identifier)] @return)

(export_statement "default" @bind @default value: (_) @value)
(export_statement "default" @bind @default declaration: (_ name: (_) @value))
(export_statement !source (export_clause (export_specifier name: (_) @value alias: (_) @bind)))
(assignment_expression left: (member_expression) @bind @default
  right: [(identifier) (new_expression) (call_expression)] @value (#eq? @bind "module.exports"))
(assignment_expression left: (member_expression property: (_) @value) @bind @default
  right: [(arrow_function) (function_expression)] (#eq? @bind "module.exports"))
(assignment_expression left: (member_expression) @bind @default
  right: (class name: (_) @value) (#eq? @bind "module.exports"))
(assignment_expression left: (member_expression) @_left
  right: (object (pair key: (property_identifier) @bind value: (identifier) @value)) (#eq? @_left "module.exports"))
(assignment_expression left: (member_expression object: (_) @_left property: (_) @bind)
  right: [(identifier) (member_expression)] @value (#any-of? @_left "exports" "module.exports"))
(assignment_expression left: (member_expression object: (_) @_left property: (_) @bind)
  right: [(call_expression) (new_expression) (object) (array) (string) (number) (assignment_expression)] @value
  (#any-of? @_left "exports" "module.exports")) @variable
(assignment_expression left: (member_expression) @_left
  right: (object (pair key: (property_identifier) @bind
    value: [(call_expression) (new_expression) (object) (array) (string) (number)] @value) @variable)
  (#eq? @_left "module.exports"))

(shorthand_property_identifier) @stored
(pair key: (property_identifier) @key value: [(identifier) (member_expression)] @stored)
(assignment_expression left: (member_expression property: (_) @key) right: (identifier) @stored)

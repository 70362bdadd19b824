(function_declaration name: [
  (identifier) @name
  (dot_index_expression table: (_) @owner field: (_) @name)
  (method_index_expression table: (_) @owner method: (_) @name)
]) @definition.function
(assignment_statement
  (variable_list . [(identifier) @name (dot_index_expression table: (_) @owner field: (_) @name)] .)
  (expression_list . (function_definition) @function .)) @definition.function
(field name: (identifier) @name value: (function_definition) @function) @definition.function
(chunk [
  (variable_declaration (assignment_statement (variable_list . (identifier) @name .)
    (expression_list . (table_constructor) @body .)))
  (assignment_statement (variable_list . (identifier) @name .) (expression_list . (table_constructor) @body .))
] @definition.class)

[(function_definition) (for_statement)] @scope

(function_call name: (identifier) @_require (#eq? @_require "require")) @import

(function_call name: (_) @callee)

(variable_declaration (assignment_statement (variable_list . (identifier) @bind .) (expression_list . (_) @value .))) @variable
(variable_declaration (assignment_statement (variable_list (identifier) @bind (identifier) @_other)))
(chunk (assignment_statement (variable_list . (identifier) @bind .) (expression_list . (_) @value .)) @variable)
(for_generic_clause (variable_list (identifier) @bind))
(chunk (return_statement "return" @bind @default (expression_list . (_) @value)))
; `return { name = value }` exports `value` as `name`.
(chunk (return_statement (expression_list (table_constructor
  (field name: (identifier) @bind value: (identifier) @value (#not-eq? @bind @value))))))

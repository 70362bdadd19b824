(class_specifier name: (_) @name body: (_)) @definition.class
(alias_declaration name: (_) @name type: (_) @type) @definition.type
(field_declaration type: (_) @type declarator: [
  (function_declarator declarator: [(field_identifier) (operator_name)] @name parameters: (_) @parameters)
  (_ (function_declarator declarator: [(field_identifier) (operator_name)] @name parameters: (_) @parameters))
]) @definition.function
(declaration declarator: (function_declarator declarator: (destructor_name) @name)) @definition.function
; GoogleTest's `TEST_F(Fixture, Name)` is a method of the fixture.
(function_definition !type declarator: (function_declarator declarator: (identifier) @_macro
  parameters: (parameter_list . (_ type: (_) @owner) . (_ type: (_) @name) .))
  (#match? @_macro "^(TYPED_)?TEST(_[FP])?$")) @definition.function
; Any other macro that writes a head, as in `COMMAND(name) {…}`.
(function_definition !type declarator: (function_declarator declarator: (identifier) @macro
  parameters: (parameter_list . (parameter_declaration type: (type_identifier) @name !declarator)))
  (#match? @macro "^[A-Z][A-Z0-9_]+$") (#not-match? @macro "^(TYPED_)?TEST(_[FP])?$")) @definition.function
(compound_statement (function_definition !type declarator: (function_declarator declarator: (identifier) @macro
  parameters: (parameter_list . (parameter_declaration type: (_) @name)))) @function @definition.function)

[(lambda_expression) (for_range_loop)] @scope
; In a body, `Lock held(mutex)` is a variable, not a prototype. This match takes precedence and opens no scope.
(compound_statement (declaration type: (_) @type
  declarator: (function_declarator declarator: (identifier) @name parameters: (_) @parameters)) @function @definition.function)

(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)

(new_expression type: (_) @callee)
(compound_statement (declaration type: [(type_identifier) (qualified_identifier) (template_type)] @callee
  declarator: [(identifier) (function_declarator) (init_declarator value: [(argument_list) (initializer_list)])]))
(field_initializer (field_identifier) @callee (#match? @callee "^[A-Z]"))
(template_function name: (_) @_make arguments: (template_argument_list . (type_descriptor type: (_) @callee))
  (#any-of? @_make "make_unique" "make_shared"))

(field_declaration declarator: (reference_declarator (field_identifier) @bind)) @variable
(for_range_loop type: (_) @type declarator: [(identifier) @bind (_ (identifier) @bind)])

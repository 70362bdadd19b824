(class_declaration declaration_kind: ["class" "struct" "enum" "actor"] name: (_) @name) @definition.class
(class_declaration declaration_kind: "extension" name: (_) @owner) @scope
(class_declaration declaration_kind: "extension" body: (_
  (property_declaration name: (pattern bound_identifier: (_) @name) computed_value: (_)? @body) @definition.method))
(protocol_declaration name: (_) @name) @definition.type
(typealias_declaration . (modifiers)? . (type_identifier) @name) @definition.type
([(function_declaration name: (simple_identifier) @name)
  (protocol_function_declaration name: (simple_identifier) @name)] @definition.function)
(init_declaration "init" @name) @definition.function
(typealias_declaration "typealias" . name: (type_identifier) @name) @definition.type

[(lambda_literal) (computed_property) (willset_didset_block) (for_statement) (if_statement) (deinit_declaration)
 (subscript_declaration)] @scope

(inheritance_specifier inherits_from: (user_type (type_identifier) @base))

(import_declaration (identifier) @import)

; The grammar parses `a + f()` as a call of `a + f`, and a subscript as a call.
(call_expression . [
  (simple_identifier) @callee (navigation_expression) @callee
  (prefix_expression target: (_) @callee) (_ rhs: [(simple_identifier) (navigation_expression)] @callee)
  (_ if_nil: (_) @callee) (_ if_false: (_) @callee) (_ end: (_) @callee)
  (try_expression expr: (_) @callee) (await_expression expr: (_) @callee)
] . (call_suffix . [(value_arguments "(") (lambda_literal)]))
(constructor_expression constructed_type: (_) @callee)

(property_declaration name: (pattern bound_identifier: (_) @bind) (type_annotation (_) @type)
  computed_value: (_)? @value) @variable
(property_declaration name: (pattern bound_identifier: (_) @bind) . value: (_) @value) @variable
(protocol_property_declaration name: (pattern bound_identifier: (_) @bind) (type_annotation (_) @type)) @variable
(enum_entry name: (_) @bind) @variable
(parameter (simple_identifier) @bind . ":" . (parameter_modifiers)? . [(user_type) (optional_type) (function_type)] @type)
(lambda_parameter name: (simple_identifier) @bind)
(for_statement item: (pattern bound_identifier: (_) @bind))
([(guard_statement bound_identifier: (_) @bind . "=" . (_) @value) (if_statement bound_identifier: (_) @bind . "=" . (_) @value)])

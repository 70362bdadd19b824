(package_clause name: (_) @package)
([(class_definition name: (_) @name) (object_definition name: (_) @name) (enum_definition name: (_) @name)]
  @definition.class)
(given_definition name: (identifier) @name) @definition.function
(trait_definition name: (_) @name) @definition.type
(type_definition name: (_) @name type: (_)? @type) @definition.type
([(function_definition name: (identifier) @name "="? @body) (function_declaration name: (identifier) @name)] @definition.function)

[(lambda_expression) (case_clause) (for_expression)] @scope
(instance_expression (template_body) @scope @members)

(extends_clause type: (_) @base)

(import_declaration) @import

; A method without parameters is called without parentheses, so every member access is a call.
(field_expression) @callee
(call_expression function: [(identifier) @callee (generic_function function: (identifier) @callee)])
(infix_expression left: (_) @receiver operator: (identifier) @callee)
(instance_expression . [(type_identifier) (stable_type_identifier) (generic_type)] @callee)

([(val_definition pattern: (identifier) @bind) (var_definition pattern: (identifier) @bind)
  (val_declaration name: (_) @bind) (var_declaration name: (_) @bind) (class_parameter name: (_) @bind)
  (simple_enum_case name: (_) @bind) (full_enum_case name: (_) @bind)] @variable)
(enumerator . (identifier) @bind)
(typed_pattern pattern: (identifier) @bind type: (_) @type)
(case_class_pattern pattern: (identifier) @bind)

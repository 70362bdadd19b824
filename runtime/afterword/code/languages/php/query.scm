(namespace_definition name: (_) @package)
([(class_declaration name: (_) @name) (trait_declaration name: (_) @name) (enum_declaration name: (_) @name)]
  @definition.class)
(interface_declaration name: (_) @name) @definition.type
([(function_definition name: (_) @name) (method_declaration name: (_) @name)] @definition.function)

[(anonymous_function) (arrow_function)] @scope
(anonymous_class) @scope @members

([(base_clause (_) @base) (class_interface_clause (_) @base) (use_declaration [(name) (qualified_name)] @base)])

[(namespace_use_declaration) (require_expression) (require_once_expression) (include_expression)
 (include_once_expression)] @import
; An inline qualified name is recorded as an import.
([(base_clause (qualified_name) @import) (class_interface_clause (qualified_name) @import)
  (use_declaration (qualified_name) @import) (object_creation_expression (qualified_name) @import)
  (function_call_expression function: (qualified_name) @import) (scoped_call_expression scope: (qualified_name) @import)])

(function_call_expression function: [(name) (qualified_name)] @callee)
([(member_call_expression object: (_) @receiver name: (name) @callee)
  (nullsafe_member_call_expression object: (_) @receiver name: (name) @callee)
  (scoped_call_expression scope: (_) @receiver name: (name) @callee)])
(object_creation_expression . [(name) (qualified_name)] @callee)

(assignment_expression left: (_) @bind right: (_) @value)
(property_declaration (property_element name: (_) @bind default_value: (_)? @value)) @variable
(property_promotion_parameter type: (_) @type name: (_) @bind @field)
(const_declaration (const_element . (name) @bind (_) @value)) @variable
(enum_case name: (_) @bind) @variable
(foreach_statement "as" . [(variable_name) @bind (pair (variable_name) @bind)])
(catch_clause name: (_) @bind)

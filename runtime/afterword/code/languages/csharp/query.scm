([(namespace_declaration name: (_) @package) (file_scoped_namespace_declaration name: (_) @package)])
([(class_declaration name: (_) @name) (struct_declaration name: (_) @name) (record_declaration name: (_) @name)
  (enum_declaration name: (_) @name)] @definition.class)
([(interface_declaration name: (_) @name) (delegate_declaration name: (_) @name)] @definition.type)
([(method_declaration returns: (_) @type name: (_) @name) (constructor_declaration name: (_) @name)
  (local_function_statement type: (_) @type name: (_) @name)] @definition.function)

(lambda_expression) @scope

(base_list [(identifier) (qualified_name) (generic_name)] @base)
(primary_constructor_base_type type: (_) @base)

(using_directive) @import

(invocation_expression function: (_) @callee arguments: (_) @arguments)
(invocation_expression function: (conditional_access_expression
  condition: (_) @receiver (member_binding_expression name: (identifier) @callee)))
(object_creation_expression type: (_) @callee)
(variable_declaration type: (_) @callee (variable_declarator (implicit_object_creation_expression)))
(constructor_initializer ["base" "this"] @callee)

([(field_declaration (variable_declaration type: (_) @type (variable_declarator name: (_) @bind ("=" . (_) @value)?)))
  (event_field_declaration (variable_declaration type: (_) @type (variable_declarator name: (_) @bind)))] @variable)
([(local_declaration_statement (variable_declaration type: (_) @type (variable_declarator name: (_) @bind ("=" . (_) @value)?)))
  (using_statement (variable_declaration type: (_) @type (variable_declarator name: (_) @bind ("=" . (_) @value)?)))
  (for_statement (variable_declaration type: (_) @type (variable_declarator name: (_) @bind)))])
([(declaration_pattern type: (_) @type name: (_) @bind) (declaration_expression type: (_) @type name: (_) @bind)
  (catch_declaration type: (_) @type name: (_) @bind)])
(record_declaration (parameter_list (parameter name: (_) @bind) @variable))
(class_declaration (parameter_list (parameter type: (_) @type name: (_) @bind)))
(enum_member_declaration name: (_) @bind) @variable
(property_declaration name: (_) @bind) @variable
(foreach_statement type: (_) @type left: (_) @bind)

([(abstract_class_declaration name: (_) @name) (enum_declaration name: (_) @name)] @definition.class)
(interface_declaration name: (_) @name) @definition.type
(type_alias_declaration name: (_) @name value: (_) @type @body) @definition.type
(internal_module name: (_) @name) @definition.module
(function_signature name: (_) @name) @definition.function
(abstract_method_signature name: (property_identifier) @name) @definition.method
([(class_body (method_signature name: (property_identifier) @name) @definition.method)
  (interface_body (method_signature name: (property_identifier) @name) @definition.method)])
(type_alias_declaration value: (object_type (method_signature name: (property_identifier) @name) @definition.method))
(public_field_definition name: (_) @name value: [(arrow_function) (function_expression)] @function) @definition.method

(extends_clause value: (_) @base)
(implements_clause (_) @base)
(extends_type_clause type: (_) @base)

(public_field_definition name: (_) @bind) @variable
(interface_body (property_signature name: (_) @bind) @variable)
(type_alias_declaration value: (object_type (property_signature name: (_) @bind) @variable))
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @bind @field type: (_) @type)
(optional_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @bind @field type: (_) @type)
(required_parameter pattern: [(object_pattern) (array_pattern)] @bind type: (_)? @type)
(enum_body name: (property_identifier) @bind @variable)
(enum_assignment name: (property_identifier) @bind) @variable

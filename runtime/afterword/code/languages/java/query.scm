(package_declaration [(identifier) (scoped_identifier)] @package)
([(class_declaration name: (_) @name) (enum_declaration name: (_) @name) (record_declaration name: (_) @name)]
  @definition.class)
([(interface_declaration name: (_) @name) (annotation_type_declaration name: (_) @name)] @definition.type)
([(method_declaration type: (_) @type name: (_) @name) (annotation_type_element_declaration type: (_) @type name: (_) @name)
  (constructor_declaration name: (_) @name)] @definition.method)

[(lambda_expression) (block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement)] @scope
(object_creation_expression type: (_) @base (class_body) @scope @members)
(enum_declaration name: (_) @base body: (enum_body (enum_constant body: (_) @scope @members)))

(superclass (_) @base)
([(super_interfaces (type_list (_) @base)) (extends_interfaces (type_list (_) @base))])

(import_declaration) @import

(method_invocation !object name: (_) @callee arguments: (_) @arguments)
(method_invocation object: (_) @receiver name: (_) @callee arguments: (_) @arguments)
(object_creation_expression type: (_) @callee arguments: (_) @arguments)
(explicit_constructor_invocation constructor: (_) @callee arguments: (_) @arguments)
(method_reference . (_) @receiver (identifier) @callee .)
(method_reference . (_) @callee "new")

(_ type: (_) @type declarator: (variable_declarator name: (_) @bind value: (_)? @value)) @variable
(enum_declaration name: (_) @type body: (enum_body (enum_constant name: (_) @bind) @variable))
(enhanced_for_statement type: (_) @type name: (_) @bind value: (_) @each)
(resource type: (_) @type name: (_) @bind value: (_) @value)
(catch_formal_parameter (catch_type) @type name: (_) @bind)
(instanceof_expression right: (_) @type name: (_) @bind)
(type_pattern . (_) @type (identifier) @bind)
(record_declaration parameters: (_ (formal_parameter name: (_) @bind) @variable))

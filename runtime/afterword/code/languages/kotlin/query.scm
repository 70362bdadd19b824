(package_header (_) @package)
(class_declaration "class" name: (_) @name [(class_body) (enum_class_body)]? @body) @definition.class
(class_declaration "interface" name: (_) @name (class_body)? @body) @definition.type
(object_declaration name: (_) @name (class_body)? @body) @definition.class
(type_alias type: (_) @name) @definition.type
(function_declaration name: (_) @name (function_value_parameters) @parameters [(user_type) (nullable_type)]? @type
  (function_body)? @body) @definition.function

[(lambda_literal) (secondary_constructor) (for_statement) (catch_block)] @scope
(object_literal) @scope @members
; A companion object's members belong to its class. This scope keeps its bases separate.
(companion_object (delegation_specifiers) @scope)

(delegation_specifier [
  (user_type (identifier) @base .) (user_type (identifier) @base . (type_arguments) .)
  (_ . [(user_type (identifier) @base .) (user_type (identifier) @base . (type_arguments) .)])
])
; `@base` is the last name of `Outer.Inner`. The qualified name is bound as a type to that name.
(delegation_specifier [
  (user_type "." (identifier) @bind @again) @type
  (_ . (user_type "." (identifier) @bind @again) @type)
])

(import) @import

(call_expression . (_) @callee)
(constructor_invocation (user_type . (identifier) @callee .))
(constructor_invocation (user_type . (identifier) @callee . (type_arguments) .))
(constructor_invocation (user_type . (identifier) @receiver . (identifier) @callee))
(infix_expression . (_) @receiver . (identifier) @callee . (_) .)
(callable_reference . (identifier) @callee .)

(property_declaration (variable_declaration (identifier) @bind (_)? @type) ("=" . (_) @value)?) @variable
(class_parameter ["val" "var"] (identifier) @bind . (_) @type) @variable
(class_parameter (identifier) @bind . (_) @type)
(enum_entry (identifier) @bind) @variable
(for_statement (variable_declaration (identifier) @bind))
(multi_variable_declaration (variable_declaration (identifier) @bind))
(parameter (identifier) @bind . (_) @type)
(lambda_parameters (variable_declaration (identifier) @bind))

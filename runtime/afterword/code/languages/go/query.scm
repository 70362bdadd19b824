(package_clause (_) @package)
(function_declaration name: (_) @name result: (_)? @type) @definition.function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner))
  name: (_) @name result: (_)? @type) @definition.method
(method_elem name: (_) @name result: (_)? @type) @definition.method
(type_spec name: (_) @name type: (struct_type (field_declaration_list) @body)) @definition.class
(type_spec name: (_) @name type: (interface_type "{" @body)) @definition.type
(type_spec name: (_) @name type: [
  (type_identifier) (qualified_type) (generic_type) (pointer_type) (slice_type) (array_type) (map_type)
  (channel_type) (function_type)
] @type) @definition.class
(type_alias name: (_) @name type: (_) @type) @definition.type

[(func_literal) (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement)
 (expression_case) (type_case) (communication_case) (default_case)] @scope
(if_statement [consequence: (block) alternative: (block)] @scope)

(type_spec type: (struct_type (field_declaration_list (field_declaration !name type: (_) @base))))
(type_spec type: (interface_type (type_elem . (_) @base .)))

(import_spec) @import

(call_expression function: (_) @callee arguments: (_) @arguments)
(type_conversion_expression type: (generic_type) @callee)

(method_declaration receiver: (parameter_list (parameter_declaration name: (_) @bind type: (_) @type)))
(_ result: (parameter_list (parameter_declaration name: (_) @bind type: (_) @type)))
(type_spec type: (struct_type (field_declaration_list (field_declaration name: (field_identifier) @bind) @variable)))
([(var_spec name: (identifier) @bind) (const_spec name: (identifier) @bind) (short_var_declaration left: (_) @bind)]
  @variable)
(range_clause left: (expression_list . (_) @bind))
(range_clause left: (expression_list (_) . (_) @bind) right: (_) @each)
(type_switch_statement alias: (_) @bind)
(receive_statement left: (_) @bind)

(class_definition name: (_) @name) @definition.class
(function_definition name: (_) @name parameters: (_) @parameters) @definition.function
(type_alias_statement left: (type . (_) @name)) @definition.type
[(lambda) (list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope

(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript) (call)] @base))
(decorated_definition (decorator (_) @decorator) definition: (_) @decorated)
([(global_statement (_) @outer) (nonlocal_statement (_) @outer)])

[(import_statement) (import_from_statement)] @import

(call function: (_) @callee arguments: (_) @arguments)
(decorator [(identifier) (attribute)] @callee)

(assignment left: (_) @bind) @variable
(named_expression name: (_) @bind value: (_) @value)
(for_statement left: (_) @bind right: (_) @each)
(for_in_clause left: (_) @bind right: (_) @each)
(as_pattern . (_) @entered alias: (as_pattern_target (_) @bind))
(return_statement (_) @return)
(yield . (_) @yield)

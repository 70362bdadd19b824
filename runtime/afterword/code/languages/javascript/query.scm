(class_heritage (_) @base)
(field_definition property: (_) @name value: [(arrow_function) (function_expression)] @function) @definition.method
(field_definition property: (_) @bind) @variable
(formal_parameters [(object_pattern) (array_pattern)] @bind)

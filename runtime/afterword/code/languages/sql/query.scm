(create_table (object_reference name: (_) @name) . (column_definitions)? @body) @definition.class
(create_type (object_reference name: (_) @name)) @definition.type

([(relation (object_reference name: (_) @callee)) (invocation (object_reference name: (_) @callee))
  (insert (object_reference name: (_) @callee)) (from (object_reference name: (_) @callee))
  (alter_table (object_reference name: (_) @callee)) (drop_table (object_reference name: (_) @callee))
  (create_index (object_reference name: (_) @callee))])
(_ (keyword_references) . (object_reference name: (_) @callee))

(column_definitions (column_definition name: (identifier) @bind) @variable)

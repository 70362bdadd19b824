([(struct_item name: (_) @name) (enum_item name: (_) @name) (union_item name: (_) @name)] @definition.class)
(trait_item name: (_) @name) @definition.type
(type_item name: (_) @name type: (_) @type) @definition.type
(mod_item name: (_) @name body: (_)) @definition.module
([(function_item name: (_) @name) (function_signature_item name: (_) @name)] @definition.function)
(macro_definition name: (_) @name . _ @body) @definition.function

(impl_item type: (_) @owner) @scope
(impl_item type: (reference_type type: (_) @owner) @_reference) @scope
[(closure_expression) (match_arm)] @scope

(impl_item trait: (_) @base)
(trait_item bounds: (trait_bounds [(type_identifier) (scoped_type_identifier) (generic_type)] @base))

[(use_declaration) (mod_item !body)] @import

(call_expression function: (_) @callee arguments: (_) @arguments)
(struct_expression name: (_) @callee)
; A call with no `@arguments` is of a macro or a struct, and not of a function of the same name.
(macro_invocation macro: (_) @callee)
(macro_definition "macro_rules!" @mark)
; A macro's arguments are only tokens: a name before a bracket is taken as a call.
(token_tree _ @receiver . ["." "::"] . (identifier) @callee . (token_tree "(") @arguments)
(token_tree ["(" "[" "{" "," ";" "=" "==" "!=" "!" "&" "=>"] . (identifier) @callee . (token_tree "(") @arguments)
(token_tree (identifier) @callee . "!" . (token_tree))

(let_declaration pattern: (_) @bind) @variable
([(const_item name: (_) @bind) (static_item name: (_) @bind) (field_declaration name: (_) @bind)
  (enum_variant name: (_) @bind)] @variable)
; Names bound by a pattern shadow outer names.
([(tuple_struct_pattern "(" (identifier) @bind) (field_pattern pattern: (identifier) @bind) (ref_pattern (identifier) @bind)])
(for_expression pattern: (_) @bind)

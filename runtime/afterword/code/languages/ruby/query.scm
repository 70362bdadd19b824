(class name: (_) @name) @definition.class
(module name: (_) @name) @definition.module
([(method name: (_) @name) (singleton_method name: (_) @name) (alias name: (identifier) @name)] @definition.function)
; Class macros that define a method for each symbol, or for the first.
(body_statement (call !receiver method: (_) @_macro arguments: (argument_list (simple_symbol) @name @definition.function)
  (#match? @_macro "^([cm]?attr(_reader|_writer|_accessor)?|class_attribute|delegate)$")) @signature)
(body_statement (call !receiver method: (_) @_macro arguments: (argument_list . (simple_symbol) @name)
  (#any-of? @_macro "define_method" "alias_method" "scope" "attribute" "belongs_to" "has_one" "has_many"))
  @definition.function)

[(block) (do_block) (lambda)] @scope

(superclass (_) @base)
(call !receiver method: (_) @_mixin arguments: (argument_list [(constant) (scope_resolution)] @base)
  (#any-of? @_mixin "include" "extend" "prepend"))

(call !receiver method: (_) @_require arguments: (argument_list (string))
  (#any-of? @_require "require" "require_relative" "autoload")) @import

(call !receiver method: [(identifier) (constant)] @callee)
(super) @callee
(call receiver: (_) @receiver method: (_) @callee)
(call receiver: [(constant) (scope_resolution)] @callee method: (_) @_new (#eq? @_new "new"))
; A bare word is a call unless it is a variable, which the graph decides.
([(body_statement (identifier) @callee) (then (identifier) @callee) (block_body (identifier) @callee)
  (program (identifier) @callee) (assignment right: (identifier) @callee) (call receiver: (identifier) @callee)
  (argument_list (identifier) @callee) (binary (identifier) @callee) (unary (identifier) @callee)
  (pair value: (identifier) @callee) (interpolation (identifier) @callee) (element_reference (identifier) @callee)
  (conditional (identifier) @callee) (else (identifier) @callee) (array (identifier) @callee)
  (if condition: (identifier) @callee) (unless condition: (identifier) @callee) (case value: (identifier) @callee)
  (if_modifier (identifier) @callee) (unless_modifier (identifier) @callee)
  (operator_assignment right: (identifier) @callee)])

(assignment left: [(identifier) (constant)] @bind) @variable
([(left_assignment_list (identifier) @bind) (operator_assignment left: (identifier) @bind)
  (exception_variable (identifier) @bind) (destructured_parameter (identifier) @bind)])

(function_definition name: (_) @name) @definition.function

(command name: (command_name) @_source (#any-of? @_source "source" ".")) @import

(command name: (command_name (word) @callee) (#not-match? @callee "[/.]"))
; These commands run their first argument.
(command name: (command_name) @_runner . argument: (word) @callee (#any-of? @_runner "trap" "time" "run" "eval"))

(program (variable_assignment name: (variable_name) @bind) @variable)
(program (declaration_command (variable_assignment name: (variable_name) @bind) @variable))

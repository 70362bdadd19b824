;; The source of extension.wasm: the smallest component of Zed's extension API 0.0.1. Zed registers a language server
;; only for an extension that has one, but takes the command from the settings, so no Rust toolchain is needed.
;; tests/adapter/setup/test_zed.py checks that the two files match, and has the command that rebuilds the binary.
(component
  (@custom "zed:api-version" "\00\00\00\00\00\01")
  (import "worktree" (type $worktree (sub resource)))
  (type $config-record (record (field "name" string) (field "language-name" string)))
  (import "language-server-config" (type $config (eq $config-record)))
  (type $command-record
    (record (field "command" string) (field "args" (list string)) (field "env" (list (tuple string string)))))
  (import "command" (type $command (eq $command-record)))

  (core func $drop-worktree (canon resource.drop $worktree))
  (core module $module
    (import "host" "drop-worktree" (func $drop-worktree (param i32)))
    (memory (export "memory") 1)
    ;; The results, in the canonical ABI. At 0: ok(none), which is all zeros. At 32: err, with the 26 bytes at 64.
    (data (i32.const 32) "\01\00\00\00" "\40\00\00\00" "\1a\00\00\00")
    (data (i32.const 64) "Run `afterword setup zed`.")
    ;; The arguments are never read, so they can share one address.
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
    (func (export "init"))
    (func (export "get-command") (param i32 i32 i32 i32) (param $worktree i32) (result i32)
      (call $drop-worktree (local.get $worktree))
      (i32.const 32))
    (func (export "get-options") (param i32 i32 i32 i32) (param $worktree i32) (result i32)
      (call $drop-worktree (local.get $worktree))
      (i32.const 0)))
  (core instance $instance
    (instantiate $module (with "host" (instance (export "drop-worktree" (func $drop-worktree))))))
  (alias core export $instance "memory" (core memory $memory))
  (alias core export $instance "realloc" (core func $realloc))

  (func (export "init-extension") (canon lift (core func $instance "init")))
  (func (export "language-server-command")
    (param "config" $config) (param "worktree" (borrow $worktree)) (result (result $command (error string)))
    (canon lift (core func $instance "get-command") (memory $memory) (realloc $realloc)))
  (func (export "language-server-initialization-options")
    (param "config" $config) (param "worktree" (borrow $worktree)) (result (result (option string) (error string)))
    (canon lift (core func $instance "get-options") (memory $memory) (realloc $realloc))))

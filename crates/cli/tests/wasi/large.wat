;; Measures its input by seeking, reads it all in one call, and writes it until that fails. It exits with the error.
(module
  (import "wasi_snapshot_preview1" "fd_seek" (func $seek (param i32 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_pread" (func $read (param i32 i32 i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 64)
  (func (export "_start") (local $error i32)
    (drop (call $seek (i32.const 0) (i64.const 0) (i32.const 2) (i32.const 8)))
    (i32.store (i32.const 4) (i32.const 64))
    (drop (call $read (i32.const 0) (i32.const 4) (i32.const 1) (i64.const 0) (i32.const 8)))
    (loop $again
      (local.set $error (call $write (i32.const 1) (i32.const 4) (i32.const 1) (i32.const 32)))
      (br_if $again (i32.eqz (local.get $error))))
    (call $exit (local.get $error))))

;; Copies the file that its argument names in the first directory, or else its input, to its output.
;; Its exit status is the error of opening the file.
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  ;; 0: argument count, 4: their size, 8: the descriptor, 16: one buffer, 32: the arguments, 256: their text.
  (func (export "_start") (local $error i32)
    (drop (call $args_sizes (i32.const 0) (i32.const 4)))
    (drop (call $args (i32.const 32) (i32.const 256)))
    (if (i32.eq (i32.load (i32.const 0)) (i32.const 2))
      (then
        (local.set $error
          (call $open (i32.const 3) (i32.const 1) (i32.load (i32.const 36))
            (i32.sub (i32.add (i32.const 255) (i32.load (i32.const 4))) (i32.load (i32.const 36)))
            (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 8)))
        (if (local.get $error) (then (call $exit (local.get $error))))))
    (i32.store (i32.const 16) (i32.const 1024))
    (loop $more
      (i32.store (i32.const 20) (i32.const 7))
      (drop (call $read (i32.load (i32.const 8)) (i32.const 16) (i32.const 1) (i32.const 20)))
      (drop (call $write (i32.const 1) (i32.const 16) (i32.const 1) (i32.const 20)))
      (br_if $more (i32.load (i32.const 20))))))

;; What the specification's suite lacks: legacy exceptions, and cases of this compiler's own design.

(module
  (tag $a (param i32))
  (tag $b (param i64 f64))
  (func $throw (param i32)
    (if (i32.eq (local.get 0) (i32.const 1)) (then (throw $a (i32.const 10))))
    (if (i32.eq (local.get 0) (i32.const 2)) (then (throw $b (i64.const 20) (f64.const 0.5))))
    (if (i32.eq (local.get 0) (i32.const 3)) (then (unreachable))))
  (func (export "catch") (param i32) (result i32) (local $step i32)
    try (result i32)
      (local.set $step (i32.const 100))
      (call $throw (local.get 0))
      (local.set $step (i32.const 200))
      (i32.const 0)
    catch $a
    catch $b
      drop
      i32.wrap_i64
    end
    (i32.add (local.get $step)))
  (func (export "catch-all") (param i32) (result i32)
    try (result i32) (call $throw (local.get 0)) (i32.const 0) catch $a catch_all (i32.const -1) end)
  (func (export "unmatched") (param i32) (result i32)
    try (result i32) (call $throw (local.get 0)) (i32.const 0) catch $a end)
  (func (export "rethrow") (param i32) (result i32)
    try (result i32)
      try (call $throw (local.get 0)) catch_all (block (rethrow 1)) end
      (i32.const 0)
    catch $a
    end)
  (func (export "throw-in-catch") (result i32)
    try (result i32)
      try (throw $a (i32.const 1)) catch $a (throw $a (i32.add (i32.const 1))) catch_all end
      (i32.const 0)
    catch $a
    end)
  (func (export "delegate") (param i32) (result i32)
    try (result i32)
      try (result i32)
        try (result i32) (call $throw (local.get 0)) (i32.const 0) delegate 1
      catch_all (i32.const -1)
      end
    catch $a
    end)
  (func (export "delegate-to-caller")
    try try (throw $a (i32.const 1)) delegate 1 catch_all end)
  (func (export "nothing-throws") (result i32)
    try (result i32) (i32.const 5) catch $a (loop (br 0)) catch_all (rethrow 0) end)
  (func (export "retry") (result i32) (local $tries i32)
    (loop $again
      try (call $throw (i32.sub (i32.const 2) (local.get $tries)))
      catch_all (local.set $tries (i32.add (local.get $tries) (i32.const 1))) (br $again)
      end)
    (local.get $tries)))
(assert_return (invoke "catch" (i32.const 0)) (i32.const 200))
(assert_return (invoke "catch" (i32.const 1)) (i32.const 110))
(assert_return (invoke "catch" (i32.const 2)) (i32.const 120))
(assert_return (invoke "catch-all" (i32.const 1)) (i32.const 10))
(assert_return (invoke "catch-all" (i32.const 2)) (i32.const -1))
(assert_trap (invoke "catch-all" (i32.const 3)) "unreachable")
(assert_exception (invoke "unmatched" (i32.const 2)))
(assert_return (invoke "rethrow" (i32.const 1)) (i32.const 10))
(assert_exception (invoke "rethrow" (i32.const 2)))
(assert_return (invoke "throw-in-catch") (i32.const 2))
(assert_return (invoke "delegate" (i32.const 0)) (i32.const 0))
(assert_return (invoke "delegate" (i32.const 1)) (i32.const 10))
(assert_exception (invoke "delegate-to-caller"))
(assert_return (invoke "nothing-throws") (i32.const 5))
(assert_return (invoke "retry") (i32.const 2))

;; The pinned register follows calls, tail calls and exceptions between instances with different memories.
(module $other
  (memory 1) (data (i32.const 0) "\02")
  (tag $t (export "t"))
  (func (export "read") (result i32) (i32.load8_u (i32.const 0)))
  (func (export "throw") (throw $t)))
(register "other" $other)
(module
  (import "other" "read" (func $read (result i32)))
  (import "other" "throw" (func $throw))
  (memory 1) (data (i32.const 0) "\10")
  (func $tail (result i32) (return_call $read))
  (func (export "call") (result i32) (i32.add (call $read) (i32.load8_u (i32.const 0))))
  (func (export "tail") (result i32) (i32.add (call $tail) (i32.load8_u (i32.const 0))))
  (func (export "catch") (result i32) (block (try_table (catch_all 0) (call $throw))) (i32.load8_u (i32.const 0))))
(assert_return (invoke "call") (i32.const 18))
(assert_return (invoke "tail") (i32.const 18))
(assert_return (invoke "catch") (i32.const 16))

;; A short copy or fill that is partly out of bounds writes nothing, and one that overlaps reads first.
(module
  (memory 1) (data (i32.const 0) "abcdefghijklmnopqrstuvwxyz")
  (func (export "copy") (param i32) (memory.copy (local.get 0) (i32.const 0) (i32.const 21)))
  (func (export "fill") (param i32) (memory.fill (local.get 0) (i32.const 0x101) (i32.const 21)))
  (func (export "read") (param i32) (result i64) (i64.load (local.get 0)))
  (func (export "lookup") (param i32) (result i32)
    (i32.load8_u (i32.add (i32.shl (i32.and (local.get 0) (i32.const 255)) (i32.const 2)) (i32.const -4)))))
(assert_trap (invoke "copy" (i32.const 65516)) "out of bounds memory access")
(assert_trap (invoke "fill" (i32.const 65516)) "out of bounds memory access")
(assert_return (invoke "read" (i32.const 65516)) (i64.const 0))
(assert_return (invoke "lookup" (i32.const 1)) (i32.const 97))
(invoke "copy" (i32.const 2))
(assert_return (invoke "read" (i32.const 15)) (i64.const 0x7574737271706f6e))
(invoke "fill" (i32.const 0))
(assert_return (invoke "read" (i32.const 15)) (i64.const 0x7574010101010101))

;; Old objects keep young ones alive, through fields, elements, globals and tables.
(module
  (type $node (struct (field $value i64) (field $next (mut (ref null $node)))))
  (type $nodes (array (mut (ref null $node))))
  (global $last (mut (ref null $node)) (ref.null $node))
  (table $table 1 (ref null $node))
  (func $node (param i32) (result (ref $node)) (struct.new $node (i64.extend_i32_u (local.get 0)) (ref.null $node)))
  (func $value (param (ref null $node)) (result i64) (struct.get $node $value (local.get 0)))
  (func (export "churn") (param $count i32) (result i64) (local $old (ref $node)) (local $array (ref $nodes)) (local $i i32)
    (local.set $old (call $node (i32.const 0)))
    (local.set $array (array.new_default $nodes (i32.const 9000)))
    (loop $rounds
      (struct.set $node $next (local.get $old) (call $node (i32.const 1)))
      (array.set $nodes (local.get $array) (i32.const 8999) (call $node (i32.const 20)))
      (global.set $last (call $node (i32.const 300)))
      (table.set $table (i32.const 0) (call $node (i32.const 4000)))
      (local.set $i (i32.const 150000))
      (loop $garbage
        (drop (call $node (i32.const -1)))
        (br_if $garbage (local.tee $i (i32.sub (local.get $i) (i32.const 1)))))
      (br_if $rounds (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (i64.add
      (i64.add (call $value (struct.get $node $next (local.get $old))) (call $value (global.get $last)))
      (i64.add
        (call $value (array.get $nodes (local.get $array) (i32.const 8999)))
        (call $value (table.get $table (i32.const 0)))))))
(assert_return (invoke "churn" (i32.const 2)) (i64.const 4321))

;; A long loop enters optimized code by OSR with all its locals, from inside a block and an `if`.
(module
  (func $mix (param i64 i32) (result i64)
    (i64.add (i64.mul (i64.xor (local.get 0) (i64.const 0)) (i64.const 1))
      (i64.sub (i64.add (i64.extend_i32_u (local.get 1)) (i64.const 0x7000000000000000)) (i64.const 0x7000000000000000))))
  (func (export "sum") (param $count i32) (param $double i32) (result i64 f64 v128) (local $sum i64) (local $half f64) (local $lanes v128)
    (local.set $half (f64.const 0.5))
    (local.set $lanes (v128.const i32x4 1 2 3 4))
    (loop $unrelated)
    (block $done (result i64)
      (if (local.get $double)
        (then
          (loop $twice
            (local.set $sum (call $mix (call $mix (local.get $sum) (local.get $count)) (local.get $count)))
            (br_if $twice (local.tee $count (i32.sub (local.get $count) (i32.const 1))))))
        (else
          (loop $once
            (loop $inner (local.set $sum (call $mix (local.get $sum) (local.get $count))))
            (br_if $once (local.tee $count (i32.sub (local.get $count) (i32.const 1))))
            (br $done (local.get $sum)))))
      (local.get $sum))
    (local.get $half)
    (local.get $lanes)))
(assert_return (invoke "sum" (i32.const 3000) (i32.const 0)) (i64.const 4501500) (f64.const 0.5) (v128.const i32x4 1 2 3 4))
(assert_return (invoke "sum" (i32.const 3000) (i32.const 1)) (i64.const 9003000) (f64.const 0.5) (v128.const i32x4 1 2 3 4))

;; A load traps if any of its bytes is out of bounds, however few of them are used.
(module
  (memory 1)
  (func (export "and1") (param i32) (if (i32.and (i32.load (local.get 0)) (i32.const 1)) (then (unreachable))))
  (func (export "byte") (param i32) (if (i32.and (i32.load (local.get 0)) (i32.const 255)) (then (unreachable))))
  (func (export "extend") (param i32) (if (i32.extend8_s (i32.load (local.get 0))) (then (unreachable))))
  (func (export "wrap") (param i32) (if (i32.wrap_i64 (i64.load (local.get 0))) (then (unreachable))))
  (func (export "lane") (param i32) (if (i8x16.extract_lane_u 0 (v128.load (local.get 0))) (then (unreachable))))
  (func (export "widen") (param i32) (if (v128.any_true (i16x8.extend_low_i8x16_u (v128.load (local.get 0)))) (then (unreachable))))
  (func (export "unused") (param i32) (if (i32.mul (i32.load (local.get 0)) (i32.const 0)) (then (unreachable)))))
(assert_trap (invoke "and1" (i32.const 65535)) "out of bounds memory access")
(assert_trap (invoke "byte" (i32.const 65535)) "out of bounds memory access")
(assert_trap (invoke "extend" (i32.const 65535)) "out of bounds memory access")
(assert_trap (invoke "wrap" (i32.const 65532)) "out of bounds memory access")
(assert_trap (invoke "lane" (i32.const 65535)) "out of bounds memory access")
(assert_trap (invoke "widen" (i32.const 65528)) "out of bounds memory access")
(assert_trap (invoke "unused" (i32.const 65535)) "out of bounds memory access")

;; A load whose only user is needed both whole and for what lies below it.
(module
  (memory 1) (data (i32.const 0) "\fe\ff\ff\ff")
  (func (export "narrow") (result i64) (local i64)
    (i64.store32 (i32.const 8) (local.tee 0 (i64.load32_s (i32.const 0))))
    (i64.add (local.get 0) (i64.load (i32.const 8))))
  (func (export "negated") (result i32) (local i32)
    (local.set 0 (i32.eqz (f32.lt (f32.load (i32.const 16)) (f32.const 1))))
    (i32.add (local.get 0) (select (i32.const 10) (i32.const 20) (local.get 0)))))
(assert_return (invoke "narrow") (i64.const 0xfffffffc))
(assert_return (invoke "negated") (i32.const 20))

;; A loop that dispatches on a local: jumps forward, backward, to the default, and from inside a later block.
(module
  (func (export "goto") (param $next i32) (result i32) (local $trace i32)
    (loop $dispatch
      (block $three (block $two (block $one (block $zero
        (br_table $zero $one $two $three (local.get $next)))
        (local.set $next (i32.const 2))
        (br $dispatch))
        (local.set $trace (i32.add (i32.mul (local.get $trace) (i32.const 10)) (i32.const 1)))
        (local.set $next (i32.const 9))
        (br $dispatch))
        (local.set $trace (i32.add (i32.mul (local.get $trace) (i32.const 10)) (i32.const 2)))
        (block (block (local.set $next (i32.const 1)) (br_if $dispatch (local.get $trace))) unreachable)))
    (local.get $trace)))
(assert_return (invoke "goto" (i32.const 0)) (i32.const 21))
(assert_return (invoke "goto" (i32.const 1)) (i32.const 1))
(assert_return (invoke "goto" (i32.const 3)) (i32.const 0))

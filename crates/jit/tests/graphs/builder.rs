//! The optimizations of the graph builder.

use expect_test::expect;

use crate::support::optimize;

#[test]
fn single_closure_makes_its_fixed_variables_constants() {
    let source = "const f = (size => function f(i) { return i & size; })(7);";
    optimize(source, "f(n)").assert_fires(
        "specialization",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              v2 = Int32(And) <0..7> v1, 7
              Return v2
        "#]],
    );
}

#[test]
fn one_of_several_closures_loads_its_variables() {
    let source = "const make = size => function f(i) { return i & size; }, f = make(7); make(3);";
    optimize(source, "f(n)").assert_after(
        "specialization",
        expect![[r#"
            b0:
              v0 = Parameter(Callee) <function>
              v1 = Load(function_scope) <internal|undefined> v0
              v2 = Load(+16 Tagged) <any or hole> v1
              v3 = Argument(0) <any>
              v4 = Check(Int32) <int32> v3
              v5 = Check(Int32) <int32> v2
              v6 = Int32(And) <int32> v4, v5
              Return v6
        "#]],
    );
}

#[test]
fn small_function_is_inlined() {
    let source = "function g(x) { return x ^ 1; } function f(x) { return g(x); }";
    optimize(source, "f(n)").assert_fires(
        "inlining",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              v2 = Int32(Xor) <int32> v1, 1
              Return v2
        "#]],
    );
}

#[test]
fn call_with_many_targets_is_not_inlined() {
    let source = "const all = [x => x, x => -x]; function f(g, x) { return g(x); }";
    optimize(source, "f(all[n & 1], n)").assert_after(
        "inlining",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Type(function)) <function> v0
              v3 = Load(function_code) <internal> v2
              v4 = Call <any> v2, v3, undefined, undefined, v1
              Return v4
        "#]],
    );
}

#[test]
fn builtin_becomes_operators() {
    let source = "function f(a, b) { return Math.imul(a, b); }";
    optimize(source, "f(n, 3)").assert_fires(
        "inline-builtins",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Truncatable) <int32> v0
              v3 = Check(Truncatable) <int32> v1
              v4 = Int32(Mul) <int32> v2, v3
              Return v4
        "#]],
    );
}

#[test]
fn builtin_that_converts_objects_stays_a_call() {
    let source = "function f(a) { return Math.abs(a); }";
    optimize(source, "f({})").assert_after(
        "inline-builtins",
        expect![[r#"
            b0:
              v0 = Load(function_code) <internal> function
              v1 = Argument(0) <any>
              v2 = Call <any> function, v0, other object, undefined, v1
              Return v2
        "#]],
    );
}

#[test]
fn field_that_is_never_overwritten_is_a_constant() {
    let source = "const config = { width: 8 }; function f() { return config.width; }";
    optimize(source, "f()").assert_fires(
        "constant-fields",
        expect![[r#"
            b0:
              Return 8
        "#]],
    );
}

#[test]
fn overwritten_field_is_loaded() {
    let source = "const config = { width: 8 }; config.width = 9; function f() { return config.width; }";
    optimize(source, "f()").assert_after(
        "constant-fields",
        expect![[r#"
            b0:
              v0 = Load(+16 TaggedInt32) <int32> other object
              Return v0
        "#]],
    );
}

#[test]
fn loop_is_peeled_after_a_hoisted_check_failed() {
    let source = "function f(o, n) { let x = 0; while (n-- > 0) x ^= o.a; return x; }";
    optimize(source, "n % 2000 ? f({ a: 1 }, 3) : f(null, 0)").assert_fires(
        "loop-peeling",
        expect![[r#"
            b0:
              v0 = Argument(1) <any>
              v1 = Argument(0) <any>
              v2 = Check(Int32) <int32> v0
              v3 = CheckedInt32Op(Subtract, true) <int32> v2, 1
              v4 = Int32Compare(Less) <boolean> 0, v2
              Branch v4 -> b1, b5
            b1:
              v5 = Check(Type(cell)) <cell> v1
              v6 = CheckShape[{a}] <other object> v5
              v7 = Load(+16 TaggedInt32) <int32> v6
              v8 = Int32(Xor) <int32> 0, v7
              LoopEntry
              Jump -> b2
            b2 loop <- b1, b3:
              v9 = Phi(Tagged) <any or hole> v3, v12
              v10 = Phi(Tagged) <any or hole> v8, v16
              v11 = Check(Int32) <int32> v9
              v12 = CheckedInt32Op(Subtract, true) <int32> v11, 1
              v13 = Int32Compare(Less) <boolean> 0, v11
              Branch v13 -> b3, b4
            b3:
              v14 = Load(+16 TaggedInt32) <int32> v6
              v15 = Check(Int32) <int32> v10
              v16 = Int32(Xor) <int32> v15, v14
              InterruptCheck
              Jump -> b2
            b4:
              Jump -> b6
            b5:
              Jump -> b6
            b6 <- b5, b4:
              v17 = Phi(Tagged) <any or hole> 0, v10
              Return v17
        "#]],
    );
}

#[test]
fn loop_is_not_peeled_while_hoisted_checks_hold() {
    let source = "function f(o, n) { let x = 0; while (n-- > 0) x ^= o.a; return x; }";
    optimize(source, "f({ a: 1 }, 3)").assert_after(
        "loop-peeling",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v2 = Phi(Tagged) <any or hole> v1, v5
              v3 = Phi(Tagged) <any or hole> 0, v11
              v4 = Check(Int32) <int32> v2
              v5 = CheckedInt32Op(Subtract, true) <int32> v4, 1
              v6 = Int32Compare(Less) <boolean> 0, v4
              Branch v6 -> b2, b3
            b2:
              v7 = Check(Type(cell)) <cell> v0
              v8 = CheckShape[{a}] <other object> v7
              v9 = Load(+16 TaggedInt32) <int32> v8
              v10 = Check(Int32) <int32> v3
              v11 = Int32(Xor) <int32> v10, v9
              InterruptCheck
              Jump -> b1
            b3:
              Return v3
        "#]],
    );
}

#[test]
fn map_methods_share_a_lookup() {
    let source = "const map = new Map; function f(k) { return map.has(k) && map.get(k); }";
    optimize(source, "f(n), map.set(1, 2)").assert_fires(
        "load-elimination",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = FindEntry(Map) <0..268435456> other object, v0
              v2 = Int32Compare(NotEqual) <boolean> v1, 0
              Branch v2 -> b1, b5
            b1 deferred:
              Branch v2 -> b2, b3
            b2 deferred:
              v3 = TypeGuard(ControlDependency) <constant other object> other object
              v4 = TypeGuard(Bounds) <0..268435456> v1
              v5 = Load(table_entries) v3
              v6 = Load(array_data) v5
              v7 = Int32(Add) <1..268435457> v4, 1
              v8 = LoadElement(Tagged, any) <any> v6, v7
              Jump -> b4
            b3 deferred:
              Jump -> b4
            b4 deferred <- b2, b3:
              v9 = Phi(Tagged) <any> v8, undefined
              Jump -> b6
            b5:
              Jump -> b6
            b6 <- b5, b4:
              v10 = Phi(Tagged) <any> v2, v9
              Return v10
        "#]],
    );
}

#[test]
fn bigint_product_that_is_truncated_to_a_word_is_computed_in_one() {
    let source = "function f(a, b) { return BigInt.asUintN(64, a * b); }";
    optimize(source, "f(3n, 5n)").assert_after(
        "barrier-removal",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Type(bigint)) <bigint> v0
              v3 = Check(Type(bigint)) <bigint> v1
              v4 = Load(bigint_low_word) v2
              v5 = Load(bigint_low_word) v3
              v6 = Word64(Mul) v4, v5
              v7 = Word64(Shl) v6, null
              v8 = Word64(Shr) v7, null
              v9 = BigIntFromWord(false) <bigint> v8
              Return v9
        "#]],
    );
}

#[test]
fn bigint_product_wider_than_a_word_is_computed_in_full() {
    let source = "function f(a, b) { return BigInt.asUintN(65, a * b); }";
    optimize(source, "f(3n, 5n)").assert_after(
        "barrier-removal",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Type(bigint)) <bigint> v0
              v3 = Check(Type(bigint)) <bigint> v1
              v4 = BigIntBinary(Multiply) <bigint> v2, v3
              v5 = Load(function_code) <internal> function
              v6 = Call <any> function, v5, function, undefined, 65, v4
              Return v6
        "#]],
    );
}

#[test]
fn insertion_separates_two_map_lookups() {
    let source = "const map = new Map; function f(k) { map.set(k, 1); return map.get(k); }";
    assert_eq!(optimize(source, "f(n & 63)").count_nodes("FindEntry"), 2);
}

#[test]
fn object_of_known_shape_is_spread_field_by_field() {
    let source = "function f(o) { const { a, ...rest } = o; return { ...rest, ...o, a: 5 }; }";
    let case = optimize(source, "f({ a: n, b: 2 })");
    assert_eq!(["CheckShape", "Allocate", "Generic"].map(|op| case.count_nodes(op)), [1, 1, 0]);
    assert_ne!(optimize(source, "f({ a: n, get b() { return 2; } })").count_nodes("Generic"), 0);
}

#[test]
fn argument_lists_of_known_length_are_not_allocated() {
    let count_nodes = |call, op| {
        let source = format!("function add(a, b) {{ return a ^ b; }} function f(x, y) {{ return {call}; }}");
        optimize(&source, "f(n, 1)").count_nodes(op)
    };
    for call in ["add(x, ...[y])", "add.bind(null, x)(y)", "Reflect.apply(add, null, [x, y])"] {
        assert_eq!(["Allocate", "Generic", "Call"].map(|op| count_nodes(call, op)), [0; 3], "{call}");
    }
    assert_eq!(["Allocate", "Generic"].map(|op| count_nodes("add.apply(this, arguments)", op)), [0; 2]);
    assert_ne!(count_nodes("(x = 1, add.apply(this, arguments))", "Generic"), 0);
}

//! The type lattice: the typer, and the checks that typed lowering and truncation remove with it.

use expect_test::expect;

use crate::support::optimize;

#[test]
fn typer_widens_a_loop_counter_to_a_natural_range() {
    let source = "function f(x) { let i = 0; while (i < (x | 0)) i++; return i; }";
    optimize(source, "f(3)").assert_fires(
        "typer",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v1 = Phi(Tagged) <0..2147483647> 0, v5
              v2 = Check(Int32) <int32> v0
              v3 = Check(Int32) <0..2147483647> v1
              v4 = Int32Compare(Less) <boolean> v3, v2
              Branch v4 -> b2, b3
            b2:
              v5 = CheckedInt32Op(Add, true) <1..2147483647> v3, 1
              InterruptCheck
              Jump -> b1
            b3:
              Return v1
        "#]],
    );
}

#[test]
fn typer_gives_no_lower_bound_to_a_counter_that_may_decrease() {
    let source = "function f(x) { let i = 0; while (i < 9) i += x | 0; return i; }";
    optimize(source, "f(3)").assert_after(
        "typer",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v1 = Phi(Tagged) <int32> 0, v5
              v2 = Check(Int32) <int32> v1
              v3 = Int32Compare(Less) <boolean> v2, 9
              Branch v3 -> b2, b3
            b2:
              v4 = Check(Int32) <int32> v0
              v5 = CheckedInt32Op(Add, true) <int32> v2, v4
              InterruptCheck
              Jump -> b1
            b3:
              Return v1
        "#]],
    );
}

#[test]
fn loop_test_removes_the_bounds_and_overflow_checks() {
    let source = "function f(a) { let x = 0; for (let i = 0; i < a.length; i++) x ^= a[i]; return x; }";
    optimize(source, "f([1, 2, 3])").assert_fires(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v1 = Phi(Tagged) <int32> 0, v12
              v2 = Phi(Tagged) <0..2147483647> 0, v13
              v3 = Check(Type(cell)) <cell> v0
              v4 = CheckShape[Array{}] <array> v3
              v5 = Load(array_length) <int32> v4
              v6 = Check(NonNegative) <0..2147483647> v5
              v7 = Int32Compare(Less) <boolean> v2, v6
              Branch v7 -> b2, b3
            b2:
              v8 = Check(Elements(ElementsKindSet { mask: 207, pattern: 8 })) <other object|array> v3
              v9 = TypeGuard(Bounds) <0..2147483646> v2
              v10 = Load(array_data) v8
              v11 = LoadElement(TaggedInt32, number) <int32> v10, v9
              v12 = Int32(Xor) <int32> v1, v11
              v13 = UncheckedInt32Op(Add) <1..2147483647> v2, 1
              InterruptCheck
              Jump -> b1
            b3:
              Return v1
        "#]],
    );
}

#[test]
fn unrelated_loop_test_keeps_the_bounds_check() {
    let source = "function f(a) { let x = 0; for (let i = 0; i < 3; i++) x ^= a[i]; return x; }";
    optimize(source, "f([1, 2, 3])").assert_after(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v1 = Phi(Tagged) <int32> 0, v10
              v2 = Phi(Tagged) <0..2147483647> 0, v11
              v3 = Int32Compare(Less) <boolean> v2, 3
              Branch v3 -> b2, b3
            b2:
              v4 = Check(Type(cell)) <cell> v0
              v5 = Check(Elements(ElementsKindSet { mask: 207, pattern: 8 })) <other object|array> v4
              v6 = Load(array_length) <0..268435456> v5
              v7 = Check(Bounds) <0..2147483646> v2, v6
              v8 = Load(array_data) v5
              v9 = LoadElement(TaggedInt32, number) <int32> v8, v7
              v10 = Int32(Xor) <int32> v1, v9
              v11 = UncheckedInt32Op(Add) <1..3> v2, 1
              InterruptCheck
              Jump -> b1
            b3:
              Return v1
        "#]],
    );
}

#[test]
fn ranges_remove_overflow_and_minus_zero_checks() {
    let source = "function f(x) { return (x & 255) * (x & 15) + 1; }";
    optimize(source, "f(n)").assert_fires(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              v2 = Int32(And) <0..255> v1, 255
              v3 = Int32(And) <0..15> v1, 15
              v4 = UncheckedInt32Op(Multiply) <0..3825> v2, v3
              v5 = UncheckedInt32Op(Add) <1..3826> v4, 1
              Return v5
        "#]],
    );
}

#[test]
fn product_that_may_exceed_int32_keeps_its_check() {
    let source = "function f(x) { return (x & 0xfffff) * (x & 0xfff); }";
    optimize(source, "f(n)").assert_after(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              v2 = Int32(And) <0..1048575> v1, 1048575
              v3 = Int32(And) <0..4095> v1, 4095
              v4 = CheckedInt32Op(Multiply, false) <0..2147483647> v2, v3
              Return v4
        "#]],
    );
}

#[test]
fn element_type_survives_a_loop_that_swaps_two_arrays() {
    let source = "const first = new Float64Array(4), second = new Float64Array(4); function f(n) { let a = first, b = second, t; while (n--) t = a, a = b, b = t; a[0] = 1; }";
    optimize(source, "f(n & 1)").assert_fires(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v2 = Phi(Tagged) <int32> v1, v5
              v3 = Phi(Tagged) <Float64Array> Float64Array, v4
              v4 = Phi(Tagged) <Float64Array> Float64Array, v3
              v5 = CheckedInt32Op(Subtract, false) <-2147483648..2147483646> v2, 1
              v6 = Int32Compare(NotEqual) <boolean> v2, 0
              Branch v6 -> b2, b3
            b2:
              InterruptCheck
              Jump -> b1
            b3:
              v7 = Load(typed_length) v3
              v8 = LengthToInt32 <int32> v7
              v9 = Check(NonNegative) <0..2147483647> v8
              v10 = Check(Bounds) <0..0> 0, v9
              v11 = Load(typed_data) v3
              StoreTyped(Float64) v11, v10, 1, v3
              Return undefined
        "#]],
    );
}

#[test]
fn union_of_element_types_keeps_the_check() {
    let source = "const first = new Float64Array(4), second = new Int32Array(4); function f(n) { let a = first, b = second, t; while (n--) t = a, a = b, b = t; a[0] = 1; }";
    optimize(source, "f(n & 1)").assert_after(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v2 = Phi(Tagged) <int32> v1, v5
              v3 = Phi(Tagged) <Float64Array|Int32Array> Float64Array, v4
              v4 = Phi(Tagged) <Float64Array|Int32Array> Int32Array, v3
              v5 = CheckedInt32Op(Subtract, false) <-2147483648..2147483646> v2, 1
              v6 = Int32Compare(NotEqual) <boolean> v2, 0
              Branch v6 -> b2, b3
            b2:
              InterruptCheck
              Jump -> b1
            b3:
              v7 = Test(Elements(ElementsKindSet { mask: 255, pattern: 133 })) <boolean> v3
              Branch v7 -> b4, b5
            b4:
              v8 = TypeGuard(Elements(ElementsKindSet { mask: 255, pattern: 133 })) <Int32Array> v3
              v9 = Load(typed_length) v8
              v10 = LengthToInt32 <int32> v9
              v11 = Check(NonNegative) <0..2147483647> v10
              v12 = Check(Bounds) <0..0> 0, v11
              v13 = Load(typed_data) v8
              StoreTyped(Int32) v13, v12, 1, v8
              Jump -> b6
            b5:
              v14 = Check(Elements(ElementsKindSet { mask: 255, pattern: 136 })) <Float64Array> v3
              v15 = Load(typed_length) v14
              v16 = LengthToInt32 <int32> v15
              v17 = Check(NonNegative) <0..2147483647> v16
              v18 = Check(Bounds) <0..0> 0, v17
              v19 = Load(typed_data) v14
              StoreTyped(Float64) v19, v18, 1, v14
              Jump -> b6
            b6 <- b4, b5:
              Return undefined
        "#]],
    );
}

#[test]
fn signature_of_a_builtin_types_its_result() {
    let source = "function f(s) { return typeof s.repeat(2) === 'string'; }";
    optimize(source, "f('ab')").assert_after(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              Check(Type(string)) <string> v0
              v1 = Load(function_code) <internal> function
              Call <string> function, v1, v0, undefined, 2
              Return true
        "#]],
    );
}

#[test]
fn builtin_that_may_return_anything_keeps_the_type_test() {
    let source = "function f(s) { return typeof s.replace('a', 'b') === 'string'; }";
    optimize(source, "f('ab')").assert_after(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              Check(Type(string)) <string> v0
              v1 = Load(function_code) <internal> function
              v2 = Call <any> function, v1, v0, undefined, string, string
              v3 = Test(Type(string)) <boolean> v2
              Return v3
        "#]],
    );
}

#[test]
fn truncated_sum_wraps() {
    let source = "function f(a, b) { return a + b + a | 0; }";
    optimize(source, "f(n, 1)").assert_fires(
        "truncation",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Int32) <int32> v0
              v3 = Check(Int32) <int32> v1
              v4 = Float64(Add) <-4294967296..4294967294> v2, v3
              v5 = Float64(Add) <-6442450944..6442450941> v4, v2
              v6 = TruncateToInt32 <int32> v5
              Return v6
        "#]],
    );
}

#[test]
fn sum_with_an_exact_use_keeps_its_check() {
    let source = "function f(a, b) { const c = a + b; return b ? c | 0 : c; }";
    optimize(source, "f(n, n & 1)").assert_after(
        "truncation",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Int32) <int32> v0
              v3 = Check(Int32) <int32> v1
              v4 = CheckedInt32Op(Add, true) <int32> v2, v3
              v5 = Int32Compare(NotEqual) <boolean> v3, 0
              Branch v5 -> b1, b2
            b1:
              v6 = TruncateToInt32 <int32> v4
              Jump -> b3
            b2:
              Jump -> b3
            b3 <- b1, b2:
              v7 = Phi(Tagged) <int32> v6, v4
              Return v7
        "#]],
    );
}

#[test]
fn truncated_product_keeps_its_check_because_it_may_round() {
    let source = "function f(a, b) { return a * b | 0; }";
    optimize(source, "f(n, 3)").assert_after(
        "truncation",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Int32) <int32> v0
              v3 = Check(Int32) <int32> v1
              v4 = CheckedInt32Op(Multiply, true) <int32> v2, v3
              v5 = TruncateToInt32 <int32> v4
              Return v5
        "#]],
    );
}

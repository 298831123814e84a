//! The passes that work on loops and their phis.

use expect_test::expect;

use crate::support::optimize;

#[test]
fn loop_input_is_checked_once_before_the_loop() {
    let source = "function f(n) { while (n > 0) n--; return n; }";
    optimize(source, "f(3)").assert_fires(
        "loop-inputs",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v2 = Phi(Tagged) <any or hole> v1, v5
              v3 = Check(Int32) <int32> v2
              v4 = Int32Compare(Less) <boolean> 0, v3
              Branch v4 -> b2, b3
            b2:
              v5 = CheckedInt32Op(Subtract, true) <int32> v3, 1
              InterruptCheck
              Jump -> b1
            b3:
              Return v2
        "#]],
    );
}

#[test]
fn loop_input_that_is_not_a_number_gets_no_check() {
    let source = "function f(o) { while (o) o = o.next; }";
    optimize(source, "f({ next: null })").assert_after(
        "loop-inputs",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v1 = Phi(Tagged) <any or hole> v0, v5
              v2 = ToBoolean(TypeFeedback(48)) <boolean> v1
              Branch v2 -> b2, b3
            b2:
              v3 = Check(Type(cell)) <cell> v1
              v4 = CheckShape[{next}] <other object> v3
              v5 = Load(+16 Tagged) <any> v4
              InterruptCheck
              Jump -> b1
            b3:
              Return undefined
        "#]],
    );
}

#[test]
fn invariant_check_and_load_are_hoisted() {
    let source = "function f(o) { let i = 0; while (i < o.end) i++; }";
    optimize(source, "f({ end: 3 })").assert_fires(
        "loop-invariant-motion",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Type(cell)) <cell> v0
              v2 = CheckShape[{end}] <other object> v1
              v3 = Load(+16 TaggedInt32) <int32> v2
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v4 = Phi(Tagged) <0..2147483647> 0, v6
              v5 = Int32Compare(Less) <boolean> v4, v3
              Branch v5 -> b2, b3
            b2:
              v6 = UncheckedInt32Op(Add) <1..2147483647> v4, 1
              InterruptCheck
              Jump -> b1
            b3:
              Return undefined
        "#]],
    );
}

#[test]
fn load_of_a_field_that_the_loop_writes_stays() {
    let source = "function f(o) { while (o.i < 3) o.i++; }";
    optimize(source, "f({ i: 0 })").assert_after(
        "loop-invariant-motion",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Type(cell)) <cell> v0
              v2 = CheckShape[{i}] <other object> v1
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v3 = Load(+16 TaggedInt32) <int32> v2
              v4 = Int32Compare(Less) <boolean> v3, 3
              Branch v4 -> b2, b3
            b2:
              v5 = UncheckedInt32Op(Add) <-2147483647..3> v3, 1
              Store(+16 TaggedInt32) v2, v5
              InterruptCheck
              Jump -> b1
            b3:
              Return undefined
        "#]],
    );
}

#[test]
fn unsigned_variable_gets_an_int32_phi() {
    let source = "function f(n) { let h = 0x811c9dc5; while (n-- > 0) h = (h ^ n) >>> 0; return h; }";
    optimize(source, "f(4)").assert_fires(
        "unsigned-phis",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v2 = Phi(Tagged) <int32> v1, v5
              v3 = Phi(Int32) <int32> -2128831035, v7
              v4 = Uint32ToFloat64 <0..4294967295> v3
              v5 = CheckedInt32Op(Subtract, false) <-2147483648..2147483646> v2, 1
              v6 = Int32Compare(Less) <boolean> 0, v2
              Branch v6 -> b2, b3
            b2:
              v7 = Int32(Xor) <int32> v3, v5
              InterruptCheck
              Jump -> b1
            b3:
              Return v4
        "#]],
    );
}

#[test]
fn fractional_variable_gets_no_int32_phi() {
    let source = "function f(n) { let h = 0.5; while (n-- > 0) h = h * 3; return h; }";
    optimize(source, "f(4)").assert_after(
        "unsigned-phis",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v2 = Phi(Tagged) <int32> v1, v4
              v3 = Phi(Tagged) <number> 0.5, v6
              v4 = CheckedInt32Op(Subtract, false) <-2147483648..2147483646> v2, 1
              v5 = Int32Compare(Less) <boolean> 0, v2
              Branch v5 -> b2, b3
            b2:
              InterruptCheck
              v6 = Float64(Mul) <number> v3, 3
              Jump -> b1
            b3:
              Return v3
        "#]],
    );
}

#[test]
fn phi_of_int32s_is_unboxed() {
    let source = "function f(x) { return (x & 1 ? x ^ 2 : x ^ 4) ^ 8; }";
    optimize(source, "f(n)").assert_fires(
        "representation",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              v2 = Int32(And) <0..1> v1, 1
              v3 = Int32Compare(NotEqual) <boolean> v2, 0
              Branch v3 -> b1, b2
            b1:
              v4 = Int32(Xor) <int32> v1, 2
              Jump -> b3
            b2:
              v5 = Int32(Xor) <int32> v1, 4
              Jump -> b3
            b3 <- b1, b2:
              v6 = Phi(Int32) <int32> v4, v5
              v7 = Int32(Xor) <int32> v6, 8
              Return v7
        "#]],
    );
}

#[test]
fn phi_of_a_number_and_a_string_stays_tagged() {
    let source = "function f(x) { return x & 1 ? x ^ 2 : 'even'; }";
    optimize(source, "f(n)").assert_after(
        "representation",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              v2 = Int32(And) <0..1> v1, 1
              v3 = Int32Compare(NotEqual) <boolean> v2, 0
              Branch v3 -> b1, b2
            b1:
              v4 = Int32(Xor) <int32> v1, 2
              Jump -> b3
            b2:
              Jump -> b3
            b3 <- b1, b2:
              v5 = Phi(Tagged) <int32|constant string> v4, string
              Return v5
        "#]],
    );
}

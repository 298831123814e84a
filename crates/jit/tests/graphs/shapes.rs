//! Shape inference along the effect chain. The builder runs it too, before it knows what a loop writes.

use expect_test::expect;

use crate::support::optimize;

#[test]
fn walk_passes_finish_region_and_finds_the_shape_of_the_allocation() {
    let source = "function f(x) { const o = { a: x }; return o.a; }";
    optimize(source, "f(n)").assert_after(
        "graph",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              BeginRegion
              v2 = Allocate(24, other object) <other object>
              SetShape[{a}] <other object> v2
              Initialize(kind_bytes) v2, 65547
              Initialize(overflow) v2, null
              Initialize(+16 TaggedInt32) v2, v1
              FinishRegion <other object> v2
              Return v1
        "#]],
    );
    let passes = ["shape-inference", "load-elimination", "escape-analysis"];
    assert_eq!(optimize(source, "f(n)").without(&passes).count_nodes("CheckShape"), 1);
}

#[test]
fn call_cannot_change_a_stable_shape() {
    let source = "function g(o) {} function f(x) { const o = { a: x }; g(o); return o.a; }";
    optimize(source, "f(n)").without(&["escape-analysis", "load-elimination", "inlining"]).assert_after(
        "shape-inference",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              BeginRegion
              v2 = Allocate(24, other object) <other object>
              SetShape[{a}] <other object> v2
              Initialize(kind_bytes) v2, 65547
              Initialize(overflow) v2, null
              Initialize(+16 TaggedInt32) v2, v1
              v3 = FinishRegion <other object> v2
              Call <any> function, internal, undefined, undefined, v3
              v4 = Load(+16 TaggedInt32) <int32> v3
              Return v4
        "#]],
    );
}

#[test]
fn call_may_change_a_shape_that_is_not_stable() {
    let source = "function g(o) {} function f(x) { const o = { a: x }; g(o); return o.a; }";
    optimize(source, "f(n), ({ a: 1 }).b = 2")
        .without(&["escape-analysis", "load-elimination", "inlining"])
        .assert_after(
            "shape-inference",
            expect![[r#"
                b0:
                  v0 = Argument(0) <any>
                  v1 = Check(Int32) <int32> v0
                  BeginRegion
                  v2 = Allocate(24, other object) <other object>
                  SetShape[{a}] <other object> v2
                  Initialize(kind_bytes) v2, 65547
                  Initialize(overflow) v2, null
                  Initialize(+16 TaggedInt32) v2, v1
                  v3 = FinishRegion <other object> v2
                  Call <any> function, internal, undefined, undefined, v3
                  v4 = CheckShape[{a}] <other object> v3
                  v5 = Load(+16 TaggedInt32) <int32> v4
                  Return v5
            "#]],
        );
}

#[test]
fn merge_unions_the_shapes_of_its_inputs() {
    let source = "function f(x) { const o = x & 1 ? { a: x } : { b: x }; return o.c; }";
    optimize(source, "f(n)").without(&["escape-analysis", "load-elimination", "inlining"]).assert_after(
        "shape-inference",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              v2 = Int32(And) <0..1> v1, 1
              v3 = Int32Compare(NotEqual) <boolean> v2, 0
              Branch v3 -> b1, b2
            b1:
              v4 = Check(Int32) <int32> v0
              BeginRegion
              v5 = Allocate(24, other object) <other object>
              SetShape[{a}] <other object> v5
              Initialize(kind_bytes) v5, 65547
              Initialize(overflow) v5, null
              Initialize(+16 TaggedInt32) v5, v4
              FinishRegion <other object> v5
              Jump -> b3
            b2:
              v6 = Check(Int32) <int32> v0
              BeginRegion
              v7 = Allocate(24, other object) <other object>
              SetShape[{b}] <other object> v7
              Initialize(kind_bytes) v7, 65547
              Initialize(overflow) v7, null
              Initialize(+16 TaggedInt32) v7, v6
              FinishRegion <other object> v7
              Jump -> b3
            b3 <- b1, b2:
              Return undefined
        "#]],
    );
}

#[test]
fn check_before_a_loop_that_writes_no_shape_covers_its_body() {
    let source = "function f(o) { let x = o.a; while (x < 9) x += o.a; return x; }";
    optimize(source, "f({ a: 3 }), ({ a: 1 }).b = 2").assert_fires(
        "shape-inference",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Type(cell)) <cell> v0
              v2 = CheckShape[{a}] <other object> v1
              v3 = Load(+16 TaggedInt32) <int32> v2
              LoopEntry
              Jump -> b1
            b1 loop <- b0, b2:
              v4 = Phi(Tagged) <any or hole> v3, v9
              v5 = Check(Int32) <int32> v4
              v6 = Int32Compare(Less) <boolean> v5, 9
              Branch v6 -> b2, b3
            b2:
              Check(Type(cell)) <cell> v0
              v7 = Load(+16 TaggedInt32) <int32> v2
              v8 = Check(Int32) <int32> v4
              v9 = CheckedInt32Op(Add, true) <int32> v8, v7
              InterruptCheck
              Jump -> b1
            b3:
              Return v4
        "#]],
    );
}

#[test]
fn check_stays_in_a_loop_that_calls() {
    let source = "function g() {} function f(o) { let x = o.a; while (x < 9) { x += o.a; g(); } return x; }";
    optimize(source, "f({ a: 3 }), ({ a: 1 }).b = 2")
        .without(&["escape-analysis", "load-elimination", "inlining"])
        .assert_after(
            "shape-inference",
            expect![[r#"
                b0:
                  v0 = Argument(0) <any>
                  v1 = Check(Type(cell)) <cell> v0
                  v2 = CheckShape[{a}] <other object> v1
                  v3 = Load(+16 TaggedInt32) <int32> v2
                  LoopEntry
                  Jump -> b1
                b1 loop <- b0, b2:
                  v4 = Phi(Tagged) <any or hole> v3, v11
                  v5 = Check(Int32) <int32> v4
                  v6 = Int32Compare(Less) <boolean> v5, 9
                  Branch v6 -> b2, b3
                b2:
                  v7 = Check(Type(cell)) <cell> v0
                  v8 = CheckShape[{a}] <other object> v7
                  v9 = Load(+16 TaggedInt32) <int32> v8
                  v10 = Check(Int32) <int32> v4
                  v11 = CheckedInt32Op(Add, true) <int32> v10, v9
                  Call <any> function, internal, undefined, undefined
                  InterruptCheck
                  Jump -> b1
                b3:
                  Return v4
            "#]],
        );
}

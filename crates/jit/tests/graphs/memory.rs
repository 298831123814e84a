//! The passes that remove loads, allocations and write barriers.

use expect_test::expect;

use crate::support::optimize;

#[test]
fn second_load_reuses_the_first() {
    let source = "function f(o) { return o.a ^ o.a; }";
    optimize(source, "f({ a: n })").assert_fires(
        "load-elimination",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Type(cell)) <cell> v0
              v2 = CheckShape[{a}] <other object> v1
              v3 = Load(+16 TaggedInt32) <int32> v2
              v4 = Int32(Xor) <int32> v3, v3
              Return v4
        "#]],
    );
}

#[test]
fn store_that_may_alias_separates_two_loads() {
    let source = "function f(o, p) { const a = o.a; p.a = 1; return a ^ o.a; }";
    optimize(source, "f({ a: n }, { a: 2 })").assert_after(
        "load-elimination",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Type(cell)) <cell> v0
              v3 = CheckShape[{a}] <other object> v2
              v4 = Load(+16 TaggedInt32) <int32> v3
              v5 = Check(Type(cell)) <cell> v1
              v6 = CheckShape[{a}] <other object> v5
              Store(+16 TaggedInt32) v6, 1
              v7 = Load(+16 TaggedInt32) <int32> v3
              v8 = Int32(Xor) <int32> v4, v7
              Return v8
        "#]],
    );
}

#[test]
fn object_that_does_not_escape_is_not_allocated() {
    let source = "function f(x) { const o = { a: x }; if (x & 1) o.a = 2; return o.a; }";
    optimize(source, "f(n)").assert_fires(
        "escape-analysis",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              v2 = Int32(And) <0..1> v1, 1
              v3 = Int32Compare(NotEqual) <boolean> v2, 0
              Branch v3 -> b1, b2
            b1:
              Jump -> b3
            b2:
              Jump -> b3
            b3 <- b2, b1:
              v4 = Phi(Tagged) <int32> v1, 2
              Return v4
        "#]],
    );
}

#[test]
fn returned_object_is_allocated() {
    let source = "function f(x) { const o = { a: x }; if (x & 1) o.a = 2; return o; }";
    optimize(source, "f(n)").assert_after(
        "escape-analysis",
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
              v4 = Int32(And) <0..1> v1, 1
              v5 = Int32Compare(NotEqual) <boolean> v4, 0
              Branch v5 -> b1, b2
            b1:
              Store(+16 TaggedInt32) v3, 2
              Jump -> b3
            b2:
              Jump -> b3
            b3 <- b2, b1:
              Return v3
        "#]],
    );
}

#[test]
fn adjacent_allocations_of_one_size_are_folded() {
    let source = "function f(x) { return { a: { b: x } }; }";
    optimize(source, "f(n)").assert_fires(
        "allocation-folding",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              BeginRegion
              v2 = Allocate(24, other object) <other object>
              SetShape[{b}] <other object> v2
              Initialize(kind_bytes) v2, 65547
              Initialize(overflow) v2, null
              Initialize(+16 TaggedInt32) v2, v1
              v3 = FinishRegion <other object> v2
              BeginRegion
              v4 = Allocate(24, other object) folded <other object>
              SetShape[{a}] <other object> v4
              Initialize(kind_bytes) v4, 65547
              Initialize(overflow) v4, null
              Initialize(+16 Tagged) v4, v3
              v5 = FinishRegion <other object> v4
              Return v5
        "#]],
    );
}

#[test]
fn call_separates_two_allocations() {
    let source = "function g(o) {} function f(x) { const o = { b: x }; g(o); return { a: o }; }";
    optimize(source, "f(n)").without(&["inlining"]).assert_after(
        "allocation-folding",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Check(Int32) <int32> v0
              BeginRegion
              v2 = Allocate(24, other object) <other object>
              SetShape[{b}] <other object> v2
              Initialize(kind_bytes) v2, 65547
              Initialize(overflow) v2, null
              Initialize(+16 TaggedInt32) v2, v1
              v3 = FinishRegion <other object> v2
              Call <any> function, internal, undefined, undefined, v3
              BeginRegion
              v4 = Allocate(24, other object) <other object>
              SetShape[{a}] <other object> v4
              Initialize(kind_bytes) v4, 65547
              Initialize(overflow) v4, null
              Initialize(+16 Tagged) v4, v3
              v5 = FinishRegion <other object> v4
              Return v5
        "#]],
    );
}

#[test]
fn one_barrier_covers_two_stores() {
    let source = "function f(o, x) { o.a = x; o.b = x; }";
    optimize(source, "f({ a: '', b: '' }, 'x')").assert_fires(
        "barrier-removal",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Type(cell)) <cell> v0
              v3 = CheckShape[{a, b}] <other object> v2
              v4 = Check(Type(cell)) <cell> v1
              Store(+16 Tagged) v3, v4
              Store(+24 Tagged) without barrier v3, v4
              Return undefined
        "#]],
    );
}

#[test]
fn allocation_between_two_stores_keeps_both_barriers() {
    let source = "function f(o, x) { o.a = x; o.b = x + x; }";
    optimize(source, "f({ a: '', b: '' }, 'x')").assert_after(
        "barrier-removal",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Argument(1) <any>
              v2 = Check(Type(cell)) <cell> v0
              v3 = CheckShape[{a, b}] <other object> v2
              v4 = Check(Type(cell)) <cell> v1
              Store(+16 Tagged) v3, v4
              v5 = Check(Type(string)) <string> v1
              v6 = Concatenate <string> v5, v5
              Store(+24 Tagged) v3, v6
              Return undefined
        "#]],
    );
}

#[test]
fn objects_that_meet_in_a_phi_are_allocated_only_where_they_escape() {
    let count_allocations = |body: &str, result: &str| {
        let source = format!(
            "let kept; function f(x) {{
                let o = {{ a: x }};
                for (let i = 0; i < x % 7; i++) {{ o = {{ a: o.a ^ i }}; {body} }}
                return {result};
            }}"
        );
        optimize(&source, "f(n)").count_nodes("Allocate")
    };
    assert_eq!(count_allocations("", "o.a"), 0);
    assert_eq!(count_allocations("", "o"), 1);
    assert_eq!(count_allocations("kept = o", "o.a"), 2);
    let pair = "function f(x) { const [a, b] = x & 1 ? [x, 1] : [2, x]; return a ^ b; }";
    assert_eq!(optimize(pair, "f(n)").count_nodes("Allocate"), 0);
}

#[test]
fn iteration_over_a_map_allocates_only_the_entries_that_escape() {
    let count_allocations = |body| {
        let source = format!("const map = new Map([[1, 2], [3, 4]]); let kept; function f() {{ {body} }}");
        optimize(&source, "f()").count_nodes("Allocate")
    };
    assert_eq!(count_allocations("let sum = 0; for (const [k, v] of map) sum += k * v; return sum;"), 0);
    assert_eq!(count_allocations("for (const entry of map) kept = entry;"), 2);
}

#[test]
fn store_into_a_row_of_numbers_does_not_reload_the_row() {
    let source = "function f(rows, v) { rows[0][0] = v; rows[0][1] = v; }";
    assert_eq!(optimize(source, "f([[0.5, 1]], 1.5)").count_nodes("LoadElement(Tagged,"), 1);
    assert_eq!(optimize(source, "f([['a', 'b']], 'c')").count_nodes("LoadElement(Tagged,"), 2);
}

//! For-in: what the builder emits, what typed lowering makes of it, and unrolling.

use expect_test::expect;

use crate::support::optimize;

#[test]
fn builder_emits_prepare_and_next_without_control_flow_of_their_own() {
    let source = "function f(o) { let sum = 0.5; for (const k in o) sum += o[k]; return sum; }";
    optimize(source, "f({ a: 1, b: 2 })").without(&["for-in-unrolling"]).assert_after(
        "graph",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Test(Type(nullish)) <boolean> v0
              Branch v1 -> b1, b2
            b1 deferred:
              Deoptimize
            b2:
              v2 = Check(Type(object)) <object> v0
              v3 = ForInPrepare[UseEnumCache] <(internal, 0..1073741824)> v2
              v4 = Projection(First) <internal> v3
              v5 = Projection(Second) <0..1073741824> v3
              LoopEntry
              Jump -> b3
            b3 loop <- b2, b4:
              v6 = Phi(Tagged) <any or hole> 0.5, v16
              v7 = Phi(Tagged) <any or hole> 0, v18
              v8 = Check(Int32) <int32> v7
              v9 = Int32Compare(Less) <boolean> v8, v5
              Branch v9 -> b4, b5
            b4:
              v10 = Check(Int32) <int32> v7
              v11 = ForInNext[UseEnumCache] <string> v2, v4, v10
              v12 = CheckEnumCache <object> v2, v4
              v13 = LoadFieldByIndex <any> v12, v4, v10
              v14 = Check(Number) <number> v6
              v15 = Check(Number) <number> v13
              v16 = Float64(Add) <number> v14, v15
              v17 = Check(Int32) <int32> v7
              v18 = CheckedInt32Op(Add, true) <int32> v17, 1
              InterruptCheck
              Jump -> b3
            b5:
              Return v6
        "#]],
    );
}

#[test]
fn typed_lowering_loads_the_enum_cache_and_its_keys() {
    let source = "function f(o) { let sum = 0.5; for (const k in o) sum += o[k]; return sum; }";
    optimize(source, "f({ a: 1, b: 2 })").without(&["for-in-unrolling"]).assert_fires(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Test(Type(nullish)) <boolean> v0
              Branch v1 -> b1, b2
            b1 deferred:
              Deoptimize
            b2:
              v2 = Check(Type(object)) <object> v0
              v3 = LoadEnumCache <internal> v2
              v4 = Load(key_count) <0..1073741824> v3
              LoopEntry
              Jump -> b3
            b3 loop <- b2, b4:
              v5 = Phi(Tagged) <number> 0.5, v13
              v6 = Phi(Tagged) <0..2147483647> 0, v12
              v7 = Int32Compare(Less) <boolean> v6, v4
              Branch v7 -> b4, b5
            b4:
              CheckEnumCache <object> v2, v3
              v8 = LoadEnumCacheKey <string> v3, v6
              v9 = CheckEnumCache <object> v2, v3
              v10 = LoadFieldByIndex <any> v9, v3, v6
              v11 = Check(Number) <number> v10
              v12 = UncheckedInt32Op(Add) <1..1073741824> v6, 1
              InterruptCheck
              v13 = Float64(Add) <number> v5, v11
              Jump -> b3
            b5:
              Return v5
        "#]],
    );
}

#[test]
fn loop_that_deletes_keeps_a_deferred_filter() {
    let source = "function f(o) { let last; for (const k in o) { delete o.b; last = k; } return last; }";
    optimize(source, "f({ a: 1, b: 2, c: 3 })").assert_fires(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Test(Type(nullish)) <boolean> v0
              Branch v1 -> b1, b2
            b1 deferred:
              Deoptimize
            b2:
              v2 = Check(Type(object)) <object> v0
              v3 = LoadEnumCache <internal> v2
              v4 = Load(key_count) <0..1073741824> v3
              LoopEntry
              Jump -> b3
            b3 loop <- b2, b10:
              v5 = Phi(Tagged) <string|undefined> undefined, v13
              v6 = Phi(Tagged) <0..2147483647> 0, v14
              v7 = Int32Compare(Less) <boolean> v6, v4
              Branch v7 -> b4, b11
            b4:
              v8 = LoadEnumCacheKey <string> v3, v6
              v9 = TestEnumCache <boolean> v2, v3
              Branch v9 -> b5, b6
            b5:
              Jump -> b7
            b6 deferred:
              v10 = ForInFilter <string|undefined> v2, v8
              Jump -> b7
            b7 <- b5, b6:
              v11 = Phi(Tagged) <string|undefined> v8, v10
              v12 = Test(Type(undefined)) <boolean> v11
              Branch v12 -> b8, b9
            b8:
              Jump -> b10
            b9:
              Generic[frame0 12] <any or hole> v0, string
              Jump -> b10
            b10 <- b8, b9:
              v13 = Phi(Tagged) <string|undefined> v5, v11
              v14 = UncheckedInt32Op(Add) <1..1073741824> v6, 1
              InterruptCheck
              Jump -> b3
            b11:
              Return v5
        "#]],
    );
}

#[test]
fn object_with_elements_keeps_a_deferred_call_to_collect_its_keys() {
    let source = "function f(o) { for (const k in o) return k; }";
    optimize(source, "f({ 0: 1, a: 2 })").assert_fires(
        "typed-lowering",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Test(Type(nullish)) <boolean> v0
              Branch v1 -> b1, b2
            b1 deferred:
              Deoptimize
            b2:
              v2 = Check(Type(object)) <object> v0
              v3 = TryLoadEnumCache <internal|undefined> v2
              v4 = Test(Type(undefined)) <boolean> v3
              v5 = Not <boolean> v4
              Branch v5 -> b3, b4
            b3:
              Jump -> b5
            b4 deferred:
              v6 = Generic[frame0 3] <internal> v2
              Jump -> b5
            b5 <- b3, b4:
              v7 = Phi(Tagged) <internal> v3, v6
              v8 = Load(key_count) <0..1073741824> v7
              LoopEntry
              v9 = Int32Compare(Less) <boolean> 0, v8
              Branch v9 -> b6, b12
            b6:
              v10 = LoadEnumCacheKey <string> v7, 0
              v11 = TestEnumCache <boolean> v2, v7
              Branch v11 -> b7, b8
            b7:
              Jump -> b9
            b8 deferred:
              v12 = ForInFilter <string|undefined> v2, v10
              Jump -> b9
            b9 <- b7, b8:
              v13 = Phi(Tagged) <string|undefined> v10, v12
              v14 = Test(Type(undefined)) <boolean> v13
              Branch v14 -> b10, b11
            b10 deferred:
              Deoptimize
            b11:
              Return v13
            b12:
              Return undefined
        "#]],
    );
}

#[test]
fn has_own_folds_for_the_enumerated_object_only() {
    let source = "function f(o, p) { for (const k in o) if (Object.hasOwn(o, k) && Object.hasOwn(p, k)) return k; }";
    optimize(source, "f({ a: 1, b: 2 }, { b: 3 })").without(&["for-in-unrolling"]).assert_after(
        "graph",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Test(Type(nullish)) <boolean> v0
              v2 = Argument(1) <any>
              Branch v1 -> b1, b2
            b1 deferred:
              Deoptimize
            b2:
              v3 = Check(Type(object)) <object> v0
              v4 = ForInPrepare[UseEnumCache] <(internal, 0..1073741824)> v3
              v5 = Projection(First) <internal> v4
              v6 = Projection(Second) <0..1073741824> v4
              LoopEntry
              Jump -> b3
            b3 loop <- b2, b5:
              v7 = Phi(Tagged) <any or hole> 0, v14
              v8 = Check(Int32) <int32> v7
              v9 = Int32Compare(Less) <boolean> v8, v6
              Branch v9 -> b4, b7
            b4:
              v10 = Check(Int32) <int32> v7
              v11 = ForInNext[UseEnumCache] <string> v3, v5, v10
              CheckEnumCache <object> v3, v5
              v12 = HasOwn <boolean> v2, v11
              Branch v12 -> b6, b5
            b5:
              v13 = Check(Int32) <int32> v7
              v14 = CheckedInt32Op(Add, true) <int32> v13, 1
              InterruptCheck
              Jump -> b3
            b6:
              Return v11
            b7:
              Return undefined
        "#]],
    );
}

#[test]
fn loop_over_one_shape_is_unrolled() {
    let source = "function f(o) { let sum = 0.5; for (const k in o) sum += o[k]; return sum; }";
    optimize(source, "f({ a: 1, b: 2 })").assert_fires(
        "for-in-unrolling",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Test(Type(nullish)) <boolean> v0
              Branch v1 -> b1, b2
            b1 deferred:
              Deoptimize
            b2:
              v2 = Check(Type(object)) <object> v0
              v3 = CheckShape[{a, b}] <other object> v2
              v4 = Load(+16 TaggedInt32) <int32> v3
              v5 = Load(+24 TaggedInt32) <int32> v3
              v6 = Float64(Add) <number> 0.5, v4
              v7 = Float64(Add) <number> v6, v5
              Return v7
        "#]],
    );
}

#[test]
fn loop_over_inherited_keys_is_not_unrolled() {
    let source = "const o = Object.create({ a: 1 }); function f(o) { for (const k in o) return k; }";
    optimize(source, "f(o)").assert_after(
        "for-in-unrolling",
        expect![[r#"
            b0:
              v0 = Argument(0) <any>
              v1 = Test(Type(nullish)) <boolean> v0
              Branch v1 -> b1, b2
            b1 deferred:
              Deoptimize
            b2:
              v2 = Check(Type(object)) <object> v0
              v3 = ForInPrepare[UseEnumCache] <(internal, 0..1073741824)> v2
              v4 = Projection(First) <internal> v3
              v5 = Projection(Second) <0..1073741824> v3
              LoopEntry
              Jump -> b3
            b3:
              v6 = Check(Int32) <int32> 0
              v7 = Int32Compare(Less) <boolean> v6, v5
              Branch v7 -> b4, b7
            b4:
              v8 = Check(Int32) <int32> 0
              v9 = ForInNext[Generic] <string|undefined> v2, v4, v8
              v10 = Test(Type(undefined)) <boolean> v9
              Branch v10 -> b5, b6
            b5 deferred:
              Deoptimize
            b6:
              Return v9
            b7:
              Return undefined
        "#]],
    );
}

//! What the back end makes of JavaScript. The functions read globals, which keeps the prologue to its stack check.

use expect_test::expect;

use crate::support::optimize;

#[test]
fn product_becomes_a_shift_once_the_phi_of_its_factor_is_gone() {
    let source = "var x; function f() { return Math.imul(x, x ^ x ? 3 : 8); }";
    optimize(source, "x = n, f()").assert_fires(
        "machine-reduce",
        expect![[r#"
            b0:
              v0 = Load.I32[+8 class] address
              Jump -> b1
            b1:
              Jump -> b2
            b2:
              v1 = Shl.I32 v0, 3
              v2 = ZeroExtend.I64 v1
              v3 = Or.I64 v2, 0xfffe000000000000
              Return v3
        "#]],
    );
}

#[test]
fn reduction_keeps_a_branch_on_a_variable() {
    let source = "var x; function f() { return x >> 20 ? 1 : Math.imul(x, x); }";
    optimize(source, "x = n, f()").assert_after(
        "machine-reduce",
        expect![[r#"
            b0:
              v0 = Load.I32[+8 class] address
              v1 = Sar.I32 v0, 20
              v2 = NotEqual.I32 v1, 0
              Branch v2 -> b1, b2
            b1 deferred:
              Jump -> b3
            b2:
              v3 = Mul.I32 v0, v0
              Jump -> b3
            b3 <- b1, b2:
              v4 = Phi.I32 1, v3
              v5 = ZeroExtend.I64 v4
              v6 = Or.I64 v5, 0xfffe000000000000
              Return v6
        "#]],
    );
}

#[test]
fn returns_of_an_inlined_predicate_jump_to_their_branches() {
    let source =
        "var x; function g() { if (x & 1) return true; return false; } function f() { return g() ? x ^ 2 : x ^ 4; }";
    optimize(source, "x = n, f()").assert_fires(
        "thread-jumps",
        expect![[r#"
            b0:
              v0 = Load.I32[+8 class] address
              v1 = And.I32 v0, 1
              v2 = NotEqual.I32 v1, 0
              Branch v2 -> b1, b5
            b1:
              Jump -> b2
            b2:
              Jump -> b3
            b3:
              Jump -> b4
            b4:
              v3 = Xor.I32 v0, 2
              Jump -> b9
            b5:
              Jump -> b6
            b6:
              Jump -> b7
            b7:
              Jump -> b8
            b8:
              v4 = Xor.I32 v0, 4
              Jump -> b9
            b9 <- b4, b8:
              v5 = Phi.I32 v3, v4
              v6 = ZeroExtend.I64 v5
              v7 = Or.I64 v6, 0xfffe000000000000
              Return v7
        "#]],
    );
}

#[test]
fn merge_whose_value_is_returned_is_not_threaded() {
    let source = "var x; function g() { if (x & 1) return true; return false; } function f() { return g(); }";
    optimize(source, "x = n, f()").assert_after(
        "thread-jumps",
        expect![[r#"
            b0:
              v0 = Load.I32[+8 class] address
              v1 = And.I32 v0, 1
              v2 = NotEqual.I32 v1, 0
              Branch v2 -> b1, b2
            b1:
              Jump -> b3
            b2:
              Jump -> b3
            b3 <- b1, b2:
              v3 = Phi.I32 1, 0
              v4 = ZeroExtend.I64 v3
              v5 = Or.I64 v4, 6
              Return v5
        "#]],
    );
}

#[test]
fn branch_on_a_global_that_a_call_may_change_is_kept() {
    let source = "var x; function g() {} function f() { if (x & 1) { g(); if (x & 1) return 1; } return 3; }";
    optimize(source, "x = n, f()").without(&["inlining"]).assert_after(
        "machine-redundancy",
        expect![[r#"
            b0:
              v0 = Pinned
              v1 = Load.I64[+0] v0
              v2 = StackPointer
              v3 = BelowOrEqual.I64 v1, v2
              v4 = SlotAddress(slot0)
              Branch v3 -> b1, b2
            b1:
              Jump -> b4
            b2 deferred:
              v5 = Call.HostPreserving address, v0
              v6 = NotEqual.I64 v5, 0
              Branch v6 -> b3, b10
            b3 deferred:
              Jump -> b4
            b4 <- b1, b3:
              v7 = Load.I32[+8 class] address
              v8 = And.I32 v7, 1
              v9 = NotEqual.I32 v8, 0
              Branch v9 -> b5, b8
            b5:
              v10 = Load.I64[+8] address
              v11 = Call.Generated v10, v0, address, 10, v4, 0, 10
              v12 = CodeWord
              v13 = BelowOrEqual.I64 v11, v12
              DeoptIf(exit0) v13
              v14 = Load.I32[+8 class] address
              v15 = And.I32 v14, 1
              v16 = NotEqual.I32 v15, 0
              Branch v16 -> b6, b7
            b6:
              Return 0xfffe000000000001
            b7 deferred:
              Jump -> b9
            b8:
              Jump -> b9
            b9 <- b7, b8:
              Return 0xfffe000000000003
            b10 deferred:
              Return v5
        "#]],
    );
}

#[test]
fn repeated_branch_is_removed() {
    let source = "var x; function f() { if (x & 1) { if (x & 1) return 1; return 2; } return 3; }";
    optimize(source, "x = n, f()").assert_fires(
        "machine-redundancy",
        expect![[r#"
            b0:
              v0 = Load.I32[+8 class] address
              v1 = And.I32 v0, 1
              v2 = NotEqual.I32 v1, 0
              Branch v2 -> b1, b3
            b1:
              Jump -> b2
            b2:
              Return 0xfffe000000000001
            b3:
              Return 0xfffe000000000003
        "#]],
    );
}

#[test]
fn test_for_one_of_two_shapes_becomes_two_branches() {
    let source = "const all = [{ a: 1 }, { a: 2, b: 3 }, { b: 4, a: 5 }]; var x; function f() { return x.a; }";
    optimize(source, "x = all[n % 3], f()").assert_fires(
        "split-conditions",
        expect![[r#"
            b0:
              v0 = Load.I64[+8 class] address
              v1 = Load.I32[+0 class] v0
              v2 = Equal.I32 v1, shape
              Branch v2 -> b2, b1
            b1:
              v3 = Equal.I32 v1, shape
              Branch v3 -> b2, b4
            b2 <- b0, b1:
              Jump -> b3
            b3:
              v4 = Load.I32[+16 class] v0
              Jump -> b6
            b4:
              Jump -> b5
            b5:
              v5 = NotEqual.I32 v1, shape
              DeoptIf(exit0) v5
              v6 = Load.I32[+24 class] v0
              Jump -> b6
            b6 <- b3, b5:
              v7 = Phi.I32 v4, v6
              v8 = ZeroExtend.I64 v7
              v9 = Or.I64 v8, 0xfffe000000000000
              Return v9
        "#]],
    );
}

#[test]
fn single_comparison_stays_one_branch() {
    let source = "var x; function f() { return x < 9 ? 1 : 2; }";
    optimize(source, "x = n & 15, f()").assert_after(
        "split-conditions",
        expect![[r#"
            b0:
              v0 = Load.I32[+8 class] address
              v1 = Less.I32 v0, 9
              Branch v1 -> b1, b2
            b1:
              Jump -> b3
            b2:
              Jump -> b3
            b3 <- b1, b2:
              v2 = Phi.I32 1, 2
              v3 = ZeroExtend.I64 v2
              v4 = Or.I64 v3, 0xfffe000000000000
              Return v4
        "#]],
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn independent_iterations_become_simd_operators() {
    let source = "const a = new Int32Array(99); function f() { for (let i = 0; i < a.length; i++) a[i] ^= 5; }";
    optimize(source, "f()").assert_fires(
        "vectorize",
        expect![[r#"
            b0:
              v0 = Load.I64[+32 class] address
              v1 = BelowOrEqual.I64 v0, address
              v2 = Truncate.I32 v0
              v3 = Select(I32) v1, v2, -1
              v4 = Less.I32 v3, 0
              DeoptIf(exit0) v4
              v5 = Load.I64[+24 class] address
              v6 = Pinned
              v7 = StackPointer
              v8 = V128 0x00000005000000050000000500000005
              Jump -> b1
            b1:
              v9 = Load.U8[+0 immutable] address
              Branch v9 -> b2, b3
            b2:
              Jump -> b27
            b3:
              v10 = SignExtend.I64 v3
              v11 = Add.I64 v10, -1
              v12 = Less.I64 v11, 3
              Branch v12 -> b4, b5
            b4:
              Jump -> b27
            b5:
              Branch v12 -> b6, b7
            b6:
              Jump -> b27
            b7:
              v13 = Add.I64 v10, -32
              v14 = Less.I64 v13, 0
              Branch v14 -> b8, b9
            b8:
              Jump -> b16
            b9:
              Jump -> b10
            b10 loop <- b9, b12:
              v15 = Phi.I64 0, v35
              v16 = Phi.I64 -512, v16
              v17 = Load.I64[+0] v6
              v18 = Below.I64 v7, v17
              Branch v18 -> b13, b11
            b11:
              v19 = Load.V128[+0 <<2 class] v5, v15
              v20 = Load.V128[+16 <<2 class] v5, v15
              v21 = Load.V128[+32 <<2 class] v5, v15
              v22 = Load.V128[+48 <<2 class] v5, v15
              v23 = Load.V128[+64 <<2 class] v5, v15
              v24 = Load.V128[+80 <<2 class] v5, v15
              v25 = Load.V128[+96 <<2 class] v5, v15
              v26 = Load.V128[+112 <<2 class] v5, v15
              v27 = VectorBinary(Xor, I32 in V128) v19, v8
              Store.V128[+0 <<2 class] v27, v5, v15
              v28 = VectorBinary(Xor, I32 in V128) v20, v8
              Store.V128[+16 <<2 class] v28, v5, v15
              v29 = VectorBinary(Xor, I32 in V128) v21, v8
              Store.V128[+32 <<2 class] v29, v5, v15
              v30 = VectorBinary(Xor, I32 in V128) v22, v8
              Store.V128[+48 <<2 class] v30, v5, v15
              v31 = VectorBinary(Xor, I32 in V128) v23, v8
              Store.V128[+64 <<2 class] v31, v5, v15
              v32 = VectorBinary(Xor, I32 in V128) v24, v8
              Store.V128[+80 <<2 class] v32, v5, v15
              v33 = VectorBinary(Xor, I32 in V128) v25, v8
              Store.V128[+96 <<2 class] v33, v5, v15
              v34 = VectorBinary(Xor, I32 in V128) v26, v8
              Store.V128[+112 <<2 class] v34, v5, v15
              v35 = Add.I64 v15, 32
              v36 = Less.I64 v13, v35
              Branch v36 -> b14, b12
            b12:
              Jump -> b10
            b13 deferred:
              Jump -> b15
            b14:
              Jump -> b15
            b15 <- b13, b14:
              v37 = Phi.I64 v15, v35
              Phi.I64 v16, v16
              Jump -> b16
            b16 <- b8, b15:
              v38 = Phi.I64 0, v37
              v39 = Add.I64 v10, -4
              v40 = Less.I64 v39, v38
              Branch v40 -> b17, b18
            b17:
              Jump -> b25
            b18:
              v41 = Add.I64 v38, -64
              Jump -> b19
            b19 loop <- b18, b21:
              v42 = Phi.I64 v38, v48
              v43 = Phi.I64 v41, v43
              v44 = Load.I64[+0] v6
              v45 = Below.I64 v7, v44
              Branch v45 -> b22, b20
            b20:
              v46 = Load.V128[+0 <<2 class] v5, v42
              v47 = VectorBinary(Xor, I32 in V128) v46, v8
              Store.V128[+0 <<2 class] v47, v5, v42
              v48 = Add.I64 v42, 4
              v49 = Less.I64 v39, v48
              Branch v49 -> b23, b21
            b21:
              Jump -> b19
            b22 deferred:
              Jump -> b24
            b23:
              Jump -> b24
            b24 <- b22, b23:
              v50 = Phi.I64 v42, v48
              Phi.I64 v43, v43
              Jump -> b25
            b25 <- b17, b24:
              v51 = Phi.I64 v38, v50
              Jump -> b26
            b26:
              v52 = Phi.I64 v51
              v53 = Truncate.I32 v52
              Jump -> b27
            b27 <- b2, b4, b6, b26:
              v54 = Phi.I32 0, 0, 0, v53
              Phi.I32 0, 0, 0, 0
              Jump -> b28
            b28:
              Jump -> b29
            b29 loop <- b28, b34:
              v55 = Phi.I32 v54, v64
              v56 = Less.I32 v55, v3
              Branch v56 -> b30, b36
            b30:
              v57 = ZeroExtend.I64 v55
              v58 = Load.I32[+0 <<2 class] v5, v57
              v59 = Xor.I32 v58, 5
              Store.I32[+0 <<2 class] v59, v5, v57
              v60 = Load.I64[+0] v6
              v61 = BelowOrEqual.I64 v60, v7
              Branch v61 -> b31, b32
            b31:
              Jump -> b34
            b32 deferred:
              v62 = Call.HostPreserving address, v6
              v63 = NotEqual.I64 v62, 0
              Branch v63 -> b33, b35
            b33 deferred:
              Jump -> b34
            b34 <- b31, b33:
              v64 = Add.I32 v55, 1
              Jump -> b29
            b35 deferred:
              Return v62
            b36:
              Return 10
        "#]],
    );
}

#[test]
fn sum_of_floats_is_not_reordered_into_vectors() {
    let source = "const a = new Float64Array(99).fill(0.5); function f() { let s = 0.5; for (let i = 0; i < a.length; i++) s += a[i]; return s; }";
    optimize(source, "f()").assert_after(
        "vectorize",
        expect![[r#"
            b0:
              v0 = Load.I64[+32 class] address
              v1 = BelowOrEqual.I64 v0, address
              v2 = Truncate.I32 v0
              v3 = Select(I32) v1, v2, -1
              v4 = Less.I32 v3, 0
              DeoptIf(exit0) v4
              v5 = Load.I64[+24 class] address
              v6 = F64 0.5
              v7 = Pinned
              v8 = StackPointer
              Jump -> b1
            b1 loop <- b0, b6:
              v9 = Phi.F64 v6, v18
              v10 = Phi.I32 0, v19
              v11 = Less.I32 v10, v3
              Branch v11 -> b2, b8
            b2:
              v12 = ZeroExtend.I64 v10
              v13 = Load.F64[+0 <<3 class] v5, v12
              v14 = Load.I64[+0] v7
              v15 = BelowOrEqual.I64 v14, v8
              Branch v15 -> b3, b4
            b3:
              Jump -> b6
            b4 deferred:
              v16 = Call.HostPreserving address, v7
              v17 = NotEqual.I64 v16, 0
              Branch v17 -> b5, b7
            b5 deferred:
              Jump -> b6
            b6 <- b3, b5:
              v18 = Add.F64 v9, v13
              v19 = Add.I32 v10, 1
              Jump -> b1
            b7 deferred:
              Return v16
            b8:
              v20 = BitCast.I64 v9
              v21 = Equal.F64 v9, v9
              v22 = Select(I64) v21, v20, address
              v23 = Add.I64 v22, address
              Return v23
        "#]],
    );
}

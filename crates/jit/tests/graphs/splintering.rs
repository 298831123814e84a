//! Splintering, in the allocated instructions. The listings name x86-64 registers.

use expect_test::expect;

use crate::support::optimize;

#[test]
fn deferred_call_causes_no_spill_on_the_hot_path() {
    let source = "var x; function g() {} function f() { const y = x ^ 1; if (y === 3) g(); return y ^ 4; }";
    optimize(source, "x = n % 1000, f()").assert_fires(
        "splinter",
        expect![[r#"
            b0[] -> [b2, b3]
              i0: Entry
              i1: AluInPlace(Cmp, B64) [+0] v15:r4 v7:r15
              i2: Branch(Single(AboveOrEqual))
            b2[] -> [b1]
              i3: Jump
            b3[] -> [b5, b6]
              i4: Store(I64) Reserved(r4, 0) v7:r15
              i5: Call(HostPreserving) v14:c7 =v0:r0
              i6: TestZero(B64) v0:r0
              i7: Branch(Single(NotEqual))
            b5[] -> [b1]
              i8: Jump
            b1[] -> [b7, b8]
                  r0 <- c6
              i9: Load(I32) [+8] =v4:r0 v13:r0
              i10: Alu(Xor, B32) #1 =v6:r1 v4:r0
              i11: AluInPlace(Cmp, B32) #3 v6:r1
              i12: Branch(Single(Equal))
            b7[] -> [b9] splinters [v4, v6]
                  r2 <- c5
                  [-8] <- r0
                  [-16] <- r1
              i13: Call(Generated) [+8] v7:r15 v8:c1 v9:c2 v10:c3 v11:c4 v9:c2 v12:r2 =v5:r0
              i14: AluInPlace(Cmp, B64) CodeWord v5:r0
              i15: DeoptIf(Single(BelowOrEqual)) exit0 [v6, v5]
                  r0 <- [-8]
              i16: Jump
            b8[] -> [b9]
              i17: Jump
            b9[] -> []
              i18: Alu(Xor, B32) #5 =v2:r0 v4:r0
              i19: Alu(Or, B64) =v1:r0 v2:r0 v3:c0
              i20: Return v1:r0
            b6[] -> [] splinters [v0]
              i21: Return v0:r0
        "#]],
    );
}

#[test]
fn value_across_a_hot_call_is_spilled_on_the_hot_path() {
    let source = "var x; function g() {} function f() { const y = x ^ 1; g(); return y ^ 4; }";
    optimize(source, "x = n, f()").without(&["inlining"]).assert_after(
        "splinter",
        expect![[r#"
            b0[] -> [b2, b3]
              i0: Entry
              i1: AluInPlace(Cmp, B64) [+0] v15:r4 v7:r15
              i2: Branch(Single(AboveOrEqual))
            b2[] -> [b1]
              i3: Jump
            b3[] -> [b5, b6]
              i4: Store(I64) Reserved(r4, 0) v7:r15
              i5: Call(HostPreserving) v14:c7 =v0:r0
              i6: TestZero(B64) v0:r0
              i7: Branch(Single(NotEqual))
            b5[] -> [b1]
              i8: Jump
            b1[] -> []
                  r0 <- c6
              i9: Load(I32) [+8] =v4:r0 v13:r0
                  [-8] <- r0
                  r1 <- c5
              i10: Call(Generated) [+8] v7:r15 v8:c1 v9:c2 v10:c3 v11:c4 v9:c2 v12:r1 =v5:r0
                  r1 <- [-8]
              i11: Alu(Xor, B32) #1 =v6:r2 v4:r1
              i12: AluInPlace(Cmp, B64) CodeWord v5:r0
              i13: DeoptIf(Single(BelowOrEqual)) exit0 [v6, v5]
              i14: Alu(Xor, B32) #5 =v2:r1 v4:r1
              i15: Alu(Or, B64) =v1:r1 v2:r1 v3:c0
              i16: Return v1:r1
            b6[] -> [] splinters [v0]
              i17: Return v0:r0
        "#]],
    );
}

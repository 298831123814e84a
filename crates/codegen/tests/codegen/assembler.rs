//! Tests the portable assembler against `machine::evaluate`.

use propfan_codegen::assembler::{Assembler, Operand, Register, Test};
use propfan_codegen::machine::*;

use crate::support::*;

fn run(asm: Assembler, left: u64, right: u64) -> u64 {
    let code = propfan_codegen::CodeSpace::new().install(asm.finish().code).unwrap();
    let mut context = Context::new([0; MEMORY_BYTES]);
    context.memory[8..16].copy_from_slice(&right.to_le_bytes());
    context.run(&code, [left, right, 0, left, 0, 0])
}

/// Returns 1 if the code that `branch` emits jumps to its label, and otherwise 0.
fn is_taken(left: u64, right: u64, branch: impl FnOnce(&mut Assembler, propfan_codegen::assembler::Label)) -> u64 {
    let mut asm = Assembler::new();
    let taken = asm.label();
    branch(&mut asm, taken);
    asm.mov(Register::RESULT, 0);
    asm.ret();
    asm.bind(taken);
    asm.mov(Register::RESULT, 1);
    asm.ret();
    run(asm, left, right)
}

#[test]
fn arithmetic_and_branches_work_on_every_kind_of_operand() {
    use IntOp::*;
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..400 {
        let (repr, left, right) =
            (pick(&mut rng, &[Repr::I32, Repr::I64]), interesting_bits(&mut rng), interesting_bits(&mut rng));
        let expected_result = |op| evaluate(op, &[repr.wrap(left), repr.wrap(right)]).unwrap();
        let operand: Operand =
            pick(&mut rng, &[Register::ARGUMENTS[1].into(), (Register::PINNED, 8).into(), right.into()]);
        let register = pick(&mut rng, &[Register::ARGUMENTS[0], Register::ARGUMENTS[3]]);

        let (mut asm, op) =
            (Assembler::new(), pick(&mut rng, &[Add, Sub, Mul, And, Or, Xor, Shl, Shr, Sar, RotateLeft, RotateRight]));
        asm.int(op, repr, register, operand);
        asm.mov(Register::RESULT, register);
        asm.ret();
        assert_eq!(run(asm, left, right), expected_result(Op::Int(op, repr)), "{op:?} {repr:?} {left:#x} {operand:x?}");

        let op = pick(&mut rng, &[CheckedOp::Add, CheckedOp::Sub, CheckedOp::Mul]);
        assert_eq!(
            is_taken(left, right, |asm, taken| asm.checked(op, repr, register, operand, taken)),
            expected_result(Op::Overflows(op, repr))
        );

        let tests = [
            (Test::Equal, Condition::Equal),
            (Test::Less, Condition::Less),
            (Test::BelowOrEqual, Condition::BelowOrEqual),
        ];
        let (test, condition) = pick(&mut rng, &tests);
        assert_eq!(
            is_taken(left, right, |asm, taken| asm.branch(test, repr, register, operand, taken)),
            expected_result(Op::Compare(condition, repr))
        );
        let any_bits = is_taken(left, right, |asm, taken| asm.branch(Test::AnyBits, repr, operand, register, taken));
        assert_eq!(any_bits != 0, expected_result(Op::Int(And, repr)) != 0);
    }
}

#[test]
fn narrow_integers_are_compared_at_their_own_width() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..400 {
        let ty = pick(&mut rng, &[MemType::I8, MemType::U8, MemType::I16, MemType::U16]);
        let [left, right] = [(); 2].map(|()| interesting_bits(&mut rng));
        let operand: Operand =
            pick(&mut rng, &[Register::ARGUMENTS[1].into(), (Register::PINNED, 8).into(), right.into()]);
        let [a, b] = [left, right].map(|bits| bits << (64 - ty.bytes() * 8));
        let tests = [
            (Test::Equal, a == b),
            (Test::Below, a < b),
            (Test::Less, (a as i64) < b as i64),
            (Test::NoBits, a & b == 0),
        ];
        for (test, expected) in tests {
            let taken =
                is_taken(left, right, |asm, taken| asm.branch(test, ty, Register::ARGUMENTS[0], operand, taken));
            assert_eq!(taken != 0, expected, "{test:?} {ty:?} {left:#x} {operand:x?}");
        }
    }
}

#[test]
fn jumps_reach_their_labels_at_every_distance() {
    for padding in 0..70 {
        let mut asm = Assembler::new();
        let (forward, cases) = (asm.label(), vec![asm.label(), asm.label()]);
        asm.jump(forward);
        asm.bind(cases[0]);
        asm.trap();
        asm.bind(cases[1]);
        asm.mov(Register::RESULT, 42);
        asm.ret();
        let back = asm.bind_new_label();
        asm.jump_table(Register::ARGUMENTS[0], cases);
        (0..padding).for_each(|_| asm.trap());
        asm.align(2);
        asm.bind(forward);
        asm.branch(Test::Equal, Repr::I64, Register::ARGUMENTS[0], 1, back);
        asm.trap();
        assert_eq!(run(asm, 1, 0), 42);
    }
}

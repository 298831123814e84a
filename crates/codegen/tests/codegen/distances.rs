//! Jumps, constants, stack slots and fields that are out of range of the short encodings.

use propfan_codegen::assembler::{Assembler, Label, Register, Test};
use propfan_codegen::machine::*;
use propfan_codegen::{CodeSpace, Options};

use crate::support::*;

/// On AArch64, a bit test branch has a range of 32 KiB; other conditional branches and literal loads have 1 MiB.
const BRANCH_RANGES: [usize; 2] = [32 << 10, 1 << 20];

#[test]
fn every_kind_of_jump_works_in_both_directions_at_each_range_limit() {
    const VALUE: Register = Register::ARGUMENTS[1];
    /// Each is taken if the value is 1, and not if it is 0.
    const JUMPS: [fn(&mut Assembler, Label); 4] = [
        |asm, to| asm.branch(Test::AnyBits, Repr::I64, VALUE, 1, to),
        |asm, to| asm.branch(Test::NotEqual, Repr::I32, VALUE, 0, to),
        |asm, to| asm.branch(Test::Greater, Repr::I64, VALUE, 0, to),
        |asm, to| {
            let not_taken = asm.label();
            asm.mov(Register::ARGUMENTS[2], VALUE);
            asm.jump_table(Register::ARGUMENTS[2], vec![not_taken, to]);
            asm.bind(not_taken);
        },
    ];
    for words in BRANCH_RANGES.into_iter().flat_map(|range| range / 4 - 12..range / 4 + 2) {
        for jump in JUMPS {
            let mut asm = Assembler::new();
            let emit_return = |asm: &mut Assembler, result: i32| {
                asm.mov(Register::RESULT, result);
                asm.ret();
            };
            let forward = asm.label();
            jump(&mut asm, forward);
            emit_return(&mut asm, 10);
            let back = asm.bind_new_label();
            emit_return(&mut asm, 11);
            (0..words).for_each(|_| asm.trap());
            asm.bind(forward);
            jump(&mut asm, back);
            asm.trap();
            let code = CodeSpace::new().install(asm.finish().code).unwrap();
            assert_eq!([0, 1].map(|value| Context::new([0; MEMORY_BYTES]).run(&code, [value; 6])), [10, 11]);
        }
    }
}

#[test]
fn a_long_function_reaches_its_deopt_exits_constants_and_jump_tables() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32]);
    let (selector, pinned, word) = (b.parameter(0), b.pinned(), b.code_word());
    let (state, is_invalid, odd) = (b.frame_state(&[selector]), b.is_nonzero(word), b.and_immediate(selector, 1));
    b.deopt_if(is_invalid, DeoptExitId::new(0), state);
    b.deopt_if(odd, DeoptExitId::new(1), state);
    let bytes = std::array::from_fn(|byte| byte as u8);
    let (vector, float) = (b.pure(Op::VectorConst(Repr::V128, bytes), &[]), b.f64(0.1));
    b.store(MemType::V128, (pinned, 0), vector, Alias::Any);
    b.store(MemType::F64, (pinned, 16), float, Alias::Any);
    let cases = [(); 6].map(|()| b.label(&[]));
    b.switch(selector, &cases, cases[0]);
    for (case, result) in cases.into_iter().zip(0..) {
        b.switch_to(case);
        // Each step materializes a 64-bit constant and stores it.
        for step in 0..12_000 {
            let value = b.u64(0x1234_5678_9abc_def1 + step);
            b.store(MemType::I64, (pinned, 300), value, Alias::Any);
        }
        let result = b.i64(result);
        b.ret(Some(result));
    }
    let code = install(b.finish(), &Options { baseline: true, verify: false, ..options() });
    assert!(code.size_in_bytes() > BRANCH_RANGES[1]);
    let mut context = Context::new([0; MEMORY_BYTES]);
    assert_eq!([0, 2, 4, 6, 3].map(|selector| context.run(&code, [selector; 6])), [0, 2, 4, 0, DEOPTIMIZED]);
    assert_eq!(context.deopt, Some((DeoptExitId::new(1), vec![3])));
    assert_eq!(context.memory[..24], [&bytes[..], &0.1f64.to_le_bytes()].concat());
    code.set_word(1);
    assert_eq!(context.run(&code, [2; 6]), DEOPTIMIZED);
    assert_eq!(context.deopt, Some((DeoptExitId::new(0), vec![2])));
}

#[test]
fn every_offset_is_reached_from_a_register_and_in_a_large_frame() {
    let limits = [255, 256, 4095, 4096, 16_380, 32_760, 32_768, 50_001, 0xff_f000, 0x100_0001, i32::MAX];
    for offset in limits.into_iter().flat_map(|limit| [limit, -limit]) {
        for ty in [MemType::U8, MemType::I16, MemType::I64, MemType::F32, MemType::V128] {
            let mut b = Builder::new(Convention::Generated, &[Repr::I64; 2]);
            let (base, index, slot) = (b.parameter(0), b.parameter(1), b.stack_slot(60_000));
            let in_frame = (b.slot_address(slot), offset.rem_euclid(59_000));
            let value = b.load(ty, (base, offset), Alias::Any);
            b.store(ty, in_frame, value, Alias::Any);
            let value = b.load(ty, in_frame, Alias::Any);
            b.guarded_store(ty, Address::indexed(base, index, 3, offset), value, Alias::Any);
            b.ret(Some(index));
            let (code, mut context) =
                (install(b.finish(), &options()), Context::new(std::array::from_fn(|byte| byte as u8 | 1)));
            let mut expected = context.memory;
            expected.copy_within(..ty.bytes() as usize, 80);
            let base = (context.memory.as_ptr() as u64).wrapping_sub(offset as u64);
            context.run(&code, [base, 10, 0, 0, 0, 0]);
            assert_eq!(context.memory, expected, "{ty:?} {offset}");
        }
    }
}

/// On x86-64 the jump range is 2 GiB, which is too large for a test.
#[test]
#[cfg(target_arch = "aarch64")]
fn code_longer_than_the_jump_range_is_rejected() {
    let mut asm = Assembler::new();
    (0..(128 << 20) / 4).for_each(|_| asm.trap());
    assert!(CodeSpace::new().install(asm.finish().code).is_err());
}

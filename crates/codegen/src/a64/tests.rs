//! Tests the encoder against an independent disassembler.

use std::collections::BTreeSet;

use super::encode::{Address, Encoder};
use super::reference::Reference;
use super::words::*;
use super::{Features, STACK_POINTER, decode};
use crate::lir::Reg;
use crate::machine::{IntOp, Lane, MemType, Repr};

fn decode_lines(bytes: &[u8]) -> Vec<String> {
    bytes.as_chunks().0.iter().map(|&word| decode(u32::from_le_bytes(word))).collect()
}

fn assemble_and_decode(write: impl FnOnce(&mut Encoder)) -> String {
    let mut asm = Encoder::new(Features);
    write(&mut asm);
    decode_lines(&asm.bytes).join("; ")
}

#[test]
fn every_instruction_decodes_to_its_name() {
    type Complete = fn(Word) -> Word;
    let groups: [(_, Complete); 9] = [
        (INTEGER, |word| word),
        (FIXED, |word| word),
        (FLOAT, |word| word),
        (INTEGER_LANES, |word| word.lanes(Lane::I16)),
        (FLOAT_LANES, |word| word),
        (FLOAT_LANES, |word| word.float(Repr::F64)),
        (LANE_SHIFTS, |word| word.left_by(Lane::I8, 3)),
        (LANE_SHIFTS, |word| word.left_by(Lane::I32, 3)),
        (LANE_COPIES, |word| word.lane(Lane::I16, 1)),
    ];
    for (name, word) in
        groups.into_iter().flat_map(|(all, complete)| all.iter().map(move |&(name, word)| (name, complete(word))))
    {
        // With two equal sources, `orr` is known as `mov`.
        let decoded = decode(if name == "ORR_BYTES" { word.with_register(2, Reg::float(1)) } else { word }.0);
        // The disassembler calls every copy from a lane `mov`.
        let mnemonic = name.replace("DUP_LANE", "MOV").split('_').next().unwrap().to_lowercase();
        assert_eq!(decoded.split([' ', '.']).next(), Some(&*mnemonic), "{name} is {decoded}");
    }
}

#[test]
fn every_register_and_address_decodes_as_written() {
    for (first, second) in (0..31).flat_map(|first| (0..31).map(move |second| (first, second))) {
        let (a, b) = (Reg::int(first), Reg::int(second));
        let expected = format!("madd x{first}, x{second}, x{first}, x{second}");
        assert_eq!(assemble_and_decode(|asm| asm.emit(MADD.sized(Repr::I64), [a, b, a, b])), expected);
        let indexed = Address { base: a, index: Some(b), shift: 1, offset: 0 };
        let expected = format!("ldrsh w{second}, [x{first}, x{second}, lsl #1]");
        assert_eq!(assemble_and_decode(|asm| asm.load(MemType::I16, b, indexed)), expected);
    }
    let (x1, x2, v3) = (Reg::int(1), Reg::int(2), Reg::float(3));
    for (ty, reg, index, offset, expected) in [
        (MemType::U8, x1, None, 4095, "strb w1, [sp, #0xfff]"),
        (MemType::U8, x1, None, 4096, "mov w16, #0x1000; strb w1, [sp, x16]"),
        (MemType::I32, x1, None, 255, "stur w1, [sp, #0xff]"),
        (MemType::I64, x1, None, -256, "stur x1, [sp, #-0x100]"),
        (MemType::I64, x1, None, -257, "mov x16, #0xfffffffffffffeff; str x1, [sp, x16]"),
        (MemType::V128, v3, None, 65520, "str q3, [sp, #0xfff0]"),
        (MemType::F32, v3, Some(x2), 0, "str s3, [sp, x2, lsl #2]"),
        (MemType::F64, v3, Some(x2), 8, "add x16, sp, x2, lsl #2; str d3, [x16, #0x8]"),
        (MemType::F64, v3, Some(x2), 257, "mov w16, #0x101; add x16, x16, x2, lsl #2; str d3, [sp, x16]"),
    ] {
        assert_eq!(
            assemble_and_decode(|asm| asm.store(ty, Address { base: STACK_POINTER, index, shift: 2, offset }, reg)),
            expected
        );
    }
}

#[test]
fn a_nop_separates_a_memory_access_from_a_wide_multiply_add() {
    let x = [1, 2, 3, 4].map(Reg::int);
    let is_separated_by_nop = |before: fn(&mut Encoder, Reg), word: Word| {
        let both = |asm: &mut Encoder| {
            before(asm, x[0]);
            asm.emit(word, x);
        };
        assemble_and_decode(both).contains("nop")
    };
    let accesses: [fn(&mut Encoder, Reg); 3] = [
        |asm, reg| asm.load(MemType::U8, reg, Address::at(reg, 0)),
        |asm, reg| asm.store(MemType::V128, Address::at(reg, 1 << 20), Reg::float(0)),
        |asm, reg| {
            let label = asm.new_label();
            asm.load_literal(MemType::I64, reg, label);
        },
    ];
    for access in accesses {
        assert!(
            is_separated_by_nop(access, MADD.sized(Repr::I64)) && is_separated_by_nop(access, MSUB.sized(Repr::I64))
        );
        assert!(!is_separated_by_nop(access, MADD));
    }
    assert!(!is_separated_by_nop(|asm, reg| asm.mov_immediate(reg, 1), MADD.sized(Repr::I64)));
}

#[test]
fn exactly_the_masks_that_decode_are_encoded() {
    for (repr, register, count) in [(Repr::I32, "w0", 1302), (Repr::I64, "x0", 5334)] {
        let prefix = format!("eor {register}, {register}, #0x");
        let mask_of = |word: Word| u64::from_str_radix(decode(word.0).strip_prefix(&prefix)?, 16).ok();
        let all: BTreeSet<u64> = (0..1 << 13)
            .filter_map(|fields| mask_of(EOR_IMMEDIATE.sized(repr).with_field(fields, 10)))
            .filter(|&mask| mask != 0 && mask != repr.wrap(u64::MAX))
            .collect();
        assert_eq!(all.len(), count);
        let neighbours = |&mask: &u64| (0..repr.bits()).map(move |bit| mask ^ 1 << bit).chain([mask]);
        for mask in all.iter().flat_map(neighbours) {
            assert_eq!(immediate_form(IntOp::Xor, repr, mask).map(mask_of), all.contains(&mask).then_some(Some(mask)));
        }
    }
}

#[test]
fn exactly_the_floats_that_decode_are_encoded() {
    for repr in [Repr::F32, Repr::F64] {
        let mut count = 0;
        for bits in (0..1 << 17).map(|top| top << (repr.bits() - 17)) {
            let Some(word) = float_immediate(repr, bits) else { continue };
            let value = if repr == Repr::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
            assert_eq!(decode(word.0).split_once('#').unwrap().1.parse(), Ok(value));
            count += 1;
        }
        assert_eq!(count, 256);
    }
}

#[test]
fn references_decode_at_the_ends_of_their_range() {
    let x1 = Reg::int(1);
    for (reference, range, start) in [
        (Reference::Always(BL), super::MAX_CODE_BYTES as i32, "bl "),
        (Reference::OnFlags(B_IF), 1 << 20, "b.eq "),
        (Reference::OnRegister(CBZ.with_registers([x1])), 1 << 20, "cbz w1, "),
        (Reference::OnBit(TBZ.with_registers([x1])), 1 << 15, "tbz w1, #0x0, "),
        (Reference::Address(x1), 1 << 20, "adr x1, "),
        (Reference::Literal(MemType::I64, x1), 1 << 20, "ldr x1, "),
    ] {
        for (distance, end) in [(range - 4, format!("$+{:#x}", range - 4)), (-range, format!("$-{range:#x}"))] {
            let mut bytes = Vec::new();
            reference.write(&mut bytes, false, distance);
            assert!(reference.is_in_range(distance));
            assert_eq!(decode_lines(&bytes), [format!("{start}{end}")]);
        }
        assert!(
            matches!(reference, Reference::Always(_))
                || !reference.is_in_range(range) && !reference.is_in_range(-range - 4)
        );
    }
}

//! Tests the encoder against an independent disassembler.

use super::encode::{Alu, Encoder, Fields, IntoRegister, Rm, Size};
use super::{Features, RSP, disassemble, simd};
use crate::lir::Reg;

fn assemble_and_decode(avx2: bool, write: impl FnOnce(&mut Encoder)) -> String {
    let mut asm = Encoder::new(Features { avx2 });
    write(&mut asm);
    disassemble(&asm.bytes)[6..].trim_end().to_owned()
}

fn register_name(number: u8, size: Size) -> String {
    let stem = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(usize::from(number));
    match (stem, size) {
        (None, _) => format!("r{number}{}", ["b", "w", "d", ""][size as usize]),
        (Some(stem), Size::B8) => format!("{}l", stem.trim_end_matches('x')),
        (Some(stem), _) => format!("{}{stem}", ["", "", "e", "r"][size as usize]),
    }
}

#[test]
fn every_register_and_address_decodes_as_written() {
    for (first, second) in (0..16).flat_map(|first| (0..16).map(move |second| (first, second))) {
        let (a, b) = (Reg::int(first), Reg::int(second));
        for size in [Size::B8, Size::B16, Size::B32, Size::B64] {
            let expected = format!("sub {}, {}", register_name(first, size), register_name(second, size));
            assert_eq!(assemble_and_decode(false, |asm| asm.alu(Alu::Sub, size, a, b)), expected);
        }
        let expected = format!("movzx {}, {}", register_name(first, Size::B32), register_name(second, Size::B8));
        assert_eq!(assemble_and_decode(false, |asm| asm.int(IntoRegister::Movzx8, Size::B32, a, b)), expected);
        for (offset, suffix) in [(0, ""), (-128, "-0x80"), (128, "+0x80")] {
            let base = register_name(first, Size::B64);
            assert_eq!(
                assemble_and_decode(false, |asm| asm.mov(Size::B64, b, Rm::at(a, offset))),
                format!("mov {}, [{base}{suffix}]", register_name(second, Size::B64))
            );
            if b != RSP {
                let fields = Fields::new(Reg::float(first), Rm::Mem { base: a, index: Some(b), shift: 2, offset });
                let expected =
                    format!("vpaddd ymm{first}, ymm{second}, [{base}+{}*4{suffix}]", register_name(second, Size::B64));
                assert_eq!(
                    assemble_and_decode(true, |asm| asm
                        .simd(simd::PADDD, fields.source(Reg::float(second)).wide(true))),
                    expected
                );
            }
        }
    }
}

#[test]
fn every_simd_instruction_decodes_to_its_name() {
    for &(name, op) in simd::ALL {
        let name = name.trim_end_matches("_STORE").to_lowercase();
        let is_bmi = ["andn", "shlx", "sarx", "shrx", "rorx"].contains(&name.as_str());
        let needs_vex = is_bmi || name.starts_with('v');
        let op = simd::Simd { w: op == simd::VPERMQ, ..op };
        let fields = Fields::new(Reg::float(9), Reg::float(2)).wide(name.starts_with('v')).immediate(0x40);
        for avx2 in [needs_vex, true] {
            let expected = if avx2 && !needs_vex { format!("v{name} ") } else { format!("{name} ") };
            let decoded = assemble_and_decode(avx2, |asm| asm.simd(op, fields));
            assert!(decoded.starts_with(&expected), "{expected}is {decoded}");
        }
    }
}

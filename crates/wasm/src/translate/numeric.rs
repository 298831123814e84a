//! Scalar arithmetic and conversions.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::*;
use wasmparser::Operator;

use super::Translator;
use crate::trap::Trap;

#[derive(Clone, Copy, PartialEq)]
enum Overflow {
    Traps,
    Saturates,
}

impl Translator<'_> {
    #[inline]
    pub(super) fn translate_numeric(&mut self, op: &Operator) -> bool {
        use {Condition::*, Operator::*, Overflow::*, Sign::*};
        match op {
            I32Add | I64Add => self.int_binary(IntOp::Add),
            I32Sub | I64Sub => self.int_binary(IntOp::Sub),
            I32Mul | I64Mul => self.int_binary(IntOp::Mul),
            I32And | I64And => self.int_binary(IntOp::And),
            I32Or | I64Or => self.int_binary(IntOp::Or),
            I32Xor | I64Xor => self.int_binary(IntOp::Xor),
            I32Shl | I64Shl => self.int_binary(IntOp::Shl),
            I32ShrS | I64ShrS => self.int_binary(IntOp::Sar),
            I32ShrU | I64ShrU => self.int_binary(IntOp::Shr),
            I32Rotl | I64Rotl => self.int_binary(IntOp::RotateLeft),
            I32Rotr | I64Rotr => self.int_binary(IntOp::RotateRight),
            I32DivS | I64DivS => self.divide(DivideOp::SignedQuotient),
            I32DivU | I64DivU => self.divide(DivideOp::UnsignedQuotient),
            I32RemS | I64RemS => self.divide(DivideOp::SignedRemainder),
            I32RemU | I64RemU => self.divide(DivideOp::UnsignedRemainder),
            I32Clz | I64Clz => self.unary(|b, x| b.int_unary(IntUnaryOp::LeadingZeros, x)),
            I32Ctz | I64Ctz => self.unary(|b, x| b.int_unary(IntUnaryOp::TrailingZeros, x)),
            I32Popcnt | I64Popcnt => self.unary(|b, x| b.int_unary(IntUnaryOp::CountOnes, x)),
            I32Extend8S | I64Extend8S => self.unary(|b, x| b.int_unary(IntUnaryOp::SignExtend8, x)),
            I32Extend16S | I64Extend16S => self.unary(|b, x| b.int_unary(IntUnaryOp::SignExtend16, x)),
            I64Extend32S => [Builder::truncate, Builder::sign_extend].into_iter().for_each(|step| self.unary(step)),

            I32Eqz | I64Eqz => self.unary(Builder::is_zero),
            I32Eq | I64Eq | F32Eq | F64Eq | RefEq => self.binary(Builder::equal),
            I32Ne | I64Ne | F32Ne | F64Ne => self.binary(Builder::not_equal),
            I32LtS | I64LtS | F32Lt | F64Lt => self.binary(Builder::less),
            I32LeS | I64LeS | F32Le | F64Le => self.binary(Builder::less_or_equal),
            I32LtU | I64LtU => self.binary(Builder::below),
            I32LeU | I64LeU => self.binary(Builder::below_or_equal),
            I32GtS | I64GtS | F32Gt | F64Gt => self.compare_swapped(Less),
            I32GeS | I64GeS | F32Ge | F64Ge => self.compare_swapped(LessOrEqual),
            I32GtU | I64GtU => self.compare_swapped(Below),
            I32GeU | I64GeU => self.compare_swapped(BelowOrEqual),

            F32Add | F64Add => self.float_binary(FloatOp::Add),
            F32Sub | F64Sub => self.float_binary(FloatOp::Sub),
            F32Mul | F64Mul => self.float_binary(FloatOp::Mul),
            F32Div | F64Div => self.float_binary(FloatOp::Div),
            F32Min | F64Min => self.float_binary(FloatOp::Min),
            F32Max | F64Max => self.float_binary(FloatOp::Max),
            F32Copysign | F64Copysign => self.float_binary(FloatOp::CopySign),
            F32Abs | F64Abs => self.float_unary(FloatUnaryOp::Abs),
            F32Neg | F64Neg => self.float_unary(FloatUnaryOp::Neg),
            F32Sqrt | F64Sqrt => self.float_unary(FloatUnaryOp::Sqrt),
            F32Ceil | F64Ceil => self.float_unary(FloatUnaryOp::Ceil),
            F32Floor | F64Floor => self.float_unary(FloatUnaryOp::Floor),
            F32Trunc | F64Trunc => self.float_unary(FloatUnaryOp::Trunc),
            F32Nearest | F64Nearest => self.float_unary(FloatUnaryOp::Nearest),

            I32WrapI64 => self.unary(Builder::truncate),
            I64ExtendI32S => self.unary(Builder::sign_extend),
            I64ExtendI32U => self.unary(Builder::zero_extend),
            F32ConvertI32S | F32ConvertI64S => self.convert(Conversion::IntToFloat, Repr::F32),
            F64ConvertI32S | F64ConvertI64S => self.convert(Conversion::IntToFloat, Repr::F64),
            F32ConvertI32U | F32ConvertI64U => self.unary(|b, x| b.unsigned_to_float(x, Repr::F32)),
            F64ConvertI32U | F64ConvertI64U => self.unary(|b, x| b.unsigned_to_float(x, Repr::F64)),
            F32DemoteF64 => self.convert(Conversion::FloatToFloat, Repr::F32),
            F64PromoteF32 => self.convert(Conversion::FloatToFloat, Repr::F64),
            I32ReinterpretF32 => self.convert(Conversion::BitCast, Repr::I32),
            I64ReinterpretF64 => self.convert(Conversion::BitCast, Repr::I64),
            F32ReinterpretI32 => self.convert(Conversion::BitCast, Repr::F32),
            F64ReinterpretI64 => self.convert(Conversion::BitCast, Repr::F64),
            I32TruncF32S | I32TruncF64S => self.float_to_int(Repr::I32, Signed, Traps),
            I32TruncF32U | I32TruncF64U => self.float_to_int(Repr::I32, Unsigned, Traps),
            I64TruncF32S | I64TruncF64S => self.float_to_int(Repr::I64, Signed, Traps),
            I64TruncF32U | I64TruncF64U => self.float_to_int(Repr::I64, Unsigned, Traps),
            I32TruncSatF32S | I32TruncSatF64S => self.float_to_int(Repr::I32, Signed, Saturates),
            I32TruncSatF32U | I32TruncSatF64U => self.float_to_int(Repr::I32, Unsigned, Saturates),
            I64TruncSatF32S | I64TruncSatF64S => self.float_to_int(Repr::I64, Signed, Saturates),
            I64TruncSatF32U | I64TruncSatF64U => self.float_to_int(Repr::I64, Unsigned, Saturates),
            _ => return false,
        }
        true
    }

    #[inline]
    pub(super) fn unary(&mut self, make: impl FnOnce(&mut Builder, Node) -> Node) {
        let input = self.pop();
        self.push_with(|b| make(b, input));
    }

    #[inline]
    pub(super) fn binary(&mut self, make: impl FnOnce(&mut Builder, Node, Node) -> Node) {
        let [left, right] = self.pop_array();
        self.push_with(|b| make(b, left, right));
    }

    fn int_binary(&mut self, op: IntOp) {
        self.binary(|b, left, right| b.int(op, left, right));
    }

    fn float_binary(&mut self, op: FloatOp) {
        self.binary(|b, left, right| b.float(op, left, right));
    }

    fn float_unary(&mut self, op: FloatUnaryOp) {
        self.unary(|b, input| b.float_unary(op, input));
    }

    fn compare_swapped(&mut self, condition: Condition) {
        self.binary(|b, left, right| b.compare(condition, right, left));
    }

    fn convert(&mut self, conversion: Conversion, to: Repr) {
        self.unary(|b, input| b.convert(conversion, input, to));
    }

    fn divide(&mut self, op: DivideOp) {
        let [dividend, mut divisor] = self.pop_array();
        let (repr, is_zero) = (self.b.repr(divisor), self.b.is_zero(divisor));
        self.trap_if(is_zero, Trap::DivideByZero);
        let is_minus_one = self.b.compare_immediate(Condition::Equal, divisor, -1);
        if op == DivideOp::SignedRemainder {
            // The remainder by 1 is the same, and cannot overflow.
            let one = self.b.constant(repr, 1);
            divisor = self.b.select(is_minus_one, one, divisor);
        } else if op == DivideOp::SignedQuotient && self.b.graph().as_constant(is_minus_one) != Some(0) {
            let (not_min, not_minus_one) =
                (self.b.xor_immediate(dividend, 1 << (repr.bits() - 1)), self.b.add_immediate(divisor, 1));
            let nonzero_unless_overflow = self.b.or(not_min, not_minus_one);
            let overflows = self.b.is_zero(nonzero_unless_overflow);
            self.trap_if(overflows, Trap::IntegerOverflow);
        }
        self.push_with(|b| b.divide(op, dividend, divisor));
    }

    fn float_constant(&mut self, repr: Repr, value: f64) -> Node {
        if repr == Repr::F32 { self.b.f32(value as f32) } else { self.b.f64(value) }
    }

    /// The hardware conversion is correct unless its result may indicate an overflow. A deferred block handles those
    /// inputs.
    fn float_to_int(&mut self, to: Repr, sign: Sign, overflow: Overflow) {
        let input = self.pop();
        let (from, done) = (self.b.repr(input), self.b.label(&[to]));
        let raw = self.b.convert(Conversion::FloatToInt, input, if sign == Sign::Signed { to } else { Repr::I64 });
        let (min, max) = match sign {
            Sign::Signed => (-1 << (to.bits() - 1), i64::MAX >> (64 - to.bits())),
            Sign::Unsigned => (0, -1),
        };
        let (is_in_range, fast_result) = match (sign, to) {
            (Sign::Signed, _) => (self.b.compare_immediate(Condition::NotEqual, raw, min), raw),
            (_, Repr::I32) => {
                (self.b.compare_immediate(Condition::BelowOrEqual, raw, u32::MAX.into()), self.b.truncate(raw))
            }
            _ => (self.b.compare_immediate(Condition::BelowOrEqual, raw, i64::MAX), raw),
        };
        self.b.jump_if(is_in_range, done, &[fast_result], Likelihood::Likely);

        let range = 2f64.powi(to.bits() as i32);
        let [start, end, middle] =
            [min as f64, min as f64 + range, range / 2.0].map(|bound| self.float_constant(from, bound));
        let (truncated, is_nan) = (self.b.float_unary(FloatUnaryOp::Trunc, input), self.b.not_equal(input, input));
        let (too_low, too_high) = (self.b.less(truncated, start), self.b.less_or_equal(end, truncated));
        let mut result = fast_result;
        if (sign, to) == (Sign::Unsigned, Repr::I64) {
            let excess = self.b.sub(input, middle);
            let excess = self.b.convert(Conversion::FloatToInt, excess, to);
            result = self.b.or_immediate(excess, i64::MIN);
        }
        for (condition, trap, bound) in [
            (is_nan, Trap::InvalidConversion, 0),
            (too_low, Trap::IntegerOverflow, min),
            (too_high, Trap::IntegerOverflow, max),
        ] {
            if overflow == Overflow::Traps {
                self.trap_if(condition, trap);
            } else {
                let bound = self.b.constant(to, bound as u64);
                result = self.b.select(condition, bound, result);
            }
        }
        self.b.jump(done, &[result]);
        let [result] = self.b.bind(done);
        self.push(result);
    }
}

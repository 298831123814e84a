//! Lowering of int32, float64 and BigInt arithmetic, and of numeric conversions.

use propfan_codegen::machine::{
    self, CheckedOp, Condition, Convention, Conversion, DivideOp, FloatOp, FloatUnaryOp, IntUnaryOp, Likelihood,
};
use propfan_vm::ElementsKind;
use propfan_vm::math::MathCode;

use super::{DeoptReason, Lowering, MachineNode};
use crate::ir::{Arithmetic, MathFunction, Op, Range, Repr, TypeBitset};
use crate::runtime::helpers;

impl Lowering<'_> {
    fn int32_operands(&mut self) -> [MachineNode; 2] {
        [0, 1].map(|position| self.use_int32(self.input(position)))
    }

    fn float64_operands(&mut self) -> [MachineNode; 2] {
        [0, 1].map(|position| self.use_float64(self.input(position)))
    }

    /// Lowers `op` if it is a numeric operator. Returns `None` otherwise.
    pub(super) fn lower_number(&mut self, op: Op) -> Option<MachineNode> {
        Some(match op {
            Op::Int32(op) => {
                let [a, b] = self.int32_operands();
                self.m.int(op, a, b)
            }
            Op::Int32Min | Op::Int32Max => {
                let [a, b] = self.int32_operands();
                let a_is_less = self.m.less(a, b);
                if op == Op::Int32Min { self.m.select(a_is_less, a, b) } else { self.m.select(a_is_less, b, a) }
            }
            Op::Int32DivideByConstant => {
                let [a, b] = self.int32_operands();
                self.emit_division(false, a, b)
            }
            Op::LeadingZeros => {
                let value = self.use_int32(self.input(0));
                self.m.int_unary(IntUnaryOp::LeadingZeros, value)
            }
            Op::Int32Compare(condition) => {
                let [a, b] = self.int32_operands();
                self.m.compare(condition, a, b)
            }
            Op::Float64(op) => {
                let [a, b] = self.float64_operands();
                self.m.float(op, a, b)
            }
            Op::Float64Unary(op) => {
                let value = self.use_float64(self.input(0));
                self.m.float_unary(op, value)
            }
            Op::Float64Compare(condition)
                if let [Some(a), Some(b)] = [0, 1].map(|position| self.unsigned_bits(self.input(position))) =>
            {
                let unsigned = match condition {
                    Condition::Less => Condition::Below,
                    Condition::LessOrEqual => Condition::BelowOrEqual,
                    equality => equality,
                };
                self.m.compare(unsigned, a, b)
            }
            Op::Float64Compare(condition) => {
                let [a, b] = self.float64_operands();
                self.m.compare(condition, a, b)
            }
            Op::NumberSameValue => {
                let numbers = self.float64_operands();
                let [a, b] = numbers.map(|number| self.m.bit_cast(number, machine::Repr::I64));
                let [a_is_nan, b_is_nan] = numbers.map(|number| self.m.not_equal(number, number));
                let (same_bits, both_nan) = (self.m.equal(a, b), self.m.and(a_is_nan, b_is_nan));
                self.m.or(same_bits, both_nan)
            }
            Op::Math(function) => self.lower_math(function),
            Op::CanonicalizeNaN if self.may_be_impure_nan(self.input(0)) => {
                let bits = self.double_bits(self.input(0));
                self.m.bit_cast(bits, machine::Repr::F64)
            }
            Op::CanonicalizeNaN => self.use_float64(self.input(0)),
            Op::Round => {
                let (value, half, one) = (self.use_float64(self.input(0)), self.m.f64(0.5), self.m.f64(1.0));
                let ceiling = self.m.float_unary(FloatUnaryOp::Ceil, value);
                let (midpoint, below) = (self.m.sub(ceiling, half), self.m.sub(ceiling, one));
                let rounds_down = self.m.less(value, midpoint);
                self.m.select(rounds_down, below, ceiling)
            }
            Op::RoundToFloat32 => {
                let value = self.use_float64(self.input(0));
                let narrow = self.m.convert(Conversion::FloatToFloat, value, machine::Repr::F32);
                self.m.convert(Conversion::FloatToFloat, narrow, machine::Repr::F64)
            }
            Op::Uint32ToFloat64 => {
                let bits = self.use_int32(self.input(0));
                self.m.unsigned_to_float(bits, machine::Repr::F64)
            }
            Op::TruncateToInt32 => self.lower_truncation(|_| {}),
            Op::ClampToUint8 => self.lower_clamp(),
            Op::Not => {
                let value = self.use_bit(self.input(0));
                self.m.is_zero(value)
            }
            Op::IsDoubleHole => {
                let value = self.use_float64(self.input(0));
                let bits = self.m.bit_cast(value, machine::Repr::I64);
                self.m.compare_immediate(Condition::Equal, bits, ElementsKind::DOUBLE_HOLE as i64)
            }
            Op::Select(repr) => {
                let (condition, [a, b]) =
                    (self.use_bit(self.input(0)), [1, 2].map(|position| self.use_as(self.input(position), repr)));
                self.m.select(condition, a, b)
            }
            Op::LengthToInt32 => {
                let (length, too_long) = (self.lowered_value(self.input(0)), self.m.i32(-1));
                let (fits, narrow) = (
                    self.m.compare_immediate(Condition::BelowOrEqual, length, i32::MAX.into()),
                    self.m.truncate(length),
                );
                self.m.select(fits, narrow, too_long)
            }
            Op::Word64(op) => {
                let [a, b] = self.tagged_operands();
                self.m.int(op, a, b)
            }
            Op::BigIntFromWord(signed) => {
                let helper = if signed { helpers::signed_bigint as *const () } else { helpers::unsigned_bigint as _ };
                let word = self.lowered_value(self.input(0));
                self.call_helper(helper, &[word], crate::ir::class::COLLECTOR.into(), None)
            }
            Op::BigIntBinary(operator) | Op::RemovableBigIntBinary(operator) => {
                let ([a, b], operator) = (self.tagged_operands(), self.m.i64(operator as i64));
                self.call_or_deoptimize(helpers::bigint_binary as *const (), &[a, b, operator], machine::AliasSet::NONE)
            }
            Op::BigIntCompare => {
                let operands = self.tagged_operands();
                let order =
                    self.call_helper(helpers::bigint_compare as *const (), &operands, machine::AliasSet::NONE, None);
                self.m.truncate(order)
            }
            Op::CheckedInt32Op(op, check_minus_zero) => self.lower_checked_arithmetic(op, check_minus_zero),
            Op::UncheckedInt32Op(op) => {
                let [a, b] = self.int32_operands();
                match op {
                    Arithmetic::Add => self.m.add(a, b),
                    Arithmetic::Subtract => self.m.sub(a, b),
                    Arithmetic::Multiply => self.m.mul(a, b),
                    Arithmetic::Divide | Arithmetic::Remainder => self.emit_division(op == Arithmetic::Remainder, a, b),
                }
            }
            _ => return None,
        })
    }

    /// The quotient or `remainder` of `a`, which is the current node's first input, and the positive divisor `b`.
    fn emit_division(&mut self, remainder: bool, a: MachineNode, b: MachineNode) -> MachineNode {
        let op = match (remainder, self.ty(self.input(0)).is(Range::NON_NEGATIVE_INT32)) {
            (true, true) => DivideOp::UnsignedRemainder,
            (true, false) => DivideOp::SignedRemainder,
            (false, true) => DivideOp::UnsignedQuotient,
            (false, false) => DivideOp::SignedQuotient,
        };
        self.m.divide(op, a, b)
    }

    fn lower_checked_arithmetic(&mut self, op: Arithmetic, check_minus_zero: bool) -> MachineNode {
        let [a, b] = self.int32_operands();
        let (exit, state) = self.add_deopt_exit(DeoptReason::CheckFailed("the result is not an int32"));
        let result = match op {
            Arithmetic::Add => return self.m.checked(CheckedOp::Add, a, b, exit, state),
            Arithmetic::Subtract => return self.m.checked(CheckedOp::Sub, a, b, exit, state),
            Arithmetic::Multiply => self.m.checked(CheckedOp::Mul, a, b, exit, state),
            Arithmetic::Divide | Arithmetic::Remainder => {
                let not_positive = self.m.compare_immediate(Condition::LessOrEqual, b, 0);
                self.m.deopt_if(not_positive, exit, state);
                self.emit_division(op == Arithmetic::Remainder, a, b)
            }
        };
        if op == Arithmetic::Divide {
            let product = self.m.mul(result, b);
            let is_exact = self.m.equal(product, a);
            self.m.deopt_unless(is_exact, exit, state);
        } else if check_minus_zero {
            // The exact result is −0 if the int32 result is zero and `signs` is negative.
            let signs = if op == Arithmetic::Multiply { self.m.or(a, b) } else { a };
            let (is_zero, zero) = (self.m.is_zero(result), self.m.i32(0));
            let signs = self.m.select(is_zero, signs, zero);
            let is_minus_zero = self.m.less(signs, zero);
            self.m.deopt_if(is_minus_zero, exit, state);
        }
        result
    }

    /// ToInt32 of the current node's first input. `if_not_int` runs for a tagged value that is not an int32, and may
    /// check that it is a number.
    pub(super) fn lower_truncation(&mut self, if_not_int: impl FnOnce(&mut Self)) -> MachineNode {
        let (input, value) = (self.input(0), self.lowered_value(self.input(0)));
        let is_bounded = !self.ty(input).maybe(TypeBitset::OTHER_NUMBER);
        let of_double = |this: &mut Self, double: MachineNode| {
            let wide = this.m.convert(Conversion::FloatToInt, double, machine::Repr::I64);
            let fits =
                if is_bounded { this.m.i32(1) } else { this.m.compare_immediate(Condition::NotEqual, wide, i64::MIN) };
            this.finish_truncation(wide, fits, double)
        };
        match self.repr(input) {
            Repr::Int32 | Repr::Bit => value,
            Repr::Float64 => of_double(self, value),
            _ => self.branch_on_number_tag(value, |_, int| int, if_not_int, of_double),
        }
    }

    fn lower_clamp(&mut self) -> MachineNode {
        let is_int = self.repr(self.input(0)) == Repr::Int32;
        let value = if is_int { self.lowered_value(self.input(0)) } else { self.use_float64(self.input(0)) };
        let [low, high] = if is_int { [self.m.i32(0), self.m.i32(255)] } else { [self.m.f64(0.0), self.m.f64(255.0)] };
        let is_positive = self.m.less(low, value);
        let value = self.m.select(is_positive, value, low);
        let is_small = self.m.less(value, high);
        let value = self.m.select(is_small, value, high);
        if is_int {
            return value;
        }
        let nearest = self.m.float_unary(FloatUnaryOp::Nearest, value);
        self.double_to_int(nearest)
    }

    /// ToInt32 of the tagged number `value`, without a branch on whether it is an int32 or a double.
    pub(super) fn truncate_tagged_branchless(&mut self, value: MachineNode) -> MachineNode {
        let (is_int, double) = (self.is_int(value), self.unbox_double(value));
        let of_double = self.m.convert(Conversion::FloatToInt, double, machine::Repr::I64);
        let wide = self.m.select(is_int, value, of_double);
        let fits = self.m.compare_immediate(Condition::NotEqual, wide, i64::MIN);
        self.finish_truncation(wide, fits, double)
    }

    /// ToInt32 of `double`. If `fits` is true, `wide` is its conversion to int64 and has the result in its low bits.
    /// Otherwise a helper is called.
    fn finish_truncation(&mut self, wide: MachineNode, fits: MachineNode, double: MachineNode) -> MachineNode {
        let slow_path = |this: &mut Self| {
            let bits = this.m.bit_cast(double, machine::Repr::I64);
            this.call_preserving(helpers::to_int32 as *const (), &[bits], machine::AliasSet::NONE)
        };
        let wide = self.build_diamond(fits, Likelihood::Likely, |_| wide, slow_path);
        self.m.truncate(wide)
    }

    fn lower_math(&mut self, function: MathFunction) -> MachineNode {
        let arguments: Vec<_> =
            self.js_graph.graph.inputs(self.current_node).map(|input| self.use_float64(input)).collect();
        match (function, &arguments[..]) {
            (MathFunction::Remainder, &[dividend, divisor]) => self.float_remainder(dividend, divisor),
            _ => self.call_math(function, &arguments),
        }
    }

    /// JavaScript's `%` on doubles. With a positive integer divisor, it avoids the call of the math function where
    /// possible.
    fn float_remainder(&mut self, dividend: MachineNode, divisor: MachineNode) -> MachineNode {
        let ranges = [0, 1].map(|position| self.ty(self.input(position)).as_integer_range());
        let call = |this: &mut Self| this.call_math(MathFunction::Remainder, &[dividend, divisor]);
        let Some(divisors) = ranges[1].filter(|range| range.min > 0) else { return call(self) };
        let [integer_dividend, integer_divisor] =
            [(0, dividend), (1, divisor)].map(|(position, double)| match self.unsigned_bits(self.input(position)) {
                Some(bits) => self.m.zero_extend(bits),
                None => self.m.convert(Conversion::FloatToInt, double, machine::Repr::I64),
            });
        let in_integers = |this: &mut Self, op| {
            let remainder = this.m.divide(op, integer_dividend, integer_divisor);
            this.m.convert(Conversion::IntToFloat, remainder, machine::Repr::F64)
        };
        if let Some(dividends) = ranges[0] {
            let remainder = in_integers(self, DivideOp::SignedRemainder);
            return if dividends.min < 0 { self.m.float(FloatOp::CopySign, remainder, dividend) } else { remainder };
        }
        if divisors.min == divisors.max && (divisors.min as u64).is_power_of_two() {
            // With a power-of-two divisor each step is exact. An infinite dividend gives NaN.
            let reciprocal = self.m.f64(1.0 / divisors.min as f64);
            let scaled = self.m.mul(dividend, reciprocal);
            let quotient = self.m.float_unary(FloatUnaryOp::Trunc, scaled);
            let multiple = self.m.mul(quotient, divisor);
            let remainder = self.m.sub(dividend, multiple);
            let (is_finite, signed) =
                (self.m.equal(remainder, remainder), self.m.float(FloatOp::CopySign, remainder, dividend));
            // A script can observe the sign of a NaN, so the NaN must come from the same helper as in the other tiers.
            return self.build_diamond(is_finite, Likelihood::Likely, |_| signed, call);
        }
        let round_trip = self.m.convert(Conversion::IntToFloat, integer_dividend, machine::Repr::F64);
        let zero = self.m.i64(0);
        let (is_integral, is_positive) = (self.m.equal(round_trip, dividend), self.m.less(zero, integer_dividend));
        let applies = self.m.and(is_integral, is_positive);
        self.build_diamond(applies, Likelihood::Even, |this| in_integers(this, DivideOp::UnsignedRemainder), call)
    }

    fn call_math(&mut self, function: MathFunction, arguments: &[MachineNode]) -> MachineNode {
        let target = self.m.u64(match function.code() {
            MathCode::Unary(code) => code as usize,
            MathCode::Binary(code) => code as usize,
        } as u64);
        self.m.call(
            machine::Call::new(Convention::Host, Some(machine::Repr::F64)).with_writes(machine::AliasSet::NONE),
            target,
            arguments,
        )
    }
}

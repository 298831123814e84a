//! Evaluates scalar operators on bit patterns. Constant folding and the tests' graph interpreter both use it.

use super::{CheckedOp, Condition, Conversion, DivideOp, FloatOp, FloatUnaryOp, IntOp, IntUnaryOp, Op, Repr};

/// The result of an arithmetic operator. `None` for other operators, an undefined division or a failed check.
pub fn evaluate(op: Op, inputs: &[u64]) -> Option<u64> {
    let bits = match (op, inputs) {
        (Op::Const(_, bits), []) => bits,
        (Op::Int(op, repr), &[a, b]) => evaluate_int(op, repr, a, b),
        (Op::IntUnary(op, repr), &[a]) => evaluate_int_unary(op, repr, a),
        (Op::Divide(op, repr), &[a, b]) => evaluate_divide(op, repr, a, b)?,
        (Op::Overflows(op, repr), &[a, b]) => overflows(op, repr, a, b).into(),
        (Op::Checked(op, repr, _), &[a, b]) if !overflows(op, repr, a, b) => evaluate_int(op.wrapping(), repr, a, b),
        (Op::Float(op, repr), &[a, b]) => evaluate_float(op, repr, a, b),
        (Op::FloatUnary(op, repr), &[a]) => evaluate_float_unary(op, repr, a),
        (Op::Compare(condition, repr), &[a, b]) => evaluate_compare(condition, repr, a, b).into(),
        (Op::Select(_), &[condition, if_true, if_false]) => [if_false, if_true][usize::from(condition != 0)],
        (Op::Convert(conversion, from, to), &[a]) => evaluate_conversion(conversion, from, to, a),
        _ => return None,
    };
    Some(op.result()?.wrap(bits))
}

fn evaluate_int(op: IntOp, repr: Repr, a: u64, b: u64) -> u64 {
    let width = repr.bits();
    let count = b as u32 & (width - 1);
    match op {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Sub => a.wrapping_sub(b),
        IntOp::Mul => a.wrapping_mul(b),
        IntOp::MulHighSigned => ((i128::from(repr.signed(a)) * i128::from(repr.signed(b))) >> width) as u64,
        IntOp::MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> width) as u64,
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Shl => a << count,
        IntOp::Shr => a >> count,
        IntOp::Sar => (repr.signed(a) >> count) as u64,
        IntOp::RotateLeft => a << count | a >> ((width - count) % width),
        IntOp::RotateRight => a >> count | a << ((width - count) % width),
    }
}

fn evaluate_int_unary(op: IntUnaryOp, repr: Repr, a: u64) -> u64 {
    let unused = 64 - repr.bits();
    match op {
        IntUnaryOp::LeadingZeros => (a.leading_zeros() - unused).into(),
        IntUnaryOp::TrailingZeros => a.trailing_zeros().min(repr.bits()).into(),
        IntUnaryOp::CountOnes => a.count_ones().into(),
        IntUnaryOp::SwapBytes => a.swap_bytes() >> unused,
        IntUnaryOp::SignExtend8 => a as i8 as u64,
        IntUnaryOp::SignExtend16 => a as i16 as u64,
    }
}

fn evaluate_divide(op: DivideOp, repr: Repr, a: u64, b: u64) -> Option<u64> {
    let (signed_a, signed_b) = (repr.signed(a), repr.signed(b));
    if b == 0 || op.is_signed() && signed_b == -1 && a == 1 << (repr.bits() - 1) {
        return None;
    }
    Some(match op {
        DivideOp::SignedQuotient => (signed_a / signed_b) as u64,
        DivideOp::SignedRemainder => (signed_a % signed_b) as u64,
        DivideOp::UnsignedQuotient => a / b,
        DivideOp::UnsignedRemainder => a % b,
    })
}

fn overflows(op: CheckedOp, repr: Repr, a: u64, b: u64) -> bool {
    let (a, b) = (i128::from(repr.signed(a)), i128::from(repr.signed(b)));
    let exact = match op {
        CheckedOp::Add => a + b,
        CheckedOp::Sub => a - b,
        CheckedOp::Mul => a * b,
    };
    exact != i128::from(repr.signed(exact as u64))
}

/// Converts a float's bits to `f64`. An `f64` has more than twice the precision of an `f32`, so for these operators,
/// computing in `f64` and rounding again gives the correctly rounded `f32`.
fn bits_to_f64(repr: Repr, bits: u64) -> f64 {
    if repr == Repr::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn f64_to_bits(repr: Repr, value: f64) -> u64 {
    // Rust does not specify which NaN an operation returns, and it may be a signalling one, so NaNs are canonicalized.
    match repr {
        Repr::F32 if value.is_nan() => 0x7fc0_0000,
        Repr::F32 => (value as f32).to_bits().into(),
        _ if value.is_nan() => 0x7ff8_0000_0000_0000,
        _ => value.to_bits(),
    }
}

fn evaluate_float(op: FloatOp, repr: Repr, a: u64, b: u64) -> u64 {
    let (x, y, sign) = (bits_to_f64(repr, a), bits_to_f64(repr, b), 1 << (repr.bits() - 1));
    let result = match op {
        FloatOp::CopySign => return a & !sign | b & sign,
        FloatOp::Add => x + y,
        FloatOp::Sub => x - y,
        FloatOp::Mul => x * y,
        FloatOp::Div => x / y,
        FloatOp::Min | FloatOp::Max if x.is_nan() || y.is_nan() => f64::NAN,
        FloatOp::Min => std::cmp::min_by(x, y, f64::total_cmp),
        FloatOp::Max => std::cmp::max_by(x, y, f64::total_cmp),
    };
    f64_to_bits(repr, result)
}

fn evaluate_float_unary(op: FloatUnaryOp, repr: Repr, a: u64) -> u64 {
    let (x, sign) = (bits_to_f64(repr, a), 1 << (repr.bits() - 1));
    let result = match op {
        FloatUnaryOp::Neg => return a ^ sign,
        FloatUnaryOp::Abs => return a & !sign,
        FloatUnaryOp::Sqrt => x.sqrt(),
        FloatUnaryOp::Floor => x.floor(),
        FloatUnaryOp::Ceil => x.ceil(),
        FloatUnaryOp::Trunc => x.trunc(),
        FloatUnaryOp::Nearest => x.round_ties_even(),
    };
    f64_to_bits(repr, result)
}

fn evaluate_compare(condition: Condition, repr: Repr, a: u64, b: u64) -> bool {
    let order = match condition {
        _ if repr.is_float() => bits_to_f64(repr, a).partial_cmp(&bits_to_f64(repr, b)),
        Condition::Below | Condition::BelowOrEqual => Some(a.cmp(&b)),
        _ => Some(repr.signed(a).cmp(&repr.signed(b))),
    };
    order.map_or(condition == Condition::NotEqual, |order| match condition {
        Condition::Equal => order.is_eq(),
        Condition::NotEqual => order.is_ne(),
        Condition::Less | Condition::Below => order.is_lt(),
        Condition::LessOrEqual | Condition::BelowOrEqual => order.is_le(),
    })
}

fn evaluate_conversion(conversion: Conversion, from: Repr, to: Repr, a: u64) -> u64 {
    match conversion {
        Conversion::Truncate | Conversion::ZeroExtend | Conversion::BitCast => a,
        Conversion::SignExtend => from.signed(a) as u64,
        Conversion::IntToFloat if to == Repr::F32 => (from.signed(a) as f32).to_bits().into(),
        Conversion::IntToFloat => (from.signed(a) as f64).to_bits(),
        // Keeps the sign and payload and sets the quiet bit, as the hardware does, so that folding does not change the
        // NaN.
        Conversion::FloatToFloat if bits_to_f64(from, a).is_nan() => match to {
            Repr::F32 => a >> 63 << 31 | 0x7fc0_0000 | a >> 29 & 0x7f_ffff,
            _ => a >> 31 << 63 | 0x7ff8 << 48 | (a & 0x7f_ffff) << 29,
        },
        Conversion::FloatToFloat => f64_to_bits(to, bits_to_f64(from, a)),
        Conversion::FloatToInt => {
            let (value, minimum) = (bits_to_f64(from, a).trunc(), 1u64 << (to.bits() - 1));
            if value.abs() < minimum as f64 { value as i64 as u64 } else { minimum }
        }
    }
}

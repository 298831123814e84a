//! The cost of each scalar and vector operator, roughly in instructions.

use crate::machine::{
    Condition, Conversion, FloatOp, FloatUnaryOp, Lane, Op, VectorBinary, VectorOp, VectorShift, VectorUnary,
};

const DIVISION_COST: u32 = 8;

pub(crate) fn scalar_cost(op: Op) -> u32 {
    match op {
        Op::Jump | Op::KeepAlive | Op::Compare(..) | Op::Convert(Conversion::ZeroExtend | Conversion::Truncate, ..) => {
            0
        }
        Op::Float(FloatOp::Div, _) | Op::FloatUnary(FloatUnaryOp::Sqrt, _) => DIVISION_COST,
        Op::Float(FloatOp::Min | FloatOp::Max, _) => 4,
        Op::Select(_) | Op::Branch => 2,
        _ => 1,
    }
}

pub(crate) fn vector_cost(op: VectorOp) -> u32 {
    use VectorBinary::*;
    match op {
        VectorOp::LowHalf | VectorOp::FromScalar(_) => 0,
        VectorOp::Binary(Div, _) | VectorOp::Unary(VectorUnary::Float(FloatUnaryOp::Sqrt), _) => DIVISION_COST,
        VectorOp::Binary(Min | Max, shape) if shape.lane.bytes() == 8 || shape.lane.is_float() => 5,
        VectorOp::Binary(Mul, shape) if matches!(shape.lane, Lane::I8 | Lane::I64) => 7,
        VectorOp::Binary(Compare(Condition::Equal | Condition::Less), _) => 1,
        VectorOp::Binary(Compare(_) | Narrow(_), shape) if !shape.lane.is_float() => 2,
        VectorOp::Shift(VectorShift::Right(_), shape) if shape.lane == Lane::I8 => 3,
        _ => 1,
    }
}

//! Constant folding and algebraic simplification of machine operators, applied as nodes are created.
//!
//! Every rule returns an existing node or simpler operators, on inputs that are already simplified, so folding
//! terminates after a few steps. Constants are moved to the right of commutative operators.

use smallvec::SmallVec;

use super::{Address, Condition, Conversion, FloatOp, IntOp, IntUnaryOp, MemType, Op, Repr, VectorOp, evaluate};
use crate::graph::{Graph, Node};

impl Graph<Op> {
    /// Finds or makes the simplest node with the value of a pure operator.
    pub fn fold(&mut self, op: Op, inputs: &[Node]) -> Node {
        self.simplify(op, inputs).unwrap_or_else(|| self.pure(op, inputs))
    }

    /// A simpler node with the value of this operator, if there is one.
    pub(crate) fn simplify(&mut self, op: Op, inputs: &[Node]) -> Option<Node> {
        if inputs.len() <= 2 && inputs.first().is_some_and(|&first| self.as_constant(first).is_some()) {
            let constants: Option<SmallVec<[u64; 2]>> = inputs.iter().map(|&input| self.as_constant(input)).collect();
            if let Some(bits) = constants.and_then(|constants| evaluate(op, &constants)) {
                return Some(self.constant(op.result()?, bits));
            }
        }
        match (op, inputs) {
            (Op::Int(op, repr), &[left, right]) => self.simplify_int(op, repr, left, right),
            (Op::Divide(op, repr), &[left, right]) => self.divide_by_constant(op, repr, left, self.as_constant(right)?),
            (Op::Float(op, repr), &[left, right]) => self.simplify_float(op, repr, left, right),
            (Op::Compare(condition, repr), &[left, right]) => self.simplify_compare(condition, repr, left, right),
            (Op::Convert(conversion, _, to), &[input]) => self.simplify_conversion(conversion, to, input),
            (Op::Select(_), &[condition, if_true, if_false]) => match self.as_constant(condition) {
                Some(0) => Some(if_false),
                Some(_) => Some(if_true),
                None => (if_true == if_false).then_some(if_true),
            },
            (Op::Vector(VectorOp::Splat(shape)), &[scalar]) => {
                let lane = self.as_constant(scalar)?.to_le_bytes();
                let bytes = std::array::from_fn(|byte| lane[byte % shape.lane.bytes() as usize]);
                Some(self.pure(Op::VectorConst(shape.repr, bytes), &[]))
            }
            _ => None,
        }
    }

    pub(super) fn int(&mut self, op: IntOp, left: Node, right: Node) -> Node {
        self.fold(Op::Int(op, self.repr(left)), &[left, right])
    }

    pub(super) fn int_immediate(&mut self, op: IntOp, left: Node, right: u64) -> Node {
        let right = self.constant(self.repr(left), right);
        self.int(op, left, right)
    }

    /// The operator, left input and constant right input of an integer operation.
    pub(crate) fn as_int_immediate(&self, node: Node) -> Option<(IntOp, Node, u64)> {
        let Op::Int(op, _) = self.op(node) else { return None };
        Some((op, self.input(node, 0), self.as_constant(self.input(node, 1))?))
    }

    fn simplify_int(&mut self, op: IntOp, repr: Repr, left: Node, right: Node) -> Option<Node> {
        if let Some(constant) = self.as_constant(right) {
            return self.simplify_int_immediate(op, repr, left, constant);
        }
        let count_mask = u64::from(repr.bits() - 1);
        match op {
            _ if op.is_commutative() && self.as_constant(left).is_some() => Some(self.int(op, right, left)),
            IntOp::And | IntOp::Or if left == right => Some(left),
            IntOp::Sub | IntOp::Xor if left == right => Some(self.constant(repr, 0)),
            IntOp::Or | IntOp::Xor => {
                let (first, second) = (self.as_int_immediate(left)?, self.as_int_immediate(right)?);
                let (((IntOp::Shl, value, up), (IntOp::Shr, same, down))
                | ((IntOp::Shr, same, down), (IntOp::Shl, value, up))) = (first, second)
                else {
                    return None;
                };
                let rotates = value == same && (up & count_mask) + (down & count_mask) == count_mask + 1;
                rotates.then(|| self.int_immediate(IntOp::RotateRight, value, down))
            }
            _ if op.is_shift() => match self.as_int_immediate(right)? {
                (IntOp::And, count, mask) if mask & count_mask == count_mask => Some(self.int(op, left, count)),
                _ => None,
            },
            _ => None,
        }
    }

    fn simplify_int_immediate(&mut self, op: IntOp, repr: Repr, left: Node, constant: u64) -> Option<Node> {
        use IntOp::*;
        let (ones, width) = (repr.wrap(u64::MAX), u64::from(repr.bits()));
        Some(match (op, constant) {
            _ if op.is_shift() && constant >= width => self.int_immediate(op, left, constant % width),
            (Mul | And | MulHighSigned | MulHighUnsigned, 0) => self.constant(repr, 0),
            (_, 0) | (Mul, 1) => left,
            (Or, _) if constant == ones => self.constant(repr, ones),
            (And, _) if self.possible_bits(left) & !constant == 0 => left,
            (And, _) if self.possible_bits(left) & constant == 0 => self.constant(repr, 0),
            (Sub, _) => self.int_immediate(Add, left, constant.wrapping_neg()),
            (RotateLeft, _) => self.int_immediate(RotateRight, left, width - constant),
            (Mul, _) if constant.is_power_of_two() => self.int_immediate(Shl, left, constant.trailing_zeros().into()),
            (Mul, _) if constant == ones => {
                let zero = self.constant(repr, 0);
                self.int(Sub, zero, left)
            }
            _ => match (op, self.as_int_immediate(left)?) {
                (Add | Mul | And | Or | Xor, (inner, value, first)) if inner == op => {
                    self.int_immediate(op, value, evaluate(Op::Int(op, repr), &[first, constant])?)
                }
                (Shl | Shr | Sar, (inner, value, first)) if inner == op && first < width - constant => {
                    self.int_immediate(op, value, first + constant)
                }
                (Shr, (Shl, value, first)) if first == constant => self.int_immediate(And, value, ones >> constant),
                (Sar, (Shl, value, first)) if first == constant && width - constant == 8 => {
                    self.fold(Op::IntUnary(IntUnaryOp::SignExtend8, repr), &[value])
                }
                (Sar, (Shl, value, first)) if first == constant && width - constant == 16 => {
                    self.fold(Op::IntUnary(IntUnaryOp::SignExtend16, repr), &[value])
                }
                _ => return None,
            },
        })
    }

    /// A mask of the bits that may be set in the integer `node`, derived from its operator and at most two levels of
    /// inputs.
    pub fn possible_bits(&self, node: Node) -> u64 {
        let ones = self.repr(node).wrap(u64::MAX);
        match self.op(node) {
            Op::Const(_, bits) => bits,
            Op::Compare(..) | Op::Overflows(..) => 1,
            Op::Convert(Conversion::ZeroExtend, ..) => self.possible_bits(self.input(node, 0)),
            Op::Load(access) | Op::FloatingLoad(access) if access.ty == MemType::U8 => 0xff,
            Op::Load(access) | Op::FloatingLoad(access) if access.ty == MemType::U16 => 0xffff,
            Op::Int(IntOp::Xor | IntOp::Or, _) if self.inputs(node).all(|input| !self.is_bitwise_merge(input)) => {
                self.inputs(node).fold(0, |bits, input| bits | self.possible_bits(input))
            }
            Op::Int(_, repr) => match self.as_int_immediate(node) {
                Some((IntOp::And, _, mask)) => mask,
                Some((IntOp::Shr, _, count)) => ones >> (count % u64::from(repr.bits())),
                _ => ones,
            },
            _ => ones,
        }
    }

    /// Whether `node` is an `Or` or `Xor`. [`possible_bits`](Self::possible_bits) looks through only one level of
    /// these, to stay constant-time.
    fn is_bitwise_merge(&self, node: Node) -> bool {
        matches!(self.op(node), Op::Int(IntOp::Xor | IntOp::Or, _))
    }

    fn simplify_float(&mut self, op: FloatOp, repr: Repr, left: Node, right: Node) -> Option<Node> {
        if matches!(op, FloatOp::Add | FloatOp::Mul) && self.as_constant(left).is_some() {
            return Some(self.pure(Op::Float(op, repr), &[right, left]));
        }
        // Only a power of two has an exact reciprocal.
        if op != FloatOp::Div {
            return None;
        }
        let divisor = self.as_constant(right)?;
        let reciprocal = if repr == Repr::F32 {
            let divisor = f32::from_bits(divisor as u32);
            let exact = divisor.to_bits() << 9 == 0 && divisor.is_normal() && divisor.recip().is_normal();
            exact.then(|| divisor.recip().to_bits().into())
        } else {
            let divisor = f64::from_bits(divisor);
            let exact = divisor.to_bits() << 12 == 0 && divisor.is_normal() && divisor.recip().is_normal();
            exact.then(|| divisor.recip().to_bits())
        };
        let reciprocal = self.constant(repr, reciprocal?);
        Some(self.fold(Op::Float(FloatOp::Mul, repr), &[left, reciprocal]))
    }

    fn simplify_compare(&mut self, condition: Condition, repr: Repr, left: Node, right: Node) -> Option<Node> {
        use Condition::*;
        if !repr.is_int() {
            return None;
        }
        if left == right {
            return Some(self.constant(Repr::I32, matches!(condition, Equal | LessOrEqual | BelowOrEqual).into()));
        }
        if matches!(condition, Equal | NotEqual) && self.as_constant(left).is_some() {
            return Some(self.fold(Op::Compare(condition, repr), &[right, left]));
        }
        let constant = self.as_constant(right)?;
        let maximum = self.possible_bits(left);
        match (condition, constant, self.op(left)) {
            (Below, 0, _) => Some(self.constant(Repr::I32, 0)),
            (Below | BelowOrEqual | NotEqual, ..) if maximum < constant => Some(self.constant(Repr::I32, 1)),
            (Equal, ..) if maximum < constant => Some(self.constant(Repr::I32, 0)),
            (NotEqual, 0, Op::Compare(..)) | (Equal, 1, Op::Compare(..)) => Some(left),
            (Equal, 0, Op::Compare(inner, repr)) => {
                let [a, b] = self.input_array(left);
                let (negation, inputs) = match inner {
                    Equal => (NotEqual, [a, b]),
                    NotEqual => (Equal, [a, b]),
                    _ if repr.is_float() => return None,
                    Less => (LessOrEqual, [b, a]),
                    LessOrEqual => (Less, [b, a]),
                    Below => (BelowOrEqual, [b, a]),
                    BelowOrEqual => (Below, [b, a]),
                };
                Some(self.pure(Op::Compare(negation, repr), &inputs))
            }
            (Equal | NotEqual, 0, Op::Int(IntOp::Sub | IntOp::Xor, _)) => {
                Some(self.pure(Op::Compare(condition, repr), &self.input_array::<2>(left)))
            }
            _ => None,
        }
    }

    fn simplify_conversion(&mut self, conversion: Conversion, to: Repr, input: Node) -> Option<Node> {
        use Conversion::*;
        if conversion == Truncate
            && let Some((IntOp::Or | IntOp::Add | IntOp::Xor, value, tag)) = self.as_int_immediate(input)
            && tag as u32 == 0
            && matches!(self.op(value), Op::Convert(ZeroExtend, ..))
        {
            return Some(self.input(value, 0));
        }
        if conversion == SignExtend && self.possible_bits(input) >> 31 == 0 {
            return Some(self.fold(Op::Convert(ZeroExtend, Repr::I32, to), &[input]));
        }
        let Op::Convert(inner, from, middle) = self.op(input) else { return None };
        let is_inverse = match (inner, conversion) {
            (ZeroExtend | SignExtend, Truncate) | (BitCast, BitCast) => true,
            (IntToFloat, FloatToInt) => (from, middle, to) == (Repr::I32, Repr::F64, Repr::I32),
            _ => false,
        };
        is_inverse.then(|| self.input(input, 0))
    }

    /// Zero-extends `index`. If it is `(x << k) + c` and cannot wrap, extends `x` instead, so that the shift and the
    /// addition can fold into the addressing mode.
    fn widen_index(&mut self, index: Node) -> Node {
        let (sum, addend) = match self.as_int_immediate(index) {
            Some((IntOp::Add, sum, addend)) => (sum, addend),
            _ => (index, 0),
        };
        let (unscaled, shift) = match self.as_int_immediate(sum) {
            Some((IntOp::Shl, unscaled, shift @ 1..=3)) => (unscaled, shift),
            _ => (sum, 0),
        };
        let extend = Op::Convert(Conversion::ZeroExtend, Repr::I32, Repr::I64);
        if unscaled == index || (self.possible_bits(unscaled) << shift) + addend > u32::MAX.into() {
            return self.fold(extend, &[index]);
        }
        let unscaled = self.fold(extend, &[unscaled]);
        let sum = self.int_immediate(IntOp::Shl, unscaled, shift);
        self.int_immediate(IntOp::Add, sum, addend)
    }

    /// Moves constants into the offset, and a sum or shift into the index. The index becomes an `I64`.
    pub(crate) fn fold_address(&mut self, mut address: Address) -> Address {
        let mut index = address.index.map(|index| match self.repr(index) {
            Repr::I32 => self.widen_index(index),
            _ => index,
        });
        let displace =
            |offset: i32, by: u64, shift: u8| i32::try_from(i128::from(offset) + (i128::from(by as i64) << shift));
        if let Some((IntOp::Add, base, addend)) = self.as_int_immediate(address.base)
            && let Ok(offset) = displace(address.offset, addend, 0)
        {
            (address.base, address.offset) = (base, offset);
        }
        if let Some(node) = index {
            let (rest, addend) = match (self.as_constant(node), self.as_int_immediate(node)) {
                (Some(constant), _) => (None, constant),
                (_, Some((IntOp::Add, rest, addend))) => (Some(rest), addend),
                _ => (index, 0),
            };
            if let Ok(offset) = displace(address.offset, addend, address.shift) {
                (index, address.offset) = (rest, offset);
            }
        }
        if let Some((IntOp::Shl, unshifted, count)) = index.and_then(|index| self.as_int_immediate(index))
            && count <= 3 - u64::from(address.shift.min(3))
        {
            (index, address.shift) = (Some(unshifted), address.shift + count as u8);
        }
        if address.shift > 3 {
            index = index.map(|index| self.int_immediate(IntOp::Shl, index, address.shift.into()));
        }
        let shift = if index.is_some() && address.shift <= 3 { address.shift } else { 0 };
        Address { index, shift, ..address }
    }
}

//! Seeded property tests: the lattice laws, and each numeric operator's computed type against its actual results.

use propfan_codegen::machine::{FloatOp, FloatUnaryOp, IntOp};
use propfan_vm::number::to_int32;

use crate::ir::{Arithmetic, JsGraph, MathFunction, Op, Range, Type, TypeBitset};

struct Random(u64);

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }

    fn int32(&mut self) -> f64 {
        to_int32(self.integer()).into()
    }

    fn integer(&mut self) -> f64 {
        let boundary: i64 = self.pick(&[0, 0, 4, 32, 256, 46_341, 1 << 30, 1 << 31, 1 << 32, 1 << 52, 1 << 53]);
        (boundary * self.pick(&[1, -1]) + self.pick(&[-2, -1, 0, 0, 1, 2])) as f64
    }

    fn number(&mut self) -> f64 {
        let special = self.pick(&[-0.0, -0.0, f64::NAN, f64::INFINITY, 0.5, -0.5, 1e300]);
        let integer = self.integer();
        self.pick(&[special, integer, integer, integer, integer])
    }

    /// Draws a number, and a type that contains that number and up to two others.
    fn number_with_type(&mut self, draw: fn(&mut Random) -> f64) -> (f64, Type) {
        let value = draw(self);
        (
            value,
            (0..self.pick(&[0, 1, 2])).fold(Type::from_number(value), |ty, _| ty.union(Type::from_number(draw(self)))),
        )
    }

    fn basic_type(&mut self) -> Type {
        let bits = self.pick(&[
            TypeBitset::NONE,
            TypeBitset::NULL,
            TypeBitset::NUMBER,
            TypeBitset::STRING,
            TypeBitset::OBJECT,
            TypeBitset::CELL,
        ]);
        let (address, kind) = self.pick(&[(8, TypeBitset::STRING), (16, TypeBitset::STRING), (24, TypeBitset::ARRAY)]);
        let number = self.number_with_type(Random::number).1;
        let typed = self
            .pick(&[TypeBitset::TYPED_ARRAY, TypeBitset::INT8_ARRAY, TypeBitset::FLOAT64_ARRAY, TypeBitset::TUPLE])
            .into();
        let function =
            self.pick(&[TypeBitset::CALLABLE.into(), Type::constant(32, TypeBitset::CALLABLE)]).with_return_type(bits);
        let tuple = Type::tuple([self.pick(&[bits.into(), number]), self.pick(&[kind.into(), number])]);
        self.pick(&[bits.into(), Type::constant(address, kind), number, number, typed, function, tuple])
    }

    fn union_type(&mut self) -> Type {
        (0..self.pick(&[0, 1, 2])).fold(self.basic_type(), |ty, _| ty.union(self.basic_type()))
    }
}

#[test]
fn types_form_a_lattice() {
    let mut random = Random(1);
    for _ in 0..20_000 {
        let [a, b, c] = [(); 3].map(|()| random.union_type());
        let (union, intersection) = (a.union(b), a.intersection(b));
        let laws = [
            (
                "order is reflexive and bounded",
                a.is(a) && Type::NONE.is(a) && a.is(TypeBitset::ANY_OR_HOLE.or(TypeBitset::TUPLE)),
            ),
            ("order is antisymmetric", !(a.is(b) && b.is(a)) || a == b),
            ("order is transitive", !(a.is(b) && b.is(c)) || a.is(c)),
            ("both commute", union == b.union(a) && intersection == b.intersection(a)),
            ("union associates", union.union(c) == a.union(b.union(c))),
            ("intersection associates", intersection.intersection(c) == a.intersection(b.intersection(c))),
            ("they absorb each other", a.union(intersection) == a && a.intersection(union) == a),
            ("union is the least upper bound", a.is(union) && (a.is(c) && b.is(c)) == union.is(c)),
            ("intersection is the greatest lower bound", (c.is(a) && c.is(b)) == c.is(intersection)),
            ("overlap is intersection", a.maybe(b) == (intersection != Type::NONE)),
            ("the bitset is a bound", a.is(a.bitset())),
            ("widening loses nothing", union.is(union.widened(a))),
        ];
        laws.into_iter().for_each(|(law, holds)| assert!(holds, "{law}: {a:?}, {b:?}, {c:?}"));
    }
}

/// Checks that the type of `op` contains the result of `evaluate`, which returns `None` where `op` deoptimizes.
fn check_typing(op: Op, draw: fn(&mut Random) -> f64, evaluate: impl Fn(f64, f64) -> Option<f64>) {
    let (mut random, mut js_graph) = (Random(2), JsGraph { is_truncation_done: true, ..JsGraph::default() });
    let inputs = [0, 1].map(|index| js_graph.pure(Op::Argument(index), &[]));
    let node = match op {
        Op::CheckedInt32Op(..) => js_graph.graph.append(js_graph.graph.entry(), op, &inputs),
        _ => js_graph.pure(op, &inputs),
    };
    for _ in 0..5_000 {
        let [(a, a_type), (b, b_type)] = [(); 2].map(|()| random.number_with_type(draw));
        js_graph.set_type(inputs[0], a_type);
        js_graph.set_type(inputs[1], b_type);
        let (ty, result) = (super::compute_type(&js_graph, node), evaluate(a, b));
        let fits = result.is_none_or(|result| Type::from_number(result).is(ty));
        assert!(fits, "{op:?} of {a} in {a_type:?} and {b} in {b_type:?} is {result:?}, outside {ty:?}");
    }
}

type Rows<'a, T> = &'a [(Op, fn(T, T) -> T)];

#[test]
fn int32_operators_stay_within_their_types() {
    let rows: Rows<i32> = &[
        (Op::Int32(IntOp::Add), i32::wrapping_add),
        (Op::Int32(IntOp::Sub), i32::wrapping_sub),
        (Op::Int32(IntOp::Mul), i32::wrapping_mul),
        (Op::Int32(IntOp::And), |a, b| a & b),
        (Op::Int32(IntOp::Or), |a, b| a | b),
        (Op::Int32(IntOp::Xor), |a, b| a ^ b),
        (Op::Int32(IntOp::Shl), |a, b| a.wrapping_shl(b as u32)),
        (Op::Int32(IntOp::Sar), |a, b| a.wrapping_shr(b as u32)),
        (Op::Int32(IntOp::Shr), |a, b| (a as u32).wrapping_shr(b as u32) as i32),
        (Op::Int32Min, i32::min),
        (Op::Int32Max, i32::max),
        (Op::LeadingZeros, |a, _| a.leading_zeros() as i32),
    ];
    for &(op, evaluate) in rows {
        check_typing(op, Random::int32, |a, b| Some(evaluate(a as i32, b as i32).into()));
    }
    check_typing(Op::Uint32ToFloat64, Random::int32, |a, _| Some((a as i32 as u32).into()));
    check_typing(Op::Int32DivideByConstant, Random::int32, |a, b| (b > 0.0).then(|| (a as i32 / b as i32).into()));
}

#[test]
fn checked_operators_stay_within_their_types() {
    let rows: Rows<f64> = &[
        (Op::CheckedInt32Op(Arithmetic::Add, true), |a, b| a + b),
        (Op::CheckedInt32Op(Arithmetic::Subtract, true), |a, b| a - b),
        (Op::CheckedInt32Op(Arithmetic::Multiply, true), |a, b| a * b),
        (Op::CheckedInt32Op(Arithmetic::Divide, true), |a, b| a / b),
        (Op::CheckedInt32Op(Arithmetic::Remainder, true), |a, b| a % b),
    ];
    for &(op, evaluate) in rows {
        check_typing(op, Random::int32, |a, b| {
            Some(evaluate(a, b)).filter(|&it| Type::from_number(it).is(Range::INT32))
        });
    }
}

#[test]
fn float64_operators_stay_within_their_types() {
    fn min(a: f64, b: f64) -> f64 {
        if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::min_by(a, b, f64::total_cmp) }
    }
    let rows: Rows<f64> = &[
        (Op::Float64(FloatOp::Add), |a, b| a + b),
        (Op::Float64(FloatOp::Sub), |a, b| a - b),
        (Op::Float64(FloatOp::Mul), |a, b| a * b),
        (Op::Float64(FloatOp::Div), |a, b| a / b),
        (Op::Float64(FloatOp::Min), min),
        (Op::Float64(FloatOp::Max), |a, b| -min(-a, -b)),
        (Op::Math(MathFunction::Remainder), |a, b| a % b),
        (Op::Float64Unary(FloatUnaryOp::Neg), |a, _| -a),
        (Op::Float64Unary(FloatUnaryOp::Abs), |a, _| a.abs()),
        (Op::Float64Unary(FloatUnaryOp::Floor), |a, _| a.floor()),
        (Op::Float64Unary(FloatUnaryOp::Ceil), |a, _| a.ceil()),
        (Op::Float64Unary(FloatUnaryOp::Trunc), |a, _| a.trunc()),
        (Op::Float64Unary(FloatUnaryOp::Sqrt), |a, _| a.sqrt()),
        (Op::RoundToFloat32, |a, _| (a as f32).into()),
        (Op::TruncateToInt32, |a, _| to_int32(a).into()),
    ];
    for &(op, evaluate) in rows {
        check_typing(op, Random::number, |a, b| Some(evaluate(a, b)));
    }
}

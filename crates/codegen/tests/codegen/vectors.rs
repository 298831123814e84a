//! Tests every SIMD operator, at each width and feature level, against a lane-by-lane model.

use fastrand::Rng;
use propfan_codegen::machine::Sign::{Signed, Unsigned};
use propfan_codegen::machine::*;
use propfan_codegen::{Features, Options};

use crate::interpreter::{from_scalar, to_scalar};
use crate::support::*;

pub(crate) type Vector = [u8; 32];

const INT_LANES: [Lane; 4] = [Lane::I8, Lane::I16, Lane::I32, Lane::I64];

fn get_lane(vector: &Vector, bytes: u32, lane: u32, sign: Sign) -> i128 {
    let (bits, unused) = (to_scalar(&vector[(lane * bytes) as usize..][..bytes as usize]), 64 - bytes * 8);
    if sign == Signed { i128::from((bits << unused) as i64 >> unused) } else { bits.into() }
}

fn build_vector(bytes: u32, count: u32, lane: impl Fn(u32) -> i128) -> Vector {
    std::array::from_fn(|byte| {
        if byte as u32 / bytes < count { lane(byte as u32 / bytes).to_le_bytes()[byte % bytes as usize] } else { 0 }
    })
}

fn saturate(value: i128, bytes: u32, sign: Sign) -> i128 {
    let half = 1 << (bytes * 8 - 1);
    if sign == Signed { value.clamp(-half, half - 1) } else { value.clamp(0, 2 * half - 1) }
}

fn evaluate_scalar(op: Op, inputs: &[i128]) -> i128 {
    evaluate(op, &inputs.iter().map(|&input| input as u64).collect::<Vec<_>>()).unwrap().into()
}

fn binary_lane(op: VectorBinary, shape: Shape, left: &Vector, right: &Vector, lane: u32) -> i128 {
    use VectorBinary::*;
    let (bytes, repr) = (shape.lane.bytes(), shape.lane.scalar());
    let both = |sign| [left, right].map(|vector| get_lane(vector, bytes, lane, sign));
    let ([a, b], [sa, sb]) = (both(Unsigned), both(Signed));
    let less = |a, b| evaluate_scalar(Op::Compare(Condition::Less, repr), &[a, b]) != 0;
    let halves = |vector, part, sign| get_lane(vector, bytes / 2, lane * 2 + part, sign);
    match op {
        Add | Sub | Mul | Div | Min | Max if shape.lane.is_float() => {
            let position = [Add, Sub, Mul, Div, Min, Max].iter().position(|&other| other == op).unwrap();
            let ops = [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div, FloatOp::Min, FloatOp::Max];
            evaluate_scalar(Op::Float(ops[position], repr), &[a, b])
        }
        Compare(condition) if shape.lane.is_float() => -evaluate_scalar(Op::Compare(condition, repr), &[a, b]),
        Compare(condition) => -evaluate_scalar(Op::Compare(condition, Repr::I64), &[sa, sb]),
        PseudoMin => [a, b][usize::from(less(b, a))],
        PseudoMax => [a, b][usize::from(less(a, b))],
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        AndNot => a & !b,
        Add => a + b,
        Sub => a - b,
        Mul | Div => sa * sb,
        Min => sa.min(sb),
        Max => sa.max(sb),
        MinUnsigned => a.min(b),
        MaxUnsigned => a.max(b),
        AddSaturating(sign) => saturate(both(sign)[0] + both(sign)[1], bytes, sign),
        SubSaturating(sign) => saturate(both(sign)[0] - both(sign)[1], bytes, sign),
        Average => (a + b + 1) / 2,
        MulQ15 => saturate((sa * sb + 0x4000) >> 15, bytes, Signed),
        MulHigh(sign) => (both(sign)[0] * both(sign)[1]) >> 16,
        DotPairs if bytes == 4 => (0..2).map(|part| halves(left, part, Signed) * halves(right, part, Signed)).sum(),
        DotPairs => {
            saturate((0..2).map(|part| halves(left, part, Signed) * halves(right, part, Unsigned)).sum(), 2, Signed)
        }
        MulLowHalves(sign) => halves(left, 0, sign) * halves(right, 0, sign),
        SumAbsoluteDifferences => (0..8)
            .map(|byte| lane as usize * 8 + byte)
            .map(|offset| i128::from(left[offset].abs_diff(right[offset])))
            .sum(),
        Narrow(sign) => {
            let half = shape.lanes() / 2;
            saturate(get_lane(if lane < half { left } else { right }, bytes * 2, lane % half, Signed), bytes, sign)
        }
        Swizzle => left[lane as usize / 16 * 16..][..16].get(b as usize).map_or(0, |&byte| byte.into()),
    }
}

fn convert(op: VectorConversion, shape: Shape, input: &Vector) -> Vector {
    use VectorConversion::*;
    let (bytes, repr, count) = (shape.lane.bytes(), shape.lane.scalar(), shape.lanes());
    let each = |to_bytes, from_bytes, sign, op| {
        build_vector(to_bytes, count, |lane| evaluate_scalar(op, &[get_lane(input, from_bytes, lane, sign)]))
    };
    match op {
        Extend(from, sign) => build_vector(bytes, count, |lane| get_lane(input, from.bytes(), lane, sign)),
        IntToFloat(sign) => each(bytes, 4, sign, Op::Convert(Conversion::IntToFloat, Repr::I64, repr)),
        FloatToInt => each(4, bytes, Unsigned, Op::Convert(Conversion::FloatToInt, repr, Repr::I32)),
        Promote => each(8, 4, Unsigned, Op::Convert(Conversion::FloatToFloat, Repr::F32, Repr::F64)),
        Demote => each(4, 8, Unsigned, Op::Convert(Conversion::FloatToFloat, Repr::F64, Repr::F32)),
        FloatToIntSaturating(sign) => {
            build_vector(4, count, |lane| saturate(get_float_lane(input, bytes, lane) as i128, 4, sign))
        }
    }
}

fn get_float_lane(vector: &Vector, bytes: u32, lane: u32) -> f64 {
    let bits = get_lane(vector, bytes, lane, Unsigned) as u64;
    if bytes == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

pub(crate) fn evaluate_vector(op: VectorOp, inputs: &[Vector]) -> Vector {
    let first = &inputs[0];
    let lanes = |shape: Shape, lane: &dyn Fn(u32) -> i128| build_vector(shape.lane.bytes(), shape.lanes(), lane);
    let bytes =
        |repr: Repr, byte: &dyn Fn(usize) -> u8| build_vector(1, repr.bytes(), |offset| byte(offset as usize).into());
    match op {
        VectorOp::Splat(shape) => lanes(shape, &|_| to_scalar(first).into()),
        VectorOp::FromScalar(_) => *first,
        VectorOp::ExtractLane(lane, index) => from_scalar(get_lane(first, lane.bytes(), index.into(), Unsigned) as u64),
        VectorOp::ReplaceLane(lane, index) => lanes(Shape::v128(lane), &|offset| {
            if offset == index.into() {
                to_scalar(&inputs[1]).into()
            } else {
                get_lane(first, lane.bytes(), offset, Unsigned)
            }
        }),
        VectorOp::Unary(op, shape) => lanes(shape, &|lane| {
            let value = |sign| get_lane(first, shape.lane.bytes(), lane, sign);
            match op {
                VectorUnary::Neg => -value(Signed),
                VectorUnary::Abs => value(Signed).abs(),
                VectorUnary::CountOnes => value(Unsigned).count_ones().into(),
                VectorUnary::Float(op) => evaluate_scalar(Op::FloatUnary(op, shape.lane.scalar()), &[value(Unsigned)]),
                VectorUnary::AddPairs(sign) => {
                    (0..2).map(|part| get_lane(first, shape.lane.bytes() / 2, lane * 2 + part, sign)).sum()
                }
            }
        }),
        VectorOp::Binary(op, shape) => lanes(shape, &|lane| binary_lane(op, shape, first, &inputs[1], lane)),
        VectorOp::Shift(op, shape) => lanes(shape, &|lane| {
            let (size, count) = (shape.lane.bytes(), u32::from(inputs[1][0]) % (shape.lane.bytes() * 8));
            if let VectorShift::Right(sign) = op {
                get_lane(first, size, lane, sign) >> count
            } else {
                get_lane(first, size, lane, Signed) << count
            }
        }),
        VectorOp::Test(test, shape) => {
            let mut values = (0..shape.lanes()).map(|lane| get_lane(first, shape.lane.bytes(), lane, Signed));
            from_scalar(match test {
                VectorTest::AnyTrue => values.any(|value| value != 0).into(),
                VectorTest::AllTrue => values.all(|value| value != 0).into(),
                VectorTest::Bitmask => values.rev().fold(0, |bits, value| bits << 1 | u64::from(value < 0)),
            })
        }
        VectorOp::Convert(op, shape) => convert(op, shape, first),
        VectorOp::Select(repr) => {
            bytes(repr, &|offset| first[offset] & inputs[1][offset] | !first[offset] & inputs[2][offset])
        }
        VectorOp::Shuffle(repr, indices) => bytes(repr, &|offset| {
            inputs[usize::from(indices[offset % 16] / 16)][offset / 16 * 16 + usize::from(indices[offset % 16] % 16)]
        }),
        VectorOp::LowHalf => bytes(Repr::V128, &|offset| first[offset]),
        VectorOp::HighHalf => bytes(Repr::V128, &|offset| first[offset + 16]),
        VectorOp::Concat => bytes(Repr::V256, &|offset| inputs[offset / 16][offset % 16]),
        VectorOp::Permute(indices) => {
            bytes(Repr::V256, &|offset| first[usize::from(indices[offset / 4]) * 4 + offset % 4])
        }
    }
}

fn shuffles(rng: &mut Rng) -> Vec<[u8; 16]> {
    let mut all: Vec<[u8; 16]> = (0..16).map(|start| std::array::from_fn(|byte| start + byte as u8)).collect();
    for size in [1, 2, 4, 8] {
        let (count, expand) = (16 / size, |lanes: [u8; 16]| {
            std::array::from_fn(|offset| lanes[offset / usize::from(size)] * size + offset as u8 % size)
        });
        for odd in [0, 1] {
            all.push(expand(std::array::from_fn(|lane| lane as u8 * 2 + odd)));
            all.push(expand(std::array::from_fn(|lane| lane as u8 / 2 * 2 + lane as u8 % 2 * count + odd)));
            all.push(expand([odd * (count - 1); 16]));
        }
        all.extend(
            [0, count / 2]
                .map(|start| expand(std::array::from_fn(|lane| start + lane as u8 / 2 + lane as u8 % 2 * count))),
        );
        for _ in 0..6 {
            all.push(expand(std::array::from_fn(|_| rng.u8(..2 * count))));
            all.push(expand(std::array::from_fn(|lane| lane as u8 + rng.u8(..2) * count)));
            all.push(expand(std::array::from_fn(|lane| rng.u8(..count) + u8::from(lane as u8 >= count / 2) * count)));
            all.push(expand(std::array::from_fn(|lane| {
                if (lane as u8) < count / 2 { rng.u8(..count / 2) } else { lane as u8 }
            })));
        }
    }
    let variants = |indices: [u8; 16]| [indices, indices.map(|index| index ^ 16), indices.map(|index| index % 16)];
    all.into_iter().flat_map(variants).collect()
}

fn all_operators(repr: Repr, rng: &mut Rng) -> Vec<VectorOp> {
    use {Condition::*, VectorBinary::*, VectorConversion::*};
    let mut all = vec![VectorOp::Select(repr)];
    for lane in INT_LANES.into_iter().chain([Lane::F32, Lane::F64]) {
        let (shape, index) = (Shape { lane, repr }, rng.u8(1..(16 / lane.bytes()) as u8));
        let mut binary = vec![Add, Sub, Mul, Min, Max, Xor];
        binary.extend([Equal, NotEqual, Less, LessOrEqual].map(Compare));
        let (mut unary, mut conversions) = (Vec::new(), Vec::new());
        all.push(VectorOp::Splat(shape));
        all.extend(
            [0, index]
                .into_iter()
                .flat_map(|index| [VectorOp::ExtractLane(lane, index), VectorOp::ReplaceLane(lane, index)]),
        );
        all.extend((lane.bytes() >= 4).then_some(VectorOp::FromScalar(lane)));
        if lane.is_float() {
            use FloatUnaryOp::*;
            binary.extend([Div, PseudoMin, PseudoMax]);
            unary.extend([Neg, Abs, Sqrt, Floor, Ceil, Trunc, Nearest].map(VectorUnary::Float));
            conversions
                .extend([Signed, Unsigned].into_iter().flat_map(|sign| [IntToFloat(sign), FloatToIntSaturating(sign)]));
            conversions.extend(if lane == Lane::F64 { vec![FloatToInt, Promote, Demote] } else { vec![FloatToInt] });
        } else {
            binary.extend([And, Or, AndNot, MinUnsigned, MaxUnsigned, Compare(Below), Compare(BelowOrEqual)]);
            unary.extend([VectorUnary::Neg, VectorUnary::Abs]);
            all.extend(
                [VectorTest::AnyTrue, VectorTest::AllTrue, VectorTest::Bitmask].map(|test| VectorOp::Test(test, shape)),
            );
            all.extend(
                [VectorShift::Left, VectorShift::Right(Signed), VectorShift::Right(Unsigned)]
                    .map(|op| VectorOp::Shift(op, shape)),
            );
        }
        let signs: &[Sign] = if lane.is_float() { &[] } else { &[Signed, Unsigned] };
        for &sign in signs {
            conversions.extend(
                INT_LANES.into_iter().filter(|from| from.bytes() < lane.bytes()).map(|from| Extend(from, sign)),
            );
            unary.push(if matches!(lane, Lane::I16 | Lane::I32) {
                VectorUnary::AddPairs(sign)
            } else {
                VectorUnary::Neg
            });
            binary.extend(match lane {
                Lane::I8 => vec![AddSaturating(sign), SubSaturating(sign), Narrow(sign), Average, Swizzle],
                Lane::I16 => vec![
                    AddSaturating(sign),
                    SubSaturating(sign),
                    Narrow(sign),
                    Average,
                    MulHigh(sign),
                    MulQ15,
                    DotPairs,
                ],
                Lane::I32 => vec![DotPairs],
                _ => vec![MulLowHalves(sign), SumAbsoluteDifferences],
            });
        }
        unary.extend((lane == Lane::I8).then_some(VectorUnary::CountOnes));
        all.extend(binary.into_iter().map(|op| VectorOp::Binary(op, shape)));
        all.extend(unary.into_iter().map(|op| VectorOp::Unary(op, shape)));
        all.extend(conversions.into_iter().map(|op| VectorOp::Convert(op, shape)));
    }
    all.extend(shuffles(rng).into_iter().map(|indices| VectorOp::Shuffle(repr, indices)));
    if repr == Repr::V256 {
        all.extend([
            VectorOp::LowHalf,
            VectorOp::HighHalf,
            VectorOp::Concat,
            VectorOp::Permute([7, 0, 3, 3, 1, 6, 2, 5]),
        ]);
    }
    all
}

/// The size of the result's lanes, if they are results of float arithmetic, in which any NaN is accepted.
fn float_result_bytes(op: VectorOp) -> Option<u32> {
    match op {
        VectorOp::Convert(VectorConversion::Demote, _) => Some(4),
        VectorOp::Convert(VectorConversion::Promote, _) => Some(8),
        VectorOp::Binary(VectorBinary::Compare(_) | VectorBinary::Xor, _) => None,
        VectorOp::Binary(_, shape) | VectorOp::Unary(_, shape) => shape.lane.is_float().then_some(shape.lane.bytes()),
        _ => None,
    }
}

/// Where an operator's inputs come from.
#[derive(Clone, Copy, PartialEq, Debug)]
enum InputSource {
    Loads,
    Registers,
    Spilled,
    LastIsConstant,
}

extern "C" fn empty_callee() {}

fn check_operator(op: VectorOp, features: Features, source: InputSource, rng: &mut Rng) {
    let mut b = Builder::new(Convention::Generated, &[]);
    let (pinned, reprs, constant) = (b.pinned(), op.inputs(), interesting_bits(rng));
    let mut inputs: Vec<_> = reprs
        .iter()
        .zip(0..)
        .map(|(&repr, offset)| b.load(repr.into(), (pinned, 1 + offset * 32), Alias::Any))
        .collect();
    let (last, callee) = (inputs.len() - 1, b.u64(empty_callee as *const () as u64));
    match source {
        InputSource::Loads => {}
        InputSource::Registers => b.keep_alive(pinned),
        InputSource::Spilled => _ = b.call(Call::new(Convention::Host, None), callee, &[]),
        InputSource::LastIsConstant if !reprs[last].is_vector() => inputs[last] = b.constant(reprs[last], constant),
        InputSource::LastIsConstant => {
            inputs[last] = b.pure(Op::VectorConst(reprs[last], u128::from(constant).to_le_bytes()), &[])
        }
    }
    let result = b.vector(op, &inputs);
    b.store(op.result().into(), (pinned, 256), result, Alias::Any);
    b.ret(Some(pinned));
    let function = b.finish();
    let code = install(function.clone(), &Options { features, ..options() });
    for round in 0..if matches!(op, VectorOp::Shuffle(..)) { 2 } else { 30 } {
        let mut memory = [0; MEMORY_BYTES];
        let words = if round == 2 { &mut [][..] } else { &mut memory[1..97] };
        for word in words.chunks_mut(8) {
            word.copy_from_slice(&if round % 3 == 0 { rng.u64(..) } else { interesting_bits(rng) }.to_le_bytes());
        }
        let (mut expected, mut actual) = (Context::new(memory), Context::new(memory));
        crate::interpreter::interpret(&function, &mut expected, [0; 6]);
        actual.run(&code, [0; 6]);
        let [expected, actual] = [expected, actual].map(|context| {
            let result: Vector = context.memory[256..288].try_into().unwrap();
            let canonical = |size| {
                build_vector(size, 32 / size, |offset| {
                    if get_float_lane(&result, size, offset).is_nan() {
                        -1
                    } else {
                        get_lane(&result, size, offset, Unsigned)
                    }
                })
            };
            float_result_bytes(op).map_or(result, canonical)
        });
        assert_eq!(actual, expected, "{op:?} {features:?} {source:?} on {:x?}", &memory[1..97]);
    }
}

#[test]
fn every_operator_matches_its_model() {
    let mut rng = Rng::with_seed(3);
    let best = Features::detect();
    let mut levels = vec![(Features::BASELINE, Repr::V128), (best, Repr::V128), (best, best.widest_vector())];
    levels.dedup();
    for (features, repr) in levels {
        for op in all_operators(repr, &mut rng) {
            for source in
                [InputSource::Loads, InputSource::Registers, InputSource::Spilled, InputSource::LastIsConstant]
            {
                check_operator(op, features, source, &mut rng);
            }
        }
    }
}

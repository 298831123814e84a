//! Tests seeded random functions, with every kind of control flow and high register pressure, against the interpreter.

use fastrand::Rng;
use propfan_codegen::graph::Node;
use propfan_codegen::machine::*;
use propfan_codegen::{Features, Options, compile};

use crate::interpreter::{hash_arguments, interpret};
use crate::support::*;

const PARAMETERS: [Repr; 6] = [Repr::I64, Repr::I32, Repr::I64, Repr::I32, Repr::I64, Repr::I64];
const INTS: [Repr; 2] = [Repr::I32, Repr::I64];
const FLOATS: [Repr; 2] = [Repr::F32, Repr::F64];
const CONDITIONS: [Condition; 6] = {
    use Condition::*;
    [Equal, NotEqual, Less, LessOrEqual, Below, BelowOrEqual]
};

extern "C" fn short_callee(a: u64, b: u32, c: u64) -> u64 {
    // SAFETY: the assembly writes only caller-saved registers, which `clobber_abi` declares. Overwriting them exposes a
    // caller that fails to save one.
    unsafe {
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            ".irp n, 0,3,7,16,23,30",
            "movi v\\n\\().16b, 255",
            ".endr",
            ".irp n, 3,6,7,8,9,12,15,16,17",
            "mov x\\n, -1",
            ".endr",
            clobber_abi("C")
        );
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "pcmpeqd xmm3, xmm3",
            "pcmpeqd xmm14, xmm14",
            "mov r10, -1",
            "mov r11, -1",
            "mov r9, -1",
            clobber_abi("C")
        );
    }
    hash_arguments([a, b.into(), c])
}

extern "C" fn long_callee(a: u64, x: f64, b: u64, c: u32, d: u64, y: f32, e: u64, f: u64, g: u32, h: u64) -> u64 {
    hash_arguments([a, x.to_bits(), b, c.into(), d, y.to_bits().into(), e, f, g.into(), h])
}

struct Generator {
    rng: Rng,
    b: Builder,
    /// The current value of each variable.
    variables: Vec<Node>,
    reprs: Vec<Repr>,
    slot: Node,
    state: Option<Node>,
    /// The labels that the current block may jump to. Each takes all variables as parameters.
    targets: Vec<Label>,
    exits: usize,
    budget: u32,
}

impl Generator {
    /// Creates a node without folding, so that the comparison with the interpreter also checks folding.
    fn add_unfolded(&mut self, op: Op, inputs: &[Node]) -> Node {
        self.b.graph_mut().pure(op, inputs)
    }

    fn constant(&mut self, repr: Repr) -> Node {
        let bits = interesting_bits(&mut self.rng);
        if repr.is_vector() {
            self.add_unfolded(Op::VectorConst(repr, (u128::from(bits) << 61 | 3).to_le_bytes()), &[])
        } else {
            self.b.constant(repr, bits)
        }
    }

    fn address(&mut self) -> Address {
        let base = if self.rng.u8(..4) == 0 { self.slot } else { self.b.pinned() };
        let offset = self.rng.i32(0..6) * 4;
        if self.rng.bool() {
            return (base, offset).into();
        }
        let index = self.value(Repr::I32, 0);
        let index = self.b.and_immediate(index, 7);
        if self.rng.bool() {
            return Address::indexed(base, index, self.rng.u8(..4), offset);
        }
        let index = self.b.shl_immediate(index, self.rng.i64(0..4));
        Address::indexed(base, self.b.add_immediate(index, 4), 0, offset)
    }

    fn memory_type(&mut self, repr: Repr) -> MemType {
        use MemType::*;
        if repr == Repr::I32 { pick(&mut self.rng, &[I8, U8, I16, U16, I32, I32]) } else { repr.into() }
    }

    /// Replaces a NaN with a fixed value, since the NaN that an operation returns is unspecified.
    fn canonicalize_nan(&mut self, value: Node) -> Node {
        let repr = self.b.repr(value);
        if !repr.is_float() {
            return value;
        }
        let (is_nan, replacement) =
            (self.add_unfolded(Op::Compare(Condition::NotEqual, repr), &[value, value]), self.b.constant(repr, 1));
        self.add_unfolded(Op::Select(repr), &[is_nan, replacement, value])
    }

    fn canonical_value(&mut self, repr: Repr, depth: u32) -> Node {
        let value = self.value(repr, depth);
        self.canonicalize_nan(value)
    }

    fn condition(&mut self, depth: u32) -> Node {
        let repr = pick(&mut self.rng, &[Repr::I32, Repr::I32, Repr::I64, Repr::F64, Repr::F32]);
        let inputs = [self.value(repr, depth), self.value(repr, depth)];
        let condition = pick(&mut self.rng, &CONDITIONS[..if repr.is_int() { 6 } else { 4 }]);
        match self.rng.u8(..8) {
            0 if repr.is_int() => {
                let op = pick(&mut self.rng, &[CheckedOp::Add, CheckedOp::Sub, CheckedOp::Mul]);
                self.add_unfolded(Op::Overflows(op, repr), &inputs)
            }
            1 if repr == Repr::I32 => self.add_unfolded(Op::Int(IntOp::And, repr), &inputs),
            3 => {
                let (inputs, op) =
                    ([self.condition(0), self.condition(0)], pick(&mut self.rng, &[IntOp::And, IntOp::Or]));
                self.add_unfolded(Op::Int(op, Repr::I32), &inputs)
            }
            2 => {
                let inputs = [self.condition(depth), self.b.i32(0)];
                self.add_unfolded(Op::Compare(Condition::Equal, Repr::I32), &inputs)
            }
            _ => self.add_unfolded(Op::Compare(condition, repr), &inputs),
        }
    }

    fn value(&mut self, repr: Repr, depth: u32) -> Node {
        let candidates: Vec<Node> = self.variables.iter().copied().filter(|&node| self.b.repr(node) == repr).collect();
        match self.rng.u32(..if depth == 0 { 7 } else { 20 }) {
            0..4 if !candidates.is_empty() => pick(&mut self.rng, &candidates),
            0..6 => self.constant(repr),
            6 => {
                let (ty, address) = (self.memory_type(repr), self.address());
                if self.rng.bool() {
                    self.b.load(ty, address, Alias::Class(1))
                } else {
                    self.b.guarded_load(ty, address, Alias::Class(1))
                }
            }
            7 => {
                let inputs = [self.condition(depth - 1), self.value(repr, depth - 1), self.value(repr, depth - 1)];
                self.add_unfolded(Op::Select(repr), &inputs)
            }
            _ if repr.is_int() => self.int_value(repr, depth - 1),
            _ if repr.is_float() => self.float_value(repr, depth - 1),
            _ => {
                use VectorBinary::*;
                let shape = Shape { lane: pick(&mut self.rng, &[Lane::I8, Lane::I32, Lane::I64]), repr };
                let inputs = [self.value(repr, depth - 1), self.value(repr, depth - 1)];
                let op = pick(&mut self.rng, &[Add, Sub, Mul, Xor, Min, AndNot]);
                self.add_unfolded(Op::Vector(VectorOp::Binary(op, shape)), &inputs)
            }
        }
    }

    fn convert(&mut self, conversion: Conversion, from: Repr, to: Repr, depth: u32) -> Node {
        let input = self.canonical_value(from, depth);
        self.add_unfolded(Op::Convert(conversion, from, to), &[input])
    }

    fn int_value(&mut self, repr: Repr, depth: u32) -> Node {
        use {IntOp::*, IntUnaryOp::*};
        let (float, is_wide) = (pick(&mut self.rng, &FLOATS), repr == Repr::I64);
        let op = match self.rng.u8(..16) {
            0 | 1 if is_wide => {
                let extension = pick(&mut self.rng, &[Conversion::ZeroExtend, Conversion::SignExtend]);
                return self.convert(extension, Repr::I32, repr, depth);
            }
            0 | 1 => return self.convert(Conversion::Truncate, Repr::I64, repr, depth),
            2 => return self.convert(Conversion::FloatToInt, float, repr, depth),
            3 => return self.convert(Conversion::BitCast, FLOATS[usize::from(is_wide)], repr, depth),
            4 if !is_wide => return self.condition(depth),
            5 => {
                let op = pick(
                    &mut self.rng,
                    &[LeadingZeros, TrailingZeros, CountOnes, SwapBytes, SignExtend8, SignExtend16],
                );
                let input = self.value(repr, depth);
                return self.add_unfolded(Op::IntUnary(op, repr), &[input]);
            }
            6 => return self.divide(repr, depth),
            7 => pick(&mut self.rng, &[MulHighSigned, MulHighUnsigned, RotateLeft, RotateRight]),
            _ => pick(&mut self.rng, &[Add, Add, Add, Sub, Mul, And, Or, Xor, Shl, Shr, Sar]),
        };
        let inputs = [self.value(repr, depth), self.value(repr, depth)];
        self.add_unfolded(Op::Int(op, repr), &inputs)
    }

    fn divide(&mut self, repr: Repr, depth: u32) -> Node {
        use DivideOp::*;
        let op = pick(&mut self.rng, &[SignedQuotient, SignedRemainder, UnsignedQuotient, UnsignedRemainder]);
        let (dividend, divisor, seven) = (self.value(repr, depth), self.value(repr, 0), self.b.constant(repr, 7));
        let successor = self.b.add_immediate(divisor, 1);
        let is_unsafe = self.b.compare_immediate(Condition::Below, successor, 2);
        let divisor = self.b.select(is_unsafe, seven, divisor);
        self.b.effect(Op::Divide(op, repr), &[dividend, divisor])
    }

    fn float_value(&mut self, repr: Repr, depth: u32) -> Node {
        use {FloatOp::*, FloatUnaryOp::*};
        let is_wide = usize::from(repr == Repr::F64);
        match self.rng.u8(..10) {
            0 => {
                let from = pick(&mut self.rng, &INTS);
                self.convert(Conversion::IntToFloat, from, repr, depth)
            }
            1 => self.convert(Conversion::BitCast, INTS[is_wide], repr, depth),
            2 => self.convert(Conversion::FloatToFloat, FLOATS[1 - is_wide], repr, depth),
            3 => {
                let (op, input) =
                    (pick(&mut self.rng, &[Neg, Abs, Sqrt, Floor, Ceil, Trunc, Nearest]), self.value(repr, depth));
                self.add_unfolded(Op::FloatUnary(op, repr), &[input])
            }
            _ => {
                let op = pick(&mut self.rng, &[Add, Sub, Mul, Div, Min, Max, CopySign]);
                let right = if op == CopySign { self.canonical_value(repr, depth) } else { self.value(repr, depth) };
                let left = self.value(repr, depth);
                self.add_unfolded(Op::Float(op, repr), &[left, right])
            }
        }
    }

    /// A deopt exit and its frame state. Half the time, both are those of the previous exit.
    fn deopt_point(&mut self, extra: Option<Node>) -> (DeoptExitId, Node) {
        if self.state.is_none() || self.rng.bool() {
            let mut values: Vec<Node> = self.variables.iter().copied().chain(extra).collect();
            values.retain(|&value| !self.b.repr(value).is_vector() && self.rng.u8(..3) != 0);
            let mut values: Vec<Node> = values.into_iter().map(|value| self.canonicalize_nan(value)).collect();
            let inner = self.b.frame_state(&values.split_off(values.len() / 2));
            values.extend([inner, self.constant(Repr::I64)]);
            (self.state, self.exits) = (Some(self.b.frame_state(&values)), self.exits + 1);
        }
        (DeoptExitId::new(self.exits), self.state.unwrap())
    }

    fn rare_condition(&mut self) -> Node {
        let value = self.value(Repr::I32, 1);
        let bits = self.b.and_immediate(value, 31);
        self.b.compare_immediate(Condition::Equal, bits, 21)
    }

    fn call(&mut self) -> Node {
        use Repr::*;
        let convention = pick(&mut self.rng, &[Convention::Host, Convention::Generated, Convention::HostPreserving]);
        let (callee, reprs): (usize, &[Repr]) = if convention == Convention::HostPreserving || self.rng.bool() {
            (short_callee as *const () as usize, &[I64, I32, I64])
        } else {
            (long_callee as *const () as usize, &[I64, F64, I64, I32, I64, F32, I64, I64, I32, I64])
        };
        let mut target = self.b.u64(callee as u64);
        if self.rng.bool() {
            let (address, zero) = (self.b.add_immediate(self.slot, 256), self.b.code_word());
            self.b.store(MemType::I64, (address, 0), target, Alias::Any);
            target = self.b.load(MemType::I64, Address::indexed(address, zero, 3, 0), Alias::Any);
        }
        let arguments: Vec<Node> = reprs.iter().map(|&repr| self.canonical_value(repr, 0)).collect();
        self.b.call(Call::new(convention, Some(pick(&mut self.rng, &INTS))), target, &arguments)
    }

    fn assign(&mut self, value: Node) {
        let candidates: Vec<usize> =
            (0..self.reprs.len()).filter(|&index| self.reprs[index] == self.b.repr(value)).collect();
        if !candidates.is_empty() {
            self.variables[pick(&mut self.rng, &candidates)] = value;
        }
    }

    fn bind(&mut self, label: Label) {
        self.b.switch_to(label);
        (self.variables, self.state) = (self.b.label_parameters(label).take(self.reprs.len()).collect(), None);
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(..8) {
            self.budget = self.budget.saturating_sub(1);
            self.statement(if self.budget == 0 { 0 } else { depth });
        }
    }

    fn statement(&mut self, depth: u32) {
        let repr = pick(&mut self.rng, &self.reprs);
        let likelihood =
            pick(&mut self.rng, &[Likelihood::Even, Likelihood::Even, Likelihood::Likely, Likelihood::Unlikely]);
        match self.rng.u32(..if depth == 0 { 13 } else { 19 }) {
            0..6 => {
                let depth = self.rng.u32(..4);
                let value = self.value(repr, depth);
                self.assign(value);
            }
            6 | 7 => {
                let (ty, address, mut value) = (self.memory_type(repr), self.address(), self.canonical_value(repr, 1));
                if repr.is_int() && self.rng.bool() {
                    let old = self.b.load(ty, address, Alias::Class(1));
                    value = self.b.int(pick(&mut self.rng, &[IntOp::Add, IntOp::Sub, IntOp::Or]), old, value);
                }
                self.b.store(ty, address, value, Alias::Class(1));
            }
            8 => {
                let result = self.call();
                self.assign(result);
            }
            9 => {
                let (condition, (exit, state)) = (self.rare_condition(), self.deopt_point(None));
                self.b.deopt_if(condition, exit, state);
            }
            10 | 11 if repr.is_int() => {
                let op = pick(&mut self.rng, &[CheckedOp::Add, CheckedOp::Add, CheckedOp::Sub, CheckedOp::Mul]);
                let (left, right) = (self.value(repr, 1), self.value(repr, 0));
                let right = self.b.sar_immediate(right, i64::from(repr.bits() - self.rng.u32(1..repr.bits())));
                let (exit, state) = self.deopt_point(Some(left));
                let result = self.b.checked(op, left, right, exit, state);
                self.assign(result);
            }
            10..13 => {
                if let Some(target) = self.rng.choice(self.targets.clone()) {
                    let condition = self.condition(0);
                    self.b.jump_if(condition, target, &self.variables, likelihood);
                }
            }
            13..17 => self.branch_or_switch(depth, likelihood),
            _ => self.counted_loop(depth),
        }
    }

    fn branch_or_switch(&mut self, depth: u32, likelihood: Likelihood) {
        let join = self.b.label(&self.reprs);
        let arms: Vec<Label> = (0..self.rng.usize(2..4)).map(|_| self.b.label(&[])).collect();
        if self.rng.u8(..12) == 0 {
            // A switch with one successor, which is a merge.
            let (index, condition, merge) = (self.value(Repr::I32, 1), self.condition(0), self.b.label(&[]));
            self.b.jump_if(condition, merge, &[], likelihood);
            self.call();
            self.b.switch(index, &[merge; 6], merge);
            self.b.switch_to(merge);
        }
        if let [if_true, if_false] = arms[..] {
            let condition = self.condition(1);
            self.b.branch(condition, if_true, if_false, likelihood);
        } else {
            let index = self.value(Repr::I32, 1);
            let index = self.b.and_immediate(index, 7);
            self.b.switch(index, &[arms[0], arms[1], arms[2], arms[1], arms[0]][..self.rng.usize(3..6)], arms[2]);
        }
        let before = (self.variables.clone(), self.state);
        self.targets.push(join);
        for (position, &arm) in arms.iter().enumerate() {
            (self.variables, self.state) = before.clone();
            self.b.switch_to(arm);
            self.statements(depth - 1);
            if position == 0 && self.rng.u8(..12) == 0 {
                let (exit, state) = self.deopt_point(None);
                self.b.deopt(exit, state);
            }
            self.b.jump(join, &self.variables);
        }
        self.targets.pop();
        self.bind(join);
    }

    fn counted_loop(&mut self, depth: u32) {
        let head = self.b.label(&[&self.reprs[..], &[Repr::I32]].concat());
        let (next, done, rounds) =
            (self.b.label(&self.reprs), self.b.label(&self.reprs), self.b.i32(self.rng.i32(1..4)));
        self.b.jump(head, &[&self.variables[..], &[rounds]].concat());
        self.bind(head);
        let count = self.b.label_parameters(head).last().unwrap();
        self.b.jump_unless(count, done, &self.variables, Likelihood::Even);
        self.targets.extend([next, done]);
        self.statements(depth - 1);
        self.targets.truncate(self.targets.len() - 2);
        self.b.jump(next, &self.variables);
        self.bind(next);
        let count = self.b.add_immediate(count, -1);
        self.b.jump(head, &[&self.variables[..], &[count]].concat());
        self.bind(done);
    }
}

fn generate(seed: u64, features: Features) -> Function {
    use Repr::*;
    let mut rng = Rng::with_seed(seed);
    let widest = features.widest_vector();
    let mixes: [&[Repr]; 4] = [&[I32, I64], &[I32], &[I32, I64, F32, F64], &[I32, I64, F64, V128, widest]];
    let mix = pick(&mut rng, &mixes);
    let reprs: Vec<Repr> = (0..pick(&mut rng, &[3, 8, 16, 45])).map(|_| pick(&mut rng, mix)).collect();
    let mut b = Builder::new(pick(&mut rng, &[Convention::Generated, Convention::Host]), &PARAMETERS);
    let slot = b.stack_slot(264);
    let (slot, zero, variables) =
        (b.slot_address(slot), b.i64(0), (0..6).map(|position| b.parameter(position)).collect());
    (0..16).for_each(|word| b.store(MemType::I64, (slot, word * 8), zero, Alias::Any));
    let mut g = Generator { rng, b, variables, reprs, slot, state: None, targets: Vec::new(), exits: 0, budget: 80 };
    g.variables = g.reprs.clone().into_iter().map(|repr| g.value(repr, 1)).collect();
    (0..3).for_each(|_| g.statements(3));
    let (pinned, mut result) = (g.b.pinned(), zero);
    for variable in g.variables.clone() {
        let value = g.canonicalize_nan(variable);
        g.b.store(g.b.repr(value).into(), (pinned, 256), value, Alias::Any);
        for word in 0..g.b.repr(value).bytes().div_ceil(8) as i32 {
            let (bits, scaled) =
                (g.b.load(MemType::I64, (pinned, 256 + word * 8), Alias::Any), g.b.mul_immediate(result, 31));
            result = g.b.add(scaled, bits);
        }
    }
    g.b.ret(Some(result));
    g.b.finish()
}

/// `PROPFAN_SEEDS` sets the number of functions.
#[test]
fn random_functions_match_the_interpreter() {
    let seeds = std::env::var("PROPFAN_SEEDS").map_or(600, |count| count.parse().unwrap());
    let mut returned = 0;
    for seed in 0..seeds {
        let mut options = Options { baseline: seed % 3 == 0, ..options() };
        options.features = if seed % 4 == 0 { Features::BASELINE } else { options.features };
        options.disabled.extend((seed % 5 == 0).then(|| "splinter".to_owned()));
        let function = generate(seed, options.features);
        let code = install(function.clone(), &options);
        let mut rng = Rng::with_seed(seed);
        for _ in 0..6 {
            let (memory, arguments) =
                ([(); MEMORY_BYTES].map(|()| rng.u8(..)), [(); 6].map(|()| interesting_bits(&mut rng)));
            let (mut expected, mut actual) = (Context::new(memory), Context::new(memory));
            let results = (interpret(&function, &mut expected, arguments), actual.run(&code, arguments));
            if results.0 != results.1 || expected.deopt != actual.deopt || expected.memory != actual.memory {
                let passes = compile(function, &Options { dump: true, ..options }).unwrap().passes;
                passes.iter().for_each(|pass| println!("== {}\n{}", pass.name, pass.dump));
                panic!("seed {seed}: results {results:x?}, exits {:x?} and {:x?}", expected.deopt, actual.deopt);
            }
            returned += u64::from(results.0 != DEOPTIMIZED);
        }
    }
    assert!(returned > seeds && returned < seeds * 5, "both returns and exits must be common");
}

#[test]
fn division_by_constants_is_exact() {
    use DivideOp::*;
    let mut rng = Rng::with_seed(1);
    for _ in 0..40_000 {
        let (repr, op) = (
            pick(&mut rng, &INTS),
            pick(&mut rng, &[SignedQuotient, SignedRemainder, UnsignedQuotient, UnsignedRemainder]),
        );
        let [dividend, divisor] =
            [(); 2].map(|()| interesting_bits(&mut rng).wrapping_mul(pick(&mut rng, &[1, 1, u64::MAX])));
        let Some(expected) = evaluate(Op::Divide(op, repr), &[repr.wrap(dividend), repr.wrap(divisor)]) else {
            continue;
        };
        let mut b = Builder::new(Convention::Generated, &[repr]);
        let (parameter, constant) = (b.parameter(0), b.constant(repr, divisor));
        let result = b.divide(op, parameter, constant);
        assert!(!matches!(b.graph().op(result), Op::Divide(..)));
        b.ret(Some(result));
        let actual = interpret(&b.finish(), &mut Context::new([0; MEMORY_BYTES]), [dividend; 6]);
        assert_eq!(actual, expected, "{op:?} {repr:?} {dividend:#x} {divisor:#x}");
    }
}

//! Lowering of guards (`Test`, `Check` and `TypeGuard`) and of the other predicates on a value.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::Address;
use propfan_codegen::machine::{self, Alias, Condition, Likelihood, MemType};
use propfan_heap::compact;
use propfan_vm::{CellKind, ShapeFlags, TypeFeedback, Value, layout};

use super::{DeoptReason, Lowering, MachineNode};
use crate::ir::{Guard, Op, Repr, TypeBitset, class};
use crate::runtime::helpers;

impl Guard {
    /// The deopt reason that a failed check reports.
    fn failure_message(self) -> &'static str {
        match self {
            Guard::Type(_) => "a value of another type",
            Guard::Int32 | Guard::Index => "not an int32",
            Guard::Number | Guard::NumberOrOddball | Guard::Truncatable | Guard::MixedTruncatable => "not a number",
            Guard::Shape { .. } => "another shape",
            Guard::Elements(_) => "another kind of elements",
            Guard::Bounds | Guard::NonNegative => "out of bounds",
            Guard::True | Guard::ControlDependency => "another value",
        }
    }
}

impl Lowering<'_> {
    /// Lowers `op` if it is a guard or a predicate. Returns `None` otherwise.
    pub(super) fn lower_guard(&mut self, op: Op) -> Option<MachineNode> {
        Some(match op {
            Op::Test(guard) => self.lower_test(guard),
            Op::Check(guard) => self.lower_check(guard),
            Op::TypeGuard(Guard::Int32) => self.unbox_checked_int(self.input(0)),
            Op::TypeGuard(_) => self.use_as(self.input(0), op.repr()),
            Op::ReferenceEqual if [0, 1].iter().all(|&at| self.repr(self.input(at)) == Repr::Bit) => {
                self.m.equal(self.lowered_value(self.input(0)), self.lowered_value(self.input(1)))
            }
            Op::ReferenceEqual => {
                let [a, b] = [0, 1].map(|position| self.use_tagged(self.input(position)));
                self.m.equal(a, b)
            }
            Op::IsException => self.m.is_zero(self.lowered_value(self.input(0))),
            Op::ToBoolean(likely) => self.lower_to_boolean(self.input(0), likely),
            Op::HasInPrototypeChain => self.lower_has_in_prototype_chain(),
            Op::IsArray => self.if_object(|this, object| {
                let kind = this.load_cell_kind(object);
                let natives = [CellKind::Native, CellKind::CallableNative]
                    .map(|native| this.m.compare_immediate(Condition::Equal, kind, native as i64));
                let is_native = this.any_of(natives);
                this.build_diamond(
                    is_native,
                    Likelihood::Even,
                    |this| {
                        let shape = this.shape_address(object);
                        this.deoptimize_if_exotic(shape);
                        this.m.i32(0)
                    },
                    |this| this.m.compare_immediate(Condition::Equal, kind, CellKind::Array as i64),
                )
            }),
            _ => return None,
        })
    }

    /// The int32 value of `node`, which must have passed [`Guard::Int32`].
    fn unbox_checked_int(&mut self, node: Node) -> MachineNode {
        if self.repr(node) == Repr::Tagged { self.m.truncate(self.lowered_value(node)) } else { self.use_int32(node) }
    }

    pub(super) fn load_cell_kind(&mut self, cell: MachineNode) -> MachineNode {
        // The load is immutable: only a backing store changes its cell kind, and scripts never see one.
        self.m.load(MemType::U8, (cell, layout::CELL_KIND as i32), Alias::Immutable)
    }

    pub(super) fn load_shape_id(&mut self, cell: MachineNode) -> MachineNode {
        self.m.load(MemType::I32, (cell, layout::CELL_WORD as i32), class::SHAPE)
    }

    /// The address of the shape of `object`. It computes [`compact::id_to_address`].
    pub(super) fn shape_address(&mut self, object: MachineNode) -> MachineNode {
        let id = self.load_shape_id(object);
        let (id, table) = (self.m.zero_extend(id), self.m.u64(compact::CHUNK_BASES.as_ptr() as u64));
        let chunk_index = self.m.shr_immediate(id, compact::OFFSET_BITS.into());
        let base = self.m.load(MemType::I64, Address::indexed(table, chunk_index, 3, 0), class::SHAPE);
        let offset = self.m.shl_immediate(id, compact::UNIT_SHIFT.into());
        self.m.add(base, offset)
    }

    fn any_of(&mut self, conditions: impl IntoIterator<Item = MachineNode>) -> MachineNode {
        conditions.into_iter().reduce(|a, b| self.m.or(a, b)).unwrap_or_else(|| self.m.i32(0))
    }

    /// Whether the tagged `value` is one of the non-cell kinds in `expected`.
    pub(super) fn is_immediate(&mut self, value: MachineNode, expected: TypeBitset) -> MachineNode {
        let mut conditions = Vec::new();
        if expected.maybe(TypeBitset::NUMBER) {
            conditions.push(self.has_bits(value, Value::NUMBER_TAG));
        }
        let mut masked = |this: &mut Self, ignored: u64, constant| {
            let masked = this.m.and_immediate(value, !ignored as i64);
            conditions.push(this.is_value(masked, constant));
        };
        match expected.and(TypeBitset::NULLISH) {
            TypeBitset::NULLISH => masked(self, Value::UNDEFINED_BIT, Value::NULL),
            TypeBitset::NULL => masked(self, 0, Value::NULL),
            TypeBitset::UNDEFINED => masked(self, 0, Value::UNDEFINED),
            _ => {}
        }
        if expected.maybe(TypeBitset::BOOLEAN) {
            masked(self, 1, Value::FALSE);
        }
        if expected.maybe(TypeBitset::HOLE) {
            masked(self, 0, Value::HOLE);
        }
        self.any_of(conditions)
    }

    /// Whether `cell` is one of the kinds in `expected`, given that it is one of the kinds in `possible`.
    fn is_kind(&mut self, cell: MachineNode, expected: TypeBitset, possible: TypeBitset) -> MachineNode {
        if possible.and(TypeBitset::CELL).is(expected) {
            return self.m.i32(1);
        }
        let (kind, last) = (self.load_cell_kind(cell), CellKind::Function as i64);
        let mask = CellKind::ALL
            .iter()
            .filter(|&&kind| TypeBitset::from_cell_kind(kind).maybe(expected))
            .fold(0u32, |mask, &kind| mask | 1 << kind as u8);
        let (low, count) = (i64::from(mask.trailing_zeros()), i64::from(mask.count_ones()));
        if mask >> low != (1 << count) - 1 {
            let mask = self.m.i32(mask as i32);
            let shifted = self.m.shr(mask, kind);
            return self.has_bits(shifted, 1);
        }
        if count == 1 {
            return self.m.compare_immediate(Condition::Equal, kind, low);
        }
        if low + count > last {
            let low = self.m.i32(low as i32);
            return self.m.below_or_equal(low, kind);
        }
        let offset = self.m.add_immediate(kind, -low);
        self.m.compare_immediate(Condition::Below, offset, count)
    }

    fn is_cell_by_type(&mut self, node: Node, value: MachineNode) -> MachineNode {
        if self.ty(node).is(TypeBitset::CELL) { self.m.i32(1) } else { self.is_cell(value) }
    }

    /// Whether the value of `node` is in `bitset`. Only the kinds that the type of `node` allows are tested.
    fn has_type(&mut self, node: Node, bitset: TypeBitset) -> MachineNode {
        let (value, possible) = (self.use_tagged(node), self.ty(node).bitset());
        let expected = bitset.and(possible);
        if !expected.maybe(TypeBitset::CELL) {
            return self.is_immediate(value, expected);
        }
        if !possible.without(bitset).maybe(TypeBitset::CELL) && !possible.without(bitset).maybe(TypeBitset::NUMBER) {
            let is_excluded = self.is_immediate(value, possible.without(bitset));
            return self.m.is_zero(is_excluded);
        }
        let is_cell = self.is_cell_by_type(node, value);
        if expected.is(TypeBitset::CELL) && possible.and(TypeBitset::CELL).is(expected) {
            return is_cell;
        }
        self.build_diamond(
            is_cell,
            Likelihood::Even,
            |this| this.is_kind(value, expected, possible),
            |this| this.is_immediate(value, expected),
        )
    }

    /// Whether `guard` holds for the current node's inputs.
    fn lower_test(&mut self, guard: Guard) -> MachineNode {
        let input = self.input(0);
        match guard {
            Guard::Type(bits) => self.has_type(input, bits),
            Guard::Int32 if self.repr(input) == Repr::Float64 => self.try_convert_to_int32(self.lowered_value(input)).1,
            Guard::Int32 => {
                let value = self.use_tagged(input);
                self.is_int(value)
            }
            Guard::Shape { set, .. } => {
                let cell = self.use_tagged(input);
                let shape = self.load_shape_id(cell);
                let matches: Vec<_> = self.js_graph.shape_sets[set]
                    .shapes
                    .iter()
                    .map(|id| self.m.compare_immediate(Condition::Equal, shape, (id.0 as i32).into()))
                    .collect();
                self.any_of(matches)
            }
            Guard::Elements(kinds) => {
                let cell = self.use_tagged(input);
                self.has_elements(cell, kinds)
            }
            Guard::Bounds => {
                let [index, length] = [0, 1].map(|position| self.use_int32(self.input(position)));
                self.m.below(index, length)
            }
            Guard::NonNegative => {
                let (value, zero) = (self.use_int32(input), self.m.i32(0));
                self.m.less_or_equal(zero, value)
            }
            Guard::True => self.use_bit(input),
            _ => unreachable!("{guard:?} is never used in a Test"),
        }
    }

    pub(super) fn has_elements(&mut self, cell: MachineNode, kinds: crate::ir::ElementsKindSet) -> MachineNode {
        let variant = self.m.load(
            MemType::U8,
            (cell, layout::CELL_VARIANT as i32),
            if kinds.is_typed() { Alias::Immutable } else { class::KIND },
        );
        // An unlocked dense kind never has the `SPARSE` bit. Adding that bit to the mask often makes the mask all ones,
        // which saves the `and`.
        let is_unlocked = !kinds.is_typed() && !kinds.may_have(propfan_vm::ElementsKind::LOCKED);
        let mask = if is_unlocked { kinds.mask | propfan_vm::ElementsKind::SPARSE } else { kinds.mask };
        let masked = if mask == u8::MAX { variant } else { self.m.and_immediate(variant, mask.into()) };
        self.m.compare_immediate(Condition::Equal, masked, kinds.pattern.into())
    }

    /// Deoptimizes unless `guard` holds for the current node's inputs. Returns the value in the guard's representation.
    fn lower_check(&mut self, guard: Guard) -> MachineNode {
        let (input, failed) = (self.input(0), DeoptReason::CheckFailed(guard.failure_message()));
        let check_number = |this: &mut Self| {
            if !this.ty(input).is(TypeBitset::NUMBER) {
                let value = this.use_tagged(input);
                let is_number = this.has_bits(value, Value::NUMBER_TAG);
                this.deoptimize_unless(is_number, failed);
            }
        };
        let is_unboxed = matches!(self.repr(input), Repr::Int32 | Repr::Float64);
        match guard {
            Guard::Type(bits) if bits.is(TypeBitset::CELL) => {
                let value = self.use_tagged(input);
                let is_cell = self.is_cell_by_type(input, value);
                self.deoptimize_unless(is_cell, failed);
                let is_expected = self.is_kind(value, bits, self.ty(input).bitset());
                self.deoptimize_unless(is_expected, failed);
                value
            }
            Guard::Int32 | Guard::Index if self.repr(input) == Repr::Int32 => self.lowered_value(input),
            Guard::Int32 | Guard::Index if let Some(bits) = self.unsigned_bits(input) => {
                let is_large = self.m.compare_immediate(Condition::Less, bits, 0);
                self.deoptimize_if(is_large, DeoptReason::CheckFailed(Guard::Int32.failure_message()));
                bits
            }
            Guard::Int32 | Guard::Index if is_unboxed => self.check_exact_int32(
                self.lowered_value(input),
                guard == Guard::Int32 && self.ty(input).maybe(TypeBitset::MINUS_ZERO),
            ),
            Guard::Index => {
                let value = self.use_tagged(input);
                self.branch_on_number_tag(
                    value,
                    |_, int| int,
                    check_number,
                    |this, double| this.check_exact_int32(double, false),
                )
            }
            Guard::Number | Guard::NumberOrOddball if is_unboxed => self.use_float64(input),
            Guard::Number => {
                let value = self.use_tagged(input);
                self.number_to_double(value, check_number)
            }
            Guard::NumberOrOddball => {
                let value = self.use_tagged(input);
                let is_number = self.has_bits(value, Value::NUMBER_TAG);
                self.build_diamond(
                    is_number,
                    Likelihood::Even,
                    |this| this.number_to_double(value, |_| {}),
                    |this| {
                        let is_cell = this.is_cell(value);
                        this.deoptimize_if(is_cell, failed);
                        let (is_true, is_undefined, nan) = (
                            this.is_value(value, Value::TRUE),
                            this.is_value(value, Value::UNDEFINED),
                            this.m.f64(f64::NAN),
                        );
                        let number = this.int_to_double(is_true);
                        this.m.select(is_undefined, nan, number)
                    },
                )
            }
            Guard::MixedTruncatable if self.repr(input) == Repr::Tagged => {
                check_number(self);
                self.truncate_tagged_branchless(self.lowered_value(input))
            }
            Guard::Truncatable | Guard::MixedTruncatable => {
                if self.repr(input) == Repr::Bit {
                    check_number(self);
                }
                self.lower_truncation(check_number)
            }
            _ => {
                let holds = self.lower_test(guard);
                self.deoptimize_unless(holds, failed);
                if guard == Guard::Int32 {
                    self.unbox_checked_int(input)
                } else {
                    self.use_as(input, Op::Check(guard).repr())
                }
            }
        }
    }

    /// Converts `double` to an int32, and deoptimizes if that is inexact. −0 counts as inexact only if
    /// `check_minus_zero` is set.
    fn check_exact_int32(&mut self, double: MachineNode, check_minus_zero: bool) -> MachineNode {
        let (int, is_exact) = self.try_convert_to_int32(double);
        let round_trip = self.int_to_double(int);
        let is_integral = if check_minus_zero { is_exact } else { self.m.equal(round_trip, double) };
        self.deoptimize_unless(is_integral, DeoptReason::CheckFailed(Guard::Int32.failure_message()));
        int
    }

    fn lower_to_boolean(&mut self, node: Node, likely: TypeFeedback) -> MachineNode {
        let is_nonzero = |this: &mut Self, double| {
            let (magnitude, zero) = (this.m.float_unary(machine::FloatUnaryOp::Abs, double), this.m.f64(0.0));
            this.m.less(zero, magnitude)
        };
        match self.repr(node) {
            Repr::Int32 | Repr::Bit => return self.m.is_nonzero(self.lowered_value(node)),
            Repr::Float64 => return is_nonzero(self, self.lowered_value(node)),
            _ => {}
        }
        let (value, ty) = (self.lowered_value(node), self.ty(node));
        let likelihood =
            |feedback: TypeFeedback| if likely.has(feedback) { Likelihood::Even } else { Likelihood::Unlikely };
        let of_cell = |this: &mut Self| {
            if !ty.maybe(TypeBitset::STRING.or(TypeBitset::BIGINT)) {
                return this.m.i32(1);
            }
            let kind = this.load_cell_kind(value);
            let is_primitive = this.m.compare_immediate(Condition::BelowOrEqual, kind, CellKind::BigInt as i64);
            let of_primitive = |this: &mut Self| {
                let is_string = this.m.compare_immediate(Condition::Equal, kind, CellKind::String as i64);
                let of_string = |this: &mut Self| {
                    let length = this.m.load(MemType::I32, (value, layout::STRING_LENGTH as i32), Alias::Immutable);
                    this.m.is_nonzero(length)
                };
                this.build_diamond(is_string, Likelihood::Likely, of_string, |this| {
                    let truth =
                        this.call_preserving(helpers::to_boolean as *const (), &[value], machine::AliasSet::NONE);
                    this.m.is_nonzero(truth)
                })
            };
            this.build_diamond(
                is_primitive,
                likelihood(TypeFeedback::STRING.or(TypeFeedback::OTHER)),
                of_primitive,
                |this| this.m.i32(1),
            )
        };
        let of_immediate = |this: &mut Self| {
            let is_number =
                if ty.maybe(TypeBitset::NUMBER) { this.has_bits(value, Value::NUMBER_TAG) } else { this.m.i32(0) };
            let of_number = |this: &mut Self| {
                let double = this.number_to_double(value, |_| {});
                is_nonzero(this, double)
            };
            this.build_diamond(is_number, likelihood(TypeFeedback::INT.or(TypeFeedback::DOUBLE)), of_number, |this| {
                this.is_value(value, Value::TRUE)
            })
        };
        let is_cell = if ty.maybe(TypeBitset::CELL) { self.is_cell_by_type(node, value) } else { self.m.i32(0) };
        self.build_diamond(is_cell, Likelihood::Even, of_cell, of_immediate)
    }

    /// Returns `of_object` of the current node's first input if that is an object, and false otherwise.
    fn if_object(&mut self, of_object: impl FnOnce(&mut Self, MachineNode) -> MachineNode) -> MachineNode {
        let (value, is_object) = (self.use_tagged(self.input(0)), self.has_type(self.input(0), TypeBitset::OBJECT));
        self.build_diamond(is_object, Likelihood::Even, |this| of_object(this, value), |this| this.m.i32(0))
    }

    fn deoptimize_if_exotic(&mut self, shape: MachineNode) {
        let flags = self.m.load(MemType::U8, (shape, layout::SHAPE_FLAGS as i32), class::RUNTIME);
        let is_exotic = self.has_bits(flags, ShapeFlags::EXOTIC.0.into());
        self.deoptimize_if(is_exotic, DeoptReason::CheckFailed("an exotic object"));
    }

    fn lower_has_in_prototype_chain(&mut self) -> MachineNode {
        let [value, target] = [0, 1].map(|position| self.use_tagged(self.input(position)));
        let (next, done) = (self.m.label(&[machine::Repr::I64]), self.m.label(&[machine::Repr::I32]));
        let ([no, yes], is_object) =
            ([0, 1].map(|answer| self.m.i32(answer)), self.has_type(self.input(0), TypeBitset::OBJECT));
        self.m.jump_unless(is_object, done, &[no], Likelihood::Even);
        self.m.jump(next, &[value]);
        let [object] = self.m.bind(next);
        let shape = self.shape_address(object);
        let prototype = self.m.load(MemType::I64, (shape, layout::SHAPE_PROTOTYPE as i32), class::RUNTIME);
        let (is_expected, has_prototype) = (self.m.equal(prototype, target), self.m.is_nonzero(prototype));
        self.m.jump_if(is_expected, done, &[yes], Likelihood::Even);
        self.m.jump_if(has_prototype, next, &[prototype], Likelihood::Even);
        // The shape of a proxy has no prototype, so only the last object of the chain can be a proxy.
        self.deoptimize_if_exotic(shape);
        self.m.jump(done, &[no]);
        self.m.bind::<1>(done)[0]
    }
}

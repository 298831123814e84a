//! Lowering of the string operators, `typeof` and strict equality.

use propfan_codegen::machine::{self, Address, Alias, AliasSet, Condition, Likelihood, MemType};
use propfan_vm::{CellKind, Handle, JsString, PropertyKey, ShapeId, Value, layout, names};

use super::{Lowering, MachineNode};
use crate::ir::{Field, Op, TypeBitset, class};
use crate::runtime::helpers;

const FLATTEN_WRITES: AliasSet = AliasSet::NONE.with(class::STRING_FORM).with(class::COLLECTOR);

const _: () = assert!(layout::STRING_HASH == layout::STRING_LENGTH + 4);

impl Lowering<'_> {
    pub(super) fn tagged_operands(&mut self) -> [MachineNode; 2] {
        [0, 1].map(|position| self.use_tagged(self.input(position)))
    }

    /// Lowers `op` if it is one of this module's operators. Returns `None` otherwise.
    pub(super) fn lower_string(&mut self, op: Op) -> Option<MachineNode> {
        Some(match op {
            Op::Flatten => {
                let string = self.use_tagged(self.input(0));
                let flags = self.load_field(string, Field::STRING_FLAGS);
                let is_rope = self.has_bits(flags, JsString::ROPE.into());
                self.call_if(is_rope, helpers::flatten as *const (), &[string], FLATTEN_WRITES);
                string
            }
            Op::LoadCodeUnit => {
                let (data, flags, index) =
                    (self.lowered_value(self.input(0)), self.use_int32(self.input(1)), self.use_int32(self.input(2)));
                let load = |this: &mut Self, access, shift| {
                    this.m.load(access, Address::indexed(data, index, shift, 0), Alias::Immutable)
                };
                let is_wide = self.has_bits(flags, JsString::WIDE.into());
                self.build_diamond(
                    is_wide,
                    Likelihood::Even,
                    |this| load(this, MemType::U16, 1),
                    |this| load(this, MemType::U8, 0),
                )
            }
            Op::StringFromCodeUnit => {
                let code_unit = self.use_int32(self.input(0));
                let (is_latin1, code_unit) =
                    (self.m.compare_immediate(Condition::Below, code_unit, 256), self.m.zero_extend(code_unit));
                let from_table = |this: &mut Self| {
                    let offset = this.m.mul_immediate(code_unit, layout::STRING_SIZE as i64);
                    this.m.add_immediate(offset, names::single_unit(0).address() as i64)
                };
                let allocated = |this: &mut Self| {
                    this.call_preserving(
                        helpers::string_from_code_unit as *const (),
                        &[code_unit],
                        class::COLLECTOR.into(),
                    )
                };
                self.build_diamond(is_latin1, Likelihood::Likely, from_table, allocated)
            }
            Op::Concatenate => self.lower_concatenate(),
            Op::NumberToString => {
                let number = self.use_tagged(self.input(0));
                self.call_helper(helpers::number_to_string as *const (), &[number], class::COLLECTOR.into(), None)
            }
            Op::TypeOf => self.lower_typeof(),
            Op::StringLess => {
                // The single-character Latin-1 strings are in one table, sorted by code unit, so their addresses
                // compare like their contents.
                let operands = self.tagged_operands();
                let [a, b] =
                    operands.map(|string| self.m.add_immediate(string, -(names::single_unit(0).address() as i64)));
                let either = self.m.or(a, b);
                let are_single = self.m.compare_immediate(Condition::Below, either, 256 * layout::STRING_SIZE as i64);
                self.build_diamond(
                    are_single,
                    Likelihood::Even,
                    |this| this.m.below(a, b),
                    |this| {
                        let is_less =
                            this.call_helper(helpers::string_less as *const (), &operands, FLATTEN_WRITES, None);
                        this.m.is_nonzero(is_less)
                    },
                )
            }
            Op::StrictEqual => self.lower_strict_equal(),
            _ => return None,
        })
    }

    /// Allocates a rope inline, in the cases in which [`JsString::concat`] would. Other cases call a helper.
    fn lower_concatenate(&mut self) -> MachineNode {
        let (halves, other, done) = (self.tagged_operands(), self.m.label(&[]), self.m.label(&[machine::Repr::I64]));
        let lengths = halves.map(|half| self.load_field(half, Field::STRING_LENGTH));
        let (length, cx) = (self.m.add(lengths[0], lengths[1]), self.m.pinned());
        let max_length = self.m.load(MemType::I32, (cx, layout::CHECKED_STRING_LENGTH as i32), Alias::Any);
        let is_short = self.m.compare_immediate(Condition::Below, length, JsString::MIN_SHARED_LENGTH as i64);
        self.m.jump_if(is_short, other, &[], Likelihood::Even);
        for needs_helper in [self.m.below(max_length, length), self.m.is_zero(lengths[0]), self.m.is_zero(lengths[1])] {
            self.m.jump_if(needs_helper, other, &[], Likelihood::Even);
        }
        let rope = self.allocate(layout::STRING_SIZE as u32);
        let [left, right] = halves.map(|half| self.load_field(half, Field::STRING_FLAGS));
        let either = self.m.or(left, right);
        let wide = self.m.and_immediate(either, JsString::WIDE.into());
        let (flags, wide_length) = (self.m.or_immediate(wide, JsString::ROPE.into()), self.m.zero_extend(length));
        let header = self.m.u64(CellKind::String.header(ShapeId::STRING.0, 0, 0).to_bits());
        // The 64-bit store of the length also zeroes the hash, which means that the hash is not yet computed.
        let words = [
            (0, header),
            (layout::STRING_LENGTH, wide_length),
            (layout::STRING_DATA, halves[0]),
            (layout::STRING_LINK, halves[1]),
        ];
        for (offset, word) in words {
            self.m.store(MemType::I64, (rope, offset as i32), word, class::COLLECTOR);
        }
        self.m.store(MemType::U8, (rope, layout::CELL_FLAGS as i32), flags, class::COLLECTOR);
        self.m.jump(done, &[rope]);
        self.m.switch_to(other);
        let flat = self.call_or_deoptimize(helpers::concatenate as *const (), &halves, AliasSet::NONE);
        self.m.jump(done, &[flat]);
        self.m.bind::<1>(done)[0]
    }

    fn lower_typeof(&mut self) -> MachineNode {
        let name = |this: &mut Self, name: PropertyKey| this.m.u64(name.static_string().address() as u64);
        let value = self.use_tagged(self.input(0));
        let is_cell = self.is_cell(value);
        let of_cell = |this: &mut Self| {
            let from = [
                (CellKind::Symbol, names::symbol),
                (CellKind::BigInt, names::bigint),
                (CellKind::Object, names::object),
                (CellKind::CallableNative, names::function),
            ];
            let (kind, string) = (this.load_cell_kind(value), name(this, names::string));
            from.into_iter().fold(string, |below, (first, answer)| {
                let (is_below, answer) =
                    (this.m.compare_immediate(Condition::Below, kind, first as i64), name(this, answer));
                this.m.select(is_below, below, answer)
            })
        };
        self.build_diamond(is_cell, Likelihood::Even, of_cell, |this| {
            let kinds = [
                (TypeBitset::NUMBER, names::number),
                (TypeBitset::BOOLEAN, names::boolean),
                (TypeBitset::NULL, names::object),
            ];
            kinds.into_iter().fold(name(this, names::undefined), |otherwise, (bits, answer)| {
                let (has_type, answer) = (this.is_immediate(value, bits), name(this, answer));
                this.m.select(has_type, answer, otherwise)
            })
        })
    }

    fn lower_strict_equal(&mut self) -> MachineNode {
        let ([a, b], types) = (self.tagged_operands(), [0, 1].map(|position| self.ty(self.input(position))));
        let both_maybe = |bits: TypeBitset| types.iter().all(|ty| ty.maybe(bits));
        let (done, [no, yes]) = (self.m.label(&[machine::Repr::I32]), [0, 1].map(|answer| self.m.i32(answer)));
        let same = self.m.equal(a, b);
        if both_maybe(TypeBitset::NUMBER) {
            let (both, other) = (self.m.and(a, b), self.m.label(&[]));
            let both_ints = self.is_int(both);
            self.m.jump_if(both_ints, done, &[same], Likelihood::Even);
            for value in [a, b] {
                let is_number = self.has_bits(value, Value::NUMBER_TAG);
                self.m.jump_unless(is_number, other, &[], Likelihood::Even);
            }
            let [x, y] = [a, b].map(|value| self.number_to_double(value, |_| {}));
            let equal = self.m.equal(x, y);
            self.m.jump(done, &[equal]);
            self.m.switch_to(other);
        }
        if !both_maybe(TypeBitset::STRING) && !both_maybe(TypeBitset::BIGINT) {
            self.m.jump(done, &[same]);
            return self.m.bind::<1>(done)[0];
        }
        self.m.jump_if(same, done, &[yes], Likelihood::Even);
        if !types.iter().all(|ty| ty.is(TypeBitset::CELL)) {
            let either = self.m.or(a, b);
            let both_cells = self.is_cell(either);
            self.m.jump_unless(both_cells, done, &[no], Likelihood::Even);
        }
        let slow = self.m.label(&[]);
        for (value, ty) in
            [a, b].into_iter().zip(types).filter(|(_, ty)| ty.maybe(TypeBitset::CELL.without(TypeBitset::STRING)))
        {
            let kind = self.load_cell_kind(value);
            if both_maybe(TypeBitset::BIGINT) && ty.maybe(TypeBitset::BIGINT) {
                let is_bigint = self.m.compare_immediate(Condition::Equal, kind, CellKind::BigInt as i64);
                self.m.jump_if(is_bigint, slow, &[], Likelihood::Unlikely);
            }
            let is_string = self.m.compare_immediate(Condition::Equal, kind, CellKind::String as i64);
            self.m.jump_unless(is_string, done, &[no], Likelihood::Even);
        }
        let [a_flags, b_flags] = [a, b].map(|value| self.load_field(value, Field::STRING_FLAGS));
        let shared_flags = self.m.and(a_flags, b_flags);
        let both_atoms = self.has_bits(shared_flags, JsString::ATOM.into());
        self.m.jump_if(both_atoms, done, &[no], Likelihood::Even);
        let [a_length, b_length] = [a, b].map(|value| self.load_field(value, Field::STRING_LENGTH));
        let lengths_differ = self.m.not_equal(a_length, b_length);
        self.m.jump_if(lengths_differ, done, &[no], Likelihood::Even);
        self.m.jump(slow, &[]);
        self.m.switch_to(slow);
        self.m.graph_mut().set_deferred(slow.block(), true);
        let equal = self.call_helper(helpers::strict_equal as *const (), &[a, b], FLATTEN_WRITES, None);
        let equal = self.m.is_nonzero(equal);
        self.m.jump(done, &[equal]);
        self.m.bind::<1>(done)[0]
    }
}

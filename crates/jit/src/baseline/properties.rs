//! Property access in baseline code, compiled from the handlers in each site's inline cache.

use std::mem::offset_of;

use propfan_codegen::assembler::{Label, Memory, Register, Test as When};
use propfan_codegen::machine::{IntOp, MemType, Repr};
use propfan_heap::Header;
use propfan_vm::bytecode::{Instruction, Reg};
use propfan_vm::cache::{AccessCase, AccessKind, PropertySite, StubCacheEntry};
use propfan_vm::{Handle, PropertyCell, Representation, Slots, Value, layout};

use super::{A, B, BaselineCompiler, C, at, helpers, slot};

const MAX_INLINE_CASES: usize = 4;

impl<'a> BaselineCompiler<'a> {
    pub(super) fn property_site(&self) -> &'a PropertySite {
        self.code_block.property_site(self.op())
    }

    /// Emits a property or element access. Returns `None`, having emitted nothing, if `instruction` has no inline code
    /// here.
    pub(super) fn try_emit_property_access(&mut self, instruction: Instruction) -> Option<()> {
        match instruction {
            Instruction::GetGlobal { dst, .. } => {
                let (cell, slow) = (self.property_site().global_cell()?, self.add_generic_slow_path());
                self.read_cell(A, cell, slow);
                self.store_register(dst, A);
            }
            Instruction::GetNamed { dst, object, .. } if self.property_site().is_megamorphic() => {
                self.emit_megamorphic_load(dst, object)
            }
            Instruction::GetNamed { dst, object, .. } => {
                let is_direct = |case: &AccessCase| {
                    matches!(
                        case.kind,
                        AccessKind::Field | AccessKind::Cell | AccessKind::ArrayLength | AccessKind::StringLength
                    )
                };
                self.for_each_case(object, helpers::get_named as *const (), is_direct, |this, case, slow| {
                    this.emit_load_case(dst, case, slow)
                });
            }
            Instruction::SetNamed { object, value, .. } => {
                let is_direct = |case: &AccessCase| {
                    case.kind == AccessKind::Field || case.kind == AccessKind::Transition && case.slot.is_inline()
                };
                self.for_each_case(object, helpers::set_named as *const (), is_direct, |this, case, slow| {
                    this.emit_store_case(value, case, slow)
                });
            }
            Instruction::GetKeyed { dst, object, key } => self.emit_get_element(dst, object, key),
            Instruction::SetKeyed { object, key, value, .. } => self.emit_set_element(object, key, value),
            _ => return None,
        }
        Some(())
    }

    /// Emits a shape check and `build` for each IC handler that satisfies `is_direct`, with the receiver in `A`. Any
    /// other receiver goes to `helper`.
    fn for_each_case(
        &mut self,
        object: Reg,
        helper: *const (),
        is_direct: fn(&AccessCase) -> bool,
        mut build: impl FnMut(&mut Self, AccessCase, Label),
    ) {
        let is_cell = |case: &AccessCase| !case.shape.is_primitive() || case.shape == propfan_vm::ShapeId::STRING;
        let cases: Vec<AccessCase> = self
            .property_site()
            .cases()
            .filter(|case| is_direct(case) && is_cell(case) && !case.is_stale())
            .take(MAX_INLINE_CASES)
            .collect();
        if cases.is_empty() {
            return self.call_helper(helper);
        }
        let slow = self.add_slow_path(helper);
        self.asm.mov(A, slot(object));
        self.jump_unless_cell(A, slow);
        for (position, &case) in cases.iter().enumerate() {
            let is_last = position + 1 == cases.len();
            self.constants.extend(case.receiver_shape().map(Value::from));
            let other = if is_last { slow } else { self.asm.label() };
            self.asm.branch(When::NotEqual, Repr::I32, at(A, layout::CELL_WORD), case.shape.0, other);
            build(self, case, slow);
            if !is_last {
                self.asm.jump(self.next_label());
                self.asm.bind(other);
            }
        }
    }

    /// Loads the value of `cell` into `to`, and jumps to `if_invalid` if the cell has been invalidated.
    fn read_cell(&mut self, to: Register, cell: PropertyCell, if_invalid: Label) {
        self.constants.push(cell.into());
        self.asm.mov(to, cell.address());
        self.asm.mov(to, at(to, layout::PROPERTY_CELL_VALUE));
        self.asm.branch(When::Equal, Repr::I64, to, Value::HOLE.bits(), if_invalid);
    }

    /// Returns the location of the slot of `case`. `A` holds the object before, and the cell that contains the slot
    /// after.
    fn emit_field_address(&mut self, case: AccessCase) -> Memory {
        if !case.slot.is_inline() {
            self.asm.mov(A, at(A, layout::OBJECT_OVERFLOW));
        }
        at(A, case.slot.byte_offset())
    }

    /// Emits the load handler `case` for the receiver in `A`, whose shape is already checked.
    fn emit_load_case(&mut self, dst: Reg, case: AccessCase, slow: Label) {
        match (case.kind, case.cell) {
            (AccessKind::Field, _) => {
                let field = self.emit_field_address(case);
                self.asm.mov(A, field);
            }
            (_, Some(cell)) => self.read_cell(A, cell, slow),
            (access_kind, None) => {
                self.asm.load(
                    MemType::I32,
                    A,
                    at(
                        A,
                        if access_kind == AccessKind::ArrayLength {
                            layout::ARRAY_LENGTH
                        } else {
                            layout::STRING_LENGTH
                        },
                    ),
                );
                self.asm.branch(When::Less, Repr::I32, A, 0, slow);
                return self.store_int(dst);
            }
        }
        self.store_register(dst, A);
    }

    /// Emits the store handler `case` for the receiver in `A`, whose shape is already checked. A store that needs the
    /// write barrier jumps to `slow`.
    fn emit_store_case(&mut self, value: Reg, case: AccessCase, slow: Label) {
        self.asm.mov(B, slot(value));
        match case.representation {
            Representation::INT => self.jump_unless_int(B, slow),
            Representation::CELL => self.jump_unless_cell(B, slow),
            Representation::ANY => {}
            numbers => {
                self.asm.branch(When::NoBits, Repr::I64, B, Value::NUMBER_TAG, slow);
                if numbers == Representation::DOUBLE {
                    self.asm.branch(When::AboveOrEqual, Repr::I64, B, Value::NUMBER_TAG, slow);
                }
            }
        }
        let field = self.emit_field_address(case);
        if case.kind == AccessKind::Transition {
            self.asm.branch(
                When::AnyBits,
                MemType::U8,
                at(A, layout::CELL_STATE),
                u32::from(Header::NEEDS_BARRIER),
                slow,
            );
        } else if case.representation.0 & Representation::CELL.0 != 0 {
            self.jump_if_barrier_needed(A, B, slow);
        }
        if let (AccessKind::Transition, Some(cell), Some(child)) = (case.kind, case.cell, case.field) {
            self.read_cell(C, cell, slow);
            self.constants.push(child.into());
            self.asm.store(MemType::I32, at(A, layout::CELL_WORD), child.id().0);
        }
        self.asm.store(MemType::I64, field, B);
    }

    /// Probes the megamorphic stub cache for a handler that loads a field or a property cell.
    fn emit_megamorphic_load(&mut self, dst: Reg, object: Reg) {
        let (key, slow) = (self.property_site().name().bits(), self.add_slow_path(helpers::get_named as *const ()));
        let [not_field, inline] = [(); 2].map(|()| self.asm.label());
        let asm = &mut self.asm;
        asm.mov(A, slot(object));
        asm.branch(When::AnyBits, Repr::I64, A, Value::NOT_CELL_MASK, slow);
        asm.load(MemType::I32, C, at(A, layout::CELL_WORD));
        asm.mov(B, C);
        asm.int(IntOp::Mul, Repr::I32, B, StubCacheEntry::HASH_FACTOR as i32);
        asm.int(IntOp::Xor, Repr::I32, B, (key as u32).wrapping_mul(StubCacheEntry::KEY_FACTOR) as i32);
        asm.int(IntOp::Shr, Repr::I32, B, StubCacheEntry::HASH_SHIFT);
        asm.int(IntOp::Shl, Repr::I32, B, size_of::<StubCacheEntry>().ilog2());
        asm.int(IntOp::Add, Repr::I64, B, self.cx.stub_cache.table_address());
        asm.branch(When::NotEqual, Repr::I32, C, at(B, offset_of!(AccessCase, shape)), slow);
        asm.mov(C, key);
        asm.branch(When::NotEqual, Repr::I64, C, at(B, offset_of!(StubCacheEntry, key)), slow);
        asm.branch(
            When::NotEqual,
            MemType::U8,
            at(B, offset_of!(AccessCase, kind)),
            AccessKind::Field as u32,
            not_field,
        );
        asm.load(MemType::I16, C, at(B, offset_of!(AccessCase, slot)));
        asm.branch(When::Greater, Repr::I32, C, 0, inline);
        asm.negate(Repr::I32, C);
        asm.mov(A, at(A, layout::OBJECT_OVERFLOW));
        asm.int(IntOp::Add, Repr::I64, A, Slots::DATA_OFFSET);
        asm.bind(inline);
        asm.mov(A, Memory::indexed(A, C, 3, 0));
        self.store_register(dst, A);
        self.asm.jump(self.next_label());
        self.asm.bind(not_field);
        self.asm.branch(
            When::NotEqual,
            MemType::U8,
            at(B, offset_of!(AccessCase, kind)),
            AccessKind::Cell as u32,
            slow,
        );
        self.asm.mov(A, at(B, offset_of!(AccessCase, cell)));
        self.asm.mov(A, at(A, layout::PROPERTY_CELL_VALUE));
        self.asm.branch(When::Equal, Repr::I64, A, Value::HOLE.bits(), slow);
        self.store_register(dst, A);
    }
}

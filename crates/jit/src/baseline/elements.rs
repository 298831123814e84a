//! Element access in baseline code, specialized for the last elements kind that the site recorded.

use propfan_codegen::assembler::{Label, Memory, Register, Test as When};
use propfan_codegen::machine::{MemType, Repr};
use propfan_vm::bytecode::Reg;
use propfan_vm::cache::AccessFlags;
use propfan_vm::{ElementType, ElementsKind, Value, layout};

use super::{A, B, BaselineCompiler, C, D, at, helpers, slot};
use crate::lower::element_mem_type;

/// The elements that are accessed inline: those that need no conversion other than tagging an int32.
#[derive(Clone, Copy)]
enum FastElements {
    Values(ElementsKind),
    Integers(ElementType),
}

impl BaselineCompiler<'_> {
    fn fast_elements(&self, is_usable: fn(ElementsKind) -> bool) -> Option<FastElements> {
        use ElementType::*;
        if !self.property_site().accesses().has(AccessFlags::ELEMENTS) {
            return None;
        }
        let kind = self.property_site().last_kind.get();
        match ElementType::of(kind) {
            Some(element @ (Int8 | Uint8 | Int16 | Uint16 | Int32)) => Some(FastElements::Integers(element)),
            None if is_usable(kind) && !kind.has(ElementsKind::DOUBLE) => Some(FastElements::Values(kind)),
            _ => None,
        }
    }

    /// Returns the address of `object[key]`, after code that jumps to `slow` unless that element exists with the
    /// expected kind. Leaves the object in `A`, and the value of a dense element in `C`.
    fn emit_element_lookup(&mut self, [object, key]: [Reg; 2], elements: FastElements, slow: Label) -> Memory {
        let (kind, width, length, data, size) = match elements {
            FastElements::Values(kind) => (kind, Repr::I32, layout::ARRAY_LENGTH, layout::ARRAY_DATA, 8),
            FastElements::Integers(it) => {
                (it.elements_kind(), Repr::I64, layout::TYPED_LENGTH, layout::TYPED_DATA, it.size())
            }
        };
        self.asm.mov(A, slot(object));
        self.asm.mov(B, slot(key));
        self.jump_unless_cell(A, slow);
        self.jump_unless_int(B, slow);
        self.asm.branch(When::NotEqual, MemType::U8, at(A, layout::CELL_VARIANT), u32::from(kind.0), slow);
        self.asm.branch(When::Less, Repr::I32, B, 0, slow);
        self.asm.load(MemType::I32, B, B);
        self.asm.branch(When::AboveOrEqual, width, B, at(A, length), slow);
        self.asm.mov(D, at(A, data));
        let element = Memory::indexed(D, B, size.ilog2() as u8, 0);
        if let FastElements::Values(_) = elements {
            self.asm.mov(C, element);
            self.asm.branch(When::Equal, Repr::I64, C, Value::HOLE.bits(), slow);
        }
        element
    }

    pub(super) fn emit_get_element(&mut self, dst: Reg, object: Reg, key: Reg) {
        let helper = helpers::get_keyed as *const ();
        let Some(elements) = self.fast_elements(ElementsKind::is_readable) else { return self.call_helper(helper) };
        let slow = self.add_slow_path(helper);
        let element = self.emit_element_lookup([object, key], elements, slow);
        match elements {
            FastElements::Values(_) => self.store_register(dst, C),
            FastElements::Integers(ty) => {
                self.asm.load(element_mem_type(ty), A, element);
                self.store_int(dst);
            }
        }
    }

    pub(super) fn emit_set_element(&mut self, object: Reg, key: Reg, value: Reg) {
        const VALUE: Register = C;
        let helper = helpers::set_keyed as *const ();
        let Some(elements) = self.fast_elements(ElementsKind::is_writable) else { return self.call_helper(helper) };
        let slow = self.add_slow_path(helper);
        let element = self.emit_element_lookup([object, key], elements, slow);
        self.asm.mov(VALUE, slot(value));
        match elements {
            FastElements::Values(kind)
                if kind.has(ElementsKind::TAGGED) && self.property_site().accesses().has(AccessFlags::OTHER_VALUE) =>
            {
                self.asm.mov(A, at(A, layout::ARRAY_STORE));
                self.jump_if_barrier_needed(A, VALUE, slow);
            }
            _ => self.jump_unless_int(VALUE, slow),
        }
        self.asm.store(
            if let FastElements::Integers(ty) = elements { element_mem_type(ty) } else { MemType::I64 },
            element,
            VALUE,
        );
    }
}

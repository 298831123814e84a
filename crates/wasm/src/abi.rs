//! The data layouts, field offsets and addresses that generated code shares with the runtime. Field offsets are
//! computed from the Rust types, so the two cannot diverge.

use std::cell::Cell;
use std::mem::offset_of;

use propfan_codegen::index::Table;
use propfan_codegen::machine::CallSiteId;
use propfan_vm::{Boxed, CellKind, Header, Value};

use crate::decode::{FunctionIndex, GlobalIndex, MemoryIndex, ModuleInfo, TableIndex, TagIndex};
use crate::runtime;

pub(crate) const PAGE_BYTES: u64 = 1 << 16;

/// An untyped WebAssembly value. A type narrower than 128 bits occupies the low bits, and the high bits are
/// unspecified.
pub type RawValue = u128;

pub(crate) const NULL: u64 = Value::NULL.bits();
pub(crate) const INT_TAG: u64 = Value::NUMBER_TAG;
pub(crate) const NOT_CELL_MASK: u64 = Value::NOT_CELL_MASK;

/// Marks a call inside a `try`. The unwinder may return to such a call, so the code after it checks for a pending
/// exception.
pub(crate) const CATCHING_SITE: CallSiteId = CallSiteId::new(0);

/// The per-runtime addresses and settings that are compiled into generated code.
#[derive(Clone, Copy)]
pub(crate) struct Environment {
    /// The address of the transfer buffer, which holds `Signature::MAX_VALUES` values.
    pub transfer: usize,
    /// The address of a word that holds the exception while it is delivered to a [`CATCHING_SITE`], and is zero
    /// otherwise.
    pub pending_exception: usize,
    /// The address of a byte that is set when unwinding has reached the call that entered WebAssembly.
    pub has_unwound: usize,
    pub context: usize,
    pub heap: usize,
    pub has_guard_pages: bool,
    /// The heap limit in bytes. It also bounds the compiler's working memory.
    pub max_heap: usize,
}

/// The indirection through which a function is called, so that lazy compilation and tier-up can replace its code.
#[repr(C)]
pub(crate) struct FunctionSlot {
    pub code: Cell<usize>,
    /// The tier-up budget: the calls or loop iterations that remain before the function is optimized.
    pub tier_up_budget: Cell<u32>,
}

pub(crate) mod slot {
    use super::*;

    pub(crate) const CODE: i32 = offset_of!(FunctionSlot, code) as i32;
    pub(crate) const BUDGET: i32 = offset_of!(FunctionSlot, tier_up_budget) as i32;
}

/// The layout of the words that follow [`runtime::InstanceData`] in its cell: unboxed globals, and the addresses of
/// boxed globals, tables, memories, tags and imported functions.
pub(crate) struct InstanceLayout {
    tables: usize,
    memories: usize,
    tags: usize,
    globals: Table<GlobalIndex, usize>,
    pub(crate) word_count: usize,
}

impl InstanceLayout {
    /// Globals come first, because the hottest (such as a stack pointer) then have short displacements.
    pub(crate) fn new(module: &ModuleInfo) -> Self {
        let mut words = 0;
        let mut reserve = |count: usize| {
            words += count;
            words - count
        };
        let globals = module
            .globals
            .values()
            .iter()
            .map(|global| reserve(global.ty.ty.repr().bytes().div_ceil(8) as usize))
            .collect();
        let [tables, memories, tags] =
            [module.tables.len(), module.memories.len(), module.tags.len()].map(&mut reserve);
        Self { tables, memories, tags, globals, word_count: reserve(0) + module.imported_functions }
    }

    fn word_offset(word: usize) -> i32 {
        instance::WORDS + word as i32 * 8
    }

    /// Returns the offset of the global's value, or of the pointer to its cell if the global is boxed.
    pub(crate) fn global_offset(&self, global: GlobalIndex) -> i32 {
        Self::word_offset(self.globals[global])
    }

    pub(crate) fn table_offset(&self, table: TableIndex) -> i32 {
        Self::word_offset(self.tables + table.index())
    }

    /// Returns the offset of the memory's base address.
    pub(crate) fn memory_offset(&self, memory: MemoryIndex) -> i32 {
        Self::word_offset(self.memories + memory.index())
    }

    pub(crate) fn tag_offset(&self, tag: TagIndex) -> i32 {
        Self::word_offset(self.tags + tag.index())
    }

    pub(crate) fn imported_function_offset(&self, function: FunctionIndex) -> i32 {
        Self::word_offset(self.word_count - 1 - function.index())
    }
}

/// The offset of a field of the data in a boxed cell.
macro_rules! boxed_offset {
    ($data:ty, $field:ident) => {
        (Boxed::<$data>::DATA_OFFSET + offset_of!($data, $field)) as i32
    };
}

/// Offsets of the [`runtime::MemoryHeader`] fields from a memory's base address (the pinned register). They are
/// negative.
pub(crate) mod header {
    use super::*;
    use crate::runtime::MemoryHeader;

    pub(crate) const STACK_LIMIT: i32 = offset_of!(MemoryHeader, stack_limit) as i32 - size_of::<MemoryHeader>() as i32;
    pub(crate) const LENGTH: i32 = offset_of!(MemoryHeader, length) as i32 - size_of::<MemoryHeader>() as i32;
}

pub(crate) mod cell {
    use super::*;

    pub(crate) const KIND: i32 = offset_of!(Header, kind) as i32;
    pub(crate) const VARIANT: i32 = offset_of!(Header, variant) as i32;
    pub(crate) const STATE: i32 = Header::STATE_OFFSET as i32;
    pub(crate) const NEEDS_BARRIER: u8 = Header::NEEDS_BARRIER;
    /// The offset of the type pointer, which is the same in a function, a struct and an array.
    pub(crate) const TYPE: i32 = boxed_offset!(runtime::FunctionData, ty);
    const _: () = assert!(TYPE == boxed_offset!(runtime::AggregateData, ty));
}

pub(crate) mod instance {
    use super::*;

    pub(crate) const PINNED: i32 = boxed_offset!(runtime::InstanceData, pinned);
    pub(crate) const WORDS: i32 = Boxed::<runtime::InstanceData>::TAIL_OFFSET as i32;
}

pub(crate) mod function {
    use super::*;

    pub(crate) const INSTANCE: i32 = boxed_offset!(runtime::FunctionData, first_argument);
    pub(crate) const SLOT: i32 = boxed_offset!(runtime::FunctionData, slot);
    pub(crate) const PINNED: i32 = boxed_offset!(runtime::FunctionData, pinned);
    pub(crate) const HOST_DATA: i32 = boxed_offset!(runtime::FunctionData, data);
}

pub(crate) mod table {
    use super::*;

    pub(crate) const ELEMENTS: i32 = boxed_offset!(runtime::TableData, first_element);
    pub(crate) const LENGTH: i32 = boxed_offset!(runtime::TableData, length);
}

pub(crate) mod global {
    use super::*;

    pub(crate) const VALUE: i32 = boxed_offset!(runtime::GlobalData, value);
}

pub(crate) mod exception {
    use super::*;

    pub(crate) const TAG: i32 = boxed_offset!(runtime::ExceptionData, tag);
    pub(crate) const PAYLOAD: i32 = boxed_offset!(runtime::ExceptionData, first_value);
}

/// The layout of a struct or array cell.
pub(crate) mod aggregate {
    use super::*;
    use crate::types::{Abstract, DefinedType};

    /// The cell kind of structs and arrays. No other cell of this kind is ever an `anyref`, so a cast can test it.
    pub(crate) const KIND: u8 = CellKind::Boxed as u8;
    pub(crate) const LENGTH: i32 = offset_of!(Header, word) as i32;
    pub(crate) const FIELDS: i32 = Boxed::<runtime::AggregateData>::TAIL_OFFSET as i32;

    /// Returns the header's variant byte, which distinguishes arrays from structs.
    pub(crate) fn variant(kind: Abstract) -> u8 {
        u8::from(kind == Abstract::Array)
    }

    /// Returns the words that precede the fields of a new struct of type `ty`, for inline allocation.
    pub(crate) fn header_words(ty: &DefinedType) -> [u64; FIELDS as usize / 8] {
        let header = CellKind::Boxed.header(0, variant(Abstract::Struct), 0);
        [header.to_bits(), Boxed::<runtime::AggregateData>::class_address() as u64, std::ptr::from_ref(ty) as u64, 0]
    }
}

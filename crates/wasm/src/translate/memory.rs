//! Loads, stores and bulk operations on linear memory.
//!
//! A memory never moves. The guard region of a 32-bit memory covers any index with an offset below 2 GiB, so such an
//! access needs no bounds check. Other accesses are checked against the length in the memory's header.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::*;
use wasmparser::{MemArg, MemArgTarget, Operator};

use super::{GROWABLE, MEMORY, Translator};
use crate::abi::{self, PAGE_BYTES};
use crate::decode::MemoryIndex;
use crate::runtime::helpers;
use crate::trap::Trap;

/// A copy or fill of a constant length up to this size is expanded into loads and stores.
const MAX_INLINE_BYTES: u64 = 64;

fn memory_index(index: u32) -> MemoryIndex {
    MemoryIndex::new(index as usize)
}

impl Translator<'_> {
    #[inline]
    pub(super) fn translate_memory(&mut self, op: &Operator) -> bool {
        use {MemType::*, Operator::*};
        match *op {
            I32Load { memarg } => self.load(I32, memarg),
            I64Load { memarg } => self.load(I64, memarg),
            F32Load { memarg } => self.load(F32, memarg),
            F64Load { memarg } => self.load(F64, memarg),
            V128Load { memarg } => self.load(V128, memarg),
            I32Load8S { memarg } => self.load(I8, memarg),
            I32Load8U { memarg } => self.load(U8, memarg),
            I32Load16S { memarg } => self.load(I16, memarg),
            I32Load16U { memarg } => self.load(U16, memarg),
            I64Load8S { memarg } => self.load_and_convert(I8, memarg, Builder::sign_extend),
            I64Load8U { memarg } => self.load_and_convert(U8, memarg, Builder::zero_extend),
            I64Load16S { memarg } => self.load_and_convert(I16, memarg, Builder::sign_extend),
            I64Load16U { memarg } => self.load_and_convert(U16, memarg, Builder::zero_extend),
            I64Load32S { memarg } => self.load_and_convert(I32, memarg, Builder::sign_extend),
            I64Load32U { memarg } => self.load_and_convert(I32, memarg, Builder::zero_extend),
            I32Store { memarg } | I64Store32 { memarg } => self.store(I32, memarg),
            I64Store { memarg } => self.store(I64, memarg),
            F32Store { memarg } => self.store(F32, memarg),
            F64Store { memarg } => self.store(F64, memarg),
            V128Store { memarg } => self.store(V128, memarg),
            I32Store8 { memarg } | I64Store8 { memarg } => self.store(U8, memarg),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store(U16, memarg),
            MemorySize { mem } => {
                let length = self.memory_length(memory_index(mem));
                let pages = self.b.shr_immediate(length, PAGE_BYTES.ilog2().into());
                self.push_memory_size(mem, pages);
            }
            MemoryGrow { mem } => {
                let pages = self.pop();
                let old = self.call_helper(helpers::memory_grow as _, &[mem], &[pages]);
                self.push_memory_size(mem, old);
            }
            MemoryCopy { dst_mem, src_mem } => self.translate_memory_copy(memory_index(dst_mem), memory_index(src_mem)),
            MemoryFill { mem } => self.translate_memory_fill(memory_index(mem)),
            MemoryInit { data_index, mem } => {
                let range = self.pop_array::<3>();
                self.call_helper(helpers::memory_init as _, &[mem, data_index], &range);
            }
            DataDrop { data_index } => _ = self.call_helper(helpers::data_drop as _, &[data_index], &[]),
            _ => return false,
        }
        true
    }

    fn push_memory_size(&mut self, memory: u32, pages: Node) {
        let pages = self.truncate_to(pages, self.module.memories[memory_index(memory)].index_repr());
        self.push(pages);
    }

    fn memory_base(&mut self, memory: MemoryIndex) -> Node {
        if memory.index() == 0 {
            self.b.pinned()
        } else {
            self.load_instance_word(self.module_environment.layout.memory_offset(memory))
        }
    }

    fn memory_length(&mut self, memory: MemoryIndex) -> Node {
        let base = self.memory_base(memory);
        self.b.load(MemType::I64, (base, abi::header::LENGTH), GROWABLE)
    }

    /// Traps unless `start + count <= length` without wrapping. All three are `I64`.
    pub(super) fn check_range(&mut self, start: Node, count: Node, length: Node, trap: Trap) {
        let graph = self.b.graph();
        let may_wrap = graph.possible_bits(start).checked_add(graph.possible_bits(count)).is_none();
        let end = self.b.add(start, count);
        if may_wrap {
            let wrapped = self.b.below(end, start);
            self.trap_if(wrapped, trap);
        }
        let is_out_of_bounds = self.b.below(length, end);
        self.trap_if(is_out_of_bounds, trap);
    }

    fn is_guarded(&self, memory: MemoryIndex) -> bool {
        self.module_environment.environment.has_guard_pages && !self.module.memories[memory].is_64_bits
    }

    /// Returns an address at which `bytes` bytes are either in bounds or on a guard page.
    #[inline]
    fn checked_address(&mut self, memory: MemoryIndex, index: Node, offset: u64, bytes: u32) -> Address {
        let base = self.memory_base(memory);
        if let (true, Ok(offset)) = (self.is_guarded(memory), i32::try_from(offset)) {
            return Address::indexed(base, index, 0, offset);
        }
        let (index, end_offset, length) = (
            self.zero_extend_index(index),
            self.b.u64(offset.saturating_add(bytes.into())),
            self.memory_length(memory),
        );
        self.check_range(index, end_offset, length, Trap::MemoryOutOfBounds);
        Address::indexed(base, self.b.add_immediate(index, offset as i64), 0, 0)
    }

    #[inline]
    fn pop_address(&mut self, memarg: MemArg, ty: MemType) -> Address {
        let MemArgTarget::Memory(memory) = memarg.target else { unreachable!("only memories are enabled") };
        let index = self.pop();
        self.checked_address(memory_index(memory), index, memarg.offset, ty.bytes())
    }

    pub(super) fn load(&mut self, ty: MemType, memarg: MemArg) {
        let address = self.pop_address(memarg, ty);
        self.push_with(|b| b.guarded_load(ty, address, MEMORY));
    }

    pub(super) fn load_and_convert(
        &mut self,
        ty: MemType,
        memarg: MemArg,
        convert: impl FnOnce(&mut Builder, Node) -> Node,
    ) {
        self.load(ty, memarg);
        self.unary(convert);
    }

    pub(super) fn store(&mut self, ty: MemType, memarg: MemArg) {
        let value = self.pop();
        let address = self.pop_address(memarg, ty);
        self.b.guarded_store(ty, address, value, MEMORY);
    }

    /// Returns the type and offsets of the accesses that cover a small constant `count`. The highest offset is first,
    /// so an out-of-bounds operation traps before it writes anything.
    fn split_into_accesses(&self, count: Node) -> Option<(MemType, impl Iterator<Item = u64> + use<>)> {
        let count = self.b.graph().as_constant(count).filter(|count| (1..=MAX_INLINE_BYTES).contains(count))?;
        let ty = [MemType::U8, MemType::U16, MemType::I32, MemType::I64, MemType::V128][count.ilog2().min(4) as usize];
        let size = u64::from(ty.bytes());
        Some((ty, (0..count.div_ceil(size)).rev().map(move |chunk| (chunk * size).min(count - size))))
    }

    /// Bounds-checks `start..start + count` and returns its start address.
    fn checked_range_start(&mut self, memory: MemoryIndex, start: Node, count: Node) -> Node {
        let (base, start, length) =
            (self.memory_base(memory), self.zero_extend_index(start), self.memory_length(memory));
        self.check_range(start, count, length, Trap::MemoryOutOfBounds);
        // The sum must not be hoisted to just after a call, where the pinned register may hold another instance's
        // memory.
        let base = self.b.pin(base);
        self.b.add(base, start)
    }

    fn call_bulk(&mut self, function: *const (), arguments: [Node; 3]) {
        let target = self.address_constant(function as usize);
        self.b.call(Call::new(Convention::Host, None).with_writes(MEMORY.into()), target, &arguments);
    }

    fn translate_memory_copy(&mut self, to_memory: MemoryIndex, from_memory: MemoryIndex) {
        let [to, from, count] = self.pop_array();
        let Some((ty, offsets)) = self.split_into_accesses(count) else {
            let count = self.zero_extend_index(count);
            let arguments = [
                self.checked_range_start(to_memory, to, count),
                self.checked_range_start(from_memory, from, count),
                count,
            ];
            return self.call_bulk(propfan_os::memmove as _, arguments);
        };
        let load = |offset| {
            let address = self.checked_address(from_memory, from, offset, ty.bytes());
            (offset, self.b.guarded_load(ty, address, MEMORY))
        };
        for (offset, value) in offsets.map(load).collect::<Vec<_>>() {
            let address = self.checked_address(to_memory, to, offset, ty.bytes());
            self.b.guarded_store(ty, address, value, MEMORY);
        }
    }

    fn translate_memory_fill(&mut self, memory: MemoryIndex) {
        let [to, byte, count] = self.pop_array();
        let Some(((ty, offsets), byte)) = self.split_into_accesses(count).zip(self.b.graph().as_constant(byte)) else {
            let count = self.zero_extend_index(count);
            let arguments = [self.checked_range_start(memory, to, count), byte, count];
            return self.call_bulk(propfan_os::memset as _, arguments);
        };
        let value = match ty.repr() {
            Repr::V128 => self.b.pure(Op::VectorConst(Repr::V128, [byte as u8; 16]), &[]),
            repr => self.b.constant(repr, u64::from_le_bytes([byte as u8; 8])),
        };
        for offset in offsets {
            let address = self.checked_address(memory, to, offset, ty.bytes());
            self.b.guarded_store(ty, address, value, MEMORY);
        }
    }
}

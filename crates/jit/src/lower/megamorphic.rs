//! Inline probes of the megamorphic stub cache, a hash table of IC handlers keyed by shape and property name. Each
//! function jumps to `slow` on a miss, or on a handler that it does not implement.

use std::mem::offset_of;

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Address, Alias, Condition, Label, Likelihood, MemType};
use propfan_vm::cache::{AccessCase, AccessKind, StubCacheEntry};
use propfan_vm::{CellKind, Representation, Value, layout};

use super::{Lowering, MachineNode};
use crate::ir::{Field, TypeBitset, class};

/// A stub cache entry that matches the shape of `object` and the key.
#[derive(Clone, Copy)]
struct CacheHit {
    object: MachineNode,
    entry: Address,
}

impl Lowering<'_> {
    /// Looks up the shape of `object` and `key`, in the table for stores if `for_write` is set.
    fn probe_stub_cache(&mut self, [object, key]: [Node; 2], for_write: bool, slow: Label) -> CacheHit {
        let (is_cell, [object, key]) =
            (self.ty(object).is(TypeBitset::CELL), [object, key].map(|node| self.use_tagged(node)));
        if !is_cell {
            let is_cell = self.is_cell(object);
            self.m.jump_unless(is_cell, slow, &[], Likelihood::Unlikely);
        }
        let table_offset = usize::from(for_write) * StubCacheEntry::COUNT * size_of::<StubCacheEntry>();
        let (shape, low_key) = (self.load_shape_id(object), self.m.truncate(key));
        let by_shape = self.m.mul_immediate(shape, (StubCacheEntry::HASH_FACTOR as i32).into());
        let by_key = self.m.mul_immediate(low_key, StubCacheEntry::KEY_FACTOR.into());
        let (hash, table) =
            (self.m.xor(by_shape, by_key), self.m.u64((self.js_graph.megamorphic_table + table_offset) as u64));
        let index = self.m.shr_immediate(hash, StubCacheEntry::HASH_SHIFT.into());
        let offset = self.m.mul_immediate(index, size_of::<StubCacheEntry>() as i64);
        let hit = CacheHit { object, entry: Address::indexed(table, offset, 0, 0) };
        for (access, field_offset, expected) in
            [(MemType::I64, offset_of!(StubCacheEntry, key), key), (MemType::I32, offset_of!(AccessCase, shape), shape)]
        {
            let found = self.load_entry(hit, access, field_offset);
            let differs = self.m.not_equal(found, expected);
            self.m.jump_if(differs, slow, &[], Likelihood::Unlikely);
        }
        hit
    }

    fn load_entry(&mut self, hit: CacheHit, access: MemType, field_offset: usize) -> MachineNode {
        self.m.load(access, Address { offset: field_offset as i32, ..hit.entry }, class::RUNTIME)
    }

    fn has_kind(&mut self, hit: CacheHit, access_kind: AccessKind) -> MachineNode {
        let found = self.load_entry(hit, MemType::U8, offset_of!(AccessCase, kind));
        self.m.compare_immediate(Condition::Equal, found, access_kind as i64)
    }

    fn load_cached_field(&mut self, hit: CacheHit) -> MachineNode {
        let slot = self.load_entry(hit, MemType::I16, offset_of!(AccessCase, slot));
        self.load_slot(hit.object, slot)
    }

    /// Loads the value of the entry's property cell. Jumps to `slow` unless the entry has `access_kind` and the cell is
    /// valid.
    fn load_cached_cell(&mut self, hit: CacheHit, access_kind: AccessKind, slow: Label) -> MachineNode {
        let has_kind = self.has_kind(hit, access_kind);
        self.m.jump_unless(has_kind, slow, &[], Likelihood::Unlikely);
        let cell = self.load_entry(hit, MemType::I64, offset_of!(AccessCase, cell));
        let value = self.m.load(MemType::I64, (cell, layout::PROPERTY_CELL_VALUE as i32), Alias::Any);
        let is_stale = self.is_value(value, Value::HOLE);
        self.m.jump_if(is_stale, slow, &[], Likelihood::Unlikely);
        value
    }

    pub(super) fn lower_megamorphic_load(&mut self, slow: Label) -> MachineNode {
        let hit = self.probe_stub_cache([self.input(0), self.input(1)], false, slow);
        let is_field = self.has_kind(hit, AccessKind::Field);
        self.build_diamond(
            is_field,
            Likelihood::Even,
            |this| this.load_cached_field(hit),
            |this| this.load_cached_cell(hit, AccessKind::Cell, slow),
        )
    }

    pub(super) fn lower_megamorphic_private_load(&mut self, slow: Label) -> MachineNode {
        let hit = self.probe_stub_cache([self.input(0), self.input(1)], false, slow);
        let is_field = self.has_kind(hit, AccessKind::Field);
        self.m.jump_unless(is_field, slow, &[], Likelihood::Unlikely);
        self.load_cached_field(hit)
    }

    pub(super) fn lower_megamorphic_has(&mut self, slow: Label) -> MachineNode {
        let hit = self.probe_stub_cache([self.input(1), self.input(0)], false, slow);
        let (kind, is_field) = (self.load_cell_kind(hit.object), self.has_kind(hit, AccessKind::Field));
        let is_primitive = self.m.compare_immediate(Condition::Below, kind, CellKind::Object as i64);
        self.m.jump_if(is_primitive, slow, &[], Likelihood::Unlikely);
        let [no, yes] = [Value::FALSE, Value::TRUE].map(|answer| self.m.u64(answer.bits()));
        self.build_diamond(
            is_field,
            Likelihood::Even,
            |_| yes,
            |this| {
                this.load_cached_cell(hit, AccessKind::Cell, slow);
                let admits = this.load_entry(hit, MemType::U8, offset_of!(AccessCase, representation));
                let is_present = this.m.is_nonzero(admits);
                this.m.select(is_present, yes, no)
            },
        )
    }

    /// The [`Representation`] bit of the tagged `value`.
    fn representation_of(&mut self, value: MachineNode) -> MachineNode {
        use Representation as R;
        let [int, double, cell, oddball] = [R::INT, R::DOUBLE, R::CELL, R::ODDBALL].map(|it| self.m.i32(it.0.into()));
        let (is_int, is_number, is_cell) =
            (self.is_int(value), self.has_bits(value, Value::NUMBER_TAG), self.is_cell(value));
        let (number, other) = (self.m.select(is_int, int, double), self.m.select(is_cell, cell, oddball));
        self.m.select(is_number, number, other)
    }

    /// Overwrites a field, or adds one by a shape transition if the object has capacity for it.
    pub(super) fn lower_megamorphic_store(&mut self, slow: Label) -> MachineNode {
        let (hit, value) =
            (self.probe_stub_cache([self.input(0), self.input(1)], true, slow), self.use_tagged(self.input(2)));
        let (admits, needed) =
            (self.load_entry(hit, MemType::U8, offset_of!(AccessCase, representation)), self.representation_of(value));
        let admitted = self.m.and(admits, needed);
        let is_rejected = self.m.is_zero(admitted);
        self.m.jump_if(is_rejected, slow, &[], Likelihood::Unlikely);
        let (slot, is_field) =
            (self.load_entry(hit, MemType::I16, offset_of!(AccessCase, slot)), self.has_kind(hit, AccessKind::Field));
        let (store, add) = (self.m.label(&[]), self.m.label(&[]));
        let (overflow, is_overflow) =
            (self.load_field(hit.object, Field::OVERFLOW), self.m.compare_immediate(Condition::Less, slot, 0));
        self.m.jump_if(is_field, store, &[], Likelihood::Even);
        self.load_cached_cell(hit, AccessKind::Transition, slow);
        self.m.jump_unless(is_overflow, add, &[], Likelihood::Even);
        let is_missing = self.m.is_zero(overflow);
        self.m.jump_if(is_missing, slow, &[], Likelihood::Unlikely);
        let count = self.load_field(overflow, Field::SLOT_COUNT);
        let free_slots = self.m.add(count, slot);
        let is_full = self.m.compare_immediate(Condition::LessOrEqual, free_slots, 0);
        self.m.jump_if(is_full, slow, &[], Likelihood::Unlikely);
        self.m.jump(add, &[]);
        self.m.switch_to(add);
        let child = self.load_entry(hit, MemType::I64, offset_of!(AccessCase, field));
        let id = self.m.load(MemType::I32, (child, layout::CELL_WORD as i32), class::RUNTIME);
        self.m.store(MemType::I32, (hit.object, layout::CELL_WORD as i32), id, class::SHAPE);
        self.write_barrier(hit.object);
        self.m.jump(store, &[]);
        self.m.switch_to(store);
        let (address, holder) = (self.slot_address(hit.object, slot), self.m.select(is_overflow, overflow, hit.object));
        self.m.store(MemType::I64, (address, 0), value, Alias::Any);
        self.write_barrier(holder);
        value
    }
}

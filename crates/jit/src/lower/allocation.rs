//! Lowering of inline bump allocation and of write barriers.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Address, Likelihood, MemType, Repr};
use propfan_heap::{Header, Heap, SizeClass};
use propfan_vm::layout;

use super::{Lowering, MachineNode};
use crate::ir::{Field, Op, TypeBitset, class};
use crate::runtime::helpers;

fn size_class_of(size: u32) -> SizeClass {
    SizeClass::of(size as usize).expect("only small cells are allocated inline")
}

/// A bump allocation in one size class that is not yet committed. If `fits` is true, storing `next` to the context at
/// offset `region` allocates the cells at `cursor`.
struct BumpAllocation {
    cursor: MachineNode,
    next: MachineNode,
    fits: MachineNode,
    region: i32,
}

impl Lowering<'_> {
    /// Computes the bump allocation of `count` cells of `class`, without committing it.
    fn prepare_bump(&mut self, class: SizeClass, count: usize) -> BumpAllocation {
        let (cx, region) = (self.m.pinned(), (layout::HEAP + Heap::region_offset(class)) as i32);
        let [cursor, limit] =
            [region, region + 8].map(|offset| self.m.load(MemType::I64, (cx, offset), class::COLLECTOR));
        let next = self.m.add_immediate(cursor, (class.cell_size() * count) as i64);
        BumpAllocation { cursor, next, fits: self.m.below_or_equal(next, limit), region }
    }

    fn commit_bump(&mut self, bump: &BumpAllocation) -> MachineNode {
        let cx = self.m.pinned();
        self.m.store(MemType::I64, (cx, bump.region), bump.next, class::COLLECTOR);
        bump.cursor
    }

    /// Allocates `size` bytes inline, and calls `helper` if the current region of the size class is exhausted.
    fn allocate_or_call(&mut self, size: u32, helper: *const ()) -> MachineNode {
        let bump = self.prepare_bump(size_class_of(size), 1);
        self.build_diamond(
            bump.fits,
            Likelihood::Likely,
            |this| this.commit_bump(&bump),
            |this| {
                let size = this.m.i64(size.into());
                this.call_preserving(helper, &[size], class::COLLECTOR.into())
            },
        )
    }

    pub(super) fn allocate(&mut self, size: u32) -> MachineNode {
        self.allocate_or_call(size, helpers::allocate as *const ())
    }

    /// Lowers the current `Allocate` node. The first node of a folded group allocates the cells of the whole group.
    pub(super) fn lower_allocation(&mut self, size: u32) -> MachineNode {
        match self.js_graph.folded_allocations.get(&self.current_node) {
            None => return self.allocate(size),
            Some(group) if !group.is_empty() => self.allocate_group(group),
            Some(_) => {}
        }
        self.lowered_value(self.current_node)
    }

    /// Allocates the cells of a folded `group` with one bump for each size class. On the slow path only the first
    /// allocation may collect, because the earlier cells are still uninitialized.
    fn allocate_group(&mut self, group: &[Node]) {
        let size = |node| if let Op::Allocate(size, _) = self.js_graph.op(node) { size } else { unreachable!() };
        let sizes: Vec<u32> = group.iter().map(|&node| size(node)).collect();
        let count = |class, end: usize| sizes[..end].iter().filter(|&&size| size_class_of(size) == class).count();
        let (slow, done) = (self.m.deferred_label(&[]), self.m.label(&vec![Repr::I64; group.len()]));
        let (mut bumps, mut cells) = (Vec::<(SizeClass, BumpAllocation)>::new(), Vec::new());
        for (position, class) in sizes.iter().map(|&size| size_class_of(size)).enumerate() {
            let existing_cursor = bumps.iter().find(|(other, _)| *other == class).map(|(_, bump)| bump.cursor);
            let cursor = existing_cursor.unwrap_or_else(|| {
                let bump = self.prepare_bump(class, count(class, sizes.len()));
                self.m.jump_unless(bump.fits, slow, &[], Likelihood::Unlikely);
                bumps.push_mut((class, bump)).1.cursor
            });
            cells.push(self.m.add_immediate(cursor, (class.cell_size() * count(class, position)) as i64));
        }
        bumps.iter().for_each(|(_, bump)| _ = self.commit_bump(bump));
        self.m.jump(done, &cells);
        self.m.switch_to(slow);
        let first_size = self.m.u64(sizes[0].into());
        let first = self.call_preserving(helpers::allocate_first as *const (), &[first_size], class::COLLECTOR.into());
        let mut cells = vec![first];
        cells.extend(
            sizes[1..].iter().map(|&size| self.allocate_or_call(size, helpers::allocate_without_gc as *const ())),
        );
        self.m.jump(done, &cells);
        self.m.switch_to(done);
        group.iter().zip(self.m.label_parameters(done)).for_each(|(&node, cell)| self.values[node] = Some(cell));
    }

    fn needs_barrier(&mut self, cell: MachineNode) -> MachineNode {
        let state = self.m.load(MemType::U8, (cell, layout::CELL_STATE as i32), class::COLLECTOR);
        self.has_bits(state, Header::NEEDS_BARRIER.into())
    }

    /// Emits the write barrier for a store into `cell`, unless barrier elimination removed it for the current node.
    pub(super) fn write_barrier(&mut self, cell: MachineNode) {
        if !self.js_graph.barrier_free_stores.contains(&self.current_node) {
            let needs_barrier = self.needs_barrier(cell);
            self.call_if(needs_barrier, helpers::write_barrier as *const (), &[cell], class::COLLECTOR.into());
        }
    }

    /// The write barrier of the current `StoreElement`, which stores to `address`. A large backing store keeps its
    /// barrier flag set, so the inline code also tests that the value is an unmarked cell.
    pub(super) fn element_barrier(&mut self, address: Address) {
        let (value, array, done) = (self.use_tagged(self.input(2)), self.use_tagged(self.input(3)), self.m.label(&[]));
        if !self.ty(self.input(2)).is(TypeBitset::CELL) {
            let is_cell = self.is_cell(value);
            self.m.jump_unless(is_cell, done, &[], Likelihood::Even);
        }
        let store = self.load_field(array, Field::ARRAY_STORE);
        let needs_barrier = self.needs_barrier(store);
        self.m.jump_unless(needs_barrier, done, &[], Likelihood::Even);
        let state = self.m.load(MemType::U8, (value, layout::CELL_STATE as i32), class::COLLECTOR);
        let cx = self.m.pinned();
        let color = self.m.load(MemType::U8, (cx, (layout::HEAP + Heap::COLOR_OFFSET) as i32), class::COLLECTOR);
        let (mark, index) = (self.m.and(state, color), address.index.map(|index| self.m.zero_extend(index)));
        let is_unmarked = self.m.is_zero(mark);
        let arguments = [store, address.base, index.unwrap_or(store)];
        self.call_if(is_unmarked, helpers::element_write_barrier as *const (), &arguments, class::COLLECTOR.into());
        self.m.jump(done, &[]);
        self.m.switch_to(done);
    }
}

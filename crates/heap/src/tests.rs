use std::cell::Cell;

use super::*;

#[repr(C)]
struct Node {
    header: Header,
    next: Cell<Option<Gc<Node>>>,
}

// SAFETY: `Node` is `repr(C)` and starts with a `Header`.
unsafe impl IsCell for Node {}

fn allocate_node(heap: &Heap, size: usize, id: u32, next: Option<Gc<Node>>) -> Gc<Node> {
    let write = |address: usize| {
        let pointer = address as *mut Node;
        // SAFETY: `address` is a new cell of `size` bytes, which is enough for a `Node`.
        unsafe {
            pointer.write(Node { header: Header::new(0, id, 0, 0), next: Cell::new(next) });
            Gc::from_raw(pointer.cast::<Header>())
        }
    };
    let cell = match SizeClass::of(size) {
        Some(class) => write(heap.try_allocate(class).or_else(|| heap.refill_and_allocate(class)).unwrap()),
        None => heap.allocate_large(size, write).unwrap(),
    };
    // SAFETY: `write` initialized `cell` as a `Node`.
    unsafe { cell.cast() }
}

fn trace(marker: &mut Marker, budget: usize) {
    for _ in 0..budget {
        let Some(cell) = marker.next_to_trace().or_else(|| Some(marker.next_segment()?.0)) else { return };
        // SAFETY: every cell in these tests is a `Node`.
        if let Some(next) = unsafe { cell.cast::<Node>() }.next.get() {
            marker.mark(next);
        }
    }
}

/// Collects with `words` as the stack, and returns whether each of `watched` survives.
fn collect(heap: &Heap, kind: CollectionKind, words: &[usize], watched: &[Gc<Node>]) -> Vec<bool> {
    let mut collection = heap.begin_collection(kind, &[words], |_| true);
    let marker = &mut collection.marker;
    trace(marker, usize::MAX);
    let survivors = watched.iter().map(|&cell| marker.is_marked(cell)).collect();
    if let Some(budget) = collection.begin_incremental_step() {
        trace(&mut collection.marker, budget);
    }
    // SAFETY: tracing is complete, and the tests never write to or follow an unmarked cell.
    unsafe { collection.sweep() };
    survivors
}

#[test]
fn interior_and_end_pointers_keep_a_cell() {
    for size in [32, 20_000] {
        for (offset, kept) in [(0, true), (9, true), (size, true), (size + 1, false)] {
            let heap = Heap::new(true);
            let cell = allocate_node(&heap, size, 1, None);
            assert_eq!(
                collect(&heap, CollectionKind::Minor, &[cell.address() + offset], &[cell]),
                [kept],
                "{size} {offset}"
            );
        }
    }
}

#[test]
fn write_barrier_keeps_a_young_cell_reachable_only_from_an_old_cell() {
    for size in [16, 20_000] {
        let heap = Heap::new(true);
        let old = allocate_node(&heap, size, 1, None);
        collect(&heap, CollectionKind::Minor, &[old.address()], &[]);
        let (held, dropped) = (allocate_node(&heap, 16, 2, None), allocate_node(&heap, 16, 3, None));
        old.next.set(Some(held));
        old.write_barrier_at(old.address() + 8);
        assert_eq!(collect(&heap, CollectionKind::Minor, &[], &[old, held, dropped]), [true, true, false]);
        // The first collection under stress started incremental marking, which keeps both cells.
        assert_eq!(collect(&heap, CollectionKind::Major, &[], &[old, held]), [true, true]);
        assert_eq!(collect(&heap, CollectionKind::Major, &[], &[old, held]), [false, false]);
        assert_eq!(heap.footprint(), 0);
    }
}

#[test]
fn incremental_marking_keeps_a_cell_stored_into_a_traced_cell_and_frees_garbage() {
    for size in [16, 24, 20_000] {
        let heap = Heap::new(true);
        let (tail, dead) = (allocate_node(&heap, size, 1, None), allocate_node(&heap, size, 2, None));
        let before_tail = allocate_node(&heap, 16, 3, Some(tail));
        let head = (0..4000).fold(before_tail, |next, id| allocate_node(&heap, 16, id, Some(next)));
        let holder = allocate_node(&heap, size, 4, None);
        let stack = [head.address() + 1, holder.address() + 1];
        collect(&heap, CollectionKind::Major, &[stack[0], stack[1], dead.address() + 1], &[]);
        while !heap.is_major_marking() {
            collect(&heap, CollectionKind::Minor, &stack, &[]);
        }
        holder.next.set(before_tail.next.take());
        holder.write_barrier_at(holder.address() + 8);
        let mut steps = 0;
        while !heap.major_worklist.borrow().as_ref().is_some_and(marker::Worklist::is_empty) {
            assert_eq!(collect(&heap, CollectionKind::Minor, &stack, &[dead]), [true]);
            steps += 1;
        }
        assert!(steps > 3, "{size}");
        assert_eq!(
            collect(&heap, CollectionKind::Major, &stack, &[tail, before_tail, dead]),
            [true, true, false],
            "{size}"
        );
        assert_eq!(heap.old_bytes.get(), 4001 * 16 + 2 * size);
    }
}

#[test]
fn the_id_of_a_compact_cell_keeps_it() {
    for (shift, added, kept) in [(0, 0, true), (32, 0, true), (0, 1, false)] {
        let heap = Heap::new(false);
        let address = heap.refill_and_allocate(SizeClass::COMPACT).unwrap();
        // SAFETY: `address` is a new compact cell, which is large enough for a `Node`.
        let cell = unsafe {
            (address as *mut Node).write(Node { header: Header::new(0, 1, 0, 0), next: Cell::new(None) });
            Gc::from_raw(address as *const Node)
        };
        // SAFETY: `address` is a compact cell of `heap`.
        let id = unsafe { compact::address_to_id(address) };
        let word = (id as usize + added) << shift | 0x0b00_0001 << (32 - shift);
        assert_eq!(collect(&heap, CollectionKind::Major, &[word], &[cell]), [kept]);
    }
}

#[test]
fn compact_ids_are_distinct_and_decode_across_chunks() {
    let heap = Heap::new(false);
    for _ in 0..3 * compact::CHUNK_SIZE / SizeClass::COMPACT.cell_size() {
        let class = SizeClass::COMPACT;
        let address = heap.try_allocate(class).or_else(|| heap.refill_and_allocate(class)).unwrap();
        // SAFETY: `address` is a compact cell of `heap`.
        assert_eq!(compact::id_to_address(unsafe { compact::address_to_id(address) }), address);
    }
}

#[test]
fn a_stale_word_does_not_revive_a_freed_cell() {
    let heap = Heap::new(false);
    let cells =
        [allocate_node(&heap, 48, 1, None), allocate_node(&heap, 48, 2, None), allocate_node(&heap, 48, 3, None)];
    collect(&heap, CollectionKind::Minor, &[cells[0].address() + 1], &[]);
    let words = [cells[0].address() + 1, cells[2].address() + 1];
    assert_eq!(collect(&heap, CollectionKind::Major, &words, &cells), [true, false, false]);
}

#[test]
fn a_list_survives_seeded_churn_in_bounded_space() {
    let heap = Heap::new(false);
    let (mut seed, mut head, mut length) = (7u32, None, 0);
    for _ in 0..400_000 {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let cell = allocate_node(&heap, 16 + (seed >> 24) as usize * 4, length, head);
        if (seed >> 8).is_multiple_of(100) {
            (head, length) = (Some(cell), length + 1);
        }
        if let Some(kind) = heap.due_collection() {
            collect(&heap, kind, &[head.map_or(0, Gc::address)], &[]);
        }
    }
    let ids = std::iter::successors(head, |cell| cell.next.get()).map(|cell| cell.header.word.get());
    assert!(ids.eq((0..length).rev()));
    assert!(heap.footprint() < 16 << 20);
}

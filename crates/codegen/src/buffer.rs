//! Collects instruction bytes, labels and constants, and produces the final code with the shortest jumps that are in
//! range (branch relaxation).
//!
//! Alignment padding, and label references whose size depends on their distance, are recorded as relaxable fragments
//! and encoded only by `finish`. Every reference starts in its short form and can only grow, so relaxation terminates.

use rustc_hash::FxHashMap;

use crate::define_index;
use crate::index::Table;
use crate::target::{Reference, pad_with_nops};

define_index!(pub Label, "L");

/// After this many relaxation rounds every reference gets its long form, which bounds the time.
const MAX_LAYOUT_ROUNDS: usize = 8;

/// A position in the code: the number of fixed bytes and of fragments before it.
#[derive(Clone, Copy)]
struct Position {
    bytes: u32,
    fragments: u32,
}

#[derive(Clone, Copy)]
enum FragmentKind {
    Reference { reference: Reference, target: Label, is_long: bool },
    Align(u32),
}

/// A variable-size part of the code, to be inserted at offset `at` of the fixed bytes.
struct Fragment {
    at: u32,
    kind: FragmentKind,
}

/// Four bytes that will hold the distance to `target`.
struct Fixup {
    at: Position,
    target: Label,
    /// The base of the distance, as a byte offset from `at`.
    origin: i32,
}

#[derive(Default)]
pub(crate) struct Buffer {
    pub(crate) bytes: Vec<u8>,
    fragments: Vec<Fragment>,
    labels: Table<Label, Option<Position>>,
    fixups: Vec<Fixup>,
    words: FxHashMap<u64, Label>,
    vectors: FxHashMap<[u8; 32], (Label, usize)>,
    tables: Vec<(Label, Vec<Label>)>,
}

pub(crate) struct Layout {
    pub(crate) bytes: Vec<u8>,
    pub(crate) instruction_bytes: usize,
    labels: Table<Label, Option<Position>>,
    /// For each fragment, the total size of the fragments before it. The last entry is the size of all.
    fragment_offsets: Vec<u32>,
}

impl Layout {
    pub(crate) fn label_offset(&self, label: Label) -> u32 {
        resolve_label(&self.labels, &self.fragment_offsets, label)
    }
}

fn resolve_label(labels: &Table<Label, Option<Position>>, fragment_offsets: &[u32], label: Label) -> u32 {
    let position = labels[label].expect("a label that is used is bound");
    position.bytes + fragment_offsets[position.fragments as usize]
}

impl Buffer {
    pub(crate) fn new_label(&mut self) -> Label {
        self.labels.push(None)
    }

    fn position(&self) -> Position {
        Position { bytes: self.bytes.len() as u32, fragments: self.fragments.len() as u32 }
    }

    pub(crate) fn bind(&mut self, label: Label) {
        debug_assert!(self.labels[label].is_none(), "{label} is bound twice");
        self.labels[label] = Some(self.position());
    }

    pub(crate) fn bind_new_label(&mut self) -> Label {
        self.labels.push(Some(self.position()))
    }

    fn push_fragment(&mut self, kind: FragmentKind) {
        self.fragments.push(Fragment { at: self.bytes.len() as u32, kind });
    }

    /// Emits an instruction that refers to `target`, in a form that relaxation chooses.
    pub(crate) fn emit_reference(&mut self, reference: Reference, target: Label) {
        self.push_fragment(FragmentKind::Reference { reference, target, is_long: false });
    }

    /// Pads with no-ops to a multiple of `bytes`.
    pub(crate) fn align(&mut self, bytes: u32) {
        self.push_fragment(FragmentKind::Align(bytes));
    }

    /// Emits four bytes that hold the distance to `target`, measured from `origin` bytes past their start.
    pub(crate) fn emit_distance(&mut self, target: Label, origin: i32) {
        self.fixups.push(Fixup { at: self.position(), target, origin });
        self.bytes.extend([0; 4]);
    }

    /// The label of a 64-bit entry in the constant pool.
    pub(crate) fn word_constant(&mut self, bits: u64) -> Label {
        *self.words.entry(bits).or_insert_with(|| self.labels.push(None))
    }

    /// An aligned constant of 16 or 32 bytes.
    pub(crate) fn vector_constant(&mut self, bytes: [u8; 32], len: usize) -> Label {
        let entry = self.vectors.entry(bytes).or_insert_with(|| (self.labels.push(None), len));
        entry.1 = entry.1.max(len);
        entry.0
    }

    /// The label of a 16-byte entry in the constant pool.
    pub(crate) fn word_pair_constant(&mut self, first: u64, second: u64) -> Label {
        let bytes = (u128::from(second) << 64 | u128::from(first)).to_le_bytes();
        self.vector_constant(std::array::from_fn(|byte| bytes[byte % 16]), 16)
    }

    /// A table of the 32-bit distances from itself to `targets`.
    pub(crate) fn jump_table(&mut self, targets: Vec<Label>) -> Label {
        let label = self.new_label();
        self.tables.push((label, targets));
        label
    }

    /// Appends the constant pool and resolves all labels. If `variable` is given, it is bound to a zeroed word in the
    /// pool.
    pub(crate) fn finish(mut self, variable: Option<Label>) -> Layout {
        let end = self.bind_new_label();
        self.emit_constant_pool(variable);
        let fragment_offsets = self.relax_references();
        let mut bytes = Vec::with_capacity(self.bytes.len() + fragment_offsets[self.fragments.len()] as usize);
        let mut copied = 0;
        for (fragment, sizes) in self.fragments.iter().zip(fragment_offsets.windows(2)) {
            bytes.extend_from_slice(&self.bytes[copied..fragment.at as usize]);
            copied = fragment.at as usize;
            match fragment.kind {
                FragmentKind::Align(_) => pad_with_nops(&mut bytes, (sizes[1] - sizes[0]) as usize),
                FragmentKind::Reference { reference, target, is_long } => {
                    let distance =
                        resolve_label(&self.labels, &fragment_offsets, target).wrapping_sub(fragment.at + sizes[0]);
                    reference.write(&mut bytes, is_long, distance as i32);
                }
            }
        }
        bytes.extend_from_slice(&self.bytes[copied..]);
        for fixup in &self.fixups {
            let at = fixup.at.bytes + fragment_offsets[fixup.at.fragments as usize];
            let distance = resolve_label(&self.labels, &fragment_offsets, fixup.target)
                .wrapping_sub(at.wrapping_add_signed(fixup.origin));
            bytes[at as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        Layout {
            bytes,
            instruction_bytes: resolve_label(&self.labels, &fragment_offsets, end) as usize,
            labels: self.labels,
            fragment_offsets,
        }
    }

    fn emit_constant_pool(&mut self, variable: Option<Label>) {
        let mut vectors: Vec<_> = self.vectors.drain().collect();
        vectors.sort_unstable_by_key(|&(_, (label, len))| (std::cmp::Reverse(len), label));
        self.align(vectors.first().map_or(8, |&(_, (_, len))| len as u32));
        for (bytes, (label, len)) in vectors {
            self.bind(label);
            self.bytes.extend_from_slice(&bytes[..len]);
        }
        let mut words: Vec<_> = self.words.drain().chain(variable.map(|label| (0, label))).collect();
        words.sort_unstable_by_key(|&(_, label)| label);
        for (bits, label) in words {
            self.bind(label);
            self.bytes.extend(bits.to_le_bytes());
        }
        for (label, targets) in std::mem::take(&mut self.tables) {
            self.bind(label);
            targets.into_iter().zip(0..).for_each(|(target, entry)| self.emit_distance(target, -4 * entry));
        }
    }

    /// Relaxes references until all are in range. Returns [`Layout::fragment_offsets`].
    fn relax_references(&mut self) -> Vec<u32> {
        let mut fragment_offsets = vec![0; self.fragments.len() + 1];
        for round in 1.. {
            for (index, fragment) in self.fragments.iter().enumerate() {
                let size = match fragment.kind {
                    FragmentKind::Reference { reference, is_long, .. } => reference.size(is_long),
                    FragmentKind::Align(bytes) => (fragment.at + fragment_offsets[index]).wrapping_neg() % bytes,
                };
                fragment_offsets[index + 1] = fragment_offsets[index] + size;
            }
            let mut grew = false;
            for (fragment, &before) in self.fragments.iter_mut().zip(&fragment_offsets) {
                if let FragmentKind::Reference { reference, target, is_long: is_long @ false } = &mut fragment.kind {
                    let distance = resolve_label(&self.labels, &fragment_offsets, *target)
                        .wrapping_sub(fragment.at + before) as i32;
                    *is_long = !reference.is_in_range(distance) || round >= MAX_LAYOUT_ROUNDS;
                    grew |= *is_long;
                }
            }
            if !grew {
                break;
            }
        }
        fragment_offsets
    }
}

//! Groups a loop's strided accesses into streams, and checks the memory dependences between them.
//!
//! A vector iteration performs all its loads, then its checks, then all its stores. Dependences within a stream limit
//! the width at compile time; those between streams become run-time overlap checks.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::affine::{Affine, InductionAnalysis, Limit};
use super::terms::{Terms, Variance};
use super::{BailoutReason, Result};
use crate::graph::Node;
use crate::machine::{Access, Address, Alias, AliasSet, Condition, Conversion, IntUnaryOp, MemType, Op, Repr, Sign};

/// Keeps every offset, including the lane offsets added to it, within an address's 32-bit displacement.
const MAX_OFFSET: i64 = 1 << 24;
const MAX_STREAMS: usize = 24;

crate::define_index!(pub(crate) StreamId, "stream");
crate::define_index!(pub(crate) SlotId, "element");
crate::define_index!(
    /// The index of an access in program order.
    AccessIndex,
    "access"
);

/// Accesses whose addresses differ by constants.
pub(crate) struct Stream {
    /// The address in the first iteration.
    pub(crate) address: Node,
    pub(crate) stride: i64,
    pub(crate) alias: Alias,
    base: Node,
    shift: u8,
    index: Affine,
    first_index: Node,
}

/// A typed location at a constant offset from a stream's address.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct StreamLocation {
    pub(crate) stream: StreamId,
    pub(crate) offset: i64,
    pub(crate) ty: MemType,
}

impl StreamLocation {
    fn bytes(self) -> Range<i64> {
        self.offset..self.offset + i64::from(self.ty.bytes())
    }
}

/// A location that the loop accesses, with the order and the conditions of those accesses.
pub(crate) struct Slot {
    pub(crate) location: StreamLocation,
    /// The term for the slot's value at the start of an iteration.
    pub(crate) initial: Node,
    last_load: Option<AccessIndex>,
    first_store: Option<AccessIndex>,
    /// Whether every iteration accesses the slot.
    pub(crate) is_unconditional: bool,
    /// Whether the slot is accessed under a condition on which the validity of its address may depend.
    pub(crate) is_speculative: bool,
}

/// Where a loaded term's lanes come from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Memory(StreamLocation),
    /// A field of a wider word.
    Term(Node),
}

#[derive(Default)]
pub(crate) struct Streams {
    pub(crate) streams: crate::index::Table<StreamId, Stream>,
    pub(crate) slots: crate::index::Table<SlotId, Slot>,
    pub(crate) sources: FxHashMap<Node, Source>,
    pub(crate) stores: Vec<(StreamLocation, Node)>,
    /// Whether a word access extends past an iteration's last field, so that the next iteration must be in bounds too.
    pub(crate) extends_past_iteration: bool,
    /// The base-2 logarithm of the unroll factor of a rerolled loop. Each unrolled statement takes one lane.
    pub(crate) unroll_log2: u32,
    access_count: usize,
}

fn byte_extent(locations: impl Iterator<Item = StreamLocation>) -> Option<Range<i64>> {
    locations.map(StreamLocation::bytes).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// The byte range that `bytes` covers over the iterations `first..=last`.
fn swept_bytes(bytes: &Range<i64>, stride: i64, first: i64, last: i64) -> Range<i64> {
    bytes.start + (first * stride).min(last * stride)..bytes.end + (first * stride).max(last * stride)
}

/// The result of a load of `ty` after a store of `value`.
pub(crate) fn forward_stored_value(terms: &mut Terms, ty: MemType, value: Node) -> Node {
    let is_too_wide = terms.b.repr(value) == Repr::I64 && ty != MemType::I64;
    let value = if is_too_wide { terms.b.truncate(value) } else { value };
    match ty {
        MemType::U8 => terms.b.and_immediate(value, 0xff),
        MemType::U16 => terms.b.and_immediate(value, 0xffff),
        MemType::I8 => terms.b.int_unary(IntUnaryOp::SignExtend8, value),
        MemType::I16 => terms.b.int_unary(IntUnaryOp::SignExtend16, value),
        _ => value,
    }
}

impl Streams {
    /// Records an access, whose `address` consists of terms, and returns its slot.
    pub(crate) fn record_access(
        &mut self,
        terms: &mut Terms,
        induction: &mut InductionAnalysis,
        (access, address): (Access, Address),
        is_store: bool,
    ) -> Result<SlotId> {
        let location = self.locate(terms, induction, access, address).ok_or(BailoutReason::Address)?;
        let id = self.slot_at(location).unwrap_or_else(|| {
            let initial = self.new_element_term(terms, location);
            let (is_unconditional, is_speculative) = (false, false);
            self.slots.push(Slot {
                location,
                initial,
                last_load: None,
                first_store: None,
                is_unconditional,
                is_speculative,
            })
        });
        let (slot, access_index) = (&mut self.slots[id], AccessIndex::new(self.access_count));
        if is_store {
            slot.first_store.get_or_insert(access_index);
        } else {
            slot.last_load = Some(access_index);
        }
        self.access_count += 1;
        Ok(id)
    }

    pub(crate) fn slot_at(&self, location: StreamLocation) -> Option<SlotId> {
        self.slots.iter().find(|(_, slot)| slot.location == location).map(|(id, _)| id)
    }

    fn locate(
        &mut self,
        terms: &mut Terms,
        induction: &mut InductionAnalysis,
        access: Access,
        access_address: Address,
    ) -> Option<StreamLocation> {
        let Op::Convert(Conversion::ZeroExtend, ..) = terms.op(access_address.index?) else { return None };
        let term = terms.graph().input(access_address.index?, 0);
        let index = induction
            .affine_form(terms, term)
            .filter(|index| index.step != 0 && terms.is_invariant(access_address.base))?;
        let stride = index.step << access_address.shift;
        let belongs = |stream: &Stream| {
            (stream.base, stream.shift, stream.alias, stream.stride)
                == (access_address.base, access_address.shift, access.alias, stride)
                && stream.index.sum == index.sum
        };
        let existing = self.streams.iter().find(|(_, stream)| belongs(stream)).map(|(id, _)| id);
        let id = match existing {
            Some(id) => id,
            None => {
                let (first_index, _) = induction.require_no_wrap(terms, term, Sign::Unsigned)?;
                let bytes = terms.b.shl_immediate(first_index, access_address.shift.into());
                let (address, alias, index) = (terms.b.add(access_address.base, bytes), access.alias, index.clone());
                self.streams.push(Stream {
                    address,
                    stride,
                    alias,
                    base: access_address.base,
                    shift: access_address.shift,
                    index,
                    first_index,
                })
            }
        };
        let stream = &self.streams[id];
        let index_delta = i64::from(index.constant.wrapping_sub(stream.index.constant));
        if index_delta != 0 {
            induction.require_in_range(terms, stream.first_index, index_delta, index.step, Sign::Unsigned);
        }
        let offset = (index_delta << access_address.shift) + i64::from(access_address.offset);
        let is_simple = offset.abs() < MAX_OFFSET && stride.abs() >= access.ty.bytes().into();
        (is_simple && self.streams.len() <= MAX_STREAMS).then_some(StreamLocation { stream: id, offset, ty: access.ty })
    }

    /// The limit that keeps `slot` within `length` bytes of its stream's base.
    pub(crate) fn bounds_limit(&self, terms: &mut Terms, slot: SlotId, length: Node) -> Limit {
        let (location, b) = (self.slots[slot].location, &mut *terms.b);
        let stream = &self.streams[location.stream];
        let start = b.shl_immediate(stream.first_index, stream.shift.into());
        let remaining = b.sub(length, start);
        Limit { slack: b.add_immediate(remaining, -location.bytes().end), slope: -stream.stride }
    }

    /// The address of `location` after `iterations`, which is an `I64`.
    pub(crate) fn address(&self, terms: &mut Terms, location: StreamLocation, iterations: Node) -> Address {
        let stream = &self.streams[location.stream];
        let shift = stream.stride.trailing_zeros().min(3);
        let index = terms.b.mul_immediate(iterations, stream.stride >> shift);
        Address::indexed(stream.address, index, shift as u8, location.offset as i32)
    }

    /// The distance in bytes between the elements of consecutive lanes.
    pub(crate) fn lane_stride(&self, stream: StreamId) -> i64 {
        self.streams[stream].stride >> self.unroll_log2
    }

    /// Creates a placeholder term for the contents of `location`.
    fn new_element_term(&mut self, terms: &mut Terms, location: StreamLocation) -> Node {
        let access = Access { ty: location.ty, shift: 0, offset: 0, alias: Alias::Any, may_fault: false };
        let node = terms.b.graph_mut().add_detached(Op::Load(access), &[]);
        terms.declare_leaf(node, Variance::ELEMENT);
        self.sources.insert(node, Source::Memory(location));
        node
    }

    /// 1 if lanes are in the order of the iterations, and -1 if in the reverse.
    pub(crate) fn direction(&self) -> i64 {
        self.streams.values().iter().map(|stream| stream.stride.signum()).sum::<i64>().signum() | 1
    }

    /// Whether the lanes of `location` are contiguous in memory, in ascending order.
    pub(crate) fn is_contiguous(&self, location: StreamLocation) -> bool {
        self.lane_stride(location.stream) * self.direction() == location.ty.bytes().into()
    }

    /// Whether the lanes of `location` are contiguous in memory, in descending order.
    pub(crate) fn is_reversed(&self, location: StreamLocation) -> bool {
        -self.lane_stride(location.stream) * self.direction() == location.ty.bytes().into()
    }

    fn slots_of(&self, stream: StreamId) -> impl Iterator<Item = &Slot> + Clone {
        self.slots.values().iter().filter(move |slot| slot.location.stream == stream)
    }

    /// The locations in `stream` that are written. It includes both the slots and the emitted stores, since a word may
    /// cover more than its fields, and the first copy of an unrolled store covers less than all copies.
    fn written_locations(&self, stream: StreamId) -> impl Iterator<Item = StreamLocation> {
        let fields = self.slots_of(stream).filter(|slot| slot.first_store.is_some()).map(|slot| slot.location);
        fields
            .chain(self.stores.iter().map(|&(location, _)| location).filter(move |location| location.stream == stream))
    }

    /// The stride-sized word that contains `field`, if there is a lane type of that size. Words are aligned with the
    /// trailing end of `fields`, so that they extend only toward the next iteration.
    fn enclosing_word(&self, field: StreamLocation, fields: &Range<i64>) -> Option<StreamLocation> {
        let size = self.streams[field.stream].stride * self.direction();
        let ty = [MemType::U16, MemType::I32, MemType::I64].into_iter().find(|ty| size == ty.bytes().into())?;
        let origin = if self.direction() > 0 { fields.start } else { fields.end };
        let word = StreamLocation { offset: field.offset - (field.offset - origin).rem_euclid(size), ty, ..field };
        (field.bytes().end <= word.bytes().end && !self.is_contiguous(field)).then_some(word)
    }

    /// Records `stores`, the final value of each stored slot, and combines interleaved fields into word accesses where
    /// possible.
    pub(crate) fn finish_stores(&mut self, terms: &mut Terms, stores: &[(SlotId, Node)]) {
        for stream in self.streams.indices() {
            self.load_words(terms, stream);
            let fields = stores.iter().map(|&(slot, value)| (self.slots[slot].location, value));
            let fields: Vec<_> = fields.filter(|(location, _)| location.stream == stream).collect();
            match self.pack_word(terms, &fields) {
                Some(word) => self.stores.push(word),
                None => self.stores.extend(fields),
            }
        }
    }

    fn load_words(&mut self, terms: &mut Terms, stream: StreamId) {
        let fields: Vec<_> = self.slots_of(stream).map(|slot| (slot.location, slot.initial)).collect();
        let Some(all) = byte_extent(fields.iter().map(|&(location, _)| location)) else { return };
        let mut words = FxHashMap::default();
        for (field, term) in fields {
            let Some(location) = self.enclosing_word(field, &all) else { continue };
            self.extends_past_iteration |= location.offset < all.start || all.end < location.bytes().end;
            let word = *words.entry(location.offset).or_insert_with(|| self.new_element_term(terms, location));
            let bits = terms.b.shr_immediate(word, (field.offset - location.offset) * 8);
            let mut value = forward_stored_value(terms, field.ty, bits);
            if field.ty == MemType::F32 {
                value = terms.b.bit_cast(value, Repr::F32);
            }
            self.sources.insert(term, Source::Term(value));
        }
    }

    /// Packs `fields` into one word to store. The bytes between the fields are rewritten with their old values.
    fn pack_word(&mut self, terms: &mut Terms, fields: &[(StreamLocation, Node)]) -> Option<(StreamLocation, Node)> {
        let all = byte_extent(fields.iter().map(|&(location, _)| location))?;
        let location =
            self.enclosing_word(fields[0].0, &all).filter(|word| all.end - all.start <= word.ty.bytes().into())?;
        if fields.iter().any(|(field, _)| field.ty.bytes() == 8) {
            return None;
        }
        let ones = |ty: MemType| u64::MAX >> (64 - ty.bytes() * 8);
        let (mut word, mut gaps) = (terms.b.zero(location.ty.repr()), ones(location.ty));
        for &(field, value) in fields {
            let bits = if field.ty == MemType::F32 { terms.b.bit_cast(value, Repr::I32) } else { value };
            let bits = forward_stored_value(terms, MemType::I32, bits);
            let mut bits = terms.b.and_immediate(bits, ones(field.ty) as i64);
            if location.ty == MemType::I64 {
                bits = terms.b.zero_extend(bits);
            }
            let shift = (field.offset - location.offset) * 8;
            let bits = terms.b.shl_immediate(bits, shift);
            (word, gaps) = (terms.b.or(word, bits), gaps & !(ones(field.ty) << shift));
        }
        if gaps != 0 {
            let old = self.new_element_term(terms, location);
            let kept = terms.b.and_immediate(old, gaps as i64);
            (word, self.extends_past_iteration) = (terms.b.or(word, kept), true);
        }
        Some((location, word))
    }

    /// Whether running `width` iterations at a time preserves the dependences within each stream.
    pub(crate) fn allows_width(&self, width: u32) -> bool {
        let stored = self.slots.iter().filter_map(|(id, slot)| Some((id, slot.location, slot.first_store?)));
        stored.into_iter().all(|(id, location, store_index)| {
            let mut others =
                self.slots.iter().filter(|&(other, slot)| other != id && slot.location.stream == location.stream);
            others.all(|(_, other)| {
                let (stride, written) = (self.streams[location.stream].stride, location.bytes());
                (first_hazard(store_index, std::iter::once(other), width)..width.into()).all(|later| {
                    let bytes = swept_bytes(&other.location.bytes(), stride, later, later);
                    bytes.end <= written.start || written.end <= bytes.start
                })
            })
        })
    }

    /// The conditions under which a store overlaps another stream, or one of the `invariant_loads`, during `count`
    /// iterations.
    pub(crate) fn overlap_conditions(
        &self,
        terms: &mut Terms,
        invariant_loads: &[Node],
        width: u32,
        count: Node,
    ) -> Vec<Node> {
        let mut conditions = Vec::new();
        for (id, stream) in self.streams.iter() {
            let written = byte_extent(self.written_locations(id));
            let store_index = self.slots_of(id).filter_map(|slot| slot.first_store).min();
            let (Some(written), Some(store_index)) = (written, store_index) else { continue };
            let may_alias = |alias| AliasSet::from(stream.alias).overlaps(alias);
            let written_span = address_span(terms, stream.address, &written, stream.stride, count);
            for (other_id, other) in
                self.streams.iter().filter(|&(other, candidate)| other != id && may_alias(candidate.alias))
            {
                let Some(bytes) = byte_extent(self.slots_of(other_id).map(|slot| slot.location)) else { continue };
                conditions.push(if other.stride == stream.stride {
                    let first = first_hazard(store_index, self.slots_of(other_id), width);
                    let near = swept_bytes(&bytes, other.stride, first, i64::from(width) - 1);
                    let distance = terms.b.sub(stream.address, other.address);
                    let distance = terms.b.add_immediate(distance, written.end - 1 - near.start);
                    let window = near.end - near.start + written.end - written.start - 1;
                    terms.b.compare_immediate(Condition::Below, distance, window)
                } else {
                    let other = address_span(terms, other.address, &bytes, other.stride, count);
                    spans_overlap(terms, written_span, other)
                });
            }
            for &load in invariant_loads {
                if matches!(terms.op(load), Op::Load(access) if may_alias(access.alias)) {
                    let other = span_of_load(terms, load);
                    conditions.push(spans_overlap(terms, written_span, other));
                }
            }
        }
        conditions
    }

    /// The start and end address, over `count` iterations, of each stream that may alias `class`.
    pub(crate) fn address_spans(&self, terms: &mut Terms, class: AliasSet, count: Node) -> Vec<[Node; 2]> {
        let of_stream = |(id, stream): (StreamId, &Stream)| {
            let bytes = byte_extent(self.slots_of(id).map(|slot| slot.location).chain(self.written_locations(id)))?;
            Some(address_span(terms, stream.address, &bytes, stream.stride, count))
        };
        self.streams.iter().filter(|(_, stream)| class.overlaps(stream.alias)).filter_map(of_stream).collect()
    }
}

/// The start and end address of the invariant `load`.
pub(crate) fn span_of_load(terms: &mut Terms, load: Node) -> [Node; 2] {
    let Op::Load(access) = terms.op(load) else { unreachable!("{load} is not a load") };
    let Address { mut base, index, shift, offset } = terms.graph().address(load);
    if let Some(index) = index {
        let bytes = terms.b.shl_immediate(index, shift.into());
        base = terms.b.add(base, bytes);
    }
    [0, access.ty.bytes()].map(|bytes| terms.b.add_immediate(base, i64::from(offset) + i64::from(bytes)))
}

/// The first iteration, relative to that of `store`, in which `others` must not access the bytes that `store` writes.
fn first_hazard<'a>(store: AccessIndex, others: impl Iterator<Item = &'a Slot>, width: u32) -> i64 {
    let first = |slot: &Slot| match slot.first_store {
        Some(_) => 1 - i64::from(width),
        None => (slot.last_load < Some(store)).into(),
    };
    others.map(first).min().unwrap_or(1)
}

/// The start and end address of the range that `bytes` covers over `count` iterations.
fn address_span(terms: &mut Terms, address: Node, bytes: &Range<i64>, stride: i64, count: Node) -> [Node; 2] {
    let last = terms.b.add_immediate(count, -1);
    [(bytes.start, stride.min(0)), (bytes.end, stride.max(0))].map(|(offset, stride)| {
        let displacement = terms.b.mul_immediate(last, stride);
        let moved = terms.b.add(address, displacement);
        terms.b.add_immediate(moved, offset)
    })
}

/// The condition that two address ranges overlap.
pub(crate) fn spans_overlap(terms: &mut Terms, [start, end]: [Node; 2], [other_start, other_end]: [Node; 2]) -> Node {
    let (one, other) = (terms.b.below(start, other_end), terms.b.below(other_start, end));
    terms.b.and(one, other)
}

//! Analyzes loads and stores: classifies each as a stream access, an invariant load, a promoted location, a table
//! lookup or an interrupt poll.

use super::super::affine::InductionVariable;
use super::super::body::PreheaderStep;
use super::super::reroll::reroll;
use super::super::scalar_promotion::{PromotedId, PromotedLocation, match_tagged_int};
use super::super::streams::forward_stored_value;
use super::super::terms::Variance;
use super::super::{BailoutReason, Result, speculation};
use super::{Analyzer, GuardedRegion, Location, StoredValue};
use crate::graph::{Inputs, Node};
use crate::machine::{Access, Address, Alias, Condition, MemType, Op, Repr};

/// A load of memory that the loop does not change.
fn immutable_load(ty: MemType, offset: i32) -> Op {
    Op::Load(Access { ty, shift: 0, offset, alias: Alias::Immutable, may_fault: false })
}

fn inputs_of(address: Address) -> Inputs {
    std::iter::once(address.base).chain(address.index).collect()
}

impl Analyzer<'_, '_> {
    /// The term for the value of `location` at the start of an iteration.
    pub(super) fn initial_value(&self, location: Location) -> Node {
        match location {
            Location::Slot(slot) => self.body.memory.slots[slot].initial,
            Location::Promoted(promoted) => self.body.promoted[promoted].phi,
        }
    }

    pub(super) fn analyze_access(&mut self, node: Node, access: Access) -> Result<()> {
        let (op, inputs) = (self.terms.op(node), self.input_terms(node)?);
        let stored = matches!(op, Op::Store(_)).then(|| inputs[0]);
        let inputs = &inputs[usize::from(stored.is_some())..];
        if access.alias == Alias::Any {
            if stored.is_some() || inputs.len() > 1 || self.terms.op(inputs[0]) != Op::Pinned {
                return Err(BailoutReason::Operator(op));
            }
            let poll_load = self.terms.b.graph_mut().add_detached(op, inputs);
            self.terms.declare_leaf(poll_load, Variance::VOLATILE);
            self.translated.insert(node, poll_load);
            return Ok(());
        }
        let is_invariant = inputs.iter().all(|&input| self.terms.is_invariant(input));
        let region = access
            .may_fault
            .then(|| self.guarded_region(inputs[0], access).ok_or(BailoutReason::Address))
            .transpose()?;
        let (base, index) = (region.map_or(inputs[0], |region| region.base), inputs.get(1).copied());
        let address = Address { base, index, shift: access.shift, offset: access.offset };
        let has_same_address =
            |promoted: &PromotedLocation| promoted.address == address && promoted.access.alias == access.alias;
        let promoted = self
            .body
            .promoted
            .iter()
            .find(|(_, promoted)| has_same_address(promoted))
            .map(|(id, promoted)| (id, promoted.access.ty));
        let location = match (promoted, stored) {
            (_, None) if let Some(index) = self.table_index(address, region) => {
                let value = self.lower_table_lookup((access, address), region, index)?;
                self.translated.insert(node, value);
                return Ok(());
            }
            _ if !is_invariant => self.analyze_stream_access(access, address, region, stored.is_some())?,
            (Some((promoted, ty)), _) if ty == access.ty => Location::Promoted(promoted),
            (Some((promoted, MemType::I32)), Some(word)) if !access.may_fault => {
                return self.store_tagged(promoted, access, word);
            }
            (_, Some(_)) => return Err(BailoutReason::Address),
            (_, None) => {
                let start = self.hoist_load(access, address, region)?;
                let value = self.try_promote(node, start, access, address).unwrap_or(start);
                self.translated.insert(node, value);
                return Ok(());
            }
        };
        match (stored, self.stores.get(&location)) {
            (Some(value), _) => {
                let is_too_wide = self.terms.b.repr(value) != access.ty.repr();
                let value = if is_too_wide { self.terms.b.truncate(value) } else { value };
                self.stores.insert(location, StoredValue { value, is_unconditional: true });
            }
            (None, Some(written)) => {
                _ = self.translated.insert(node, forward_stored_value(self.terms, access.ty, written.value))
            }
            (None, None) => _ = self.translated.insert(node, self.initial_value(location)),
        }
        Ok(())
    }

    /// The region for an access that may fault, with its length loaded before the loop. The vector loop never faults:
    /// it stays within that length, and leaves other iterations to the scalar loop.
    fn guarded_region(&mut self, base: Node, access: Access) -> Option<GuardedRegion> {
        if access.offset < 0 || !self.terms.is_invariant(base) {
            return None;
        }
        let offset = self.target.guarded_length?;
        if !self.regions.contains_key(&base) {
            // The base may be the pinned register, which only chained nodes may read.
            let pinned = self.add_to_preheader(Op::Pin(Repr::I64), &[base]);
            let length = self.add_to_preheader(immutable_load(MemType::I64, offset), &[pinned]);
            self.regions.insert(base, GuardedRegion { base: pinned, length });
        }
        Some(self.regions[&base])
    }

    fn analyze_stream_access(
        &mut self,
        access: Access,
        address: Address,
        region: Option<GuardedRegion>,
        is_store: bool,
    ) -> Result<Location> {
        let (is_unconditional, body) = (self.always_runs(), &mut self.body);
        let id = body.memory.record_access(self.terms, &mut body.induction, (access, address), is_store)?;
        if let Some(GuardedRegion { length, .. }) = region {
            let limit = body.memory.bounds_limit(self.terms, id, length);
            body.induction.add_limit(self.terms, limit);
        } else {
            let slot = &mut body.memory.slots[id];
            slot.is_unconditional |= is_unconditional;
            slot.is_speculative |= speculation::may_guard_address(self.terms, self.predicate);
        }
        Ok(Location::Slot(id))
    }

    /// Hoists an invariant load out of the loop. In a guarded `region`, also adds a bounds check.
    pub(super) fn hoist_load(
        &mut self,
        access: Access,
        address: Address,
        region: Option<GuardedRegion>,
    ) -> Result<Node> {
        let op = Op::Load(Access { may_fault: false, ..access });
        let Some(GuardedRegion { length, .. }) = region else { return self.hoist(op, &inputs_of(address)) };
        let b = &mut *self.terms.b;
        let index = address.index.unwrap_or_else(|| b.i64(0));
        if b.graph().possible_bits(index) > u32::MAX.into() {
            return Err(BailoutReason::Address);
        }
        let start = b.shl_immediate(index, address.shift.into());
        let end = b.add_immediate(start, i64::from(address.offset) + i64::from(access.ty.bytes()));
        self.body.preheader.push(PreheaderStep::SkipIf(b.below(length, end)));
        Ok(self.add_to_preheader(op, &inputs_of(address)))
    }

    /// If the loop stores to the address of the invariant `load`, promotes that location and returns its phi.
    fn try_promote(&mut self, load: Node, start: Node, access: Access, address: Address) -> Option<Node> {
        let graph = self.terms.graph();
        let stores_to_address =
            |&node: &Node| matches!(graph.op(node), Op::Store(_)) && graph.address(node) == graph.address(load);
        let store = self.paths.blocks.iter().flat_map(|&block| graph.chain(block)).filter(stores_to_address).last();
        if MemType::from(access.ty.repr()) != access.ty {
            return None;
        }
        let stored = graph.input(store?, 0);
        let next = match_tagged_int(graph, stored).map_or(stored, |(int, _)| int);
        let counter = if self.always_runs() { InductionVariable::recognize(graph, load, start, next) } else { None };
        let phi = self.terms.new_placeholder(access.ty.repr());
        self.terms.declare_leaf(phi, if counter.is_some() { Variance::INDUCTION } else { Variance::CARRIED });
        self.body.induction.variables.extend(counter.map(|counter| InductionVariable { phi, ..counter }));
        self.body.promoted.push(PromotedLocation { phi, start, access, address });
        Some(phi)
    }

    /// Treats a store of a tagged 64-bit `word` as a store of its lower half, and adds a check that the upper half in
    /// memory already equals the tag.
    fn store_tagged(&mut self, promoted: PromotedId, access: Access, word: Node) -> Result<()> {
        if access.ty != MemType::I64 {
            return Err(BailoutReason::Address);
        }
        let (value, tag) = match_tagged_int(self.terms.graph(), word).ok_or(BailoutReason::Address)?;
        let upper =
            Access { ty: MemType::I32, offset: access.offset.checked_add(4).ok_or(BailoutReason::Address)?, ..access };
        let found = self.add_to_preheader(Op::Load(upper), &inputs_of(self.body.promoted[promoted].address));
        let differs = self.terms.b.compare_immediate(Condition::NotEqual, found, tag as i64);
        self.body.preheader.push(PreheaderStep::SkipIf(differs));
        self.stores.insert(Location::Promoted(promoted), StoredValue { value, is_unconditional: true });
        Ok(())
    }

    pub(super) fn finish_memory(&mut self) -> Result<()> {
        let (memory, mut stores) = (&mut self.body.memory, Vec::new());
        for (&location, written) in &self.stores {
            if let Location::Slot(slot) = location {
                memory.slots[slot].is_unconditional |= written.is_unconditional;
                stores.push((slot, written.value));
            }
        }
        if memory.slots.values().iter().any(|slot| slot.is_speculative && !slot.is_unconditional) {
            return Err(BailoutReason::Speculation);
        }
        if reroll(self.terms, &mut self.body, &stores).is_none() {
            self.body.memory.finish_stores(self.terms, &stores);
        }
        if let Some(flag) = self.target.memory_is_shared {
            let flag = self.terms.b.u64(flag.as_ptr() as u64);
            let is_shared = self.add_to_preheader(immutable_load(MemType::U8, 0), &[flag]);
            self.body.preheader.push(PreheaderStep::SkipIf(is_shared));
        }
        Ok(())
    }
}

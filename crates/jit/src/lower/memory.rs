//! Lowering of field and element accesses, elements transitions and growth, and the enum cache of `for-in`.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{self, Address, Alias, AliasSet, Condition, Conversion, Likelihood, MemType};
use propfan_vm::for_in::EnumCache;
use propfan_vm::{CellKind, ElementType, ElementsKind, ShapeId, Slots, Value, layout};

use super::{DeoptReason, Lowering, MachineNode};
use crate::ir::{ElementsKindSet, Field, MemoryRepresentation, Op, TupleIndex, class};
use crate::runtime::helpers;

const fn slot_offset(index: usize) -> i32 {
    (Slots::DATA_OFFSET + index * 8) as i32
}

/// The machine memory type of a typed array element.
pub(crate) fn element_mem_type(element: ElementType) -> MemType {
    match element {
        ElementType::Int8 => MemType::I8,
        ElementType::Uint8 | ElementType::Uint8Clamped => MemType::U8,
        ElementType::Int16 => MemType::I16,
        ElementType::Uint16 => MemType::U16,
        ElementType::Float32 => MemType::F32,
        ElementType::Float64 => MemType::F64,
        ElementType::BigInt64 | ElementType::BigUint64 => MemType::I64,
        _ => MemType::I32,
    }
}

impl Lowering<'_> {
    /// Lowers `op` if it accesses objects or arrays. Returns `None` otherwise.
    pub(super) fn lower_memory(&mut self, op: Op) -> Option<MachineNode> {
        let first = |this: &mut Self| this.use_tagged(this.input(0));
        Some(match op {
            Op::Load(field) => {
                let cell = first(self);
                self.load_field(cell, field)
            }
            Op::LoadCell => {
                let cell = first(self);
                self.m.load(MemType::I64, (cell, layout::PROPERTY_CELL_VALUE as i32), Alias::Any)
            }
            Op::Store(field) | Op::Initialize(field) => {
                let cell = first(self);
                self.store((cell, field.offset as i32).into(), field.memory_repr, self.input(1), field.class);
                if op == Op::Store(field) && self.js_graph.may_point_to_cell(field.memory_repr, self.input(1)) {
                    self.write_barrier(cell);
                }
                self.undefined()
            }
            Op::SetShape(from, set) => {
                let (object, id) = (first(self), self.m.i32(self.js_graph.shape_sets[set].shapes[0].0 as i32));
                self.m.store(MemType::I32, (object, layout::CELL_WORD as i32), id, class::SHAPE);
                if from != ShapeId::NONE {
                    self.write_barrier(object);
                }
                object
            }
            Op::Allocate(size, _) => self.lower_allocation(size),
            Op::FinishRegion | Op::Projection(TupleIndex::First) => first(self),
            // The only tuple, from `ForInPrepare`, is represented by the enum cache, which contains the key count.
            Op::Projection(TupleIndex::Second) => {
                let keys = first(self);
                self.load_field(keys, Field::KEY_COUNT)
            }
            // The cell is virtual. Only frame states use this address, and the deoptimizer computes it.
            Op::SlotsAddress if self.values[self.input(0)].is_none() => self.undefined(),
            Op::SlotsAddress => {
                let store = first(self);
                self.m.add_immediate(store, Slots::DATA_OFFSET as i64)
            }
            Op::GrowOverflow(index) => {
                let (object, index) = (first(self), self.m.i64(index.into()));
                let (overflow, grow, done) = (
                    self.load_field(object, Field::OVERFLOW),
                    self.m.deferred_label(&[]),
                    self.m.label(&[machine::Repr::I64]),
                );
                let is_missing = self.m.is_zero(overflow);
                self.m.jump_if(is_missing, grow, &[], Likelihood::Unlikely);
                let (count, narrow_index) = (self.load_field(overflow, Field::SLOT_COUNT), self.m.truncate(index));
                let has_capacity = self.m.below(narrow_index, count);
                self.m.jump_unless(has_capacity, grow, &[], Likelihood::Unlikely);
                self.m.jump(done, &[overflow]);
                self.m.switch_to(grow);
                let grown = self.call_preserving(
                    helpers::grow_overflow as *const (),
                    &[object, index],
                    op.writes().with(class::COLLECTOR),
                );
                self.m.jump(done, &[grown]);
                self.m.bind::<1>(done)[0]
            }
            Op::ElementsHolder => {
                let (cell, done) = (first(self), self.m.label(&[machine::Repr::I64]));
                let kind = self.load_cell_kind(cell);
                let is_ordinary = self.m.compare_immediate(Condition::Equal, kind, CellKind::Object as i64);
                self.m.jump_unless(is_ordinary, done, &[cell], Likelihood::Even);
                let overflow = self.load_field(cell, Field::OVERFLOW);
                let is_missing = self.m.is_zero(overflow);
                self.m.jump_if(is_missing, done, &[cell], Likelihood::Unlikely);
                let hidden = self.m.load(MemType::I64, (overflow, slot_offset(0)), class::RUNTIME);
                let is_missing = self.is_value(hidden, Value::UNDEFINED);
                let elements = self.m.select(is_missing, cell, hidden);
                self.m.jump(done, &[elements]);
                self.m.bind::<1>(done)[0]
            }
            Op::LoadElement(memory_repr, _) => {
                let address = self.element_address(3);
                self.load(address, memory_repr, class::ELEMENTS)
            }
            Op::StoreElement(memory_repr) => {
                let address = self.element_address(3);
                self.store(address, memory_repr, self.input(2), class::ELEMENTS);
                if self.js_graph.may_point_to_cell(memory_repr, self.input(2)) {
                    self.element_barrier(address);
                }
                self.undefined()
            }
            Op::LoadTyped(element) => {
                let address = self.element_address(element.size().ilog2() as u8);
                let value = self.m.load(element_mem_type(element), address, class::TYPED_DATA);
                self.keep_buffer_alive(self.input(2));
                if element == ElementType::Float32 {
                    self.m.convert(Conversion::FloatToFloat, value, machine::Repr::F64)
                } else {
                    value
                }
            }
            Op::StoreTyped(element) => {
                let (address, access) = (self.element_address(element.size().ilog2() as u8), element_mem_type(element));
                let mut value = self.use_as(self.input(2), Op::LoadTyped(element).repr());
                if element == ElementType::Float32 {
                    value = self.m.convert(Conversion::FloatToFloat, value, machine::Repr::F32);
                }
                self.m.store(access, address, value, class::TYPED_DATA);
                self.keep_buffer_alive(self.input(3));
                self.undefined()
            }
            Op::TransitionElementsKind(kinds) => self.lower_elements_transition(kinds),
            Op::MaybeGrowElements(memory_repr) => self.lower_maybe_grow_elements(memory_repr),
            Op::Push => {
                let arguments = [first(self), self.use_tagged(self.input(1))];
                let length = self.call_or_deoptimize(helpers::array_push as *const (), &arguments, op.writes());
                self.m.truncate(length)
            }
            Op::NewHoleyArray(kind) => {
                let length = self.use_int32(self.input(0));
                let arguments = [self.use_tagged(self.input(1)), self.m.zero_extend(length), self.m.i64(kind.into())];
                self.call_or_deoptimize(helpers::new_holey_array as *const (), &arguments, AliasSet::NONE)
            }
            Op::HasOwn => {
                let operands = self.tagged_operands();
                let answer = self.call_or_deoptimize(helpers::has_own as *const (), &operands, op.writes());
                self.is_value(answer, Value::TRUE)
            }
            Op::CreateThis => {
                let new_target = first(self);
                self.call_or_deoptimize(helpers::create_this as *const (), &[new_target], AliasSet::NONE)
            }
            Op::LoadEnumCache => self.load_enum_cache(|this, is_missing| {
                this.deoptimize_if(is_missing, DeoptReason::CheckFailed("no cached keys"))
            }),
            Op::TryLoadEnumCache => {
                let (done, undefined) = (self.m.label(&[machine::Repr::I64]), self.undefined());
                let keys = self.load_enum_cache(|this, is_missing| {
                    this.m.jump_if(is_missing, done, &[undefined], Likelihood::Unlikely)
                });
                self.m.jump(done, &[keys]);
                self.m.bind::<1>(done)[0]
            }
            Op::TestEnumCache => self.enum_cache_matches(),
            Op::CheckEnumCache => {
                let holds = self.enum_cache_matches();
                self.deoptimize_unless(holds, DeoptReason::CheckFailed("the object changed during for-in"));
                first(self)
            }
            Op::LoadEnumCacheKey => self.load_key(0),
            Op::LoadFieldByIndex => {
                let (object, address) = (first(self), self.key_address(1, 8));
                let slot = self.m.load(MemType::I32, address, Alias::Immutable);
                let is_accessor = self.m.is_zero(slot);
                self.deoptimize_if(is_accessor, DeoptReason::CheckFailed("an accessor during for-in"));
                self.load_slot(object, slot)
            }
            _ => return None,
        })
    }

    fn load(&mut self, address: Address, memory_repr: MemoryRepresentation, alias: Alias) -> MachineNode {
        let access = match memory_repr {
            MemoryRepresentation::Tagged | MemoryRepresentation::TaggedDouble | MemoryRepresentation::Word => {
                MemType::I64
            }
            MemoryRepresentation::TaggedInt32 | MemoryRepresentation::Int32 => MemType::I32,
            MemoryRepresentation::Byte => MemType::U8,
            MemoryRepresentation::Float64 => MemType::F64,
        };
        let value = self.m.load(access, address, alias);
        if memory_repr == MemoryRepresentation::TaggedDouble { self.unbox_double(value) } else { value }
    }

    pub(super) fn load_field(&mut self, cell: MachineNode, field: Field) -> MachineNode {
        self.load(
            (cell, field.offset as i32).into(),
            field.memory_repr,
            if field.is_constant { Alias::Immutable } else { field.class },
        )
    }

    fn store(&mut self, address: Address, memory_repr: MemoryRepresentation, value: Node, alias: Alias) {
        let (access, bits) = match memory_repr {
            MemoryRepresentation::Tagged | MemoryRepresentation::Word => (MemType::I64, self.use_tagged(value)),
            MemoryRepresentation::TaggedInt32 => {
                let int = self.use_int32(value);
                (MemType::I64, self.box_int(int))
            }
            MemoryRepresentation::TaggedDouble => (MemType::I64, self.box_double(value)),
            MemoryRepresentation::Int32 => (MemType::I32, self.use_int32(value)),
            MemoryRepresentation::Byte => (MemType::U8, self.use_int32(value)),
            MemoryRepresentation::Float64 => (MemType::F64, self.use_float64(value)),
        };
        self.m.store(access, address, bits, alias);
    }

    pub(super) fn load_slot(&mut self, object: MachineNode, slot: MachineNode) -> MachineNode {
        let address = self.slot_address(object, slot);
        self.m.load(MemType::I64, (address, 0), Alias::Any)
    }

    /// The address of a [`Slot`](propfan_vm::Slot) of `object` that is known only at run time. A negative `slot` is in
    /// the overflow slots.
    pub(super) fn slot_address(&mut self, object: MachineNode, slot: MachineNode) -> MachineNode {
        let (words, overflow) = (self.m.sign_extend(slot), self.load_field(object, Field::OVERFLOW));
        let bytes = self.m.shl_immediate(words, 3);
        let (inline, first) = (self.m.add(object, bytes), self.m.add_immediate(overflow, Slots::DATA_OFFSET as i64));
        let (is_overflow, overflow_address) =
            (self.m.compare_immediate(Condition::Less, slot, 0), self.m.sub(first, bytes));
        self.m.select(is_overflow, overflow_address, inline)
    }

    /// The address `input 0 + (input 1 << shift)` of the current node.
    pub(super) fn element_address(&mut self, shift: u8) -> Address {
        Address::indexed(self.use_tagged(self.input(0)), self.use_int32(self.input(1)), shift, 0)
    }

    /// Keeps `view`, and so its buffer, alive up to this point. A pointer to the buffer's bytes does not keep either
    /// alive.
    pub(super) fn keep_buffer_alive(&mut self, view: Node) {
        if self.can_allocate {
            let view = self.use_tagged(view);
            self.m.keep_alive(view);
        }
    }

    fn lower_elements_transition(&mut self, kinds: ElementsKindSet) -> MachineNode {
        let (array, done) = (self.use_tagged(self.input(0)), self.m.label(&[]));
        let has_target_kind = self.has_elements(array, kinds);
        self.m.jump_if(has_target_kind, done, &[], Likelihood::Likely);
        if kinds.pattern & ElementsKind::TAGGED != 0 {
            // Int32 elements are already tagged values, so only the elements kind changes.
            let (ints, other) =
                (ElementsKindSet { pattern: kinds.pattern & !ElementsKind::TAGGED, ..kinds }, self.m.label(&[]));
            let has_ints = self.has_elements(array, ElementsKindSet { mask: ints.mask | ElementsKind::LOCKED, ..ints });
            self.m.jump_unless(has_ints, other, &[], Likelihood::Even);
            let kind = self.m.load(MemType::U8, (array, layout::CELL_VARIANT as i32), class::KIND);
            let kind = self.m.or_immediate(kind, ElementsKind::TAGGED.into());
            self.m.store(MemType::U8, (array, layout::CELL_VARIANT as i32), kind, class::KIND);
            self.m.jump(done, &[]);
            self.m.switch_to(other);
        }
        let [mask, pattern] = [kinds.mask, kinds.pattern].map(|bits| self.m.i64(bits.into()));
        self.call_elements_slow_path(helpers::transition_elements_kind as *const (), &[array, mask, pattern], done);
        array
    }

    fn lower_maybe_grow_elements(&mut self, memory_repr: MemoryRepresentation) -> MachineNode {
        const FIRST_CAPACITY: usize = 4;
        let (array, index, done) = (self.use_tagged(self.input(0)), self.use_int32(self.input(1)), self.m.label(&[]));
        let capacity = self.load_field(array, Field::ARRAY_CAPACITY);
        let has_capacity = self.m.below(index, capacity);
        self.m.jump_if(has_capacity, done, &[], Likelihood::Likely);
        // Most arrays stay short, so the first backing store is allocated inline.
        let (grow, is_first) = (self.m.label(&[]), self.m.is_zero(capacity));
        self.m.jump_unless(is_first, grow, &[], Likelihood::Even);
        let (kind, hole) = match memory_repr {
            MemoryRepresentation::Float64 => (CellKind::Doubles, ElementsKind::DOUBLE_HOLE),
            _ => (CellKind::Values, Value::HOLE.bits()),
        };
        let store = self.allocate(slot_offset(FIRST_CAPACITY) as u32);
        let words = std::iter::once(kind.header(FIRST_CAPACITY as u32, 0, 0).to_bits()).chain([hole; FIRST_CAPACITY]);
        for (offset, word) in (0..).step_by(8).zip(words) {
            let word = self.m.u64(word);
            self.m.store(MemType::I64, (store, offset), word, class::ARRAY_STORAGE);
        }
        let (data, capacity) = (self.m.add_immediate(store, slot_offset(0).into()), self.m.i32(FIRST_CAPACITY as i32));
        for (field, value) in
            [(Field::ARRAY_STORE, store), (Field::ARRAY_DATA, data), (Field::ARRAY_CAPACITY, capacity)]
        {
            self.m.store(self.m.repr(value).into(), (array, field.offset as i32), value, field.class);
        }
        self.write_barrier(array);
        self.m.jump(done, &[]);
        self.m.switch_to(grow);
        self.call_elements_slow_path(helpers::grow_elements as *const (), &[array], done);
        array
    }

    /// Calls `helper` to transition or grow the elements, deoptimizes if it fails, and continues at `done`.
    fn call_elements_slow_path(&mut self, helper: *const (), arguments: &[MachineNode], done: machine::Label) {
        let writes = self.js_graph.op(self.current_node).writes().with(class::COLLECTOR);
        let result = self.call_preserving(helper, arguments, writes);
        let failed = self.m.is_zero(result);
        self.deoptimize_if(failed, DeoptReason::CheckFailed("the elements cannot be made to fit"));
        self.m.jump(done, &[]);
        self.m.switch_to(done);
    }

    /// Loads the enum cache from the shape of the current node's first input. `missing` receives each condition under
    /// which the cache is absent or stale, and must leave the fast path if it holds.
    fn load_enum_cache(&mut self, mut missing: impl FnMut(&mut Self, MachineNode)) -> MachineNode {
        let object = self.use_tagged(self.input(0));
        let shape = self.shape_address(object);
        let keys = self.m.load(MemType::I64, (shape, layout::SHAPE_FOR_IN_KEYS as i32), class::RUNTIME);
        let is_absent = self.m.is_zero(keys);
        missing(self, is_absent);
        let guard = self.m.load(MemType::I64, (keys, slot_offset(EnumCache::VALIDITY_CELL)), Alias::Immutable);
        let validity = self.m.load(MemType::I64, (guard, layout::PROPERTY_CELL_VALUE as i32), class::RUNTIME);
        let is_stale = self.is_value(validity, Value::HOLE);
        missing(self, is_stale);
        keys
    }

    /// Whether the current node's first input has the shape of its second input, an enum cache.
    fn enum_cache_matches(&mut self) -> MachineNode {
        let [object, keys] = [0, 1].map(|position| self.use_tagged(self.input(position)));
        let (shape, cached_shape) = (
            self.load_shape_id(object),
            self.m.load(MemType::I32, (keys, slot_offset(EnumCache::SHAPE_ID)), Alias::Immutable),
        );
        self.m.equal(shape, cached_shape)
    }

    /// The address of the byte `offset` in an enum cache entry. The current node's inputs at `position` and `position +
    /// 1` are the enum cache and the index.
    fn key_address(&mut self, position: usize, offset: i32) -> Address {
        let (keys, index) = (self.use_tagged(self.input(position)), self.use_int32(self.input(position + 1)));
        Address::indexed(keys, self.m.shl_immediate(index, 1), 3, slot_offset(EnumCache::FIRST_KEY) + offset)
    }

    /// Loads a key from an enum cache. `position` is as for [`Self::key_address`].
    pub(super) fn load_key(&mut self, position: usize) -> MachineNode {
        let address = self.key_address(position, 0);
        self.m.load(MemType::I64, address, Alias::Immutable)
    }
}

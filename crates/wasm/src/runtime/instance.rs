//! Links a module with its imports, and initializes what it defines.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use propfan_vm::{Boxed, Completion, Context, ExternalMemoryReservation, Field, Handle, Intrinsic, Trace, Value};

use super::{
    Failure, Function, Global, Memory, Module, Store, Table, Tag, boxed_handle, checked_range, reference_from_raw,
};
use crate::abi::RawValue;
use crate::decode::*;
use crate::trap::Trap;
use crate::types::{Limits, TypePointer};

/// An external value: an import or an export of an instance.
#[derive(Clone, Copy, PartialEq, Eq, Trace)]
pub enum Extern {
    Function(Function),
    Table(Table),
    Memory(Memory),
    Global(Global),
    Tag(Tag),
}

impl Extern {
    /// Returns the cell as a `Value`, which must not be exposed to scripts.
    fn to_value(self) -> Value {
        match self {
            Extern::Function(function) => function.into(),
            Extern::Table(table) => table.into(),
            Extern::Memory(memory) => memory.into(),
            Extern::Global(global) => global.into(),
            Extern::Tag(tag) => tag.into(),
        }
    }
}

/// The fixed part of an instance. The words of its [`InstanceLayout`](crate::abi::InstanceLayout) follow in the same
/// cell, aligned and initially zero.
///
/// [`Instance::bind`] stores each table, tag and boxed global in its word as a handle, whose bits are those of its
/// `Value`: the cell's address. For a memory it stores the base address, which is never null and never changes.
/// Instantiation binds each of them before any code or constant expression that validation lets refer to it runs.
#[derive(Trace)]
pub struct InstanceData {
    /// The value of the pinned register: the base address of the first memory, or of the store's dummy memory.
    pub(crate) pinned: Cell<usize>,
    pub(crate) module: Module,
    /// Function references. Those of defined functions are created on first use.
    functions: Box<[Field<Option<Function>>]>,
    /// Keeps alive the cells that the layout's words point to, since the collector does not trace those words.
    owned: RefCell<Vec<Extern>>,
    #[unsafe_untraced("`owned` keeps the memories alive")]
    memories: RefCell<Vec<Memory>>,
    element_segments: RefCell<Vec<Vec<Value>>>,
    /// The start and length of each data segment.
    data_segments: Box<[Cell<(usize, usize)>]>,
    _reservation: ExternalMemoryReservation,
}

boxed_handle!(Instance(InstanceData));

impl Instance {
    /// Instantiates `module`. Throws a `LinkError` unless `imports` match the module's imports in order. `module` and
    /// `imports` must belong to `cx`, and the caller must keep `imports` reachable.
    pub fn new(cx: &Context, module: &Module, imports: &[Extern]) -> Completion<Self> {
        let (mut instance, info) = (Self::link(cx, module, imports)?, module.info());
        let defined_memories =
            || info.memories.iter().skip(imports.iter().filter(|import| matches!(import, Extern::Memory(_))).count());
        for (index, &limits) in defined_memories() {
            instance.bind(Entity::Memory(index), Extern::Memory(Memory::new(cx, limits)?));
        }
        if module.has_guard_pages && instance.memories.borrow().iter().any(|memory| memory.lacks_guard_pages()) {
            let checked = Self::link(cx, module.get_bounds_checked(cx)?, imports)?;
            for (index, _) in defined_memories() {
                checked.bind(Entity::Memory(index), Extern::Memory(instance.memory(index)));
            }
            instance = checked;
        }
        instance
            .initialize_definitions()
            .and_then(|()| instance.apply_segments())
            .or_else(|failure| module.store.throw_failure(failure))?;
        if let Some(start) = info.start {
            // SAFETY: validation guarantees that the start function has no parameters or results.
            unsafe { instance.function(start).call(cx, &mut []) }?;
        }
        Ok(instance)
    }

    /// Allocates an instance of `module`, and binds its `imports`.
    fn link(cx: &Context, module: &Module, imports: &[Extern]) -> Completion<Self> {
        let (info, word_count) = (module.info(), module.compiler.layout.word_count);
        if imports.len() != info.imports.len() {
            return cx.throw_error(Intrinsic::WasmLinkError, &format!("the module has {} imports", info.imports.len()));
        }
        let item_count: usize = info.elements.iter().map(|segment| segment.items.count()).sum();
        let data = InstanceData {
            pinned: Cell::new(0),
            module: module.clone(),
            _reservation: cx.allocator().reserve_external(
                // A word for each function and item, and about three for each entity and segment.
                8 * (info.functions.len() + item_count + 3 * (word_count + info.elements.len() + info.data.len())),
            )?,
            functions: info.functions.indices().map(|_| Field::new(None)).collect(),
            owned: RefCell::default(),
            memories: RefCell::default(),
            element_segments: RefCell::default(),
            data_segments: info
                .data
                .iter()
                .map(|segment| Cell::new((segment.bytes.start, segment.bytes.len())))
                .collect(),
        };
        let instance = Self(Boxed::with_tail(cx, data, 0, 0, word_count * 8));
        for (import, &external) in info.imports.iter().zip(imports) {
            if !instance.import_matches(import.entity, external) {
                return cx.throw_error(Intrinsic::WasmLinkError, &format!("{import}: incompatible import type"));
            }
            instance.bind(import.entity, external);
        }
        Ok(instance)
    }

    pub(crate) fn cx(&self) -> &Context {
        self.store().cx()
    }

    pub(super) fn store(&self) -> &Store {
        &self.0.data().module.store
    }

    pub(super) fn defined_type(self, index: u32) -> TypePointer {
        TypePointer::new(&self.module.info().types[index as usize])
    }

    /// Returns a pointer to the word at `offset` bytes from the start of the cell. `offset` must come from the module's
    /// `InstanceLayout`, for an index that validation accepted: `new` allocated all the words of that layout.
    fn word_pointer<T>(self, offset: i32) -> *mut T {
        (self.address() + offset as usize) as *mut T
    }

    fn import_matches(self, entity: Entity, external: Extern) -> bool {
        let (info, types) = (self.module.info(), self.store().types.borrow());
        match (entity, external) {
            (Entity::Function(index), Extern::Function(function)) => {
                function.ty.is_subtype_of(&info.functions[index].ty)
            }
            (Entity::Table(index), Extern::Table(table)) => {
                let (actual, expected) = (table.ty(), info.tables[index].ty);
                actual.element == expected.element && actual.limits.satisfies(expected.limits)
            }
            (Entity::Memory(index), Extern::Memory(memory)) => memory.limits().satisfies(info.memories[index]),
            (Entity::Global(index), Extern::Global(global)) => {
                let expected = info.globals[index].ty;
                global.ty == expected
                    || !global.ty.mutable && !expected.mutable && types.is_subtype(global.ty.ty, expected.ty)
            }
            (Entity::Tag(index), Extern::Tag(tag)) => tag.ty.id == info.tags[index].id,
            _ => false,
        }
    }

    /// Stores `external` as the definition of `entity`.
    fn bind(self, entity: Entity, external: Extern) {
        let layout = &self.module.compiler.layout;
        let mut word = external.to_value().bits() as usize;
        let offset = match entity {
            Entity::Function(index) => layout.imported_function_offset(index),
            Entity::Table(index) => layout.table_offset(index),
            Entity::Memory(index) => layout.memory_offset(index),
            Entity::Global(index) => layout.global_offset(index),
            Entity::Tag(index) => layout.tag_offset(index),
        };
        match (entity, external) {
            (Entity::Function(index), Extern::Function(function)) => {
                self.functions[index.index()].set(self, Some(function))
            }
            (_, Extern::Memory(memory)) => {
                word = memory.base() as usize;
                self.memories.borrow_mut().push(memory);
            }
            _ => {}
        }
        self.0.update(|instance| &instance.owned, |owned| owned.push(external));
        // SAFETY: `offset` is the aligned word that the layout reserves for `entity` inside this cell. A global that is
        // bound is boxed, so its word holds a handle too.
        unsafe { self.word_pointer::<usize>(offset).write(word) };
    }

    fn is_bound(self, offset: i32) -> bool {
        // SAFETY: `offset` comes from the layout, so the word is inside this cell, which was zeroed on allocation.
        unsafe { self.word_pointer::<usize>(offset).read() != 0 }
    }

    /// Allocates and initializes the tags, globals, tables and element segments that the module defines.
    fn initialize_definitions(self) -> Result<(), Failure> {
        let (cx, info, layout) = (self.cx(), self.module.info(), &self.module.compiler.layout);

        let first_memory = self.memories.borrow().first().copied();
        self.pinned
            .set(first_memory.map_or_else(|| self.store().dummy_memory_base(), |memory| Ok(memory.base() as usize))?);
        for (index, ty) in info.tags.iter().filter(|&(index, _)| !self.is_bound(layout.tag_offset(index))) {
            self.bind(Entity::Tag(index), Extern::Tag(Tag::new(cx, TypePointer::new(ty))));
        }
        for (index, global) in info.globals.iter() {
            let Some(initializer) = &global.initializer else { continue };
            let (value, size) = (self.evaluate_constant(initializer)?, global.ty.ty.repr().bytes() as usize);
            // SAFETY: validation guarantees that `value` has type `global.ty`, and the layout reserves `size` bytes for
            // an unboxed global. Those bytes need no tracing, because a global of a reference type is always boxed.
            unsafe {
                if global.is_boxed {
                    self.bind(Entity::Global(index), Extern::Global(Global::new(cx, global.ty, value)));
                } else {
                    self.word_pointer::<u8>(layout.global_offset(index)).copy_from(value.to_le_bytes().as_ptr(), size);
                }
            }
        }
        for (index, table) in info.tables.iter().filter(|&(index, _)| !self.is_bound(layout.table_offset(index))) {
            let initial = table
                .initializer
                .as_ref()
                .map_or(Ok(Value::NULL), |initializer| self.evaluate_reference(initializer))?;
            self.bind(Entity::Table(index), Extern::Table(Table::new(cx, table.ty, initial)?));
        }
        for (index, segment) in info.elements.iter().enumerate() {
            self.element_segments.borrow_mut().push(Vec::new());
            let count = if matches!(segment.mode, SegmentMode::Declared) { 0 } else { segment.items.count() };
            for position in 0..count {
                let item = match &segment.items {
                    SegmentItems::Functions(functions) => self.function(functions[position]).into(),
                    SegmentItems::Expressions(expressions) => self.evaluate_reference(&expressions[position])?,
                };
                self.0.update(|instance| &instance.element_segments, |segments| segments[index].push(item));
            }
        }
        Ok(())
    }

    fn evaluate_reference(self, expression: &Span) -> Result<Value, Failure> {
        // SAFETY: every caller passes an `expression` that was validated to have a reference type.
        self.evaluate_constant(expression).map(|bits| unsafe { reference_from_raw(bits) })
    }

    fn apply_segments(self) -> Result<(), Failure> {
        let info = self.module.info();
        let offset = |expression, limits: Limits| {
            self.evaluate_constant(expression).map(|bits| limits.index_repr().wrap(bits as u64))
        };
        for (index, segment) in info.elements.iter().enumerate() {
            if let SegmentMode::Active(table, start) = &segment.mode {
                self.init_table(
                    *table,
                    index,
                    offset(start, info.tables[*table].ty.limits)?,
                    0,
                    segment.items.count() as u64,
                )?;
                self.drop_elements(index);
            }
        }
        for (index, segment) in info.data.iter().enumerate() {
            if let SegmentMode::Active(memory, start) = &segment.mode {
                self.memory(*memory)
                    .write(offset(start, info.memories[*memory])?, &info.bytes[segment.bytes.clone()])?;
                self.drop_data(index);
            }
        }
        Ok(())
    }

    pub(crate) fn function(self, index: FunctionIndex) -> Function {
        self.functions[index.index()].get().unwrap_or_else(|| {
            let function = Function::new_defined(self, index);
            self.functions[index.index()].set(self, Some(function));
            function
        })
    }

    pub(super) fn table(self, index: TableIndex) -> Table {
        // SAFETY: `index` is from validated code, which runs only after `bind` stored the table's handle in this word.
        // `owned` keeps the table alive.
        unsafe { self.word_pointer::<Table>(self.module.compiler.layout.table_offset(index)).read() }
    }

    pub(super) fn tag(self, index: TagIndex) -> Tag {
        // SAFETY: `index` is from validated code, which runs only after `bind` stored the tag's handle in this word.
        // `owned` keeps the tag alive.
        unsafe { self.word_pointer::<Tag>(self.module.compiler.layout.tag_offset(index)).read() }
    }

    pub(super) fn memory(self, index: MemoryIndex) -> Memory {
        self.memories.borrow()[index.index()]
    }

    fn boxed_global(self, index: GlobalIndex) -> Option<Global> {
        let is_boxed = self.module.info().globals[index].is_boxed;
        // SAFETY: `bind` stored the boxed global's handle in this word. Globals are bound in order, and validation lets
        // an initializer refer only to earlier ones.
        is_boxed
            .then(|| unsafe { self.word_pointer::<Global>(self.module.compiler.layout.global_offset(index)).read() })
    }

    pub(super) fn global_value(self, index: GlobalIndex) -> RawValue {
        self.boxed_global(index).map(|global| global.get()).unwrap_or_else(|| {
            let (mut bytes, size) = ([0; 16], self.module.info().globals[index].ty.ty.repr().bytes() as usize);
            // SAFETY: the layout reserves `size` bytes for the unboxed global, and `size` is at most the 16 of `bytes`.
            unsafe {
                self.word_pointer::<u8>(self.module.compiler.layout.global_offset(index))
                    .copy_to(bytes.as_mut_ptr(), size)
            };
            RawValue::from_le_bytes(bytes)
        })
    }

    /// Returns the exports in the order of the module's export section.
    pub fn exports(&self) -> impl Iterator<Item = (&str, Extern)> {
        self.0
            .data()
            .module
            .info()
            .exports
            .iter()
            .map(move |export| (&*export.name, self.resolve_export(export.entity)))
    }

    pub fn export(self, name: &str) -> Option<Extern> {
        self.module
            .info()
            .exports
            .iter()
            .find(|export| &*export.name == name)
            .map(|export| self.resolve_export(export.entity))
    }

    fn resolve_export(self, entity: Entity) -> Extern {
        match entity {
            Entity::Function(index) => Extern::Function(self.function(index)),
            Entity::Table(index) => Extern::Table(self.table(index)),
            Entity::Memory(index) => Extern::Memory(self.memory(index)),
            Entity::Global(index) => Extern::Global(self.boxed_global(index).expect("an exported global is boxed")),
            Entity::Tag(index) => Extern::Tag(self.tag(index)),
        }
    }

    /// Calls `read` with the items `start..start + count` of an element segment, or returns a trap if they are out of
    /// bounds.
    pub(super) fn with_elements<R>(
        self,
        segment: usize,
        start: u64,
        count: u64,
        read: impl FnOnce(&[Value]) -> R,
    ) -> Result<R, Trap> {
        let items = &self.element_segments.borrow()[segment];
        checked_range(start, count, items.len(), Trap::TableOutOfBounds).map(|range| read(&items[range]))
    }

    pub(super) fn init_table(
        self,
        table: TableIndex,
        segment: usize,
        to: u64,
        from: u64,
        count: u64,
    ) -> Result<(), Trap> {
        self.with_elements(segment, from, count, |items| self.table(table).write(to, items))?
    }

    pub(super) fn drop_elements(self, segment: usize) {
        self.element_segments.borrow_mut()[segment] = Vec::new();
    }

    pub(super) fn data_segment_bytes(&self, segment: usize, start: u64, count: u64) -> Result<&[u8], Trap> {
        let (first, length) = self.data_segments[segment].get();
        let Range { start, end } = checked_range(start, count, length, Trap::MemoryOutOfBounds)?;
        Ok(&self.0.data().module.info().bytes[first + start..first + end])
    }

    pub(super) fn drop_data(self, segment: usize) {
        self.data_segments[segment].set((0, 0));
    }
}

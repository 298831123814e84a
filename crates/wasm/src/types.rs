//! WebAssembly's types. Defined types are interned for a whole runtime, so equal types have equal ids in all modules.

use std::ptr::NonNull;
use std::sync::Arc;

use propfan_codegen::define_index;
use propfan_codegen::index::Table;
use propfan_codegen::machine::{MemType, Repr};
use rustc_hash::FxHashMap;
pub use wasmparser::AbstractHeapType as Abstract;

define_index!(pub TypeId, "type");

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum HeapType {
    Abstract(Abstract),
    Defined(TypeId),
    /// An index into the type's own recursion group. It occurs only in the key by which a group is interned.
    Member(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct RefType {
    pub nullable: bool,
    pub heap: HeapType,
}

impl RefType {
    pub(crate) const fn nullable(heap: Abstract) -> Self {
        Self { nullable: true, heap: HeapType::Abstract(heap) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ValType {
    I32,
    I64,
    F32,
    F64,
    V128,
    Ref(RefType),
}

impl ValType {
    pub fn repr(self) -> Repr {
        match self {
            ValType::I32 => Repr::I32,
            ValType::I64 | ValType::Ref(_) => Repr::I64,
            ValType::F32 => Repr::F32,
            ValType::F64 => Repr::F64,
            ValType::V128 => Repr::V128,
        }
    }

    /// Whether JavaScript can represent values of this type.
    pub(crate) fn is_representable(self) -> bool {
        !matches!(
            self,
            ValType::V128 | ValType::Ref(RefType { heap: HeapType::Abstract(Abstract::Exn | Abstract::NoExn), .. })
        )
    }

    pub fn is_reference(self) -> bool {
        matches!(self, ValType::Ref(_))
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Signature {
    pub parameters: Box<[ValType]>,
    pub results: Box<[ValType]>,
}

impl Signature {
    /// The validator's limit on the number of parameters, and of results.
    pub const MAX_VALUES: usize = 1000;

    pub(crate) fn is_representable(&self) -> bool {
        self.parameters.iter().chain(&self.results).all(|ty| ty.is_representable())
    }
}

/// A field of a struct, or the element of an array.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Field {
    pub ty: ValType,
    /// The storage type. It is unsigned for a packed field.
    pub storage: MemType,
    pub mutable: bool,
    /// The byte offset from the first field.
    pub offset: u32,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Composite {
    Function(Signature),
    Struct(Box<[Field]>),
    Array(Field),
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
struct Declaration {
    is_final: bool,
    supertype: Option<HeapType>,
    composite: Composite,
}

/// The validator's limit on the subtyping depth.
const MAX_DEPTH: usize = 63;

/// A canonical function, struct or array type.
#[derive(Debug)]
pub struct DefinedType {
    pub id: TypeId,
    pub(crate) is_final: bool,
    pub(crate) depth: usize,
    /// The supertype display: the `display_entry` of the supertype at each depth, ending with this type. A cast
    /// reads one entry.
    pub(crate) ancestors: [u32; MAX_DEPTH + 1],
    pub(crate) composite: Composite,
}

impl DefinedType {
    /// Returns the type's entry in `ancestors`. It is never zero, which marks unused entries.
    pub(crate) fn display_entry(&self) -> u32 {
        self.id.index() as u32 + 1
    }

    pub(crate) fn is_subtype_of(&self, other: &DefinedType) -> bool {
        self.ancestors[other.depth] == other.display_entry()
    }

    pub fn signature(&self) -> &Signature {
        let Composite::Function(signature) = &self.composite else { unreachable!("validated as a function type") };
        signature
    }

    /// The fields of a struct, or the one element of an array.
    pub(crate) fn fields(&self) -> &[Field] {
        match &self.composite {
            Composite::Function(_) => &[],
            Composite::Struct(fields) => fields,
            Composite::Array(element) => std::slice::from_ref(element),
        }
    }

    /// Returns the size of a struct's fields, rounded up to 8 bytes.
    pub(crate) fn field_bytes(&self) -> usize {
        self.fields().last().map_or(0, |last| (last.offset + last.storage.bytes()).next_multiple_of(8) as usize)
    }

    pub fn kind(&self) -> Abstract {
        match self.composite {
            Composite::Function(_) => Abstract::Func,
            Composite::Struct(_) => Abstract::Struct,
            Composite::Array(_) => Abstract::Array,
        }
    }
}

/// A pointer to a type in a store's `TypeRegistry`. Cells hold it, and generated code reads it as a raw address.
///
/// Invariant: the registry never removes a type, and lives as long as its context. Like a pointer to a cell, a
/// `TypePointer` must not be used after that context is dropped.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct TypePointer(NonNull<DefinedType>);

impl TypePointer {
    /// Only [`TypeRegistry`] allocates an `Arc<DefinedType>`, and it keeps a clone of each.
    pub(crate) fn new(ty: &Arc<DefinedType>) -> Self {
        Self(NonNull::from_ref(&**ty))
    }
}

impl std::ops::Deref for TypePointer {
    type Target = DefinedType;

    #[inline]
    fn deref(&self) -> &DefinedType {
        // SAFETY: the registry keeps the type alive while its context exists, and never mutates it.
        unsafe { self.0.as_ref() }
    }
}

// SAFETY: a `DefinedType` is not a cell and holds none.
unsafe impl propfan_vm::Trace for TypePointer {
    #[inline]
    fn trace(&self, _: &mut propfan_vm::Marker) {}
}

/// The canonical types of a runtime. None is ever removed, so code and cells may hold their addresses.
#[derive(Default)]
pub(crate) struct TypeRegistry {
    types: Table<TypeId, Arc<DefinedType>>,
    /// Maps each recursion group to the id of its first member.
    groups: FxHashMap<Vec<Declaration>, TypeId>,
    bytes: usize,
}

impl std::ops::Index<TypeId> for TypeRegistry {
    type Output = Arc<DefinedType>;

    fn index(&self, id: TypeId) -> &Arc<DefinedType> {
        &self.types[id]
    }
}

impl TypeRegistry {
    pub fn size_in_bytes(&self) -> usize {
        self.bytes
    }

    /// Appends a validated recursion group to a module's types.
    pub(crate) fn intern_group(&mut self, group: &wasmparser::RecGroup, module_types: &mut Vec<Arc<DefinedType>>) {
        let declare = |member: &dyn Fn(usize) -> HeapType| {
            let resolve = |index: u32| match module_types.get(index as usize) {
                Some(defined) => HeapType::Defined(defined.id),
                None => member(index as usize - module_types.len()),
            };
            group.types().map(|ty| convert_declaration(ty, &resolve)).collect::<Vec<_>>()
        };
        let next_id = self.types.len();
        let key = declare(&|member| HeapType::Member(member as u32));
        let first = self.intern(key, || declare(&|member| HeapType::Defined(TypeId::new(next_id + member))));
        module_types.extend_from_slice(&self.types.values()[first.index()..][..group.types().len()]);
    }

    /// Interns a final type without a supertype, in a recursion group of its own.
    pub(crate) fn intern_singleton_group(&mut self, composite: Composite) -> Arc<DefinedType> {
        let group = vec![Declaration { is_final: true, supertype: None, composite }];
        let id = self.intern(group.clone(), || group);
        self.types[id].clone()
    }

    fn intern(&mut self, key: Vec<Declaration>, resolved: impl FnOnce() -> Vec<Declaration>) -> TypeId {
        let next_id = TypeId::new(self.types.len());
        *self.groups.entry(key).or_insert_with(|| {
            for Declaration { is_final, supertype, composite } in resolved() {
                let (depth, ancestors) = match supertype {
                    Some(HeapType::Defined(parent)) => (self.types[parent].depth + 1, self.types[parent].ancestors),
                    _ => (0, [0; MAX_DEPTH + 1]),
                };
                let mut ty = DefinedType { id: TypeId::new(self.types.len()), is_final, depth, ancestors, composite };
                ty.ancestors[depth] = ty.display_entry();
                let parts = match &ty.composite {
                    Composite::Function(signature) => signature.parameters.len() + signature.results.len(),
                    _ => ty.fields().len(),
                };
                self.bytes += size_of::<DefinedType>() + 2 * parts * size_of::<Field>();
                self.types.push(Arc::new(ty));
            }
            next_id
        })
    }

    /// Returns the most precise abstract heap type that includes `heap`.
    pub(crate) fn abstract_type(&self, heap: HeapType) -> Abstract {
        match heap {
            HeapType::Abstract(kind) => kind,
            HeapType::Defined(id) => self[id].kind(),
            HeapType::Member(_) => unreachable!("the type is interned"),
        }
    }

    pub(crate) fn is_heap_subtype(&self, sub: HeapType, sup: HeapType) -> bool {
        use Abstract::*;
        let (sub_kind, super_kind) = (self.abstract_type(sub), self.abstract_type(sup));
        match (sub, sup) {
            _ if matches!(sub_kind, None | NoFunc | NoExtern | NoExn) => top_type(sub_kind) == top_type(super_kind),
            (HeapType::Defined(sub), HeapType::Defined(sup)) => self[sub].is_subtype_of(&self[sup]),
            (_, HeapType::Defined(_)) => false,
            _ => {
                sub_kind == super_kind
                    || super_kind == top_type(sub_kind)
                    || super_kind == Eq && matches!(sub_kind, I31 | Struct | Array)
            }
        }
    }

    pub(crate) fn is_subtype(&self, sub: ValType, sup: ValType) -> bool {
        match (sub, sup) {
            (ValType::Ref(sub), ValType::Ref(sup)) => {
                (sup.nullable || !sub.nullable) && self.is_heap_subtype(sub.heap, sup.heap)
            }
            _ => sub == sup,
        }
    }
}

/// Returns the top type of the hierarchy that `kind` belongs to.
pub(crate) fn top_type(kind: Abstract) -> Abstract {
    match kind {
        Abstract::Func | Abstract::NoFunc => Abstract::Func,
        Abstract::Extern | Abstract::NoExtern => Abstract::Extern,
        Abstract::Exn | Abstract::NoExn => Abstract::Exn,
        _ => Abstract::Any,
    }
}

/// Maps an index into a module's types to a heap type.
pub(crate) type Resolve<'a> = &'a dyn Fn(u32) -> HeapType;

fn resolve_index(index: wasmparser::UnpackedIndex, resolve: Resolve) -> HeapType {
    resolve(index.as_module_index().expect("the reader gives module indices"))
}

pub(crate) fn ref_type(ty: wasmparser::RefType, resolve: Resolve) -> RefType {
    let heap = match ty.heap_type() {
        wasmparser::HeapType::Abstract { ty, .. } => HeapType::Abstract(ty),
        wasmparser::HeapType::Concrete(index) | wasmparser::HeapType::Exact(index) => resolve_index(index, resolve),
    };
    RefType { nullable: ty.is_nullable(), heap }
}

pub(crate) fn val_type(ty: wasmparser::ValType, resolve: Resolve) -> ValType {
    match ty {
        wasmparser::ValType::I32 => ValType::I32,
        wasmparser::ValType::I64 => ValType::I64,
        wasmparser::ValType::F32 => ValType::F32,
        wasmparser::ValType::F64 => ValType::F64,
        wasmparser::ValType::V128 => ValType::V128,
        wasmparser::ValType::Ref(ty) => ValType::Ref(ref_type(ty, resolve)),
    }
}

fn convert_declaration(ty: &wasmparser::SubType, resolve: Resolve) -> Declaration {
    use wasmparser::{CompositeInnerType, StorageType};
    let list = |types: &[wasmparser::ValType]| types.iter().map(|&ty| val_type(ty, resolve)).collect();
    // Fields keep their order, so a subtype's layout extends that of its supertype.
    let mut end = 0u32;
    let mut field = |field: &wasmparser::FieldType| {
        let (ty, storage) = match field.element_type {
            StorageType::I8 => (ValType::I32, MemType::U8),
            StorageType::I16 => (ValType::I32, MemType::U16),
            StorageType::Val(ty) => (val_type(ty, resolve), val_type(ty, resolve).repr().into()),
        };
        let offset = end.next_multiple_of(storage.bytes().min(8));
        end = offset + storage.bytes();
        Field { ty, storage, mutable: field.mutable, offset }
    };
    let composite = match &ty.composite_type.inner {
        CompositeInnerType::Func(ty) => {
            Composite::Function(Signature { parameters: list(ty.params()), results: list(ty.results()) })
        }
        CompositeInnerType::Struct(ty) => Composite::Struct(ty.fields.iter().map(field).collect()),
        CompositeInnerType::Array(ty) => Composite::Array(field(&ty.0)),
        CompositeInnerType::Cont(_) => unreachable!("stack switching is not enabled"),
    };
    let supertype = ty.supertype_idxs.first().map(|index| resolve_index(index.unpack(), resolve));
    Declaration { is_final: ty.is_final, supertype, composite }
}

/// The size of a table in elements, or of a memory in pages.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Limits {
    pub minimum: u64,
    pub maximum: Option<u64>,
    pub is_64_bits: bool,
}

impl Limits {
    /// Whether these limits match the `required` limits of an import.
    pub(crate) fn satisfies(self, required: Limits) -> bool {
        let bounded = required.maximum.is_none_or(|allowed| self.maximum.is_some_and(|own| own <= allowed));
        bounded && self.minimum >= required.minimum && self.is_64_bits == required.is_64_bits
    }

    pub(crate) fn index_repr(self) -> Repr {
        if self.is_64_bits { Repr::I64 } else { Repr::I32 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct TableType {
    pub element: RefType,
    pub limits: Limits,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct GlobalType {
    pub ty: ValType,
    pub mutable: bool,
}

//! Objects with Rust data for their internal slots, and optionally their own internal methods.
//!
//! Each cell points to the class of its data, whose `TypeId` makes downcasts sound.

use std::any::TypeId;
use std::marker::PhantomData;
use std::ops::Deref;

use propfan_heap::IsCell;

use super::ObjectCell;
use crate::{
    Args, CellKind, CellPointer, Completion, Context, Descriptor, ElementsKind, Entry, Gc, Handle, Intrinsic, List,
    Managed, ManagedClass, Marker, Object, Property, PropertyKey, Shape, ShapeFlags, Trace, Value,
};

/// The internal slots of a kind of object.
pub trait NativeData: Managed {
    /// The class name in messages, as in "receiver is not a Map".
    const NAME: &'static str;
    const EXOTIC: Option<&'static dyn Exotic> = None;
    /// The result of `ArrayBuffer.isView` for such an object.
    const IS_VIEW: bool = false;
}

/// The internal methods of an exotic object. Those that take a key are used only for keys that it `intercepts`.
#[allow(unused_variables)]
pub trait Exotic: Sync {
    /// Whether these methods handle `key`. For a key that is not an index, the result may depend only on `key` and on
    /// the type of `object`.
    fn intercepts(&self, cx: &Context, object: Object, key: PropertyKey) -> bool;

    /// Whether it may have, or hide, any indexed or enumerable property beyond those stored.
    fn has_elements(&self, object: Object) -> bool {
        true
    }

    fn get_prototype_of(&self, cx: &Context, object: Object) -> Completion<Option<Object>> {
        Ok(object.prototype())
    }

    fn set_prototype_of(&self, cx: &Context, object: Object, prototype: Option<Object>) -> Completion<bool> {
        Ok(object.ordinary_set_prototype_of(cx, prototype))
    }

    fn is_extensible(&self, cx: &Context, object: Object) -> Completion<bool> {
        Ok(object.ordinary_is_extensible())
    }

    fn prevent_extensions(&self, cx: &Context, object: Object) -> Completion<bool> {
        object.ordinary_prevent_extensions(cx)
    }

    fn get_own_property(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<Option<Property>>;

    fn define_own_property(&self, cx: &Context, object: Object, key: PropertyKey, new: &Descriptor)
    -> Completion<bool>;

    fn has_property(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<bool> {
        Ok(self.get_own_property(cx, object, key)?.is_some() || object.ordinary_has_property(cx, key)?)
    }

    fn get(&self, cx: &Context, object: Object, key: PropertyKey, receiver: Value) -> Completion {
        match self.get_own_property(cx, object, key)? {
            Some(property) => property.read(cx, receiver),
            None => object.ordinary_get(cx, key, receiver),
        }
    }

    fn set(&self, cx: &Context, object: Object, key: PropertyKey, value: Value, receiver: Value) -> Completion<bool> {
        match self.get_own_property(cx, object, key)? {
            None => object.ordinary_set(cx, key, value, receiver),
            own => Object::set_with_own_descriptor(cx, own, key, value, receiver),
        }
    }

    fn delete(&self, cx: &Context, object: Object, key: PropertyKey) -> Completion<bool>;

    fn own_keys(&self, cx: &Context, object: Object) -> Completion<List<PropertyKey>>;

    /// `[[Call]]`, or `[[Construct]]` if there is a new target, for an object made callable.
    fn call(&self, cx: &Context, args: &Args) -> Completion {
        cx.throw_type_error("object is not a function")
    }

    fn is_constructor(&self, object: Object) -> bool {
        false
    }

    /// The target if this is a proxy, and a TypeError if that is revoked.
    fn proxy_target(&self, cx: &Context, object: Object) -> Completion<Option<Object>> {
        Ok(None)
    }
}

#[repr(C)]
pub(crate) struct NativeClass {
    _header: u64,
    /// It has the same offset as in a function's code, so a call loads either alike.
    entry: Entry,
    pub managed: ManagedClass,
    exotic: Option<&'static dyn Exotic>,
    name: &'static str,
    pub is_view: bool,
}

#[repr(C)]
pub(crate) struct NativeCell<T> {
    object: ObjectCell,
    pub class: &'static NativeClass,
    pub data: T,
}

// SAFETY: `NativeCell` is `repr(C)` and starts with an `ObjectCell`, which starts with a `Header`.
unsafe impl<T: 'static> IsCell for NativeCell<T> {}

/// An object whose internal slots are a `T`. Get one by [`Value::downcast`] or [`Args::this_as`].
#[repr(transparent)]
pub struct Native<T>(Gc<NativeCell<T>>);

struct ClassOf<T>(PhantomData<T>);

impl<T: NativeData> ClassOf<T> {
    const CLASS: &'static NativeClass = &NativeClass {
        _header: 0,
        entry: crate::execution::call::call_exotic,
        managed: ManagedClass::of::<T>(),
        exotic: T::EXOTIC,
        name: T::NAME,
        is_view: T::IS_VIEW,
    };
}

impl<T: NativeData> Native<T> {
    /// The offset of the data in the cell, for generated code.
    pub const DATA_OFFSET: usize = std::mem::offset_of!(NativeCell<T>, data);

    /// The initial shape of such an object. Each type of data has its own shapes, so a shape check proves the type.
    pub fn root_shape(cx: &Context, prototype: Option<Object>) -> Shape {
        Self::root_of_kind(cx, prototype, CellKind::Native)
    }

    /// As [`Self::root_shape`], but faster if `prototype` is that of `class`, whose instances all hold a `T`.
    #[inline(always)]
    pub(crate) fn root_shape_in(cx: &Context, class: Intrinsic, prototype: Object) -> Shape {
        let default_shape = cx.realm().instance_shape(cx, class, |prototype| Self::root_shape(cx, Some(prototype)));
        if default_shape.prototype() == Some(prototype) { default_shape } else { Self::root_shape(cx, Some(prototype)) }
    }

    /// As [`Self::new`], but faster if `prototype` is that of `class`, whose instances all hold a `T`.
    #[inline]
    pub fn new_in(cx: &Context, class: Intrinsic, prototype: Object, data: T) -> Self {
        Self::with_shape(cx, Self::root_shape_in(cx, class, prototype), ElementsKind::NONE, data)
    }

    fn root_of_kind(cx: &Context, prototype: Option<Object>, kind: CellKind) -> Shape {
        let flags = if T::EXOTIC.is_some() { ShapeFlags::EXOTIC } else { ShapeFlags::NONE };
        Shape::native_root(cx, prototype, kind, flags, &ClassOf::<T>::CLASS.managed)
    }

    /// Values that `data` holds in a `Vec` must stay reachable in some other way until this returns.
    pub fn new(cx: &Context, prototype: impl Into<Option<Object>>, data: T) -> Self {
        Self::with_shape(cx, Self::root_shape(cx, prototype.into()), ElementsKind::NONE, data)
    }

    /// Creates a callable object without a prototype, for a proxy of a function.
    pub fn new_callable(cx: &Context, data: T) -> Self {
        Self::with_shape(cx, Self::root_of_kind(cx, None, CellKind::CallableNative), ElementsKind::NONE, data)
    }

    /// Creates an object of `shape`, which is a [`Self::root_shape`]. `elements` is `NONE` except for a typed array.
    #[inline(always)]
    pub(crate) fn with_shape(cx: &Context, shape: Shape, elements: ElementsKind, data: T) -> Self {
        debug_assert!(shape.native_type() == Some(TypeId::of::<T>()) && shape.property_count() == 0);
        let object = || ObjectCell::new(shape.kind(), shape, elements.0);
        Native(cx.allocator().allocate_managed(data, |data| NativeCell {
            object: object(),
            class: ClassOf::<T>::CLASS,
            data,
        }))
    }

    /// Creates an object with one property, `value`. `shape` adds that property to a [`Self::root_shape`].
    #[inline(always)]
    pub fn with_field(cx: &Context, shape: Shape, value: Value, data: T) -> Self {
        debug_assert!(shape.native_type() == Some(TypeId::of::<T>()) && shape.property_count() == 1);
        shape.record_value(cx, value);
        let object = ObjectCell::with_fields(cx, shape.kind(), shape, ElementsKind::NONE, [value]);
        Native(cx.allocator().allocate_managed(data, |data| NativeCell { object, class: ClassOf::<T>::CLASS, data }))
    }

    #[inline(always)]
    pub fn object(self) -> Object {
        // SAFETY: `Object` accepts cells of kind `Native` and `CallableNative`.
        unsafe { Object::from_cell_unchecked(self.cell()) }
    }

    #[inline(always)]
    pub fn data(&self) -> &T {
        &self.0.data
    }

    /// As [`Self::data`], but borrowed for as long as `cx` is, instead of for as long as this handle is.
    #[inline(always)]
    pub fn data_in(self, cx: &Context) -> &T {
        &self.0.borrow_in(&cx.heap).data
    }
}

#[inline(always)]
fn class_of(cell: CellPointer) -> Option<&'static NativeClass> {
    // SAFETY: a cell of either kind is a `NativeCell`, whose `class` has the same offset for every `T`.
    matches!(CellKind::of(cell), CellKind::Native | CellKind::CallableNative)
        .then(|| unsafe { cell.cast::<NativeCell<()>>() }.class)
}

impl Object {
    #[inline(always)]
    pub fn exotic(self) -> Option<&'static dyn Exotic> {
        class_of(self.cell())?.exotic
    }

    pub fn is_view(self) -> bool {
        class_of(self.cell()).is_some_and(|class| class.is_view)
    }

    /// The [`NativeData::NAME`] of its internal slots, if it has any.
    pub fn native_name(self) -> Option<&'static str> {
        Some(class_of(self.cell())?.name)
    }

    #[inline(always)]
    pub fn is<T: NativeData>(self) -> bool {
        Native::<T>::accepts(self.cell())
    }
}

impl Value {
    /// The internal slots of this object, if they are a `T`.
    #[inline(always)]
    pub(crate) fn native_data<T: NativeData>(&self) -> Option<&T> {
        // SAFETY: `self` points to the cell, and so keeps it alive while it is borrowed.
        self.downcast::<Native<T>>().map(|native| unsafe { &(*native.0.as_ptr()).data })
    }
}

impl<T: NativeData> Handle for Native<T> {
    #[inline(always)]
    fn cell(self) -> CellPointer {
        self.0.erase()
    }

    #[inline(always)]
    fn accepts(cell: CellPointer) -> bool {
        class_of(cell).is_some_and(|class| class.managed.type_id == TypeId::of::<T>())
    }

    #[inline(always)]
    unsafe fn from_cell_unchecked(cell: CellPointer) -> Self {
        // SAFETY: the caller guarantees that `accepts(cell)` holds, so `cell` is a `NativeCell<T>`.
        Native(unsafe { cell.cast() })
    }
}

impl<T: NativeData> Deref for Native<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.data()
    }
}

// SAFETY: `trace` marks `self.0`, the only cell that the handle refers to.
unsafe impl<T: 'static> Trace for Native<T> {
    fn trace(&self, marker: &mut Marker) {
        marker.mark(self.0);
    }
}

impl<T> Clone for Native<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Native<T> {}

impl<T> PartialEq for Native<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Native<T> {}

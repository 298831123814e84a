//! The shapes of objects without properties. A prototype lists the roots of the objects that inherit from it.

use std::cell::{Cell, RefCell};

use propfan_heap::SizeClass;

use super::{Shape, ShapeCell, ShapeFlags, ShapeTables};
use crate::{CellKind, Context, Handle, ManagedClass, Object};

impl Shape {
    const SLACK_TRACKING_CAPACITY: u8 = 32;
    const SLACK_TRACKING_OBJECTS: u8 = 8;

    #[inline]
    fn find_or_add_root(
        cx: &Context,
        prototype: Option<Object>,
        is_match: impl Fn(Shape) -> bool,
        make: impl FnOnce() -> ShapeCell,
    ) -> Shape {
        let holder = prototype.map_or_else(
            || *cx.caches.null_prototype_roots.get_or_init(|| Shape::new_root_holder(cx)),
            |prototype| prototype.make_watched(cx),
        );
        let found = holder
            .0
            .tables
            .borrow()
            .as_ref()
            .and_then(|tables| tables.roots.iter().copied().find(|&root| is_match(root)));
        found.unwrap_or_else(|| holder.add_root(cx, make))
    }

    #[cold]
    #[inline(never)]
    fn add_root(self, cx: &Context, make: impl FnOnce() -> ShapeCell) -> Shape {
        let root = Shape::allocate(cx, make());
        self.tables().roots.push(root);
        self.write_barrier();
        root
    }

    pub(crate) fn new_root_holder(cx: &Context) -> Shape {
        Shape::allocate(cx, Shape::new_cell(None, CellKind::Object, 0, ShapeFlags::NONE))
    }

    /// The shape of an object with no properties.
    #[inline]
    pub(crate) fn root(cx: &Context, prototype: Option<Object>, kind: CellKind, inline_capacity: u8) -> Shape {
        let elements = matches!(kind, CellKind::Array | CellKind::Arguments);
        let flags = if elements { ShapeFlags::HAS_ELEMENTS } else { ShapeFlags::NONE };
        Shape::root_with_flags(cx, prototype, kind, inline_capacity, flags)
    }

    #[inline]
    pub(crate) fn root_with_flags(
        cx: &Context,
        prototype: Option<Object>,
        kind: CellKind,
        capacity: u8,
        flags: ShapeFlags,
    ) -> Shape {
        let is_match = |root: Shape| {
            (root.kind(), root.inline_capacity(), root.flags(), root.0.is_instance_root)
                == (kind, capacity, flags, false)
        };
        Shape::find_or_add_root(cx, prototype, is_match, || Shape::new_cell(prototype, kind, capacity, flags))
    }

    #[inline]
    pub(in crate::object) fn native_root(
        cx: &Context,
        prototype: Option<Object>,
        kind: CellKind,
        flags: ShapeFlags,
        class: &'static ManagedClass,
    ) -> Shape {
        let is_match = |root: Shape| root.kind() == kind && root.native_type() == Some(class.type_id);
        let make = || ShapeCell {
            tables: RefCell::new(Some(Box::new(ShapeTables { native_class: Some(class), ..ShapeTables::default() }))),
            ..Shape::new_cell(prototype, kind, 0, flags)
        };
        Shape::find_or_add_root(cx, prototype, is_match, make)
    }

    #[inline]
    fn native_class(self) -> Option<&'static ManagedClass> {
        self.root_shape().0.tables.borrow().as_ref()?.native_class
    }

    /// The type of the data in a [`Native`](crate::Native) of this shape, unless the object is watched.
    #[inline]
    pub fn native_type(self) -> Option<std::any::TypeId> {
        Some(self.native_class()?.type_id)
    }

    /// The root with the same layout and flags as this shape's root, for `prototype`.
    pub(in crate::object) fn root_with_prototype(self, cx: &Context, prototype: Option<Object>) -> Shape {
        let root = self.root_shape();
        match root.native_class() {
            _ if prototype == root.prototype() => root,
            Some(class) => Shape::native_root(cx, prototype, root.kind(), root.flags(), class),
            None => Shape::root_with_flags(cx, prototype, root.kind(), root.inline_capacity(), root.flags()),
        }
    }

    /// The root for the objects that `new` creates. It starts with slack tracking: the first few get a large inline
    /// capacity, and show how much the rest need.
    pub(crate) fn instance_root(cx: &Context, prototype: Object) -> Shape {
        let make = || ShapeCell {
            slack_tracking_count: Cell::new(Self::SLACK_TRACKING_OBJECTS),
            is_instance_root: true,
            ..Shape::new_cell(Some(prototype), CellKind::Object, Self::SLACK_TRACKING_CAPACITY, ShapeFlags::NONE)
        };
        Shape::find_or_add_root(cx, Some(prototype), |root| root.0.is_instance_root, make)
    }

    /// Allocates the `this` of a construction, with this root as its shape.
    #[inline(always)]
    pub fn new_instance(self, cx: &Context) -> Object {
        match self.0.slack_tracking_count.get() {
            0 => {}
            1 => self.complete_slack_tracking(),
            left => self.0.slack_tracking_count.set(left - 1),
        }
        Object::with_shape(cx, self, &[])
    }

    /// Reduces the inline capacity of this root and its descendants to what they use. Existing objects keep their
    /// unused slots.
    #[cold]
    pub fn complete_slack_tracking(self) {
        if self.0.slack_tracking_count.replace(0) == 0 {
            return;
        }
        let (mut tree, mut next) = (vec![self], 0);
        while let Some(&shape) = tree.get(next) {
            tree.extend(shape.0.first_transition.get());
            tree.extend(shape.0.tables.borrow().iter().flat_map(|tables| tables.transitions.values()));
            next += 1;
        }
        let used = tree.iter().map(|shape| shape.0.property_count - shape.0.overflow_count).max().unwrap_or(0);
        let capacity =
            Shape::rounded_capacity(if used == 0 { 2 } else { used.into() }).min(Self::SLACK_TRACKING_CAPACITY);
        tree.iter().for_each(|shape| shape.0.inline_capacity.set(capacity));
    }

    /// The inline capacity that fills the cell which `count` properties need.
    pub(crate) fn rounded_capacity(count: usize) -> u8 {
        let fixed = Object::fixed_words(CellKind::Object);
        let class = SizeClass::of((fixed + count.min(Self::MAX_INLINE_CAPACITY)) * 8);
        class.map_or(0, |class| class.cell_size() / 8 - fixed).min(Self::MAX_INLINE_CAPACITY) as u8
    }
}

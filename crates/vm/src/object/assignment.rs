//! A fast path for `Object.assign({}, source)`. The source's shape caches the shape that the target ends up with.

use crate::cache::{AccessCase, AccessKind};
use crate::{CellKind, Context, Object, PropertyCell, Shape, ShapeFlags, symbols};

impl Shape {
    #[inline]
    fn has_only_default_data_fields(self) -> bool {
        self.kind() == CellKind::Object && self.flags() == ShapeFlags::NONE
    }

    /// The shape of an object of shape `empty` after this shape's properties are assigned to it, if each assignment
    /// only adds a field.
    #[inline]
    fn get_assignment_result(self, cx: &Context, empty: Shape) -> Option<Shape> {
        let cache = self.cache(cx);
        let is_current = cache.assigned_validity_cell.get().is_some_and(PropertyCell::is_valid);
        cache.assigned.get().filter(|shape| is_current && shape.root_shape() == empty).or_else(|| {
            // Adding or redefining any property of a prototype invalidates this cell.
            let validity_cell = empty.inherited_cell(cx, symbols::any_enumerable)?;
            let assigned = self.fields().into_iter().try_fold(empty, |shape, field| {
                let case = AccessCase::for_shape_write(cx, shape, field.key()?, false);
                if case.kind == AccessKind::Transition { case.field } else { None }
            })?;
            cache.assigned.set(cache, Some(assigned));
            cache.assigned_validity_cell.set(cache, Some(validity_cell));
            Some(assigned)
        })
    }
}

impl Object {
    /// Assigns all properties of `source`, if this object is empty and no script could observe the assignments. Returns
    /// whether it did.
    #[inline]
    pub fn assign_to_empty(self, cx: &Context, source: Object) -> bool {
        let (empty, from) = (self.shape(), source.shape());
        let applies =
            empty.parent().is_none() && empty.has_only_default_data_fields() && from.has_only_default_data_fields();
        let Some(assigned) = applies.then(|| from.get_assignment_result(cx, empty)).flatten() else { return false };
        if assigned.overflow_count() > 0 {
            self.grow_overflow(cx, assigned.overflow_count());
        }
        for (to, from) in assigned.fields_backwards().zip(from.fields_backwards()) {
            // SAFETY: `from` is a field of the shape of `source`.
            let value = unsafe { source.read_slot(from.slot()) };
            to.record_value(cx, value);
            // SAFETY: `to` is a new field of `assigned`, which admits `value`. The object has that shape's inline
            // capacity and overflow slots, and takes the shape before anything can collect.
            unsafe { self.write_slot(to.slot(), value) };
        }
        self.0.header.word.set(assigned.id().0);
        crate::Handle::write_barrier(self);
        true
    }
}

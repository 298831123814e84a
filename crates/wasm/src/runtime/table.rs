//! Tables of references.

use std::cell::{Cell, RefCell};

use propfan_vm::{Boxed, Completion, Context, ExternalMemoryReservation, Field, Object, Trace, Value};

use super::{boxed_handle, checked_range};
use crate::trap::Trap;
use crate::types::{Limits, TableType};

/// The limit of the JavaScript API.
const MAX_ELEMENTS: u64 = 10_000_000;

#[derive(Trace)]
pub struct TableData {
    /// `first_element` and `length` duplicate the pointer and length of `elements`, for generated code.
    #[unsafe_untraced("points into `elements`")]
    pub(crate) first_element: Cell<*const Value>,
    pub(crate) length: Cell<usize>,
    elements: RefCell<Vec<Value>>,
    reservation: Cell<Option<ExternalMemoryReservation>>,
    declared_type: TableType,
    pub(crate) object: Field<Option<Object>>,
}

boxed_handle!(
    /// A table. Invariant: every element has the declared element type.
    Table(TableData)
);

impl Table {
    pub(crate) fn new(cx: &Context, ty: TableType, initial: Value) -> Completion<Self> {
        let (first_element, length, elements) = (Cell::new(std::ptr::null()), Cell::new(0), RefCell::default());
        let data = TableData {
            first_element,
            length,
            elements,
            reservation: Cell::new(None),
            declared_type: ty,
            object: Field::new(None),
        };
        let table = Self(Boxed::new(cx, data));
        match table.grow(cx, ty.limits.minimum, initial)? {
            Some(_) => Ok(table),
            None => cx.throw_range_error(format!("a table holds at most {MAX_ELEMENTS} elements")),
        }
    }

    /// Returns the declared type, with the current size as its minimum.
    pub(crate) fn ty(self) -> TableType {
        TableType {
            limits: Limits { minimum: self.length.get() as u64, ..self.declared_type.limits },
            ..self.declared_type
        }
    }

    pub(crate) fn get(self, index: u64) -> Option<Value> {
        self.elements.borrow().get(usize::try_from(index).ok()?).copied()
    }

    /// Appends `count` copies of `value`. Returns the previous size, or `None` if the table cannot grow that far.
    pub(crate) fn grow(self, cx: &Context, count: u64, value: Value) -> Completion<Option<u64>> {
        let (old, limit) =
            (self.length.get() as u64, self.declared_type.limits.maximum.unwrap_or(u64::MAX).min(MAX_ELEMENTS));
        let Some(new) = old.checked_add(count).filter(|&new| new <= limit).map(|new| new as usize) else {
            return Ok(None);
        };
        let capacity = self.elements.borrow().capacity();
        if new > capacity {
            let capacity = new.max(capacity + capacity / 2);
            self.reservation.set(Some(cx.allocator().reserve_external(capacity * size_of::<Value>())?));
            self.elements.borrow_mut().reserve_exact(capacity - old as usize);
        }
        self.update_elements(|elements| elements.resize(new, value));
        self.first_element.set(self.elements.borrow().as_ptr());
        self.length.set(new);
        Ok(Some(old))
    }

    /// Mutates the elements and applies the write barrier.
    fn update_elements(self, change: impl FnOnce(&mut Vec<Value>)) {
        self.0.update(|table| &table.elements, change);
    }

    fn checked_range(self, start: u64, count: u64) -> Result<std::ops::Range<usize>, Trap> {
        checked_range(start, count, self.length.get(), Trap::TableOutOfBounds)
    }

    pub(crate) fn fill(self, start: u64, value: Value, count: u64) -> Result<(), Trap> {
        self.checked_range(start, count).map(|range| self.update_elements(|elements| elements[range].fill(value)))
    }

    pub(super) fn write(self, start: u64, values: &[Value]) -> Result<(), Trap> {
        self.checked_range(start, values.len() as u64)
            .map(|range| self.update_elements(|elements| elements[range].copy_from_slice(values)))
    }

    pub(super) fn copy(self, to: u64, source: Table, from: u64, count: u64) -> Result<(), Trap> {
        let (from, start) = (source.checked_range(from, count)?, self.checked_range(to, count)?.start);
        if source != self {
            return self.write(to, &source.elements.borrow()[from]);
        }
        self.update_elements(|elements| elements.copy_within(from, start));
        Ok(())
    }
}

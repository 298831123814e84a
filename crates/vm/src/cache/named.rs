//! Inline caches for constant names, private names included.

use propfan_bytecode::StoreMode;

use super::{AccessCase, AccessKind, PropertySite, set_cached};
use crate::{Attributes, Completion, Context, Object, Property, PropertyKey, ShapeId, Value};

impl PropertySite {
    /// The key of a site whose instruction names it.
    #[inline(always)]
    pub fn name(&self) -> PropertyKey {
        self.key.get().expect("a named site has its key")
    }

    /// Reads by the first case, if that matches `receiver` and needs no call.
    #[inline(always)]
    pub fn try_get_fast(&self, receiver: Value) -> Option<Value> {
        let case = self.first.get();
        if receiver.as_cell()?.word.get() == case.shape.0 { case.try_read_fast(receiver) } else { None }
    }

    /// Writes by the first case, if that matches `receiver`, admits `value` and needs no call.
    #[inline(always)]
    pub fn try_set_fast(&self, cx: &Context, receiver: Value, value: Value) -> Option<()> {
        let case = self.first.get();
        if receiver.as_cell()?.word.get() == case.shape.0 { case.try_write_fast(cx, receiver, value) } else { None }
    }

    #[inline(always)]
    pub(super) fn get_read_case(&self, cx: &Context, holder: Value, key: PropertyKey) -> AccessCase {
        if self.is_megamorphic() && ShapeId::of(holder) != self.first.get().shape {
            return cx.stub_cache.get_read_case(cx, holder, key);
        }
        self.find_case(ShapeId::of(holder))
            .filter(|case| !case.is_stale())
            .unwrap_or_else(|| self.handle_read_miss(cx, holder, key))
    }

    #[cold]
    fn handle_read_miss(&self, cx: &Context, holder: Value, key: PropertyKey) -> AccessCase {
        let case = AccessCase::for_read(cx, holder, key);
        self.add_case(case);
        case
    }

    /// The slow path of `receiver.name`, which also updates the cache.
    #[inline(never)]
    pub fn get_named(&self, cx: &Context, receiver: Value) -> Completion {
        self.get_from(cx, receiver, self.name(), receiver)
    }

    /// Looks in `holder`, and calls any getter on `receiver`.
    #[inline(always)]
    pub(crate) fn get_from(&self, cx: &Context, holder: Value, key: PropertyKey, receiver: Value) -> Completion {
        self.get_read_case(cx, holder, key).read(cx, holder, key, receiver)
    }

    /// The slow path of `receiver.name = value`, which also updates the cache.
    #[inline(never)]
    pub fn set_named(
        &self,
        cx: &Context,
        receiver: Value,
        key: PropertyKey,
        value: Value,
        mode: StoreMode,
    ) -> Completion<()> {
        // Materializing a function's lazy properties changes its shape, so it must precede the lookup.
        if let Some(function) = receiver.as_callable() {
            function.materialize(cx);
        }
        let case = match self.find_case(ShapeId::of(receiver)) {
            Some(case) if !case.rejects_value(value) => case,
            None if self.is_megamorphic() => return set_cached(cx, receiver, key, value, mode),
            _ => {
                let case = AccessCase::for_write(cx, receiver, key, value, mode == StoreMode::Define);
                self.add_case(case);
                case
            }
        };
        case.write(cx, receiver, key, value, mode)
    }

    pub(crate) fn get_private(&self, cx: &Context, receiver: Value, key: Value) -> Completion {
        let key = key.to_property_key(cx)?;
        let case = if self.record_key(receiver, key) {
            self.get_read_case(cx, receiver, key)
        } else {
            cx.stub_cache.get_read_case(cx, receiver, key)
        };
        if case.kind == AccessKind::Field {
            return case.read(cx, receiver, key, receiver);
        }
        match receiver.as_object().and_then(|object| object.named_property(cx, key)) {
            Some(property) => Ok(property.value),
            None => cx.throw_type_error(format_args!(
                "Cannot read private member {key} from an object whose class did not declare it"
            )),
        }
    }

    pub(crate) fn set_private(
        &self,
        cx: &Context,
        receiver: Value,
        key: Value,
        value: Value,
        define: bool,
    ) -> Completion<()> {
        let key = key.to_property_key(cx)?;
        let cached = self.record_key(receiver, key);
        let case = if cached { self.find_case(ShapeId::of(receiver)) } else { None };
        if case.is_some_and(|case| case.try_write_fast(cx, receiver, value).is_some()) {
            return Ok(());
        }
        let present = |object: &Object| object.named_property(cx, key).is_some();
        let Some(object) = receiver.as_object().filter(|object| present(object) != define) else {
            return cx.throw_type_error(if define {
                format!("Cannot initialize {key} twice on the same object")
            } else {
                format!("Cannot write private member {key} to an object whose class did not declare it")
            });
        };
        if cached {
            object.materialize(cx);
            self.add_case(AccessCase::for_write(cx, receiver, key, value, true));
        }
        object.store_named(cx, key, Property::data(value, Attributes::ALL));
        Ok(())
    }
}

//! `Array` and its prototype: <https://tc39.es/ecma262/#sec-array-objects>. Most methods have a fast path for dense
//! elements, and a slow path that follows the specification.

pub(crate) mod copy;
pub(crate) mod create;
pub(crate) mod iterator;
pub(crate) mod join;
mod mutate;
mod order;
pub(crate) mod search;

pub(crate) use self::join::JoinStack;
use propfan_vm::number::MAX_SAFE_INTEGER;
use propfan_vm::{
    Args, Array, Attributes, Builtin, BuiltinId, Class, Completion, Context, IterationKind, Member, Object,
    PropertyKey, Realm, Value, names, self_hosted,
};

pub(crate) static ARRAY: Class = Class {
    constructor: Some(
        Builtin::with_own_entry("Array", 1, create::construct).into_constructor().with_id(BuiltinId::ArrayConstructor),
    ),
    statics: &[
        Member::method_with_id(BuiltinId::ArrayIsArray, "isArray", 1, |cx, args| {
            args.get(0).as_object().map_or(Ok(false), |object| object.is_array(cx)).map(Value::from)
        }),
        Member::script("from", self_hosted!("callbacks.js", from)),
        Member::script("fromAsync", self_hosted!("callbacks.js", fromAsync)),
        Member::method("of", 0, create::of),
        Member::SPECIES,
    ],
    members: &[
        Member::method_with_id(BuiltinId::ArrayAt, "at", 1, search::at),
        Member::method_with_own_entry("concat", 1, copy::concat),
        Member::method("copyWithin", 2, mutate::copy_within),
        Member::method_with_own_entry("fill", 1, mutate::fill),
        Member::script("find", self_hosted!("callbacks.js", find, IS_TYPED = false)),
        Member::script("findIndex", self_hosted!("callbacks.js", findIndex, IS_TYPED = false)),
        Member::script("findLast", self_hosted!("callbacks.js", findLast, IS_TYPED = false)),
        Member::script("findLastIndex", self_hosted!("callbacks.js", findLastIndex, IS_TYPED = false)),
        Member::method("lastIndexOf", 1, |cx, args| search::last_index_of(cx, args, ArrayLike::from_this(cx, args)?)),
        Member::method_with_id(BuiltinId::ArrayPop, "pop", 0, mutate::pop),
        Member::method_with_id(BuiltinId::ArrayPush, "push", 1, mutate::push),
        Member::method("reverse", 0, order::reverse),
        Member::method_with_own_entry("shift", 0, mutate::shift),
        Member::method_with_own_entry("unshift", 1, mutate::unshift),
        Member::method_with_own_entry("slice", 2, copy::slice),
        Member::method("sort", 1, order::sort),
        Member::method_with_own_entry("splice", 2, mutate::splice),
        Member::method_with_id(BuiltinId::ArrayIncludes, "includes", 1, |cx, args| {
            search::includes(cx, args, ArrayLike::from_this(cx, args)?)
        }),
        Member::method_with_id(BuiltinId::ArrayIndexOf, "indexOf", 1, |cx, args| {
            search::index_of(cx, args, ArrayLike::from_this(cx, args)?)
        }),
        Member::method_with_own_entry("join", 1, |cx, args| join::join(cx, args, ArrayLike::from_this(cx, args)?)),
        Member::method_with_id(BuiltinId::ArrayIterate(IterationKind::Keys), "keys", 0, |cx, args| {
            Ok(iterator::create_array_iterator(cx, args.this.to_object(cx)?, IterationKind::Keys))
        }),
        Member::method_with_id(BuiltinId::ArrayIterate(IterationKind::Entries), "entries", 0, |cx, args| {
            Ok(iterator::create_array_iterator(cx, args.this.to_object(cx)?, IterationKind::Entries))
        }),
        Member::method_with_id(BuiltinId::ArrayIterate(IterationKind::Values), "values", 0, |cx, args| {
            Ok(iterator::create_array_iterator(cx, args.this.to_object(cx)?, IterationKind::Values))
        }),
        Member::script("forEach", self_hosted!("callbacks.js", forEach, IS_TYPED = false)),
        Member::script("filter", self_hosted!("callbacks.js", filter)),
        Member::method("flat", 0, copy::flat),
        Member::script("flatMap", self_hosted!("callbacks.js", flatMap)),
        Member::script("map", self_hosted!("callbacks.js", map)),
        Member::script("every", self_hosted!("callbacks.js", every, IS_TYPED = false)),
        Member::script("some", self_hosted!("callbacks.js", some, IS_TYPED = false)),
        Member::script("reduce", self_hosted!("callbacks.js", reduce, IS_TYPED = false)),
        Member::script("reduceRight", self_hosted!("callbacks.js", reduceRight, IS_TYPED = false)),
        Member::method("toReversed", 0, order::to_reversed),
        Member::method("toSorted", 1, order::to_sorted),
        Member::method("toSpliced", 2, copy::to_spliced),
        Member::method("with", 2, copy::with),
        Member::method("toLocaleString", 0, |cx, args| join::to_locale_string(cx, ArrayLike::from_this(cx, args)?)),
        Member::method("toString", 0, join::to_string),
        Member::Alias { name: "[Symbol.iterator]", of: "values" },
        Member::Data { name: "[Symbol.unscopables]", make: create_unscopables, attributes: Attributes::CONFIGURABLE },
    ],
    make_prototype: Some(|cx, _, parent| Array::with_prototype(cx, parent).object()),
    ..Class::EMPTY
};

fn create_unscopables(cx: &Context, _: Realm) -> Value {
    const NAMES: &str = "at copyWithin entries fill find findIndex findLast findLastIndex flat flatMap includes keys \
        toReversed toSorted toSpliced values";
    let object = Object::with_prototype(cx, None);
    object.make_dictionary(cx, 16);
    NAMES
        .split(' ')
        .for_each(|name| object.initialize_property(cx, PropertyKey::new(cx, name), Value::TRUE, Attributes::ALL));
    object.into()
}

/// An array-like object, and a snapshot of its length. A script may change the actual length afterwards.
#[derive(Clone, Copy)]
pub(crate) struct ArrayLike {
    pub object: Object,
    pub length: u64,
}

impl ArrayLike {
    #[inline]
    pub fn new(cx: &Context, object: Object) -> Completion<ArrayLike> {
        Ok(ArrayLike { object, length: object.length(cx)? })
    }

    #[inline(always)]
    fn from_this(cx: &Context, args: &Args) -> Completion<ArrayLike> {
        match args.this.as_array() {
            Some(array) => Ok(ArrayLike { object: array.object(), length: array.len() as u64 }),
            None => ArrayLike::from_this_slow(cx, args),
        }
    }

    fn from_this_slow(cx: &Context, args: &Args) -> Completion<ArrayLike> {
        if args.this.is_nullish() {
            let name = args.callee.function_name();
            return cx.throw_type_error(format_args!("Array.prototype.{name} called on null or undefined"));
        }
        ArrayLike::new(cx, args.this.to_object(cx)?)
    }

    /// Returns the dense array if its length is still `self.length` and reading its elements cannot run a script.
    #[inline(always)]
    pub fn as_readable_array(self, cx: &Context) -> Option<Array> {
        let array = self.object.downcast::<Array>()?;
        let is_dense = array.elements_kind().is_readable() && array.len() as u64 == self.length;
        (is_dense && (array.is_packed() || array.shape().no_inherited_elements(cx).is_some())).then_some(array)
    }

    /// Returns the array if its length is still `self.length` and its elements can be written directly.
    #[inline(always)]
    fn as_fast_array(self, cx: &Context) -> Option<Array> {
        self.object.as_array().filter(|array| array.len() as u64 == self.length && array.has_fast_elements(cx))
    }

    #[inline]
    pub fn get(self, cx: &Context, index: u64) -> Completion {
        cx.poll()?;
        self.object.get_at(cx, index)
    }

    /// Returns the element at `index`, or `None` if neither the object nor a prototype has that property.
    #[inline]
    fn get_if_present(self, cx: &Context, index: u64) -> Completion<Option<Value>> {
        cx.poll()?;
        if let Some(value) = self.object.downcast::<Array>().and_then(|array| array.data_element(index)) {
            return Ok(Some(value));
        }
        let key = PropertyKey::from_u64(cx, index);
        self.object.has_property(cx, key)?.then(|| self.object.get(cx, key)).transpose()
    }

    /// Sets the element at `index` to `value`, or deletes the element if `value` is `None`.
    fn set_or_delete(self, cx: &Context, index: u64, value: Option<Value>) -> Completion<()> {
        cx.poll()?;
        let key = PropertyKey::from_u64(cx, index);
        value.map_or_else(|| self.object.delete(cx, key), |value| self.object.set(cx, key, value))
    }

    /// Copies `count` elements or holes from index `from` to index `to`. The caller sets `backwards` so that each
    /// element is read before it is overwritten.
    fn move_range(self, cx: &Context, from: u64, to: u64, count: u64, backwards: bool) -> Completion<()> {
        (0..count)
            .map(|step| if backwards { count - 1 - step } else { step })
            .try_for_each(|offset| self.set_or_delete(cx, to + offset, self.get_if_present(cx, from + offset)?))
    }
}

fn set_length(cx: &Context, object: Object, length: u64) -> Completion<()> {
    match object.as_array().filter(|array| array.elements_kind().is_writable()) {
        Some(array) if array.len() as u64 == length => Ok(()),
        _ => object.set(cx, names::length, length.into()),
    }
}

#[inline]
fn check_length(cx: &Context, length: u64) -> Completion<u64> {
    if length > MAX_SAFE_INTEGER { cx.throw_type_error("Invalid array length") } else { Ok(length) }
}

/// CreateDataPropertyOrThrow for an element, with a fast path for appending to an array.
#[inline]
fn define_element(cx: &Context, object: Object, index: u64, value: Value) -> Completion<()> {
    match object.as_array().filter(|array| array.len() as u64 == index && array.has_fast_elements(cx)) {
        Some(array) => array.push(cx, value),
        None => object.create_data_property(cx, PropertyKey::from_u64(cx, index), value),
    }
}

/// Returns the start index and the delete count that the arguments of `splice` specify.
fn get_splice_range(cx: &Context, args: &Args, length: u64) -> Completion<(u64, u64)> {
    let start = args.get(0).to_relative_index(cx, length, 0)?;
    let count = match args.len() {
        0 => 0,
        1 => length,
        _ => args.get(1).to_length(cx)?,
    };
    Ok((start, count.min(length - start)))
}

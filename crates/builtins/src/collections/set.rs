//! `Set`: <https://tc39.es/ecma262/#sec-set-objects>.

use propfan_vm::language::IteratorRecord;
use propfan_vm::{
    Args, Builtin, BuiltinId, Class, Completion, Context, Intrinsic, IterationKind, Member, Native, Object, Value,
    names,
};

use super::iteration::{SET_FOR_EACH, as_copyable_table, as_unmodified_table, new_iterator};
use super::map::{clear, delete, has, size};
use crate::collect::try_collect_fast;
use propfan_vm::table::{Key, Method, Set, TableMut, Width};

pub(crate) static SET: Class = Class {
    constructor: Some(Builtin::constructor("Set", 0, construct)),
    statics: &[Member::SPECIES],
    members: &[
        Member::method_with_id(BuiltinId::Table(Width::Set, Method::Has), "has", 1, has::<1>),
        Member::method_with_id(BuiltinId::Table(Width::Set, Method::Insert), "add", 1, |cx, args| {
            add(cx, args.this_as(cx)?, args.get(0)).map(|()| args.this)
        }),
        Member::method_with_id(BuiltinId::Table(Width::Set, Method::Delete), "delete", 1, delete::<1>),
        Member::method("clear", 0, clear::<1>),
        Member::method_with_id(
            BuiltinId::Table(Width::Set, Method::Iterate(IterationKind::Entries)),
            "entries",
            0,
            |cx, args| new_iterator::<1>(cx, args, IterationKind::Entries),
        ),
        Member::script("forEach", SET_FOR_EACH),
        Member::getter_with_id(BuiltinId::Table(Width::Set, Method::Size), "get size", size::<1>),
        Member::method_with_id(
            BuiltinId::Table(Width::Set, Method::Iterate(IterationKind::Values)),
            "values",
            0,
            |cx, args| new_iterator::<1>(cx, args, IterationKind::Values),
        ),
        Member::Alias { name: "keys", of: "values" },
        Member::method("union", 1, union),
        Member::method("intersection", 1, intersection),
        Member::method("difference", 1, difference),
        Member::method("symmetricDifference", 1, symmetric_difference),
        Member::method("isSubsetOf", 1, is_subset_of),
        Member::method("isSupersetOf", 1, is_superset_of),
        Member::method("isDisjointFrom", 1, is_disjoint_from),
        Member::ToStringTag("Set"),
        Member::Alias { name: "[Symbol.iterator]", of: "values" },
    ],
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    let set = Set::new(cx, args.prototype_for_new(cx, Intrinsic::Set)?);
    if let Some(source) = as_copyable_table(cx, args.get(0), set) {
        return set.copy_from(cx, &source).map(|()| set.into());
    }
    let is_unmodified = as_unmodified_table::<1>(cx, set.into()).is_some();
    if !is_unmodified || args.get(0).is_nullish() {
        return super::add_values(cx, args, set.object());
    }
    let source = args.get(0);
    match if source.iterates_by_index(cx) { None } else { try_collect_fast(cx, source)? } {
        Some(items) => (0..items.len()).try_for_each(|index| add(cx, set, items.element(index).unwrap_or_default()))?,
        None => source.for_each_iterated(cx, |item| add(cx, set, item))?,
    }
    Ok(set.into())
}

#[inline]
fn add(cx: &Context, set: Native<Set>, value: Value) -> Completion<()> {
    set.insert(cx, Key::new(cx, value), value)
}

fn create_empty_set(cx: &Context) -> Native<Set> {
    Set::new(cx, cx.prototype(Intrinsic::Set))
}

fn clone_set(cx: &Context, set: Native<Set>) -> Completion<Native<Set>> {
    let result = create_empty_set(cx);
    result.copy_from(cx, &set).map(|()| result)
}

/// <https://tc39.es/ecma262/#sec-getsetrecord>
#[derive(Clone, Copy)]
struct SetRecord {
    object: Value,
    size: f64,
    has: Object,
    keys: Object,
    /// `object` as a `Set`, if its methods are the original ones.
    unmodified_set: Option<Native<Set>>,
}

fn get_operands(cx: &Context, args: &Args) -> Completion<(Native<Set>, SetRecord)> {
    let (set, object) = (args.this_as(cx)?, Value::from(args.get(0).require_object(cx)?));
    let unmodified_set = as_unmodified_table(cx, object);
    let size = object.get(cx, names::size)?.to_number(cx)?.trunc();
    if size.is_nan() {
        return cx.throw_type_error("The .size property is NaN");
    } else if size < 0.0 {
        return cx.throw_range_error(format_args!("'{size}' is an invalid size"));
    }
    let method = |key| object.get(cx, key)?.require_callable(cx);
    Ok((set, SetRecord { object, size, has: method(names::has)?, keys: method(names::keys)?, unmodified_set }))
}

/// An iteration in progress over the keys of a set-like object.
enum KeyIterator {
    Fast(Native<Set>),
    Generic(IteratorRecord),
}

impl SetRecord {
    fn has(self, cx: &Context, key: Value) -> Completion<bool> {
        match self.unmodified_set {
            Some(set) => Ok(set.has(cx, key)),
            None => Ok(self.has.call(cx, self.object, &[key])?.to_boolean()),
        }
    }

    fn keys(self, cx: &Context) -> Completion<KeyIterator> {
        match self.unmodified_set {
            Some(set) => Ok(KeyIterator::Fast(set)),
            None => IteratorRecord::from_method(cx, self.object, self.keys).map(KeyIterator::Generic),
        }
    }

    fn is_at_least_as_large_as(self, set: Native<Set>) -> bool {
        set.size() as f64 <= self.size
    }
}

impl KeyIterator {
    /// Returns whether `visit` returns true for every key. Closes the iterator at the first false.
    fn all(self, cx: &Context, mut visit: impl FnMut(Value) -> Completion<bool>) -> Completion<bool> {
        let iterator = match self {
            KeyIterator::Fast(set) => return set.all_keys(cx, visit),
            KeyIterator::Generic(iterator) => iterator,
        };
        while let Some(key) = iterator.step(cx)? {
            if !visit(key)? {
                return iterator.close(cx).map(|()| false);
            }
        }
        Ok(true)
    }

    fn for_each<T>(self, cx: &Context, mut visit: impl FnMut(Value) -> Completion<T>) -> Completion<()> {
        self.all(cx, |key| visit(key).map(|_| true)).map(drop)
    }
}

/// <https://tc39.es/ecma262/#sec-set.prototype.union>
fn union(cx: &Context, args: &Args) -> Completion {
    let (set, other) = get_operands(cx, args)?;
    let (keys, result) = (other.keys(cx)?, clone_set(cx, set)?);
    keys.for_each(cx, |key| add(cx, result, key)).map(|()| result.into())
}

/// <https://tc39.es/ecma262/#sec-set.prototype.intersection>
fn intersection(cx: &Context, args: &Args) -> Completion {
    let ((set, other), result) = (get_operands(cx, args)?, create_empty_set(cx));
    let keep_if = |is_in_both, key| if is_in_both { add(cx, result, key) } else { Ok(()) };
    if other.is_at_least_as_large_as(set) {
        KeyIterator::Fast(set).for_each(cx, |key| keep_if(other.has(cx, key)?, key))?;
    } else {
        other.keys(cx)?.for_each(cx, |key| keep_if(set.has(cx, key), key))?;
    }
    Ok(result.into())
}

/// <https://tc39.es/ecma262/#sec-set.prototype.difference>
fn difference(cx: &Context, args: &Args) -> Completion {
    let (set, other) = get_operands(cx, args)?;
    let result = clone_set(cx, set)?;
    if other.is_at_least_as_large_as(set) {
        KeyIterator::Fast(result).for_each(cx, |key| Ok(other.has(cx, key)? && result.remove(cx, key)?))?;
    } else {
        other.keys(cx)?.for_each(cx, |key| result.remove(cx, key))?;
    }
    Ok(result.into())
}

/// <https://tc39.es/ecma262/#sec-set.prototype.symmetricdifference>
fn symmetric_difference(cx: &Context, args: &Args) -> Completion {
    let (set, other) = get_operands(cx, args)?;
    let (keys, result) = (other.keys(cx)?, clone_set(cx, set)?);
    keys.for_each(cx, |key| if set.has(cx, key) { result.remove(cx, key).map(drop) } else { add(cx, result, key) })?;
    Ok(result.into())
}

/// <https://tc39.es/ecma262/#sec-set.prototype.issubsetof>
fn is_subset_of(cx: &Context, args: &Args) -> Completion {
    let (set, other) = get_operands(cx, args)?;
    Ok((other.is_at_least_as_large_as(set) && set.all_keys(cx, |key| other.has(cx, key))?).into())
}

/// <https://tc39.es/ecma262/#sec-set.prototype.issupersetof>
fn is_superset_of(cx: &Context, args: &Args) -> Completion {
    let (set, other) = get_operands(cx, args)?;
    Ok((set.size() as f64 >= other.size && other.keys(cx)?.all(cx, |key| Ok(set.has(cx, key)))?).into())
}

/// <https://tc39.es/ecma262/#sec-set.prototype.isdisjointfrom>
fn is_disjoint_from(cx: &Context, args: &Args) -> Completion {
    let (set, other) = get_operands(cx, args)?;
    if other.is_at_least_as_large_as(set) {
        set.all_keys(cx, |key| Ok(!other.has(cx, key)?)).map(Value::from)
    } else {
        other.keys(cx)?.all(cx, |key| Ok(!set.has(cx, key))).map(Value::from)
    }
}

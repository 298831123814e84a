//! Iteration over a `Map` or a `Set`. `next` and `forEach` are self-hosted, so that the optimizer can inline them.

use propfan_vm::{
    Args, Array, Attributes, CellKind, Class, Completion, Context, Intrinsic, IterableKind, IterationKind, Member,
    Native, Object, Protector, ShapeFlags, Value, self_hosted, symbols,
};

use propfan_vm::table::{Table, TableMut, deleted_key, follow_forwarding};

pub(super) const MAP_FOR_EACH: &str = self_hosted!("iteration.js", forEach, IS_MAP = true, WIDTH = 2);
pub(super) const SET_FOR_EACH: &str = self_hosted!("iteration.js", forEach, IS_MAP = false, WIDTH = 1);

pub(crate) static MAP_ITERATOR: Class = Class {
    parent: Some(Intrinsic::Iterator),
    members: &[
        Member::script("next", self_hosted!("iteration.js", next, IS_MAP = true, WIDTH = 2)),
        Member::ToStringTag("Map Iterator"),
    ],
    ..Class::EMPTY
};

pub(crate) static SET_ITERATOR: Class = Class {
    parent: Some(Intrinsic::Iterator),
    members: &[
        Member::script("next", self_hosted!("iteration.js", next, IS_MAP = false, WIDTH = 1)),
        Member::ToStringTag("Set Iterator"),
    ],
    ..Class::EMPTY
};

/// Returns the iterator type for tables with `width` values in an entry, and the protector of their iteration.
const fn get_iteration_protocol(width: usize) -> (IterableKind, Protector) {
    if width == 1 { (IterableKind::Set, Protector::Set) } else { (IterableKind::Map, Protector::Map) }
}

/// If `object` is an unmodified table or table iterator of this `WIDTH`, returns the entry array and position at which
/// iteration continues (`None` at the end), and the iteration kind. An iterator is marked as exhausted.
fn take_iteration_state<const WIDTH: usize>(cx: &Context, object: Object) -> Option<(Option<(Array, usize)>, i32)> {
    let (iterated, protector) = get_iteration_protocol(WIDTH);
    if object.kind() != CellKind::Object {
        let kind = if WIDTH == 1 { IterationKind::Values } else { IterationKind::Entries };
        return Some((as_unmodified_table::<WIDTH>(cx, object.into())?.entries_and_first_position(), kind as i32));
    }
    let (shape, brand) = (object.shape(), iterated.brand());
    if shape.find_field(brand).is_none() || shape != iterated.iterator_shape(cx, cx.realm()) || !protector.is_intact(cx)
    {
        return None;
    }
    let prototype = shape.prototype()?;
    let is_own_iterator = prototype.prototype() == Some(cx.prototype(Intrinsic::Iterator))
        && prototype.ordinary_get_own_property(cx, symbols::iterator).is_none();
    if !is_own_iterator {
        return None;
    }
    let [entries, position, kind] = object.first_values();
    object.initialize_property(cx, brand, Value::UNDEFINED, Attributes::ALL);
    Some((entries.as_array().zip(Some(position.as_int()? as usize)), kind.as_int()?))
}

/// Collects the values that an unmodified table or table iterator of this `WIDTH` yields. `None` for any other
/// `object`.
pub(crate) fn collect_table<const WIDTH: usize>(cx: &Context, object: Object) -> Completion<Option<Array>> {
    let Some((mut next, kind)) = take_iteration_state::<WIDTH>(cx, object) else { return Ok(None) };
    let deleted = deleted_key(cx);
    let entries_from = |entries: Array, position: usize| {
        entries.values_in(cx).and_then(|all| all.get(position..)).unwrap_or_default().as_chunks::<WIDTH>().0
    };
    if let Some((entries, position)) = next
        && kind != IterationKind::Entries as i32
        && follow_forwarding::<WIDTH>(entries, position).is_none()
        && let rest = entries_from(entries, position)
        && rest.iter().all(|entry| entry[0] != deleted)
    {
        return Array::from_column(cx, rest, if kind == IterationKind::Keys as i32 { 0 } else { WIDTH - 1 }).map(Some);
    }
    let result = Array::new(cx);
    while let Some((entries, position)) = next {
        let rest = entries_from(entries, position);
        result.reserve(cx, rest.len())?;
        for entry in rest.iter().filter(|entry| entry[0] != deleted) {
            let (key, value) = (entry[0], entry[WIDTH - 1]);
            if kind == IterationKind::Entries as i32 {
                cx.poll()?;
                result.push(cx, crate::object::create_entry(cx, key, value))?;
            } else {
                result.push(cx, if kind == IterationKind::Keys as i32 { key } else { value })?;
            }
        }
        next = follow_forwarding::<WIDTH>(entries, position);
    }
    Ok(Some(result))
}

pub(super) fn new_iterator<const WIDTH: usize>(cx: &Context, args: &Args, kind: IterationKind) -> Completion {
    let (entries, position) = args.this_as::<Table<WIDTH>>(cx)?.start_iteration(cx)?;
    Ok(get_iteration_protocol(WIDTH).0.new_iterator(cx, [entries.into(), position.into(), Value::int(kind as i32)]))
}

/// `$startSetIteration(table)` and `$startMapIteration(table)`: the entry array of `table`.
pub(crate) fn start_iteration<const WIDTH: usize>(cx: &Context, args: &Args) -> Completion {
    match args.get(0).downcast::<Native<Table<WIDTH>>>() {
        Some(table) => Ok(table.start_iteration(cx)?.0.into()),
        None => cx.throw_type_error(format_args!("forEach called on incompatible receiver {}", args.get(0).describe())),
    }
}

/// `$forwardSetPosition(entries, position)` and `$forwardMapPosition(entries, position)`: translates `position` to the
/// entry array that replaced `entries`.
pub(crate) fn forward_position<const WIDTH: usize>(cx: &Context, args: &Args) -> Completion {
    let position = args.get(1).to_length(cx)? as usize;
    let moved = args.get(0).as_array().and_then(|entries: Array| follow_forwarding::<WIDTH>(entries, position));
    Ok(moved.map_or(position, |(_, position)| position).into())
}

/// Returns `source` as a table if adding its values to `target` is equivalent to copying the table.
pub(super) fn as_copyable_table<const WIDTH: usize>(
    cx: &Context,
    source: Value,
    target: Native<Table<WIDTH>>,
) -> Option<Native<Table<WIDTH>>> {
    as_unmodified_table(cx, source).filter(|source| source.object().shape() == target.object().shape())
}

/// Returns `value` as a map or a set if it has no own properties and inherits the original iterator and adder.
pub(super) fn as_unmodified_table<const WIDTH: usize>(cx: &Context, value: Value) -> Option<Native<Table<WIDTH>>> {
    let (class, protector) =
        (if WIDTH == 1 { Intrinsic::Set } else { Intrinsic::Map }, get_iteration_protocol(WIDTH).1);
    let table = value.downcast::<Native<Table<WIDTH>>>()?;
    let shape = table.object().shape();
    (shape.parent().is_none()
        && !shape.has(ShapeFlags::DICTIONARY)
        && shape.prototype() == Some(cx.prototype(class))
        && protector.is_intact(cx))
    .then_some(table)
}

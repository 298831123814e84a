//! Inlining of the methods of Map and Set. `has`, `get` and `set` all use `FindEntry`, so value numbering merges their
//! lookups of one key.

use std::any::TypeId;

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Condition, IntOp};
use propfan_vm::IterableKind;
use propfan_vm::table::{Map, Method, Set, Width};

use crate::build::allocate;
use crate::build::builtins;
use crate::build::{BuildResult, Builder};
use crate::ir::{Field, Guard, MemoryRepresentation, Op, TypeBitset};

/// Returns `None` unless `table` is known to be a Map or a Set, as `width` selects.
pub(super) fn inline_collection_method(
    builder: &mut Builder,
    width: Width,
    method: Method,
    [table, key, value]: [Node; 3],
) -> Option<BuildResult> {
    let table = builtins::guard_native(
        builder,
        table,
        if width == Width::Map { TypeId::of::<Map>() } else { TypeId::of::<Set>() },
    )?;
    Some(match method {
        Method::Size => {
            let size = builder.load(Field::TABLE_SIZE, table);
            Ok(builder.emit(Op::TypeGuard(Guard::NonNegative), &[size]))
        }
        Method::Iterate(kind) => {
            let entries = builder.emit(Op::EntriesForIteration(width), &[table]);
            let position = builder.load(Field::TABLE_FIRST_LIVE, table);
            let iterated = if width == Width::Map { IterableKind::Map } else { IterableKind::Set };
            Ok(allocate::new_iterator(builder, iterated, [entries, position], kind))
        }
        Method::Delete => Ok(builder.emit(Op::RemoveEntry(width), &[table, key])),
        Method::Has => Ok(find_entry(builder, width, table, key).1),
        Method::Get => {
            let (position, is_found) = find_entry(builder, width, table, key);
            builder.build_diamond(is_found, None, |b, is_found| {
                if !is_found {
                    return Ok(b.undefined());
                }
                let [data, index, _] = entry_value_location(b, table, position);
                Ok(b.emit(Op::LoadElement(MemoryRepresentation::Tagged, TypeBitset::ANY), &[data, index]))
            })
        }
        Method::Insert => {
            let (position, is_found) = find_entry(builder, width, table, key);
            builder.build_diamond(is_found, None, |b, is_found| {
                if !is_found {
                    b.emit(Op::AddEntry(width), &[table, key, value]);
                } else if width == Width::Map {
                    let [data, index, entries] = entry_value_location(b, table, position);
                    b.emit(Op::StoreElement(MemoryRepresentation::Tagged), &[data, index, value, entries]);
                }
                Ok(table)
            })
        }
    })
}

/// Returns the position of `key` in `table`, and whether `key` was found.
fn find_entry(builder: &mut Builder, width: Width, table: Node, key: Node) -> (Node, Node) {
    let (position, absent) = (builder.emit(Op::FindEntry(width), &[table, key]), builder.int(0));
    (position, builder.pure(Op::Int32Compare(Condition::NotEqual), &[position, absent]))
}

/// For a key found at `position`, returns the data pointer of the map's entries, the index of the key's value, and
/// the entries array.
fn entry_value_location(builder: &mut Builder, table: Node, position: Node) -> [Node; 3] {
    // An empty table has no entries array, so these loads must stay below the branch that found the key.
    let (table, position) = (
        builder.append(Op::TypeGuard(Guard::ControlDependency), &[table]),
        builder.append(Op::TypeGuard(Guard::Bounds), &[position]),
    );
    let (entries, one) = (builder.load(Field::TABLE_ENTRIES, table), builder.int(1));
    [builder.load(Field::ARRAY_DATA, entries), builder.pure(Op::Int32(IntOp::Add), &[position, one]), entries]
}

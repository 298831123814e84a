//! Named access to a dictionary-mode object, speculating that the entry is at the index that the inline cache recorded.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::Condition;
use propfan_vm::cache::AccessCase;
use propfan_vm::{Attributes, PropertyKey, Representation, Slot, Slots};

use super::{BuildResult, Builder};
use crate::ir::{Field, Guard, MemoryRepresentation, Op, TypeBitset};

/// The inline write barrier makes the collector rescan the whole table, so a store into a larger table goes to the
/// runtime, which marks one card.
const MAX_WRITTEN_SLOTS: i32 = 1000;

/// Loads the property `key` of `object`, or stores `value` to it if `value` is given.
pub(super) fn access_dictionary(
    builder: &mut Builder,
    object: Node,
    key: PropertyKey,
    case: AccessCase,
    value: Option<Node>,
) -> BuildResult {
    let slow_path = |b: &mut Builder| Ok(b.emit_generic(TypeBitset::ANY));
    // An entry is three slots: the key, the value, and a word with the attributes in its upper half.
    let Some(last) = case.slot.0.checked_add(2) else { return slow_path(builder) };
    if case.slot.0 <= 0 {
        return slow_path(builder);
    }
    let slot_field = |index: i16, byte_offset, memory_repr| Field {
        is_constant: false,
        ..Field::immutable(Slots::DATA_OFFSET + index as usize * 8 + byte_offset, memory_repr, TypeBitset::ANY_OR_HOLE)
    };
    let fast_path = |b: &mut Builder| {
        let (table, needed) = (b.load(Field::OVERFLOW, object), b.int(last.into()));
        let size = b.load(Field::SLOT_COUNT, table);
        b.guard(Guard::Bounds, &[needed, size]);
        if value.is_some() {
            let limit = b.int(MAX_WRITTEN_SLOTS);
            b.guard(Guard::Bounds, &[size, limit]);
        }
        let table = b.append(Op::TypeGuard(Guard::ControlDependency), &[table]);
        let found = b.load(slot_field(case.slot.0, 0, MemoryRepresentation::Tagged), table);
        b.guard_value(found, key.to_value(b.cx));
        let attributes =
            [b.load(slot_field(last, 4, MemoryRepresentation::Byte), table), b.int(Attributes::ALL.0.into())];
        let has_default_attributes = b.pure(Op::Int32Compare(Condition::Equal), &attributes);
        b.guard(Guard::True, &[has_default_attributes]);
        let table = b.append(Op::TypeGuard(Guard::ControlDependency), &[table]);
        let field = Field::property(key, Slot(1 - last), Representation::ANY);
        Ok(match value {
            Some(value) => {
                b.emit(Op::Store(field), &[table, value]);
                value
            }
            None => b.load(field, table),
        })
    };
    if builder.deopt_count() == 0 {
        fast_path(builder)
    } else {
        builder.with_slow_path(fast_path, |b| slow_path(b).map(|it| value.unwrap_or(it)))
    }
}

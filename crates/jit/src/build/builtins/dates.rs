//! Inlining of the `Date` getters, which load the time value or the date's cached calendar fields.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Condition, IntOp};
use propfan_vm::{DataView, DateField, Intrinsic, Native};

use crate::build::builtins;
use crate::build::{BuildResult, Builder};
use crate::ir::{Field, Guard, MemoryRepresentation, Op, TypeBitset};

/// The offset of the Rust data, which is the same in all native objects.
const NATIVE_DATA_OFFSET: usize = Native::<DataView>::DATA_OFFSET;

/// Loads the time value. Returns `None` unless `date` is known to be a Date.
pub(super) fn inline_date_time(builder: &mut Builder, date: Node) -> Option<Node> {
    let date = guard_date(builder, date)?;
    Some(load_from_date(builder, date, 0, MemoryRepresentation::Float64, TypeBitset::NUMBER))
}

/// Loads `field` from the date's cache, with a slow path for an empty cache. Returns `None` unless `date` is known
/// to be a Date.
pub(super) fn inline_date_field(builder: &mut Builder, date: Node, field: DateField) -> Option<BuildResult> {
    let date = guard_date(builder, date)?;
    let load_cached = |b: &mut Builder| {
        let [validity, word] = [field.validity_offset, field.word_offset]
            .map(|offset| load_from_date(b, date, offset, MemoryRepresentation::Int32, TypeBitset::INTEGER));
        let [zero, shift, mask] = [0, field.shift.into(), field.mask()].map(|int| b.int(int));
        let is_cached = b.pure(Op::Int32Compare(Condition::NotEqual), &[validity, zero]);
        b.guard(Guard::True, &[is_cached]);
        let shifted = b.pure(Op::Int32(IntOp::Sar), &[word, shift]);
        Ok(b.pure(Op::Int32(IntOp::And), &[shifted, mask]))
    };
    Some(builder.with_slow_path(load_cached, |b| Ok(b.emit_generic(TypeBitset::NUMBER))))
}

fn guard_date(builder: &mut Builder, date: Node) -> Option<Node> {
    builtins::guard_native(
        builder,
        date,
        builder.frame.code.realm().existing_instance_shape(Intrinsic::Date)?.native_type()?,
    )
}

fn load_from_date(
    builder: &mut Builder,
    date: Node,
    offset: u8,
    memory_repr: MemoryRepresentation,
    bitset: TypeBitset,
) -> Node {
    builder.load(
        Field { is_constant: false, ..Field::immutable(NATIVE_DATA_OFFSET + usize::from(offset), memory_repr, bitset) },
        date,
    )
}

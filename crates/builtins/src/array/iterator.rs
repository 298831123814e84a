//! Array iterators: <https://tc39.es/ecma262/#sec-array-iterator-objects>. The state is in private fields, so the
//! self-hosted `next` needs no call into Rust.

use propfan_vm::{Class, Context, Intrinsic, IterableKind, IterationKind, Member, Object, Value, self_hosted};

/// Added to the iteration kind for a typed array, whose `length` property may differ from the length to iterate.
const TYPED_ARRAY_FLAG: i32 = 4;

pub(crate) static ARRAY_ITERATOR: Class = Class {
    parent: Some(Intrinsic::Iterator),
    members: &[Member::script("next", self_hosted!("iterator.js", next)), Member::ToStringTag("Array Iterator")],
    ..Class::EMPTY
};

/// <https://tc39.es/ecma262/#sec-createarrayiterator>
pub(crate) fn create_array_iterator(cx: &Context, object: Object, kind: IterationKind) -> Value {
    let kind = kind as i32 + if object.typed_view().is_some() { TYPED_ARRAY_FLAG } else { 0 };
    IterableKind::Array.new_iterator(cx, [object.into(), Value::int(0), kind.into()])
}

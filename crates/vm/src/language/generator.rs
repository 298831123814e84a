//! Generators and async functions. Their state machines are bytecode; this module creates and resumes their frames.

use propfan_bytecode::{ResumeMode, SuspendKind, frame};

use super::{Promise, Settlement, create_dynamic_function, downcast_operand};
use crate::{
    Attributes, Builtin, CellKind, Class, Completion, Context, Intrinsic, Member, Object, Shape, Slots, Value,
    self_hosted, symbols,
};

/// Creates a generator: an ordinary object with its frame in a private field, which caches and the optimizer read like
/// any other.
pub(super) fn create(cx: &Context, function: Value, frame: Value) -> Completion {
    let prototype = Object::get_prototype_from_constructor(cx, function, Intrinsic::Generator)?;
    let root = Shape::root(cx, Some(prototype), CellKind::Object, Shape::rounded_capacity(1));
    Ok(Object::with_shape(cx, root.with_property(cx, symbols::generator_frame, Attributes::WRITABLE), &[frame]).into())
}

#[inline(always)]
pub(super) fn resume(cx: &Context, frame: Slots, value: Value, mode: ResumeMode) -> Completion {
    let function: Object = downcast_operand(frame.get(Slots::scope_index(frame::FUNCTION)));
    function.call_entry(cx, Value::HOLE, &[frame.into(), value, Value::int(mode as i32)], Value::UNDEFINED)
}

#[inline(never)]
pub(super) fn await_value(cx: &Context, frame: Value, value: Value) -> Completion<()> {
    fn resume_after_await(cx: &Context, [frame, ..]: [Value; 3], outcome: Settlement) -> Completion<()> {
        let mode = if outcome.is_ok() { ResumeMode::Next } else { ResumeMode::Throw };
        resume(cx, downcast_operand(frame), outcome.unwrap_or_else(|reason| reason), mode).map(drop)
    }
    Promise::when_settled(cx, value, resume_after_await, [frame; 3])
}

/// A read-only property that holds another intrinsic's prototype or constructor.
macro_rules! intrinsic_property {
    ($name:literal, $part:ident, $intrinsic:ident) => {
        Member::Data {
            name: $name,
            make: |cx, realm| realm.$part(cx, Intrinsic::$intrinsic).into(),
            attributes: Attributes::CONFIGURABLE,
        }
    };
}
pub(super) use intrinsic_property;

pub static FUNCTION_CLASS: Class = Class {
    constructor: Some(Builtin::constructor("GeneratorFunction", 1, |cx, args| {
        create_dynamic_function(cx, args, SuspendKind::Generator)
    })),
    parent: Some(Intrinsic::Function),
    members: &[
        intrinsic_property!("prototype", prototype, Generator),
        intrinsic_property!("constructor", constructor_or_namespace, GeneratorFunction),
        Member::ToStringTag("GeneratorFunction"),
    ],
    ..Class::EMPTY
};

pub static ASYNC_FUNCTION_CLASS: Class = Class {
    constructor: Some(Builtin::constructor("AsyncFunction", 1, |cx, args| {
        create_dynamic_function(cx, args, SuspendKind::Async)
    })),
    parent: Some(Intrinsic::Function),
    members: &[
        intrinsic_property!("constructor", constructor_or_namespace, AsyncFunction),
        Member::ToStringTag("AsyncFunction"),
    ],
    ..Class::EMPTY
};

// `generator.js` has these values as literals.
const _: () = assert!(
    frame::RUNNING == 0 && frame::FINISHED < 0 && ResumeMode::Throw as i32 == 1 && ResumeMode::Return as i32 == 2
);

pub static CLASS: Class = Class {
    parent: Some(Intrinsic::Iterator),
    members: &[
        intrinsic_property!("constructor", prototype, GeneratorFunction),
        Member::script("next", self_hosted!("generator.js", resume, MODE = 0, THROWS = false, RETURNS = false)),
        Member::script("return", self_hosted!("generator.js", resume, MODE = 2, THROWS = false, RETURNS = true)),
        Member::script("throw", self_hosted!("generator.js", resume, MODE = 1, THROWS = true, RETURNS = false)),
        Member::ToStringTag("Generator"),
    ],
    ..Class::EMPTY
};

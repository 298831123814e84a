//! `Boolean`: <https://tc39.es/ecma262/#sec-boolean-objects>.

use propfan_vm::{Args, Builtin, BuiltinId, Class, Completion, Context, Intrinsic, Member, Value, Wrapper};

pub(crate) static BOOLEAN: Class = Class {
    constructor: Some(Builtin::constructor("Boolean", 1, construct).with_id(BuiltinId::BooleanConstructor)),
    members: &[
        Member::method("toString", 0, |cx, args| value_of(cx, args)?.to_js_string(cx).map(Value::from)),
        Member::method("valueOf", 0, value_of),
    ],
    make_prototype: Some(|cx, _, parent| Wrapper::wrap(cx, Value::FALSE, parent.expect("it has a parent"))),
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    let boolean = args.get(0).to_boolean().into();
    if args.new_target.is_undefined() {
        return Ok(boolean);
    }
    Ok(Wrapper::wrap(cx, boolean, args.prototype_for_new(cx, Intrinsic::Boolean)?).into())
}

fn value_of(cx: &Context, args: &Args) -> Completion {
    Wrapper::unwrap(args.this).as_boolean().map_or_else(|| args.throw_bad_receiver(cx, "Boolean"), |it| Ok(it.into()))
}

//! `Function` and its prototype: <https://tc39.es/ecma262/#sec-function-objects>.

use propfan_vm::{
    Args, Attributes, BoundFunction, Builtin, BuiltinFunction, BuiltinId, Class, Completion, Context, Function,
    Intrinsic, JsString, Member, Property, Realm, Value, names,
};

pub(crate) static FUNCTION: Class = Class {
    constructor: Some(Builtin::constructor("Function", 1, construct)),
    members: &[
        Member::method_with_id(BuiltinId::FunctionApply, "apply", 2, apply),
        Member::method_with_id(BuiltinId::FunctionBind, "bind", 1, bind),
        Member::method_with_id(BuiltinId::FunctionCall, "call", 1, |cx, args| {
            args.this.call(cx, args.get(0), args.rest(1))
        }),
        Member::method("toString", 0, to_string),
        Member::Data {
            name: "[Symbol.hasInstance]",
            make: |cx, realm| realm.builtin_function(cx, &HAS_INSTANCE).into(),
            attributes: Attributes::NONE,
        },
    ],
    make_prototype: Some(|cx, realm, parent| BuiltinFunction::with_prototype(cx, realm, parent, &PROTOTYPE).object()),
    after_install: Some(add_restricted_properties),
    ..Class::EMPTY
};

static PROTOTYPE: Builtin = Builtin::new("", 0, |_, _| Ok(Value::UNDEFINED));

static HAS_INSTANCE: Builtin = Builtin::new("[Symbol.hasInstance]", 1, |cx, args| {
    args.this.as_object().map_or(Ok(false), |this| this.ordinary_has_instance(cx, args.get(0))).map(Value::from)
})
.with_id(BuiltinId::HasInstance);

fn add_restricted_properties(cx: &Context, realm: Realm) {
    let property = Property::from_accessor(realm.restricted_accessor(cx), Attributes::CONFIGURABLE);
    for key in [names::arguments, names::caller] {
        realm.prototype(cx, Intrinsic::Function).store_named(cx, key, property);
    }
}

fn construct(cx: &Context, args: &Args) -> Completion {
    propfan_vm::language::create_dynamic_function(cx, args, propfan_vm::bytecode::SuspendKind::Normal)
}

/// <https://tc39.es/ecma262/#sec-function.prototype.apply>
fn apply(cx: &Context, args: &Args) -> Completion {
    let function = args.this.require_callable(cx)?;
    if args.get(1).is_nullish() {
        return function.call(cx, args.get(0), &[]);
    }
    args.get(1).with_list(cx, |list| function.call(cx, args.get(0), list))
}

/// <https://tc39.es/ecma262/#sec-function.prototype.bind>
fn bind(cx: &Context, args: &Args) -> Completion {
    let Some(target) = args.this.as_callable() else { return cx.throw_type_error("Bind must be called on a function") };
    BoundFunction::create(cx, target, args.get(0), args.rest(1)).map(Value::from)
}

/// <https://tc39.es/ecma262/#sec-function.prototype.tostring>
fn to_string(cx: &Context, args: &Args) -> Completion {
    let name = match (args.this.downcast().map(Function::code), args.this.downcast().map(BuiltinFunction::builtin)) {
        (Some(code), _) if !code.is_builtin() => {
            return Ok(JsString::from_units(cx, (&code.template().source_text()).into()).into());
        }
        (Some(code), _) => code.name(),
        (_, Some(builtin)) => builtin.name.into(),
        _ if args.this.is_callable() => String::new(),
        _ => return cx.throw_type_error("Function.prototype.toString requires that 'this' be a Function"),
    };
    // The result must match the NativeFunction grammar, which a name such as "get $&" would not.
    let is_valid_name = name.chars().all(|character| character.is_ascii_alphanumeric() || " _$.[]".contains(character));
    let name = if is_valid_name { &name } else { "" };
    Ok(JsString::new(cx, &format!("function {name}() {{ [native code] }}")).into())
}

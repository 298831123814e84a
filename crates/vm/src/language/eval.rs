//! Code compiled from strings: `eval` and the `Function` constructors.

use std::sync::Arc;

use propfan_bytecode::{EvalSite, Site, Source, SuspendKind, compile_dynamic_function, compile_eval};

use super::SiteRef;
use super::eval_cache::{Origin, get_or_compile};
use crate::{Args, Builtin, BuiltinFunction, BuiltinId, Code, Completion, Context, Function, Intrinsic, JsString};
use crate::{StringBuilder, Units, Value};

/// The name of every source that a script makes.
pub(super) const SOURCE_NAME: &str = "<eval>";

pub(super) const EVAL: Builtin =
    Builtin::new("eval", 1, |cx, args| perform_eval(cx, args.get(0), None, Value::UNDEFINED)).with_id(BuiltinId::Eval);

fn create_source(cx: &Context, text: Units) -> Completion<Arc<Source>> {
    cx.allocator().ensure_available(text.len())?;
    Ok(match text {
        Units::Latin1(units) => Source::from_latin1(SOURCE_NAME, units),
        Units::Utf16(units) => Source::from_utf16(SOURCE_NAME, units),
    })
}

/// <https://tc39.es/ecma262/#sec-performeval>
fn perform_eval(cx: &Context, argument: Value, direct: Option<SiteRef>, scope: Value) -> Completion {
    let Some(text) = argument.as_string() else { return Ok(argument) };
    let origin = direct.map_or(Origin::IndirectEval, |site| Origin::DirectEval(site.code, site.index));
    let code = get_or_compile(cx, text, origin, || {
        let (source, global) = (create_source(cx, text.units(cx))?, EvalSite::default());
        let site = match direct.as_ref().map(SiteRef::data) {
            Some(Site::Eval(surroundings)) => surroundings,
            Some(_) => unreachable!("the compiler pairs sites with their functions"),
            None => &global,
        };
        Code::from_source(cx, crate::compile_with_limits(cx, &source, |limits| compile_eval(&source, site, limits))?)
    })?;
    Function::new(cx, code, scope).object().call(cx, Value::UNDEFINED, &[])
}

pub(super) fn call_possibly_eval(
    cx: &Context,
    site: SiteRef,
    scope: Value,
    callee: Value,
    this: Value,
    arguments: Value,
) -> Completion {
    arguments.with_list(cx, |arguments| {
        if BuiltinId::of(callee) == Some(BuiltinId::Eval)
            && callee.downcast().map(BuiltinFunction::realm) == Some(site.code.realm())
        {
            return perform_eval(cx, arguments.first().copied().unwrap_or_default(), Some(site), scope);
        }
        let callee = callee.as_callable();
        callee.map_or_else(|| cx.throw_type_error("eval is not a function"), |it| it.call(cx, this, arguments))
    })
}

/// <https://tc39.es/ecma262/#sec-createdynamicfunction>
pub fn create_dynamic_function(cx: &Context, args: &Args, suspend_kind: SuspendKind) -> Completion {
    let (keywords, intrinsic) = match suspend_kind {
        SuspendKind::Normal => ("function", Intrinsic::Function),
        SuspendKind::Generator => ("function*", Intrinsic::GeneratorFunction),
        SuspendKind::Async => ("async function", Intrinsic::AsyncFunction),
        SuspendKind::AsyncGenerator => ("async function*", Intrinsic::AsyncGeneratorFunction),
    };
    let (body, parameters) = args.as_slice().split_last().map_or((None, &[][..]), |(&body, rest)| (Some(body), rest));
    let mut text = StringBuilder::new(cx);
    text.push_str(keywords)?;
    text.push_str(" anonymous(")?;
    for (index, parameter) in parameters.iter().enumerate() {
        text.push_str(if index == 0 { "" } else { "," })?;
        text.push_string(parameter.to_js_string(cx)?)?;
    }
    text.push_str("\n) ")?;
    let head_length = text.len();
    text.push_str("{\n")?;
    text.push_string(body.map_or(Ok(JsString::empty()), |body| body.to_js_string(cx))?)?;
    text.push_str("\n}")?;

    let text = text.finish()?;
    let code = get_or_compile(cx, text, Origin::Function(head_length), || {
        let body_start = create_source(cx, text.units(cx).slice(0..head_length))?.whole().end;
        let source = create_source(cx, text.units(cx))?;
        Code::from_source(
            cx,
            crate::compile_with_limits(cx, &source, |limits| compile_dynamic_function(&source, body_start, limits))?,
        )
    })?;
    let prototype = crate::Object::get_prototype_from_constructor(cx, args.new_target, intrinsic)?;
    let function = Function::new(cx, code, Value::UNDEFINED).object();
    function.ordinary_set_prototype_of(cx, Some(prototype));
    Ok(function.into())
}

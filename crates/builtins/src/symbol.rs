//! `Symbol`: <https://tc39.es/ecma262/#sec-symbol-objects>.

use std::cell::OnceCell;

use crate::state::LibraryState;
use propfan_vm::{
    Args, Attributes, Builtin, Class, Completion, Context, Intrinsic, JsString, Member, Object, PropertyKey, Realm,
    Symbol, Trace, Value, Wrapper, symbols,
};

pub(crate) static SYMBOL: Class = Class {
    constructor: Some(Builtin::constructor("Symbol", 0, construct)),
    statics: &[Member::method("for", 1, symbol_for), Member::method("keyFor", 1, key_for)],
    members: &[
        Member::method("toString", 0, to_string),
        Member::method("valueOf", 0, value_of),
        Member::getter("get description", |cx, args| Ok(get_description(this_symbol(cx, args)?))),
        Member::Data {
            name: "[Symbol.toPrimitive]",
            make: |cx, realm| realm.builtin_function(cx, &TO_PRIMITIVE).into(),
            attributes: Attributes::CONFIGURABLE,
        },
        Member::ToStringTag("Symbol"),
    ],
    after_install: Some(add_well_known_symbols),
    ..Class::EMPTY
};

static TO_PRIMITIVE: Builtin = Builtin::new("[Symbol.toPrimitive]", 1, value_of);

fn add_well_known_symbols(cx: &Context, realm: Realm) {
    let constructor = realm.constructor_or_namespace(cx, Intrinsic::Symbol);
    for (name, symbol) in symbols::WELL_KNOWN {
        constructor.initialize_property(cx, PropertyKey::new(cx, name), symbol.to_value(cx), Attributes::NONE);
    }
}

fn construct(cx: &Context, args: &Args) -> Completion {
    if !args.new_target.is_undefined() {
        return cx.throw_type_error("Symbol is not a constructor");
    }
    Ok(Symbol::new(cx, args.get(0).defined().map(|text| text.to_js_string(cx)).transpose()?).into())
}

/// The global symbol registry: a dictionary object that maps each `Symbol.for` key to its symbol.
#[derive(Default, Trace)]
pub(crate) struct SymbolRegistry(OnceCell<Object>);

/// <https://tc39.es/ecma262/#sec-symbol.for>
fn symbol_for(cx: &Context, args: &Args) -> Completion {
    let text = args.get(0).to_js_string(cx)?;
    let registry = *LibraryState::of(cx).symbol_registry.0.get_or_init(|| {
        let table = Object::with_prototype(cx, None);
        table.make_dictionary(cx, 8);
        table
    });
    let key = PropertyKey::from_string(cx, text);
    if let Some(symbol) = registry.get(cx, key)?.defined() {
        return Ok(symbol);
    }
    let symbol = Symbol::new_registered(cx, text).into();
    registry.create_data_property(cx, key, symbol).map(|()| symbol)
}

/// <https://tc39.es/ecma262/#sec-symbol.keyfor>
fn key_for(cx: &Context, args: &Args) -> Completion {
    match args.get(0).as_symbol() {
        Some(symbol) => Ok(if symbol.is_registered() { get_description(symbol) } else { Value::UNDEFINED }),
        None => cx.throw_type_error(format_args!("{} is not a symbol", args.get(0).describe())),
    }
}

fn get_description(symbol: Symbol) -> Value {
    symbol.description().map(Value::from).unwrap_or_default()
}

fn this_symbol(cx: &Context, args: &Args) -> Completion<Symbol> {
    Wrapper::unwrap(args.this).as_symbol().map_or_else(|| args.throw_bad_receiver(cx, "Symbol"), Ok)
}

fn value_of(cx: &Context, args: &Args) -> Completion {
    this_symbol(cx, args).map(Value::from)
}

fn to_string(cx: &Context, args: &Args) -> Completion {
    let description = this_symbol(cx, args)?.description().unwrap_or_else(JsString::empty);
    Ok(JsString::new(cx, "Symbol(").concat(cx, description)?.concat(cx, JsString::new(cx, ")"))?.into())
}

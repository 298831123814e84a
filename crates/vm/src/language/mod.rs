//! The parts of the language that bytecode reaches through [`RuntimeFunction`]s, and the built-ins that are bound up
//! with them: promises, generators, modules and disposable stacks.

mod async_from_sync;
mod async_generator;
mod definition;
mod disposal;
mod environment;
mod eval;
mod eval_cache;
mod generator;
mod iterator;
mod jobs;
mod module;
mod promise;

pub(crate) use definition::THIS_BEFORE_SUPER;
pub use eval::create_dynamic_function;
pub(crate) use eval_cache::EvalCache;
pub use iterator::IteratorRecord;
pub use jobs::Jobs;
pub use module::{Loaded, Module, ModuleLoader, ModuleRegistry, ModuleType};
pub use promise::{Capability, Promise, Settlement};
use propfan_bytecode::{RuntimeFunction, Site};

use self::async_generator::AsyncGenerator;
use self::disposal::Resources;
use self::iterator::PatternSource;
use crate::{Boxed, Class, Code, Completion, Context, Function, Handle, Intrinsic, JsString, Member, Native, Object};
use crate::{PropertyKey, Symbol, Value};

/// The properties that this module adds to the global object.
pub(crate) static GLOBALS: &[Member] = &[Member::Method(eval::EVAL)];

/// The intrinsics that are described here.
pub fn get_intrinsic_class(intrinsic: Intrinsic) -> Option<&'static Class> {
    Some(match intrinsic {
        Intrinsic::Promise => &promise::CLASS,
        Intrinsic::GeneratorFunction => &generator::FUNCTION_CLASS,
        Intrinsic::Generator => &generator::CLASS,
        Intrinsic::AsyncFunction => &generator::ASYNC_FUNCTION_CLASS,
        Intrinsic::AsyncGeneratorFunction => &async_generator::FUNCTION_CLASS,
        Intrinsic::AsyncGenerator => &async_generator::CLASS,
        Intrinsic::AsyncIterator => &async_generator::ITERATOR_CLASS,
        Intrinsic::AsyncFromSyncIterator => &async_from_sync::CLASS,
        Intrinsic::DisposableStack => &disposal::STACK_CLASS,
        Intrinsic::AsyncDisposableStack => &disposal::ASYNC_STACK_CLASS,
        _ => return None,
    })
}

/// Downcasts a value whose type the bytecode compiler or this module guarantees. It panics on a mismatch.
#[inline(always)]
fn downcast_operand<T: Handle>(value: Value) -> T {
    value.downcast().expect("engine code made this operand")
}

fn operand_to_index(value: Value) -> usize {
    value.as_int().expect("the compiler passes an int32") as usize
}

/// An entry of a running function's [`Site`] table.
#[derive(Clone, Copy)]
struct SiteRef {
    code: Code,
    index: usize,
}

impl SiteRef {
    fn new(function: Value, index: Value) -> SiteRef {
        SiteRef { code: downcast_operand::<Function>(function).code(), index: operand_to_index(index) }
    }

    fn data(&self) -> &Site {
        &self.code.code_block().body.sites[self.index]
    }

    /// The value cached for this site, which `make` computes on first use.
    fn get_or_init(self, make: impl FnOnce() -> Completion) -> Completion {
        let slot = &self.code.code_block().site_values[self.index];
        if slot.get().is_undefined() {
            slot.set(self.code, make()?);
        }
        Ok(slot.get())
    }
}

/// Calls the runtime function `function`. The bytecode compiler guarantees the number and types of `arguments`.
#[inline(always)]
pub(crate) fn call_runtime_function(cx: &Context, function: RuntimeFunction, arguments: &[Value]) -> Completion {
    use RuntimeFunction::*;
    // These are small and frequent, and would pay for the large stack frame that the others need.
    match (function, arguments) {
        (NewRegExp, &[source, flags]) => cx.regexp_factory.get().unwrap_or(construct_regexp)(cx, source, flags),
        (NewPromise, _) => Ok(new_promise(cx)),
        (ResolvePromise, &[promise, value]) => resolve_promise(cx, promise, value),
        (Await, &[frame, value]) => generator::await_value(cx, frame, value).map(|()| Value::UNDEFINED),
        _ => call_infrequent_function(cx, function, arguments),
    }
}

fn construct_regexp(cx: &Context, source: Value, flags: Value) -> Completion {
    cx.constructor(Intrinsic::RegExp).construct(cx, &[source, flags]).map(Value::from)
}

#[inline(never)]
fn new_promise(cx: &Context) -> Value {
    Promise::new(cx).into()
}

#[inline(never)]
fn resolve_promise(cx: &Context, promise: Value, value: Value) -> Completion {
    downcast_operand::<Native<Promise>>(promise).resolve(cx, value).map(|()| Value::UNDEFINED)
}

#[inline(never)]
fn call_infrequent_function(cx: &Context, function: RuntimeFunction, arguments: &[Value]) -> Completion {
    use RuntimeFunction::*;
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(Value::UNDEFINED);
    let (a, b, c) = (argument(0), argument(1), argument(2));
    let key = |value: Value| PropertyKey::from_name(value).map_or_else(|| value.to_property_key(cx), Ok);
    let text = |value: Value| downcast_operand::<JsString>(value).to_string_lossy();
    let done = |()| Value::UNDEFINED;
    match function {
        ThrowTypeError => cx.throw_type_error(text(a)),
        ThrowRangeError => cx.throw_range_error(text(a)),
        ThrowReferenceError => cx.throw_reference_error(text(a)),
        ThrowTypeErrorWithValue => cx.throw_type_error(format_args!("{} {}", a.describe(), text(b))),

        NewRegExp | NewPromise | ResolvePromise | Await => unreachable!("`call_runtime_function` handles it"),
        NewConstantArray => definition::new_constant_array(cx, SiteRef::new(a, b)),
        GetTemplateObject => definition::get_template_object(cx, SiteRef::new(a, b)),
        AppendSpread => iterator::append_spread(cx, downcast_operand(a), b).map(done),
        CloneObject => definition::clone_object(cx, a).map(Value::from),
        CopyDataProperties => definition::copy_data_properties(cx, downcast_operand(a), b, c.as_array()).map(done),
        SetLiteralPrototype if !b.is_object() && !b.is_null() => Ok(Value::UNDEFINED),
        SetLiteralPrototype => Ok(downcast_operand::<Object>(a).ordinary_set_prototype_of(cx, b.as_object()).into()),
        SetFunctionName => definition::set_function_name(cx, downcast_operand(a), key(b)?, c.as_string()).map(done),
        DefineMethod => definition::define_method(cx, downcast_operand(a), key(b)?, c).map(done),
        DefineGetter => {
            definition::define_accessor(cx, downcast_operand(a), key(b)?, Some(c), None, arguments[3]).map(done)
        }
        DefineSetter => {
            definition::define_accessor(cx, downcast_operand(a), key(b)?, None, Some(c), arguments[3]).map(done)
        }

        DefineClass => definition::define_class(cx, downcast_operand(a), b).map(Value::from),
        ThrowBadDerivedResult => definition::throw_bad_derived_result(cx, a),
        NewPrivateName => Ok(Symbol::new_private(cx, downcast_operand(a)).into()),
        HasPrivate => definition::has_private(cx, a, downcast_operand(b)).map(Value::from),
        GetPrototypeOf => Ok(downcast_operand::<Object>(a).get_prototype_of(cx)?.map_or(Value::NULL, Value::from)),
        GetSuperKeyed => a.to_object(cx)?.get_with_receiver(cx, key(b)?, c),
        SetSuper => {
            let (base, key, receiver) = (a.to_object(cx)?, key(b)?, arguments[3]);
            let failed = !base.try_set(cx, key, c, receiver)? && arguments[4].to_boolean();
            if failed { receiver.throw_set_failure(cx, key) } else { Ok(c) }
        }

        DeclareGlobals => environment::declare_globals(cx, SiteRef::new(a, b)).map(done),
        InitializeGlobalFunction => environment::initialize_global_function(cx, key(a)?, b, c.to_boolean()).map(done),
        InitializeGlobalLexical => key(a).map(|name| environment::initialize_global_lexical(cx, name, b)).map(done),
        SetHoistedGlobal => environment::set_hoisted_global(cx, key(a)?, b).map(done),
        DeleteGlobal => environment::delete_global(cx, key(a)?).map(Value::from),
        NewVariableObject => Ok(Object::with_prototype(cx, None).into()),
        DeclareVariable => environment::declare_variable(cx, downcast_operand(a), key(b)?).map(done),
        HasWithBinding => environment::has_with_binding(cx, downcast_operand(a), key(b)?).map(Value::from),
        GetWithBinding => environment::get_with_binding(cx, downcast_operand(a), key(b)?, c.to_boolean()),
        SetWithBinding => {
            environment::set_with_binding(cx, downcast_operand(a), key(b)?, c, arguments[3].to_boolean()).map(done)
        }
        CallPossiblyEval => {
            eval::call_possibly_eval(cx, SiteRef::new(a, b), c, arguments[3], arguments[4], arguments[5])
        }
        MapArguments => {
            environment::map_arguments(cx, SiteRef::new(a, b), downcast_operand(c), downcast_operand(arguments[3]))
        }

        OpenPatternSource => PatternSource::open(cx, a),
        TakePatternValue => downcast_operand::<Boxed<PatternSource>>(a).advance(|record| record.step(cx)),
        SkipPatternValue => downcast_operand::<Boxed<PatternSource>>(a).advance(|record| record.step_result(cx)),
        TakePatternRest => PatternSource::rest(cx, a, b),
        ClosePatternSource => downcast_operand::<Boxed<PatternSource>>(a).close(cx, b.to_boolean()).map(done),
        StartTypedIteration => iterator::start_typed_array_iteration(cx, a, b),
        IteratedTypedLength => iterator::get_iterated_length(cx, downcast_operand(a)),
        IteratorClose => iterator::close(cx, downcast_operand(a)).map(done),
        IteratorCloseOnThrow => iterator::close_on_throw(cx, downcast_operand(a)).map(done),
        GetAsyncIterator => async_from_sync::get_async_iterator(cx, a).map(Value::from),

        NewGenerator => generator::create(cx, a, b),
        RejectPromise => downcast_operand::<Native<Promise>>(a).complete(cx, Err(b)).map(done),
        NewAsyncGenerator => AsyncGenerator::create(cx, a, downcast_operand(b)),
        AsyncGeneratorYield => downcast_operand::<Native<AsyncGenerator>>(a).yield_value(cx, b),
        AsyncGeneratorSent => Ok(downcast_operand::<Native<AsyncGenerator>>(a).sent_value()),
        AsyncGeneratorResolve => downcast_operand::<Native<AsyncGenerator>>(a).finish(cx, Ok(b)).map(done),
        AsyncGeneratorReject => downcast_operand::<Native<AsyncGenerator>>(a).finish(cx, Err(b)).map(done),

        NewResources => Ok(Resources::new(cx).into()),
        AddResource => downcast_operand::<Boxed<Resources>>(a).add(cx, b, c.to_boolean()).map(done),
        DisposeResources => {
            Ok(downcast_operand::<Boxed<Resources>>(a).dispose(cx, b.non_hole())?.unwrap_or(Value::HOLE))
        }

        ModuleCell => Ok(downcast_operand::<Boxed<Module>>(a).cell_at(operand_to_index(b)).into()),
        ImportMeta => downcast_operand::<Boxed<Module>>(a).get_import_meta(cx).map(Value::from),
        DynamicImport => module::dynamic_import(cx, downcast_operand::<Function>(a).code(), b, c).map(Value::from),
    }
}

/// Makes a RegExp from its pattern and flags.
pub type RegExpFactory = fn(&Context, Value, Value) -> Completion;

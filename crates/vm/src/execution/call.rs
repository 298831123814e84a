//! Calling and constructing. Every callable object has an [`Entry`] with the same C signature, so a caller need not
//! know whether the callee is interpreted, compiled, built in or exotic.

use std::cell::Cell;

use super::frame::{FrameHeader, FrameKind};
use crate::{Activation, BuiltinFunction, Completion, Context, Function, Intrinsic, Native, NativeData, Object, Value};

/// Takes the callee, `this`, the arguments and their count, and `new.target` or undefined. When it constructs, the
/// caller has made `this` for a base constructor, and uses that unless the result is an object.
pub type Entry = unsafe extern "C" fn(&Context, Object, Value, *const Value, usize, Value) -> Completion;

/// The frame of a call of a built-in function.
#[repr(C)]
pub struct Args {
    header: FrameHeader,
    pub callee: Object,
    pub this: Value,
    /// Undefined unless the function is being constructed.
    pub new_target: Value,
    values: *const [Value],
}

impl Args {
    #[inline(always)]
    pub fn as_slice(&self) -> &[Value] {
        // SAFETY: `self.values` is the caller's argument array, which stays valid and unchanged until the call returns.
        unsafe { &*self.values }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The argument at `index`, or undefined if it was not passed.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Value {
        self.as_slice().get(index).copied().unwrap_or_default()
    }

    /// The arguments from `start` on.
    #[inline]
    pub fn rest(&self, start: usize) -> &[Value] {
        self.as_slice().get(start..).unwrap_or_default()
    }

    /// The `data` that was passed to [`BuiltinFunction::new`] for the callee.
    #[inline]
    pub fn data(&self) -> Value {
        self.callee.downcast().map_or(Value::UNDEFINED, BuiltinFunction::data)
    }

    /// The receiver, or a TypeError if it lacks the internal slots.
    #[inline(always)]
    pub fn this_as<T: NativeData>(&self, cx: &Context) -> Completion<Native<T>> {
        self.this.downcast().map_or_else(|| self.throw_bad_receiver(cx, T::NAME), Ok)
    }

    #[cold]
    pub fn throw_bad_receiver<T>(&self, cx: &Context, class: &str) -> Completion<T> {
        let (method, receiver) = (self.callee.function_name(), self.this.describe());
        let method = method.strip_prefix("get ").unwrap_or(&method);
        cx.throw_type_error(format_args!(
            "Method {class}.prototype.{method} called on incompatible receiver {receiver}"
        ))
    }

    /// The prototype for the object being constructed, or a TypeError if `new` was left out.
    #[inline]
    pub fn prototype_for_new(&self, cx: &Context, default: Intrinsic) -> Completion<Object> {
        self.require_new(cx)?;
        Object::get_prototype_from_constructor(cx, self.new_target, default)
    }

    /// Throws a TypeError unless the function was called with `new`.
    #[inline]
    pub fn require_new(&self, cx: &Context) -> Completion<()> {
        if self.new_target.is_undefined() {
            return cx.throw_type_error(format_args!("Constructor {} requires 'new'", self.callee.function_name()));
        }
        Ok(())
    }
}

/// Defines an [`Entry`] that pushes a built-in frame, checks the stack, and evaluates `$behavior` with panics caught.
macro_rules! rust_entry {
    ($name:ident $(<$generic:ident: $bound:path>)?, |$cx:ident, $args:ident| $behavior:expr) => {
        pub(crate) unsafe extern "C" fn $name$(<$generic: $bound>)?(
            $cx: &Context,
            callee: Object,
            this: Value,
            values: *const Value,
            count: usize,
            new_target: Value,
        ) -> Completion {
            let header = FrameHeader { caller: $cx.call_stack.top_frame.get(), kind: Cell::new(FrameKind::Builtin) };
            let values = std::ptr::slice_from_raw_parts(values, count);
            let $args = &Args { header, callee, this, new_target, values };
            $cx.call_stack.push_header(std::ptr::from_ref($args).cast());
            let result = $cx.catch_panic(|| $cx.check_stack().and_then(|()| $behavior));
            $cx.call_stack.top_frame.set($args.header.caller);
            result
        }
    };
}

rust_entry!(call_builtin, |cx, args| {
    // SAFETY: only a `BuiltinFunction` has this entry, so `args.callee` is one.
    let behavior = unsafe { Value::from(args.callee).downcast_unchecked::<BuiltinFunction>() }.builtin().behavior;
    behavior.expect("a built-in without one has an entry of its own")(cx, args)
});
rust_entry!(call_inlined_behavior<F: Fn(&Context, &Args) -> Completion>, |cx, args| {
    const { assert!(size_of::<F>() == 0, "the behavior must be a function, or a closure that captures nothing") };
    // SAFETY: `F` is zero-sized, so a dangling pointer may be read. `Builtin::with_own_entry`, the only user of this
    // entry, was given a value of `F` and requires `F: Copy`.
    (unsafe { std::ptr::dangling::<F>().read() })(cx, args)
});
rust_entry!(call_exotic, |cx, args| args.callee.exotic().map_or(Ok(Value::UNDEFINED), |exotic| exotic.call(cx, args)));

impl Object {
    /// Calls the object's [`Entry`], without the checks of `call` or `construct`. It panics unless the object is
    /// callable.
    #[inline(always)]
    pub fn call_entry(self, cx: &Context, this: Value, arguments: &[Value], new_target: Value) -> Completion {
        assert!(self.is_callable());
        let is_compiled = self.downcast::<Function>().is_some_and(|function| function.code().is_compiled());
        let compiler = if is_compiled { cx.compiler() } else { None };
        // SAFETY: `self` is callable, so it has an entry, and `arguments` outlives the call. The trampoline passes
        // `words` as that entry's arguments, and returns the bits of its `Completion`.
        unsafe {
            match compiler {
                None => self.entry()(cx, self, this, arguments.as_ptr(), arguments.len(), new_target),
                Some(compiler) => {
                    let (values, count) = (arguments.as_ptr() as u64, arguments.len() as u64);
                    let words = [
                        cx as *const Context as u64,
                        Value::from(self).bits(),
                        this.bits(),
                        values,
                        count,
                        new_target.bits(),
                    ];
                    std::mem::transmute::<u64, Completion>(
                        cx.call_stack.enter_generated(|| compiler.trampoline()(self.entry(), words)),
                    )
                }
            }
        }
    }

    #[inline]
    pub fn call(self, cx: &Context, this: Value, arguments: &[Value]) -> Completion {
        Value::from(self).call(cx, this, arguments)
    }

    /// `new self(...arguments)`.
    pub fn construct(self, cx: &Context, arguments: &[Value]) -> Completion<Object> {
        self.construct_as(cx, arguments, self)
    }

    /// `[[Construct]]` with an explicit `new_target`, which must be a constructor.
    pub fn construct_as(self, cx: &Context, arguments: &[Value], new_target: Object) -> Completion<Object> {
        if !self.is_constructor() {
            return cx.throw_type_error(format_args!("{} is not a constructor", Value::from(self).describe()));
        }
        let this = self
            .downcast::<Function>()
            .map_or(Ok(Value::UNDEFINED), |function| function.create_this(cx, new_target))?;
        let result = self.call_entry(cx, this, arguments, new_target.into())?;
        result.as_object().map_or_else(|| this.require_object(cx), Ok)
    }
}

impl Function {
    /// The `this` that this constructor starts with: a hole if it is derived.
    #[inline]
    pub(crate) fn create_this(self, cx: &Context, new_target: Object) -> Completion {
        if self.code().is_derived_constructor() {
            return Ok(Value::HOLE);
        }
        let shape = match new_target.downcast::<Function>().and_then(|target| target.instance_shape(cx)) {
            Some(shape) => shape,
            None => crate::Shape::instance_root(
                cx,
                Object::get_prototype_from_constructor(cx, new_target.into(), Intrinsic::Object)?,
            ),
        };
        Ok(shape.new_instance(cx).into())
    }
}

impl Value {
    #[inline]
    pub fn call(self, cx: &Context, this: Value, arguments: &[Value]) -> Completion {
        self.require_callable(cx)?.call_entry(cx, this, arguments, Value::UNDEFINED)
    }

    /// Throws the TypeError of a call or `new` instruction. The message names the expression that produced this value.
    #[cold]
    pub(crate) fn throw_not_a<T>(self, cx: &Context, what: &str) -> Completion<T> {
        cx.throw_type_error(format_args!(
            "{} is not {what}",
            get_operand_source_text(cx).unwrap_or_else(|| self.describe())
        ))
    }
}

/// The source text of what the running instruction calls, constructs or iterates.
pub(crate) fn get_operand_source_text(cx: &Context) -> Option<String> {
    match cx.find_activation(Some)? {
        Activation::Script { code, pc, .. } if !code.template().is_builtin => code.code_block().body.callee_text(pc),
        _ => None,
    }
}

//! Throwing, error objects and their stack traces. An error captures its activations when it is created, and formats
//! them when `stack` is first read.

use std::fmt::{self, Display};
use std::sync::Arc;

use propfan_bytecode::{LineColumn, Source};

use crate::{
    Activation, Args, Attributes, Boxed, Builtin, Code, Completion, Context, Field, Function, Intrinsic, JsString,
    Managed, Native, NativeData, Object, Property, Throw, Trace, Value, names, symbols,
};

/// The `[[ErrorData]]` internal slot.
#[derive(Trace)]
pub struct ErrorData;

impl Managed for ErrorData {}

impl NativeData for ErrorData {
    const NAME: &'static str = "Error";
}

/// One line of a stack trace.
#[derive(Clone, Trace)]
pub struct StackFrame {
    /// Empty for top-level code and anonymous functions.
    pub function: String,
    pub is_construct_call: bool,
    /// The source and an offset in it, or `None` in a built-in.
    pub location: Option<(Arc<Source>, u32)>,
}

/// The number of frames in a stack trace, unless `Error.stackTraceLimit` says otherwise.
const DEFAULT_FRAME_LIMIT: usize = 10;

impl StackFrame {
    fn from_activation(activation: Activation) -> StackFrame {
        match activation {
            Activation::Script { code, pc, is_construct_call } => {
                let location = (code.template().source.clone(), code.code_block().body.position(pc));
                StackFrame {
                    function: truncate_name(&code.template().descriptive_name()),
                    is_construct_call,
                    location: (!code.template().is_builtin).then_some(location),
                }
            }
            Activation::Builtin { function, is_construct_call } => {
                StackFrame { function: truncate_name(&function.function_name()), is_construct_call, location: None }
            }
        }
    }

    /// The innermost running calls. It allocates no cell and runs no script.
    pub(crate) fn capture_running(cx: &Context) -> Vec<StackFrame> {
        let mut frames = Vec::new();
        cx.find_activation(|activation| {
            frames.push(StackFrame::from_activation(activation));
            (frames.len() == DEFAULT_FRAME_LIMIT).then_some(())
        });
        frames
    }
}

impl Managed for StackFrame {}

impl NativeData for StackFrame {
    const NAME: &'static str = "CallSite";
}

impl Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let location = self.location.as_ref().map_or("<anonymous>".into(), |(source, offset)| {
            let LineColumn { line, column } = source.line_column(*offset);
            format!("{}:{line}:{column}", source.name())
        });
        match (self.function.as_str(), self.is_construct_call) {
            ("", false) => f.write_str(&location),
            ("", true) => write!(f, "new <anonymous> ({location})"),
            (name, is_construct_call) => {
                write!(f, "{}{name} ({location})", if is_construct_call { "new " } else { "" })
            }
        }
    }
}

/// Bounds the length of a function name, since each frame holds a copy outside the heap.
fn truncate_name(name: &str) -> String {
    const MAX_BYTES: usize = 256;
    name[..name.floor_char_boundary(MAX_BYTES)].into()
}

/// The unformatted stack trace of an error.
#[derive(Trace)]
struct CapturedStack {
    /// Where the parser stopped, for a SyntaxError.
    origin: Option<(Arc<Source>, u32)>,
    /// The names of the WebAssembly frames that were called from the innermost activation.
    wasm_frames: std::cell::OnceCell<Vec<String>>,
    activations: Vec<Activation>,
    _reservation: crate::ExternalMemoryReservation,
    /// A hole until the stack is formatted or assigned.
    stack: Field<Value>,
}

impl Managed for CapturedStack {}

impl CapturedStack {
    fn of(object: Value) -> Option<Boxed<CapturedStack>> {
        object.as_object()?.get_without_side_effects(symbols::captured_stack)?.downcast()
    }

    fn frames(&self) -> impl Iterator<Item = StackFrame> {
        let origin = self.origin.clone().map(|at| StackFrame {
            function: String::new(),
            is_construct_call: false,
            location: Some(at),
        });
        // If there are WebAssembly frames, the innermost activation is the wrapper of the outermost one, so it is
        // skipped.
        let wrappers = usize::from(self.wasm_frames.get().is_some_and(|inner| !inner.is_empty()));
        let inner = self.wasm_frames.get().into_iter().flatten().cloned();
        let inner = inner.map(|function| StackFrame { function, is_construct_call: false, location: None });
        origin
            .into_iter()
            .chain(inner)
            .chain(self.activations.iter().skip(wrappers).map(|&activation| StackFrame::from_activation(activation)))
    }
}

pub(crate) static GET_STACK: Builtin = Builtin::new("", 0, get_stack);
pub(crate) static SET_STACK: Builtin = Builtin::new("", 1, |_, args| {
    if let Some(capture) = CapturedStack::of(args.this) {
        capture.stack.set(capture, args.get(0));
    }
    Ok(Value::UNDEFINED)
});

/// The result of `Error.prepareStackTrace` for the frames, or a hole if it is not a function or is already running.
fn prepare_stack(cx: &Context, error: Value, capture: Boxed<CapturedStack>) -> Completion {
    let preparing = &cx.is_preparing_stack_trace;
    let constructor = if preparing.get() { None } else { cx.realm().existing_constructor(Intrinsic::Error) };
    let prepare = constructor.map(|it| it.get(cx, names::prepareStackTrace)).transpose()?;
    let Some((constructor, prepare)) = constructor.zip(prepare.and_then(Value::as_callable)) else {
        return Ok(Value::HOLE);
    };
    let sites = crate::Array::new(cx);
    capture
        .frames()
        .try_for_each(|frame| sites.push(cx, Native::new(cx, cx.prototype(Intrinsic::CallSite), frame).into()))?;
    preparing.set(true);
    let stack = prepare.call(cx, constructor.into(), &[error, sites.into()]);
    preparing.set(false);
    stack
}

fn get_stack(cx: &Context, args: &Args) -> Completion {
    let Some(capture) = CapturedStack::of(args.this) else { return Ok(Value::UNDEFINED) };
    if capture.stack.get().is_hole() {
        capture.stack.set(capture, prepare_stack(cx, args.this, capture)?);
    }
    if capture.stack.get().is_hole() {
        let (mut text, string) =
            (crate::StringBuilder::new(cx), |key| args.this.as_object()?.get_without_side_effects(key)?.as_string());
        text.push_string(string(names::name).unwrap_or_else(|| JsString::new(cx, "Error")))?;
        if let Some(message) = string(names::message).filter(|message| !message.is_empty()) {
            text.push_str(if text.is_empty() { "" } else { ": " })?;
            text.push_string(message)?;
        }
        capture.frames().try_for_each(|frame| text.push_str(&format!("\n    at {frame}")))?;
        capture.stack.set(capture, text.finish()?.into());
    }
    Ok(capture.stack.get())
}

impl Object {
    /// Gives this object a `stack`, with the name and message that it has when that is first read. If `below` is a
    /// running function, its frame and those that it called are omitted. It runs no script.
    pub fn capture_stack(self, cx: &Context, below: Option<Object>) {
        self.capture_stack_with_origin(cx, below, None);
    }

    fn capture_stack_with_origin(self, cx: &Context, below: Option<Object>, origin: Option<(Arc<Source>, u32)>) {
        let realm = cx.realm();
        let setting = realm
            .existing_constructor(Intrinsic::Error)
            .map(|error| error.get_without_side_effects(names::stackTraceLimit));
        let limit =
            setting.map_or(DEFAULT_FRAME_LIMIT, |limit| limit.and_then(Value::as_number).unwrap_or(0.0) as usize);
        let is_boundary = |activation| match activation {
            Activation::Script { code, .. } => {
                below.and_then(Object::downcast).map(Function::code) == Some::<Code>(code)
            }
            Activation::Builtin { function, .. } => below == Some(function),
        };
        let (mut activations, mut skipping) = (Vec::with_capacity(limit.min(DEFAULT_FRAME_LIMIT)), below.is_some());
        cx.find_activation(|activation| {
            if skipping {
                skipping = !is_boundary(activation);
            } else if activations.len() < limit {
                activations.push(activation);
            }
            (activations.len() >= limit).then_some(())
        });
        let _reservation = cx.allocator().reserve_external_unchecked(activations.capacity() * size_of::<Activation>());
        let capture = Boxed::new(
            cx,
            CapturedStack {
                origin,
                wasm_frames: Default::default(),
                activations,
                _reservation,
                stack: Field::new(Value::HOLE),
            },
        );
        self.initialize_property(cx, symbols::captured_stack, capture.into(), Attributes::NON_ENUMERABLE);
        self.store_named(cx, names::stack, Property::from_accessor(realm.stack_accessor(cx), Attributes::CONFIGURABLE));
    }

    /// Adds the names of the WebAssembly `functions` that were called from the captured frames, the innermost first.
    pub fn set_wasm_frames(self, functions: Vec<String>) {
        if let Some(capture) = CapturedStack::of(self.into()) {
            let _ = capture.wasm_frames.set(functions);
        }
    }

    /// The frames captured for this object, the innermost first.
    pub fn stack_frames(self) -> Vec<StackFrame> {
        CapturedStack::of(self.into()).map_or_else(Vec::new, |capture| capture.frames().collect())
    }

    /// The steps that all error constructors share: creates the object, and sets `message`, `cause` and `stack`.
    pub fn construct_error(
        cx: &Context,
        args: &Args,
        kind: Intrinsic,
        message: Value,
        options: Value,
    ) -> Completion<Object> {
        let prototype = Object::get_prototype_from_constructor(cx, args.new_target, kind)?;
        let error = Object::new_error(cx, prototype, message.defined().map(|text| text.to_js_string(cx)).transpose()?);
        if let Some(options) = options.as_object()
            && options.has_property(cx, names::cause)?
        {
            error.initialize_property(cx, names::cause, options.get(cx, names::cause)?, Attributes::NON_ENUMERABLE);
        }
        let subclass = args.new_target.downcast().map(Function::object);
        error.capture_stack(cx, subclass.or(Some(args.callee)));
        Ok(error)
    }

    /// Creates an error object whose stack is not yet captured.
    pub fn new_error(cx: &Context, prototype: Object, message: Option<JsString>) -> Object {
        let error = Native::new(cx, prototype, ErrorData).object();
        // V8 lists `stack` first.
        error.store_named(
            cx,
            names::stack,
            Property::from_accessor(cx.realm().stack_accessor(cx), Attributes::CONFIGURABLE),
        );
        if let Some(message) = message {
            error.initialize_property(cx, names::message, message.into(), Attributes::NON_ENUMERABLE);
        }
        error
    }
}

macro_rules! throwers {
    ($($name:ident: $intrinsic:ident),*) => {$(
        #[cold]
        pub fn $name<T>(&self, message: impl Display) -> Completion<T> {
            self.throw_error(Intrinsic::$intrinsic, &message)
        }
    )*};
}

impl Context {
    /// Makes `exception` the pending exception, and returns `Err`.
    pub fn throw<T>(&self, exception: Value) -> Completion<T> {
        self.exception.set(exception);
        Err(Throw)
    }

    /// Takes the pending exception, after a [`Throw`]. It fails if the script is being terminated instead.
    #[inline]
    pub fn catch(&self) -> Completion {
        if self.stack_guard.is_terminating() { Err(Throw) } else { Ok(self.exception.take()) }
    }

    /// Creates an error of the class `kind` in the current realm, and captures its stack.
    pub fn new_error(&self, kind: Intrinsic, message: &dyn Display) -> Object {
        let error =
            Object::new_error(self, self.prototype(kind), Some(JsString::from_message(self, &message.to_string())));
        error.capture_stack(self, None);
        error
    }

    #[cold]
    pub fn throw_error<T>(&self, kind: Intrinsic, message: &dyn Display) -> Completion<T> {
        self.throw(self.new_error(kind, message).into())
    }

    throwers!(throw_type_error: TypeError, throw_range_error: RangeError, throw_syntax_error: SyntaxError,
        throw_reference_error: ReferenceError);

    pub(crate) fn throw_syntax_error_at<T>(&self, message: &str, source: &Arc<Source>, offset: u32) -> Completion<T> {
        let error = Object::new_error(
            self,
            self.prototype(Intrinsic::SyntaxError),
            Some(JsString::from_message(self, message)),
        );
        error.capture_stack_with_origin(self, None, Some((source.clone(), offset)));
        self.throw(error.into())
    }
}

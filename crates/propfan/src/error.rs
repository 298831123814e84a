//! [`Error`], and its conversion to and from thrown JavaScript values.

use std::fmt::{self, Display};
use std::sync::Arc;

use propfan_vm::bytecode::Source;
use propfan_vm::{self as vm, Completion, Intrinsic, Termination, Throw, names};

use crate::Value;
use crate::context::ContextScope;

/// The result of anything that may run a script.
pub type Result<T, E = Error> = std::result::Result<T, E>;

const OUT_OF_MEMORY: &str = "the system has no memory left";

type HostError = Box<dyn std::error::Error + Send + Sync>;

/// The category of an [`Error`]. A script can catch only an [`Exception`](Self::Exception).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value was thrown. Syntax errors, failed conversions and stack overflow are of this kind.
    Exception,
    /// The time limit or the deadline has passed.
    TimeLimit,
    /// The script needed more than the heap limit, or more than the system had left.
    HeapLimit,
    /// An [`InterruptHandle`](crate::InterruptHandle) was used.
    Interrupted,
    /// A host function returned [`Error::exit`].
    Exit(i32),
    /// A host function or the engine panicked. The runtime is poisoned: every later call returns this error. It can
    /// still be dropped.
    Panic,
    /// The host used the API incorrectly.
    Usage,
}

/// A source location in a script.
#[derive(Clone)]
pub struct Location {
    source: Arc<Source>,
    offset: u32,
}

impl Location {
    /// The name that the script was compiled under.
    pub fn file(&self) -> &str {
        self.source.name()
    }

    /// The 1-based line number.
    pub fn line(&self) -> u32 {
        self.source.line_column(self.offset).line
    }

    /// The 1-based column, in UTF-16 code units.
    pub fn column(&self) -> u32 {
        self.source.line_column(self.offset).column
    }

    /// The text of the line.
    pub fn source_line(&self) -> String {
        self.source.line_text(self.offset)
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file(), self.line(), self.column())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// One call in a stack trace.
#[derive(Clone)]
pub struct StackFrame(vm::StackFrame);

impl StackFrame {
    /// The function's name. It is empty for top-level code and anonymous functions.
    pub fn function(&self) -> &str {
        &self.0.function
    }

    /// The location in the function, or `None` for a built-in or a host function.
    pub fn location(&self) -> Option<Location> {
        self.0.location.clone().map(|(source, offset)| Location { source, offset })
    }
}

impl Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A thrown value, a limit that was reached, or an error for a host function to throw. Reading it needs no runtime.
/// `{}` shows the name and message; `{:#}` and `{:?}` add the stack.
///
/// ```
/// let runtime = propfan::Runtime::new();
/// let script = runtime.compile("shop.js", "function total(cart) {\n  return cart.items.length;\n}\ntotal({});")?;
/// let error = runtime.run::<()>(&script).unwrap_err();
/// assert_eq!(error.name(), "TypeError");
/// assert_eq!(error.location().map(|at| at.line()), Some(2));
/// assert_eq!(error.stack()[0].function(), "total");
/// # Ok::<(), propfan::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    name: String,
    message: String,
    stack: Vec<StackFrame>,
    thrown: Option<Value>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    fn with_kind(kind: ErrorKind, name: &str, message: impl Display) -> Error {
        let (name, message) = (name.into(), message.to_string());
        Error(Box::new(Details { kind, name, message, stack: Vec::new(), thrown: None, cause: None }))
    }

    /// Creates an error that a host function throws as an instance of JavaScript's `Error`.
    pub fn new(message: impl Display) -> Error {
        Error::named("Error", message)
    }

    /// Creates an error with the given `name`. A standard name such as `TypeError` is thrown as an instance of that
    /// class.
    pub fn named(name: &str, message: impl Display) -> Error {
        Error::with_kind(ErrorKind::Exception, name, message)
    }

    /// Creates an error that throws `value` itself.
    pub fn throw(value: impl Into<Value>) -> Error {
        let mut error = Error::new("a value was thrown");
        error.0.thrown = Some(value.into());
        error
    }

    /// Creates an error of kind [`ErrorKind::Exit`]. If a host function returns it, the script is terminated as by a
    /// limit.
    pub fn exit(status: i32) -> Error {
        Error::with_kind(ErrorKind::Exit(status), "", format_args!("the script exited with status {status}"))
    }

    /// Wraps any Rust error. It remains the [`source`](std::error::Error::source) after propagating through a script.
    pub fn from_host(error: impl Into<HostError>) -> Error {
        error.into().downcast().map_or_else(
            |other| {
                let mut error = Error::new(&other);
                error.0.cause = Some(other.into());
                error
            },
            |ours| *ours,
        )
    }

    #[cold]
    pub(crate) fn usage(message: impl Display) -> Error {
        Error::with_kind(ErrorKind::Usage, "", message)
    }

    #[cold]
    pub(crate) fn out_of_memory() -> Error {
        Error::with_kind(ErrorKind::HeapLimit, "", OUT_OF_MEMORY)
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether a time limit, the heap limit or an interrupt ended the script.
    pub fn is_limit(&self) -> bool {
        matches!(self.kind(), ErrorKind::TimeLimit | ErrorKind::HeapLimit | ErrorKind::Interrupted)
    }

    /// The error's name, such as `TypeError`. It is empty unless an object with a message was thrown.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The message, or a description of the thrown value.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The innermost script location at which the error was created.
    pub fn location(&self) -> Option<Location> {
        self.stack().iter().find_map(StackFrame::location)
    }

    /// The stack trace from when the error was created or the limit was reached, innermost frame first.
    pub fn stack(&self) -> &[StackFrame] {
        &self.0.stack
    }

    /// The thrown value, if there is one.
    pub fn value(&self) -> Option<&Value> {
        self.0.thrown.as_ref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.name().is_empty() || self.message().is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.name(), self.message())?;
        if f.alternate() { self.stack().iter().try_for_each(|frame| write!(f, "\n    at {frame}")) } else { Ok(()) }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::from_host(error)
    }
}

/// The Rust error that caused a thrown error object, which stores it in a private property.
#[derive(propfan_vm::Trace)]
struct Cause(Arc<dyn std::error::Error + Send + Sync>);

impl vm::Managed for Cause {}

impl ContextScope {
    /// Returns the [`Error`] for the pending exception, which it clears, or for the pending termination.
    #[cold]
    pub(crate) fn take_error(&self) -> Error {
        self.catch().map_or_else(|Throw| self.context().termination_error(), |thrown| self.error_from_thrown(thrown))
    }

    /// Converts `thrown` to an [`Error`]. It runs no script, so getters for the name or the message are ignored.
    pub(crate) fn error_from_thrown(&self, thrown: vm::Value) -> Error {
        let object = thrown.as_object();
        let text = |key| Some(object?.get_without_side_effects(key)?.as_string()?.to_string_lossy());
        let mut error = match (object, text(names::message), thrown.as_string()) {
            (Some(object), Some(message), _) => {
                Error::named(&text(names::name).unwrap_or_else(|| object.class_name()), message)
            }
            (.., Some(string)) => Error::named("", string.to_string_lossy()),
            _ => Error::named("", thrown.describe()),
        };
        error.0.stack = object.into_iter().flat_map(vm::Object::stack_frames).map(StackFrame).collect();
        let cause = object
            .zip(self.context().cause_key.get())
            .and_then(|(object, &key)| object.get_without_side_effects(key)?.downcast());
        error.0.cause = cause.map(|cause: vm::Boxed<Cause>| cause.0.clone());
        error.0.thrown = Some(self.root(thrown));
        error
    }

    /// Converts an `Err` into a pending exception or termination.
    #[inline]
    pub(crate) fn rethrow<T>(&self, result: Result<T>) -> Completion<T> {
        result.map_err(|error| self.throw_host_error(error))
    }

    #[cold]
    fn throw_host_error(&self, error: Error) -> Throw {
        let _: Completion<()> = match error.kind() {
            _ if self.stack_guard.is_terminating() => Err(Throw),
            ErrorKind::Exit(status) => {
                self.context().exit_status.set(status);
                self.terminate(Termination::Exit)
            }
            _ => self.throw(self.error_value(error)),
        };
        Throw
    }

    /// Returns the JavaScript value to throw for `error`.
    pub(crate) fn error_value(&self, error: Error) -> vm::Value {
        use Intrinsic::{EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError};
        if let Some(thrown) = error.value().and_then(|thrown| self.try_raw(thrown)) {
            return thrown;
        }
        let classes = [TypeError, RangeError, SyntaxError, ReferenceError, EvalError, URIError];
        let class = classes.into_iter().find(|class| format!("{class:?}") == error.name());
        let message = vm::JsString::from_message(self, error.message());
        let object = vm::Object::new_error(self, self.prototype(class.unwrap_or(Intrinsic::Error)), Some(message));
        if class.is_none() && !["", "Error"].contains(&error.name()) {
            object.initialize_property(
                self,
                names::name,
                vm::JsString::from_message(self, error.name()).into(),
                vm::Attributes::NON_ENUMERABLE,
            );
        }
        object.capture_stack(self, None);
        if let Some(cause) = error.0.cause {
            let new_key = || vm::Symbol::new_private(self, vm::JsString::empty()).into();
            let key = *self.context().cause_key.get_or_init(new_key);
            object.initialize_property(
                self,
                key,
                vm::Boxed::new(self, Cause(cause)).into(),
                vm::Attributes::NON_ENUMERABLE,
            );
        }
        object.into()
    }
}

impl crate::Context {
    #[cold]
    pub(crate) fn termination_error(&self) -> Error {
        let (kind, message) = match self.vm.stack_guard.termination() {
            Some(Termination::TimeLimit) => (ErrorKind::TimeLimit, "the time limit was reached".into()),
            Some(Termination::HeapLimit) if self.vm.heap_limit.is_system_exhausted() => {
                (ErrorKind::HeapLimit, OUT_OF_MEMORY.into())
            }
            Some(Termination::HeapLimit) => {
                let limit = self.vm.heap_limit.get() as f64 / f64::from(1 << 20);
                (ErrorKind::HeapLimit, format!("the heap limit of {} MiB was reached", (limit * 10.0).round() / 10.0))
            }
            Some(Termination::Exit) => return Error::exit(self.exit_status.get()),
            Some(Termination::Panic) => {
                (ErrorKind::Panic, format!("panicked: {}", self.vm.stack_guard.panic_message().unwrap_or_default()))
            }
            Some(Termination::Interrupted) | None => (ErrorKind::Interrupted, "the script was interrupted".into()),
        };
        let mut error = Error::with_kind(kind, "", message);
        error.0.stack = self.vm.stack_guard.termination_stack().into_iter().map(StackFrame).collect();
        error
    }
}

//! Conversions through serde.
//!
//! A `Serialize` or `Deserialize` implementation may move intermediate values to memory that the collector does not
//! scan, so every value in use is also rooted in the [`Converter`].

mod read;
mod write;

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};

use propfan_vm::{self as vm, Completion, Throw};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::ContextScope;
use crate::convert::{from_js, into_js};

/// Converts any serde type to or from JavaScript values, directly.
///
/// The shapes are those of JSON: a struct or a map is an object, `None` is `null`, and an enum is a string or an object
/// with one key. Besides, bytes are a `Uint8Array`, and integers beyond 2⁵³ − 1 are BigInts. Reading also takes a
/// `Map`, a `Set`, a typed array, and an object with `toJSON` such as a `Date`; it skips properties that are
/// `undefined`. Values may nest 128 deep.
///
/// ```
/// use propfan::{Runtime, Serde};
///
/// #[derive(serde::Serialize, serde::Deserialize, PartialEq, Debug)]
/// struct Order {
///     item: String,
///     quantity: u32,
/// }
///
/// let runtime = Runtime::new();
/// runtime.eval::<()>("function double(order) { return { ...order, quantity: order.quantity * 2 } }")?;
/// let Serde(order): Serde<Order> = runtime.call("double", (Serde(Order { item: "tea".into(), quantity: 2 }),))?;
/// assert_eq!(order, Order { item: "tea".into(), quantity: 4 });
/// # Ok::<(), propfan::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Serde<T>(pub T);

into_js!([T: Serialize] Serde<T>, |Serde(value), cx| {
    let walk = Converter::new(cx);
    walk.write(&value).or_else(|failure| failure.throw(cx))
});

from_js!([T: DeserializeOwned] Serde<T>, |cx, raw| cx.with_conversion_limit(|| {
    let walk = Converter::new(cx);
    walk.read(raw, std::marker::PhantomData).map(Serde).or_else(|failure| failure.throw(cx))
}));

/// The state of one conversion in either direction: its temporary roots and its nesting depth.
struct Converter<'cx> {
    cx: &'cx ContextScope,
    roots: RefCell<vm::List>,
    depth: Cell<usize>,
}

impl<'cx> Converter<'cx> {
    /// The nesting limit. The host drops the result recursively, on a stack of unknown size.
    const MAX_DEPTH: usize = 128;

    fn new(cx: &'cx ContextScope) -> Self {
        Converter { cx, roots: RefCell::default(), depth: Cell::new(0) }
    }

    fn add_root(&self, value: vm::Value) -> Result<vm::Value, Failure> {
        Ok(self.roots.borrow_mut().push(self.cx, value).map(|()| value)?)
    }

    /// Runs `work` one nesting level deeper, and then releases the roots that it added.
    fn with_nested_level<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        self.cx.check_stack()?;
        let (depth, root_count) = (self.depth.get(), self.roots.borrow().len());
        if depth > Self::MAX_DEPTH {
            return Ok(self
                .cx
                .throw_range_error(format_args!("The value is cyclic, or nested over {} deep", Self::MAX_DEPTH))?);
        }
        self.depth.set(depth + 1);
        let result = work();
        self.depth.set(depth);
        self.roots.borrow_mut().truncate(root_count);
        result
    }
}

#[derive(Debug)]
enum Failure {
    /// The runtime has a pending exception or termination.
    Thrown,
    Mismatch {
        message: String,
        path: String,
    },
}

impl Failure {
    /// Prepends `step` to the path of a mismatch.
    fn prepend_path(self, step: impl Display) -> Failure {
        match self {
            Failure::Mismatch { message, path } => Failure::Mismatch { message, path: format!("{step}{path}") },
            thrown => thrown,
        }
    }

    fn throw<T>(self, cx: &ContextScope) -> Completion<T> {
        if let Failure::Thrown = self { Err(Throw) } else { cx.throw_type_error(self) }
    }
}

impl From<Throw> for Failure {
    fn from(_: Throw) -> Failure {
        Failure::Thrown
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Thrown => f.write_str("the script threw, or reached a limit"),
            Failure::Mismatch { message, path } if path.is_empty() => f.write_str(message),
            Failure::Mismatch { message, path } => write!(f, "{message} at {}", path.trim_start_matches('.')),
        }
    }
}

impl std::error::Error for Failure {}

impl serde::ser::Error for Failure {
    fn custom<T: Display>(message: T) -> Failure {
        Failure::Mismatch { message: message.to_string(), path: String::new() }
    }
}

impl serde::de::Error for Failure {
    fn custom<T: Display>(message: T) -> Failure {
        serde::ser::Error::custom(message)
    }
}

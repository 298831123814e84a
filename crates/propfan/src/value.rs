//! Handles to JavaScript values.

use std::fmt;
use std::sync::Arc;

use propfan_vm::{self as vm, Completion};

use crate::context::ContextScope;
use crate::host::HostScript;
use crate::roots::Root;
use crate::{Context, FromJs, Result};

/// Any JavaScript value. It keeps the value alive, is cheap to clone, and may be sent to other threads and outlive its
/// runtime. Using it with another runtime is an error.
///
/// `==` compares objects, strings and BigInts by identity. Convert strings and BigInts to compare their contents.
///
/// ```
/// let runtime = propfan::Runtime::new();
/// let value: propfan::Value = runtime.eval("[1, 2, 3]")?;
/// assert_eq!(value.type_of(&runtime)?, "object");
/// assert_eq!(value.to::<Vec<u8>>(&runtime)?, [1, 2, 3]);
/// # Ok::<(), propfan::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Value {
    /// If this points to a cell, it must be accessed only through `ContextScope::raw`, which checks the runtime.
    raw: vm::Value,
    root: Option<Arc<Root>>,
}

// SAFETY: outside a runtime only the bits of `raw` are read. `ContextScope::raw` gives access to its cell only to the
// runtime that owns `root`, and that runs on one thread at a time.
unsafe impl Send for Value {}
// SAFETY: `Value` has no interior mutability, `Root` is `Sync`, and a shared reference gives no more access to the cell
// than an owned value does.
unsafe impl Sync for Value {}

impl Value {
    /// `undefined`
    pub const UNDEFINED: Value = Value::immediate(vm::Value::UNDEFINED);
    /// `null`
    pub const NULL: Value = Value::immediate(vm::Value::NULL);

    const fn immediate(raw: vm::Value) -> Value {
        Value { raw, root: None }
    }

    pub(crate) fn root(&self) -> Option<&Root> {
        self.root.as_deref()
    }

    /// Returns whether the value is `undefined`.
    pub fn is_undefined(&self) -> bool {
        self.raw.is_undefined()
    }

    /// Returns whether the value is `null`.
    pub fn is_null(&self) -> bool {
        self.raw.is_null()
    }

    /// Returns the number, if the value is a number.
    pub fn as_number(&self) -> Option<f64> {
        self.raw.as_number()
    }

    /// Returns the boolean, if the value is a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        self.raw.as_boolean()
    }

    /// Converts the value to a Rust type, without coercion.
    pub fn to<T: FromJs>(&self, cx: &Context) -> Result<T> {
        cx.enter(|cx| T::from_raw(cx, cx.raw(self)?))
    }

    /// Returns the result of the `typeof` operator.
    pub fn type_of(&self, cx: &Context) -> Result<String> {
        cx.enter(|cx| Ok(cx.raw(self)?.type_of().to_string_lossy()))
    }

    /// Returns whether the value is truthy.
    pub fn is_truthy(&self, cx: &Context) -> Result<bool> {
        cx.enter(|cx| Ok(cx.raw(self)?.to_boolean()))
    }

    /// Coerces the value to a string, as a template literal does.
    pub fn coerce_to_string(&self, cx: &Context) -> Result<String> {
        cx.enter(|cx| Ok(cx.raw(self)?.to_js_string(cx)?.to_string_lossy()))
    }

    /// Formats the value for display, as `console.log` formats an object.
    pub fn inspect(&self, cx: &Context) -> Result<String> {
        cx.enter(|cx| String::from_raw(cx, cx.call_host_script(HostScript::Inspect, "inspect", &[cx.raw(self)?])?))
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Value {
        Value::immediate(value.into())
    }
}

impl From<i32> for Value {
    fn from(value: i32) -> Value {
        Value::immediate(value.into())
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Value {
        Value::immediate(vm::Value::number(value))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (&self.root, &other.root) {
            (Some(left), Some(right)) => left.is_same(right),
            _ => self.as_number().map_or(self.raw == other.raw, |number| Some(number) == other.as_number()),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.root.is_some() { f.write_str("Value(..)") } else { write!(f, "Value({})", self.raw.describe()) }
    }
}

impl ContextScope {
    /// Creates a handle that keeps `raw` alive.
    #[inline]
    pub(crate) fn root(&self, raw: vm::Value) -> Value {
        Value { raw, root: raw.is_cell().then(|| self.context().roots.add(raw)) }
    }

    /// Returns the VM value of a handle, or `None` if the handle belongs to another runtime or was invalidated.
    #[inline]
    pub(crate) fn try_raw(&self, value: &Value) -> Option<vm::Value> {
        value.root.as_ref().is_none_or(|root| root.belongs_to(self.context().roots.id)).then_some(value.raw)
    }

    /// Like `try_raw`, but throws a `TypeError` instead of returning `None`.
    #[inline]
    pub(crate) fn raw(&self, value: &Value) -> Completion {
        self.try_raw(value).map_or_else(|| self.throw_type_error("The value does not belong to this runtime"), Ok)
    }
}

/// Declares a handle type for one kind of value. It dereferences to its supertype `$base`.
macro_rules! typed_handle {
    ($(#[$doc:meta])* $name:ident($base:ty), $expected:literal, $accepts:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Debug)]
        pub struct $name(pub(crate) $base);

        impl std::ops::Deref for $name {
            type Target = $base;

            fn deref(&self) -> &$base {
                &self.0
            }
        }

        impl From<$name> for $crate::Value {
            fn from(handle: $name) -> Self {
                handle.0.into()
            }
        }

        $crate::convert::from_js!([] $name, |cx, raw| {
            let accepts: fn(propfan_vm::Value) -> bool = $accepts;
            if accepts(raw) { <$base>::from_raw(cx, raw).map($name) } else { cx.throw_expected($expected, raw) }
        });
        $crate::convert::into_js!([] $name, |handle, cx| cx.raw(&handle));
        $crate::convert::into_js!([] &$name, |handle, cx| cx.raw(handle));
    };
}
pub(crate) use typed_handle;

//! Access to the original built-ins by name, for host features that are written in JavaScript. They cannot use the
//! globals, which a script can shadow with its own `class Map` or `function parseInt`.

use propfan_vm::{self as vm, Args, Completion, Intrinsic, Member};

use super::{PERFORMANCE, QUEUE_MICROTASK, timers};
use crate::context::ContextScope;
use crate::{Context, FromJs, Object, Result};

impl Context {
    /// Returns an object that maps the standard global names to the original built-in constructors, namespaces and
    /// functions, even if a script has shadowed or reassigned the globals. Host code that is written in JavaScript
    /// should use it instead of the global object. Reading any other name throws a `TypeError`.
    ///
    /// The object also has `globalThis`, `queueMicrotask`, `setImmediate`, `clearImmediate`, `now` (that of
    /// `performance`) and `asEnvironment`. `asEnvironment(proxy)` returns `proxy`, and lets `structuredClone` copy it,
    /// as node's `process.env` requires. They are present whichever features are enabled, so do not pass the object to
    /// untrusted code.
    ///
    /// ```
    /// use propfan::{Function, Runtime};
    ///
    /// let runtime = Runtime::new();
    /// runtime.eval::<()>("globalThis.parseInt = null")?;
    /// let parse_int: Function = runtime.builtins()?.get(&runtime, "parseInt")?;
    /// assert_eq!(parse_int.call::<i32>(&runtime, ("42",))?, 42);
    /// # Ok::<(), propfan::Error>(())
    /// ```
    pub fn builtins(&self) -> Result<Object> {
        self.enter(|cx| Object::from_raw(cx, create_proxy(cx)?))
    }
}

/// Creates the object that [`Context::builtins`] returns. It is a proxy, so only the built-ins that are read are
/// instantiated.
pub(super) fn create_proxy(cx: &vm::Context) -> Completion {
    static TRAPS: &[Member] = &[Member::method("get", 2, get_builtin)];
    let handler = vm::Object::with_prototype(cx, None);
    cx.realm().install_members(cx, handler, TRAPS);
    let proxy = cx.constructor(Intrinsic::Proxy);
    proxy.construct(cx, &[vm::Object::with_prototype(cx, None).into(), handler.into()]).map(Into::into)
}

static AS_ENVIRONMENT: &[Member] = &[Member::method("asEnvironment", 1, |cx, args| {
    ContextScope::from_vm(cx).context().host.environment.set(Some(args.get(0).require_object(cx)?));
    Ok(args.get(0))
})];

fn get_builtin(cx: &vm::Context, args: &Args) -> Completion {
    let name = args.get(1).to_js_string(cx)?.to_string_lossy();
    if name == "globalThis" {
        return Ok(ContextScope::from_vm(cx).global().into());
    }
    let mut classes = Intrinsic::ALL.iter().take_while(|&&class| class != Intrinsic::Global);
    if let Some(&class) = classes.find(|class| format!("{class:?}") == name) {
        return Ok(cx.constructor(class).into());
    }
    let language = (cx.options().library)(Intrinsic::Global).map_or(&[][..], |global| global.members);
    let mut members =
        [language, QUEUE_MICROTASK, PERFORMANCE, timers::IMMEDIATES, AS_ENVIRONMENT].into_iter().flatten();
    let function = members.find_map(|member| match member {
        Member::Method(builtin) if builtin.name == name => Some(cx.realm().builtin_function(cx, builtin).into()),
        _ => None,
    });
    function.map_or_else(|| cx.throw_type_error(format_args!("{name} is not a built-in")), Ok)
}

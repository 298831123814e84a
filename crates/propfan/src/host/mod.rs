//! The host features: globals that are not part of the language. The expensive ones are created lazily, on first use.

mod builtins;
mod console;
#[cfg(feature = "web")]
mod encoding;
mod natives;
mod timers;
#[cfg(feature = "web")]
mod url;

use std::cell::{Cell, OnceCell};
use std::io;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use propfan_vm::{self as vm, Args, Attributes, Builtin, Completion, Member, PropertyKey, Trace};

use crate::context::ContextScope;
use crate::{Builder, IntoJs};

/// A group of globals that a runtime has only if its [`Builder`] enables it.
///
/// ```
/// use propfan::{Feature, Runtime};
///
/// assert_eq!(Runtime::new().eval::<String>("typeof btoa")?, "undefined");
/// assert_eq!(Runtime::builder().feature(Feature::Base64).build().eval::<String>("btoa('hi')")?, "aGk=");
/// # Ok::<(), propfan::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Feature {
    /// `console`, which writes to the process's streams or to [`Builder::console`].
    Console,
    /// `setTimeout`, `setInterval`, `clearTimeout` and `clearInterval`. Timers run while the runtime
    /// [waits](crate::Runtime::wait) or [finishes](crate::Runtime::finish).
    Timers,
    /// `queueMicrotask`.
    QueueMicrotask,
    /// `performance.now` and `performance.timeOrigin`: a high-resolution clock.
    Performance,
    /// `atob` and `btoa`.
    Base64,
    /// `structuredClone`.
    StructuredClone,
    /// `crypto.getRandomValues` and `crypto.randomUUID`, from the system's generator.
    Random,
    /// `TextEncoder` and `TextDecoder`.
    #[cfg(feature = "web")]
    TextEncoding,
    /// `URL` and `URLSearchParams`.
    #[cfg(feature = "web")]
    Url,
}

impl Feature {
    pub(crate) const ALL: &[Feature] = &[
        Feature::Console,
        Feature::Timers,
        Feature::QueueMicrotask,
        Feature::Performance,
        Feature::Base64,
        Feature::StructuredClone,
        Feature::Random,
        #[cfg(feature = "web")]
        Feature::TextEncoding,
        #[cfg(feature = "web")]
        Feature::Url,
    ];

    fn install(self, cx: &ContextScope) -> Completion<()> {
        static FROM_WEB: Builtin = Builtin::new("", 1, |cx, args| get_script_export(cx, HostScript::Web, args));
        let lazy = |names: &[&str], make: &'static Builtin| {
            let make = cx.realm().builtin_function(cx, make).into();
            names.iter().try_for_each(|name| cx.define_lazy(cx.global(), name, make))
        };
        let namespace = |name, members| {
            let object = vm::Object::new(cx);
            cx.realm().install_members(cx, object, members);
            cx.global().initialize_property(cx, PropertyKey::new(cx, name), object.into(), Attributes::NON_ENUMERABLE);
        };
        match self {
            Feature::Console => namespace("console", console::MEMBERS),
            Feature::Timers => cx.realm().install_members(cx, cx.global(), timers::GLOBALS),
            Feature::QueueMicrotask => cx.realm().install_members(cx, cx.global(), QUEUE_MICROTASK),
            Feature::Performance => namespace("performance", PERFORMANCE),
            Feature::Base64 => lazy(&["atob", "btoa", "DOMException"], &FROM_WEB)?,
            Feature::StructuredClone => lazy(&["structuredClone", "DOMException"], &FROM_WEB)?,
            Feature::Random => lazy(&["crypto", "DOMException"], &FROM_WEB)?,
            #[cfg(feature = "web")]
            Feature::TextEncoding => {
                fn class<T: crate::Class>(cx: &vm::Context, _: &Args) -> Completion {
                    ContextScope::from_vm(cx).context().class::<T>().into_raw(ContextScope::from_vm(cx))
                }
                lazy(&["TextEncoder"], const { &Builtin::new("", 0, class::<encoding::TextEncoder>) })?;
                lazy(&["TextDecoder"], const { &Builtin::new("", 0, class::<encoding::TextDecoder>) })?;
            }
            #[cfg(feature = "web")]
            Feature::Url => lazy(
                &["URL", "URLSearchParams"],
                const { &Builtin::new("", 1, |cx, args| get_script_export(cx, HostScript::Url, args)) },
            )?,
        }
        Ok(())
    }
}

fn get_script_export(cx: &vm::Context, script: HostScript, args: &Args) -> Completion {
    ContextScope::from_vm(cx).load_host_script(script)?.get(cx, args.get(0).to_property_key(cx)?)
}

static QUEUE_MICROTASK: &[Member] = &[Member::method("queueMicrotask", 1, |cx, args| {
    cx.jobs.enqueue_call(cx, args.get(0).require_callable(cx)?.into());
    Ok(vm::Value::UNDEFINED)
})];

static PERFORMANCE: &[Member] = &[
    Member::method("now", 0, now),
    Member::Data {
        name: "timeOrigin",
        make: |cx, _| {
            let origin = SystemTime::now() - ContextScope::from_vm(cx).context().host.time_origin().elapsed();
            vm::Value::number(origin.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64() * 1000.0)
        },
        attributes: Attributes::ENUMERABLE,
    },
];

fn now(cx: &vm::Context, _: &Args) -> Completion {
    Ok(vm::Value::double(ContextScope::from_vm(cx).context().host.time_origin().elapsed().as_secs_f64() * 1000.0))
}

/// The output stream of a `console` method.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stream {
    /// `log`, `info`, `debug` and the like.
    Output,
    /// `warn`, `error`, `trace` and `assert`.
    Error,
}

pub(crate) type ConsoleSink = Arc<dyn Fn(Stream, &str) -> io::Result<()> + Send + Sync>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Features(u16);

impl Features {
    pub fn insert(&mut self, feature: Feature) {
        self.0 |= 1 << feature as u16;
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn install(self, cx: &ContextScope) -> Completion<()> {
        let mut enabled = Feature::ALL.iter().filter(|&&feature| self.0 & 1 << feature as u16 != 0);
        enabled.try_for_each(|feature| feature.install(cx))
    }
}

/// A JavaScript file that implements host features. It is one function, which takes the native functions and the
/// built-ins, and returns its exports.
#[derive(Clone, Copy)]
pub(crate) enum HostScript {
    Inspect,
    Console,
    Web,
    #[cfg(feature = "web")]
    Url,
}

/// The state of the host features in one runtime.
#[derive(Trace)]
pub(crate) struct Host {
    console: Option<ConsoleSink>,
    /// The nesting depth of `console.group`.
    console_depth: Cell<u8>,
    time_origin: OnceCell<Instant>,
    /// The exports of each [`HostScript`] that has been loaded.
    script_exports: [Cell<Option<vm::Object>>; 4],
    /// The proxy that implements `process.env`, which `structuredClone` treats as an ordinary object.
    environment: Cell<Option<vm::Object>>,
    #[unsafe_untraced("it holds its callbacks by handles, which are roots")]
    pub timers: timers::Timers,
}

impl Host {
    pub fn new(builder: &Builder) -> Host {
        Host {
            console: builder.console.clone(),
            console_depth: Cell::new(0),
            time_origin: OnceCell::new(),
            script_exports: Default::default(),
            environment: Cell::default(),
            timers: Default::default(),
        }
    }

    fn time_origin(&self) -> Instant {
        *self.time_origin.get_or_init(Instant::now)
    }
}

impl ContextScope {
    /// Returns the exports of `script`, running it on first use.
    fn load_host_script(&self, script: HostScript) -> Completion<vm::Object> {
        let cached_exports = &self.context().host.script_exports[script as usize];
        if let Some(exports) = cached_exports.get() {
            return Ok(exports);
        }
        let (text, members) = match script {
            HostScript::Inspect => (include_str!("inspect.js"), natives::NATIVES),
            HostScript::Console => (include_str!("console.js"), natives::NATIVES),
            HostScript::Web => (include_str!("web.js"), natives::NATIVES),
            #[cfg(feature = "web")]
            HostScript::Url => (include_str!("url.js"), url::NATIVES),
        };
        let (realm, native) = (self.realm(), vm::Object::with_prototype(self, None));
        realm.install_members(self, native, members);
        let arguments = [native.into(), builtins::create_proxy(self)?];
        let exports = realm.script_function(self, "", text).call(self, vm::Value::UNDEFINED, &arguments)?;
        cached_exports.set(exports.as_object());
        exports.require_object(self)
    }

    pub(crate) fn call_host_script(&self, script: HostScript, function: &str, arguments: &[vm::Value]) -> Completion {
        vm::Value::from(self.load_host_script(script)?).invoke(self, function.into_key(self)?, arguments)
    }
}

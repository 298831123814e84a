//! `WeakRef` and `FinalizationRegistry`: <https://tc39.es/ecma262/#sec-managing-memory>.

use std::cell::Cell;

use propfan_vm::language::Settlement;
use propfan_vm::{
    Args, Boxed, Builtin, Class, Completion, Context, Intrinsic, Managed, Marker, Member, Native, NativeData, Object,
    Trace, Value,
};

use super::weak::{WeakMap, is_alive, require_weakly_holdable, set_entry};
use propfan_vm::table::{Key, Set, TableMut};

pub(crate) static WEAK_REF: Class = Class {
    constructor: Some(Builtin::constructor("WeakRef", 1, |cx, args| {
        args.require_new(cx)?;
        let target = require_weakly_holdable(cx, args.get(0), "as WeakRef target")?;
        let prototype = args.prototype_for_new(cx, Intrinsic::WeakRef)?;
        let reference =
            Native::new(cx, prototype, WeakRef { target: Cell::new(target), kept_in_iteration: Cell::new(None) });
        reference.deref_target(cx);
        Ok(reference.into())
    })),
    members: &[
        Member::method("deref", 0, |cx, args| Ok(args.this_as::<WeakRef>(cx)?.deref_target(cx))),
        Member::ToStringTag("WeakRef"),
    ],
    ..Class::EMPTY
};

#[derive(Trace)]
struct WeakRef {
    #[unsafe_untraced("weak: `clear_dead` clears it")]
    target: Cell<Value>,
    /// The event loop iteration in which `target` was last added to the kept objects.
    kept_in_iteration: Cell<Option<u64>>,
}

impl Managed for WeakRef {
    const HAS_WEAK_REFERENCES: bool = true;

    fn clear_dead(&self, _: &Context, marker: &Marker) {
        self.target.update(|target| if is_alive(marker, target) { target } else { Value::UNDEFINED });
    }
}

impl NativeData for WeakRef {
    const NAME: &'static str = "WeakRef";
}

impl WeakRef {
    /// <https://tc39.es/ecma262/#sec-weakrefderef>
    fn deref_target(&self, cx: &Context) -> Value {
        let target = self.target.get();
        if self.kept_in_iteration.replace(Some(cx.jobs.checkpoint_count())) != Some(cx.jobs.checkpoint_count()) {
            cx.jobs.add_to_kept_objects(target);
        }
        target
    }
}

pub(crate) static FINALIZATION_REGISTRY: Class = Class {
    constructor: Some(Builtin::constructor("FinalizationRegistry", 1, construct_registry)),
    members: &[
        Member::method("register", 2, register),
        Member::method("unregister", 1, unregister),
        Member::ToStringTag("FinalizationRegistry"),
    ],
    ..Class::EMPTY
};

#[derive(Trace)]
struct FinalizationRegistry {
    cleanup: Object,
    registrations: Native<Set>,
    /// For each token, the set of its registrations.
    tokens: Native<WeakMap>,
}

impl Managed for FinalizationRegistry {}

impl NativeData for FinalizationRegistry {
    const NAME: &'static str = "FinalizationRegistry";
}

/// One `register` call. Each is a separate cell, so that a minor collection visits only the new registrations.
#[derive(Trace)]
struct Registration {
    #[unsafe_untraced("weak: `clear_dead` clears it")]
    target: Cell<Value>,
    /// For [`run_cleanup_job`]: the registry, the held value, and the token's set of registrations or undefined.
    cleanup_arguments: [Value; 3],
    #[unsafe_untraced("points to the cell that holds this data")]
    own_cell: Cell<Value>,
}

impl Managed for Registration {
    const HAS_WEAK_REFERENCES: bool = true;

    fn clear_dead(&self, cx: &Context, marker: &Marker) {
        if !is_alive(marker, self.target.get()) {
            self.target.take();
            cx.jobs.enqueue_from_collector(run_cleanup_job, self.own_cell.get());
        }
    }
}

fn construct_registry(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let cleanup = args.get(0).require_callable(cx)?;
    let prototype = args.prototype_for_new(cx, Intrinsic::FinalizationRegistry)?;
    let (registrations, tokens) = (Set::new(cx, None), Native::new(cx, None, WeakMap::default()));
    Ok(Native::new(cx, prototype, FinalizationRegistry { cleanup, registrations, tokens }).into())
}

/// <https://tc39.es/ecma262/#sec-finalization-registry.prototype.register>
fn register(cx: &Context, args: &Args) -> Completion {
    let (registry, target) =
        (args.this_as::<FinalizationRegistry>(cx)?, require_weakly_holdable(cx, args.get(0), "as a target")?);
    if target == args.get(1) {
        return cx.throw_type_error("The target and the held value must not be the same");
    }
    let group = match args.get(2).defined().map(|token| require_weakly_holdable(cx, token, "as a token")).transpose()? {
        None => Value::UNDEFINED,
        Some(token) => match registry.tokens.get(token) {
            Some(group) => group,
            None => set_entry(cx, registry.tokens, token, Set::new(cx, None).into())?,
        },
    };
    let cleanup_arguments = [args.this, args.get(1), group];
    let registration =
        Boxed::new(cx, Registration { target: Cell::new(target), cleanup_arguments, own_cell: Cell::default() });
    registration.own_cell.set(registration.into());
    for set in [Some(registry.registrations), group.downcast()].into_iter().flatten() {
        set.append(cx, Key::new(cx, registration.into()), Value::UNDEFINED)?;
    }
    Ok(Value::UNDEFINED)
}

/// <https://tc39.es/ecma262/#sec-finalization-registry.prototype.unregister>
fn unregister(cx: &Context, args: &Args) -> Completion {
    let (registry, token) =
        (args.this_as::<FinalizationRegistry>(cx)?, require_weakly_holdable(cx, args.get(0), "as a token")?);
    let Some(group) = registry.tokens.remove(token).and_then(Value::downcast::<Native<Set>>) else {
        return Ok(Value::FALSE);
    };
    group.all_keys(cx, |registration| registry.registrations.remove(cx, registration).map(|_| true))?;
    Ok((group.size() > 0).into())
}

/// The job that calls the cleanup callback for a dead target, unless `registration` was unregistered in the meantime.
fn run_cleanup_job(cx: &Context, [registration, ..]: [Value; 3], _: Settlement) -> Completion<()> {
    let [registry, held, group] =
        registration.downcast::<Boxed<Registration>>().expect("it queued itself").cleanup_arguments;
    let registry = registry.downcast::<Native<FinalizationRegistry>>().expect("`register` put it there");
    if registry.registrations.remove(cx, registration)? {
        if let Some(group) = group.downcast::<Native<Set>>() {
            group.remove(cx, registration)?;
        }
        registry.cleanup.call(cx, Value::UNDEFINED, &[held])?;
    }
    Ok(())
}

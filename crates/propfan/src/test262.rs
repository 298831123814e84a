//! `print` and `$262`, the host interface that test262 defines in its INTERPRETING.md.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use propfan_vm::bytecode::Source;
use propfan_vm::{Args, Attributes, BigInt, Completion, Context, Intrinsic, JsString, Member, Native, Object};
use propfan_vm::{ArrayBuffer, SharedBytes};
use propfan_vm::{PropertyKey, Realm, Units, Value};

use crate::{Builder, Result, Runtime};

/// The message of `$262.agent.broadcast`: a shared buffer, and a number or a BigInt as text.
struct Broadcast {
    memory: Arc<SharedBytes>,
    number: String,
    is_bigint: bool,
}

/// The state that all agents of one test share.
struct Cluster {
    builder: Builder,
    reports: Mutex<VecDeque<String>>,
    started: Instant,
}

impl Cluster {
    fn lock_reports(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Agent {
    cluster: Arc<Cluster>,
    /// `None` in the main agent.
    inbox: Option<Receiver<Broadcast>>,
    children: RefCell<Vec<SyncSender<Broadcast>>>,
}

impl Builder {
    /// Builds a runtime with the host interface that test262 requires: the globals `$262` and `print`, which is
    /// `console.log`. The runtime ignores unhandled promise rejections, as those tests expect.
    ///
    /// `$262.agent` lets scripts start threads, so do not run untrusted code in this runtime.
    pub fn build_with_test262_host(&self) -> Result<Runtime> {
        new_agent(Arc::new(Cluster { builder: self.clone(), reports: Mutex::default(), started: Instant::now() }), None)
    }
}

fn new_agent(cluster: Arc<Cluster>, inbox: Option<Receiver<Broadcast>>) -> Result<Runtime> {
    let mut runtime = cluster.builder.build();
    runtime.set_state(Agent { cluster, inbox, children: RefCell::default() });
    runtime.enter(|cx| {
        cx.jobs.ignore_unhandled_rejections();
        define_globals(cx, cx.realm()).map(drop)
    })?;
    Ok(runtime)
}

fn current_agent(cx: &Context) -> &Agent {
    crate::context::ContextScope::from_vm(cx)
        .context()
        .state()
        .expect("`new_agent` sets the state before it defines any function")
}

fn define_globals(cx: &Context, realm: Realm) -> Completion {
    let name = |text| PropertyKey::new(cx, text);
    let [host, agent] = [HOST, AGENT].map(|members| {
        let object = Object::with_prototype(cx, Some(realm.prototype(cx, Intrinsic::Object)));
        realm.install_members(cx, object, members);
        object
    });
    host.initialize_property(cx, name("agent"), agent.into(), Attributes::NON_ENUMERABLE);
    host.initialize_property(cx, name("global"), realm.global(cx).into(), Attributes::NON_ENUMERABLE);
    let print = cx.main_realm().global(cx).get(cx, name("console"))?.get(cx, name("log"))?;
    realm.global(cx).initialize_property(cx, name("print"), print, Attributes::NON_ENUMERABLE);
    realm.global(cx).initialize_property(cx, name("$262"), host.into(), Attributes::NON_ENUMERABLE);
    Ok(host.into())
}

static HOST: &[Member] = &[
    Member::method("createRealm", 0, |cx, _| define_globals(cx, Realm::new(cx))),
    Member::method("detachArrayBuffer", 1, detach_array_buffer),
    Member::method("evalScript", 1, |cx, args| {
        propfan_vm::evaluate_script(cx, &Source::new("[evalScript]", string_argument(cx, args)?))
    }),
    Member::method("gc", 0, |cx, _| {
        cx.collector().collect_garbage();
        Ok(Value::UNDEFINED)
    }),
];

static AGENT: &[Member] = &[
    Member::method("start", 1, start_agent),
    Member::method("broadcast", 2, broadcast),
    Member::method("receiveBroadcast", 1, receive_broadcast),
    Member::method("report", 1, |cx, args| {
        let report = string_argument(cx, args)?;
        current_agent(cx).cluster.lock_reports().push_back(report);
        Ok(Value::UNDEFINED)
    }),
    Member::method("getReport", 0, |cx, _| {
        let report = current_agent(cx).cluster.lock_reports().pop_front();
        Ok(report.map_or(Value::NULL, |report| JsString::new(cx, &report).into()))
    }),
    Member::method("sleep", 1, |cx, args| {
        std::thread::sleep(Duration::from_millis(args.get(0).to_uint32(cx)?.into()));
        Ok(Value::UNDEFINED)
    }),
    // An agent's thread exits by itself when its event loop is empty.
    Member::method("leaving", 0, |_, _| Ok(Value::UNDEFINED)),
    Member::method("monotonicNow", 0, |cx, _| {
        Ok((current_agent(cx).cluster.started.elapsed().as_secs_f64() * 1e3).into())
    }),
];

fn string_argument(cx: &Context, args: &Args) -> Completion<String> {
    Ok(args.get(0).to_js_string(cx)?.to_string_lossy())
}

fn detach_array_buffer(cx: &Context, args: &Args) -> Completion {
    match args
        .get(0)
        .downcast::<Native<ArrayBuffer>>()
        .filter(|buffer| buffer.is_transferable() || buffer.is_detached())
    {
        Some(buffer) => buffer.detach(),
        None => return cx.throw_type_error("The argument is not a detachable ArrayBuffer"),
    }
    Ok(Value::NULL)
}

fn start_agent(cx: &Context, args: &Args) -> Completion {
    // The channel has capacity zero, so a broadcast blocks until the agent has received it.
    let (source, cluster, (sender, inbox)) =
        (string_argument(cx, args)?, current_agent(cx).cluster.clone(), sync_channel(0));
    current_agent(cx).children.borrow_mut().push(sender);
    let run = move || {
        let outcome = new_agent(cluster.clone(), Some(inbox)).and_then(|mut runtime| {
            runtime.eval::<()>(&source)?;
            runtime.finish_blocking()
        });
        cluster.lock_reports().extend(outcome.err().map(|error| format!("the agent failed: {error}")));
    };
    std::thread::Builder::new().spawn(run).map_or_else(|error| cx.throw_range_error(error), |_| Ok(Value::UNDEFINED))
}

fn broadcast(cx: &Context, args: &Args) -> Completion {
    let Some(memory) = args.get(0).downcast::<Native<ArrayBuffer>>().and_then(|buffer| buffer.shared_bytes()) else {
        return cx.throw_type_error("Only a SharedArrayBuffer can be broadcast");
    };
    let (number, is_bigint) = (args.get(1).to_js_string(cx)?.to_string_lossy(), args.get(1).as_bigint().is_some());
    let deliver = |child: &SyncSender<_>| {
        child.send(Broadcast { memory: memory.clone_for_another_thread(), number: number.clone(), is_bigint }).is_ok()
    };
    current_agent(cx).children.borrow_mut().retain(deliver);
    Ok(Value::UNDEFINED)
}

fn receive_broadcast(cx: &Context, args: &Args) -> Completion {
    let Some(Broadcast { memory, number, is_bigint }) =
        current_agent(cx).inbox.as_ref().and_then(|inbox| inbox.recv().ok())
    else {
        return cx.throw_type_error("This agent has no parent that can broadcast");
    };
    let buffer = ArrayBuffer::from_shared(cx, cx.prototype(Intrinsic::SharedArrayBuffer), memory);
    let number = if is_bigint {
        BigInt::parse(cx, Units::Latin1(number.as_bytes()))?.map(Value::from)
    } else {
        number.parse::<f64>().ok().map(Value::from)
    };
    args.get(0).call(cx, Value::UNDEFINED, &[buffer.into(), number.unwrap_or_default()])
}

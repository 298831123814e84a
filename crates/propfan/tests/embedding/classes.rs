//! Rust types as JavaScript classes, and their garbage collection.

use std::sync::{Arc, Mutex};

use propfan::{Class, ClassBuilder, Context, Function, Instance, Object, Result, Runtime, Stress, Tracer, Value};

/// The strong count of `_token` shows how many instances are alive.
struct Holder {
    held: Value,
    _token: Arc<()>,
}

impl Class for Holder {
    const NAME: &str = "Holder";

    fn define(class: &mut ClassBuilder<Self>) -> Result<()> {
        class
            .constructor(|cx: &Context, held: Value| Holder { held, _token: cx.state::<Arc<()>>().unwrap().clone() })?;
        class.getter("held", |holder: &Holder| holder.held.clone())?;
        class.setter("held", |holder: &mut Holder, held: Value| holder.held = held)?;
        class.method("during", |_: &mut Holder, cx: &Context, callback: Function| callback.call::<Value>(cx, ()))?;
        class.function("version", || 3)
    }

    fn trace(&self, tracer: &mut Tracer) {
        tracer.visit(&self.held);
    }
}

fn runtime_with_holders() -> (Runtime, Arc<()>) {
    let (mut runtime, token) = (Runtime::builder().stress(Stress::Gc).build(), Arc::new(()));
    runtime.set_state(token.clone());
    runtime.set_class::<Holder>().unwrap();
    (runtime, token)
}

#[test]
fn cycles_through_rust_data_are_collected_and_live_ones_are_kept() {
    let (runtime, token) = runtime_with_holders();
    let source = "function ring(n) { const node = { n }; node.holder = new Holder(); node.holder.held = node; return node.holder }
        var kept = ring(-1); for (let n = 0; n < 500; n++) ring(n); ring(-2)";
    let by_handle: Instance<Holder> = runtime.eval(source).unwrap();
    runtime.collect_garbage().unwrap();
    // The stack is scanned conservatively, which may retain a few instances.
    assert!(Arc::strong_count(&token) < 20, "{} are left", Arc::strong_count(&token));
    assert_eq!(runtime.eval::<i32>("kept.held.n").unwrap(), -1);
    let node: Object = by_handle.with(&runtime, |holder| holder.held.clone()).unwrap().to(&runtime).unwrap();
    drop(by_handle);
    runtime.collect_garbage().unwrap();
    assert_eq!(node.get::<i32>(&runtime, "n").unwrap(), -2);
    drop(runtime);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn a_class_can_be_extended_and_checks_its_receiver() {
    let (runtime, _) = runtime_with_holders();
    let source = "class Named extends Holder { get name() { return 'of ' + this.held } }
        const failure = action => { try { action() } catch (error) { return error.message } }, it = new Named('x');
        [it.name, `${it instanceof Holder} ${Holder.version()} ${Holder.length}`, failure(() => Holder()),
         failure(() => Holder.prototype.during.call({}, () => {})), failure(() => it.during(() => it.held))]";
    let expected = [
        "of x",
        "true 3 1",
        "Constructor Holder requires 'new'",
        "Expected an instance of Holder, got #<Object>",
        "This Holder is in use by a call that has not returned",
    ];
    assert_eq!(runtime.eval::<Vec<String>>(source).unwrap(), expected);
}

#[test]
fn tracing_a_shared_handle_causes_an_error_and_no_use_after_free() {
    struct SharedHandleTracer(Arc<Mutex<Vec<Object>>>);

    impl Class for SharedHandleTracer {
        const NAME: &str = "SharedHandleTracer";

        fn define(_: &mut ClassBuilder<Self>) -> Result<()> {
            Ok(())
        }

        fn trace(&self, tracer: &mut Tracer) {
            self.0.lock().unwrap().iter().for_each(|object| tracer.visit(object));
        }
    }

    let runtime = Runtime::new();
    let lists: Vec<_> =
        (0..50).map(|_| Arc::new(Mutex::new(vec![runtime.eval::<Object>("({ n: 1 })").unwrap()]))).collect();
    lists.iter().for_each(|list| drop(Instance::new(&runtime, SharedHandleTracer(list.clone())).unwrap()));
    runtime.collect_garbage().unwrap();
    let read = |list: &Arc<Mutex<Vec<Object>>>| { list.lock().unwrap()[0].clone() }.get::<i32>(&runtime, "n");
    let results: Vec<_> = lists.iter().map(read).collect();
    assert!(results.iter().any(Result::is_err) && results.iter().flatten().all(|&n| n == 1));
}

//! Promises, host futures, timers and asynchronous module loading.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use propfan::{Context, Error, ErrorKind, Feature, ModuleLoader, ModuleSource, Promise, Result, Runtime, Stress};
use tokio::sync::Barrier;

fn on_tokio<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let executor = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    executor.block_on(executor.spawn(future)).unwrap()
}

#[test]
fn host_futures_run_concurrently_with_each_other_and_with_timers() {
    let (mut runtime, barrier) =
        (Runtime::builder().feature(Feature::Timers).stress(Stress::Gc).build(), Arc::new(Barrier::new(3)));
    let meet = move |name: String| {
        let barrier = barrier.clone();
        async move {
            barrier.wait().await;
            tokio::time::sleep(Duration::from_millis(1)).await;
            if name == "bad" { Err(Error::new("rejected")) } else { Ok(name) }
        }
    };
    runtime.set_function("meet", meet).unwrap();
    let source = "Promise.all([meet('a'), meet('bad').catch(error => error.message), new Promise(go => setTimeout(go, 2, 'c')).then(meet)])";
    assert_eq!(
        on_tokio(async move { runtime.eval_async::<Vec<String>>(source).await }).unwrap(),
        ["a", "rejected", "c"]
    );
}

#[test]
fn a_wait_ends_with_the_rejection_or_when_nothing_is_left() {
    let mut runtime = Runtime::new();
    let rejected: Promise = runtime.eval("(async () => { await 0; throw new RangeError('late') })()").unwrap();
    assert_eq!(runtime.wait_blocking::<()>(rejected).unwrap_err().to_string(), "RangeError: late");
    let stuck: Promise = runtime.eval("new Promise(() => {})").unwrap();
    assert!(runtime.wait_blocking::<()>(stuck).unwrap_err().message().contains("never settle"));
    runtime.finish_blocking().unwrap();
    runtime.eval::<()>("Promise.reject(new Error('unheard'))").unwrap();
    assert_eq!(runtime.finish_blocking().unwrap_err().message(), "unheard");
}

#[test]
fn limits_end_a_wait_and_drop_what_it_waited_for() {
    let (mut runtime, token) = (Runtime::builder().feature(Feature::Timers).build(), Arc::new(()));
    let held = token.clone();
    let forever = Promise::new(&runtime, async move {
        pending::<()>().await;
        drop(held)
    })
    .unwrap();
    let interrupt = runtime.interrupt_handle();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(20));
        interrupt.interrupt()
    });
    assert_eq!(runtime.wait_blocking::<()>(forever).unwrap_err().kind(), ErrorKind::Interrupted);
    assert_eq!(Arc::strong_count(&token), 1);

    runtime.set_time_limit(Some(Duration::from_millis(20)));
    on_tokio(async move {
        for source in ["new Promise(go => setTimeout(go, 1e9))", "new Promise(() => setInterval(() => {}))"] {
            assert_eq!(runtime.eval_async::<()>(source).await.unwrap_err().kind(), ErrorKind::TimeLimit);
        }
        runtime.set_time_limit(None);
        runtime.finish().await.unwrap();
    });
}

struct Remote;

impl ModuleLoader for Remote {
    fn load(&self, _: &Context, name: &str) -> Result<ModuleSource> {
        let name = name.to_owned();
        Ok(ModuleSource::later(async move {
            tokio::task::yield_now().await;
            match name.as_str() {
                "app/left.js" | "app/right.js" => {
                    Ok(ModuleSource::javascript("export { default } from '../data.json' with { type: 'json' }"))
                }
                "data.json" => Ok(ModuleSource::Json("[1]".into())),
                _ => Err(Error::new(format!("no {name}"))),
            }
        }))
    }
}

#[test]
fn asynchronous_modules_load_once_and_cannot_escape_the_root() {
    let mut runtime = Runtime::builder().stress(Stress::Gc).build();
    runtime.set_module_loader(Remote);
    let main = "import left from './left.js'; import right from './right.js';
        const failure = specifier => import(specifier).catch(error => error.message);
        globalThis.results = [`${left === right}`, await failure('./gone.js'), await failure('../../secret')]";
    let results = on_tokio(async move {
        runtime.wait::<()>(runtime.run_module("app/main.js", main)?).await?;
        runtime.get::<Vec<String>>("results")
    });
    assert_eq!(results.unwrap(), ["true", "no app/gone.js", "Cannot import '../../secret': it leaves the root"]);
}

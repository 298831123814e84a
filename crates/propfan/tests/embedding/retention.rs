//! Memory that a program no longer needs is released, and what it needs stays in proportion to its data.

use propfan::{Bytes, Context, Error, Function, ModuleLoader, ModuleSource, Result, Runtime};

const MIB: usize = 1 << 20;

/// Each script would exceed the limit if the engine kept or inflated its data.
const SCRIPTS: &[(&str, &str)] = &[
    (
        "finished generators",
        "function* job() { const scratch = new Array(20000).fill(0); yield; return scratch.length; }
         const kept = [];
         for (let i = 0; i < 600; i++) {
           const run = job();
           run.next();
           try { [() => run.next(), () => run.return(), () => run.throw(0)][i % 3](); } catch {}
           kept.push(run);
         }",
    ),
    (
        "finished async generators",
        "async function* job() { const scratch = new Array(20000).fill(0); yield; return scratch.length; }
         const kept = [];
         (async () => { for (let i = 0; i < 400; i++) { const run = job(); for await (const _ of run); kept.push(run); } })()",
    ),
    ("integer keys with gaps", "const byTime = {}; for (let i = 0; i < 20000; i++) byTime[i * 1000] = i;"),
    ("integer keys in JSON", r#"const parsed = JSON.parse(`[${Array(20000).fill('{"1000":1}')}]`);"#),
    ("a queue whose indices only grow", "const queue = {}; for (let i = 0; i < 3e6; i++) { queue[i] = i; delete queue[i - 9]; }"),
    ("integer keys in literals", "const kept = []; for (let i = 0; i < 20000; i++) kept.push({ 1000: i });"),
    ("drained queues", "const kept = []; for (let i = 0; i < 200; i++) { const queue = new Array(20000).fill(0); if (i & 1) queue.splice(1); while (queue.length > 1) queue.shift(); kept.push(queue); }"),
    ("races with a pending promise", "const never = new Promise(() => {}); (async () => { for (let i = 0; i < 400; i++) await Promise.race([never, new Array(20000).fill(0)]); })()"),
    (
        "deeply nested literals in hot code",
        "let literal = 'null';
         for (let depth = 0; depth < 300; depth++) literal = `{ child: ${literal}, id, pattern: /a/, items: [], extra: new Object() }`;
         const build = new Function('id', `return ${literal}.id`);
         for (let i = 0; i < 3000; i++) build(i);",
    ),
];

#[test]
fn scripts_with_little_live_data_fit_a_small_heap() -> Result<()> {
    let builder = Runtime::builder().max_heap(16 * MIB).disable("background")?;
    let run = |source: &str| {
        let mut runtime = builder.build();
        runtime.eval::<()>(source).and_then(|()| runtime.finish_blocking())
    };
    let failures: Vec<_> = SCRIPTS.iter().filter_map(|&(name, source)| Some((name, run(source).err()?))).collect();
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

#[test]
fn replaced_module_is_collected() -> Result<()> {
    let mut runtime = Runtime::builder().max_heap(64 * MIB).build();
    for _ in 0..500 {
        let exports = runtime.run_module("plugin.js", "export const table = new Float64Array(1 << 17)")?;
        runtime.wait_blocking::<()>(exports)?;
    }
    assert!(runtime.heap_size() < 64 * MIB);
    Ok(())
}

#[test]
fn unreferenced_buffer_is_collected_before_the_heap_limit_is_reported() -> Result<()> {
    let runtime = Runtime::builder().max_heap(64 * MIB).build();
    let read_first_byte: Function = runtime.eval("bytes => bytes[0]")?;
    for _ in 0..20 {
        let batch = Bytes::new(&runtime, vec![7u8; 33 * MIB])?;
        assert_eq!(read_first_byte.call::<u8>(&runtime, (batch,))?, 7);
    }
    Ok(())
}

#[test]
fn failed_asynchronous_imports_are_forgotten() -> Result<()> {
    struct FailingLoader;
    impl ModuleLoader for FailingLoader {
        fn load(&self, _: &Context, _: &str) -> Result<ModuleSource> {
            Ok(ModuleSource::later(async { Err(Error::named("NotFound", "x".repeat(10_000))) }))
        }
    }
    let mut runtime = Runtime::builder().max_heap(16 * MIB).build();
    runtime.set_module_loader(FailingLoader);
    for index in 0..4000 {
        let exports = runtime.import(&format!("module{index}"))?;
        assert_eq!(runtime.wait_blocking::<()>(exports).unwrap_err().name(), "NotFound");
    }
    Ok(())
}

//! Runtimes share a process with each other and with their host, and must survive both.
//!
//! A test that changes the state of its process runs in a process of its own.

use std::process::Command;
use std::time::{Duration, Instant};

use propfan::{ErrorKind, Result, Runtime};

const MIB: usize = 1 << 20;

/// Defines `trap()`, which loads from a new, empty WebAssembly memory and returns the name of the error.
const DEFINE_TRAP: &str = "
    const module = new WebAssembly.Module(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 127, 3, 2, 1, 0,
        5, 3, 1, 0, 0, 7, 5, 1, 1, 102, 0, 0, 10, 9, 1, 7, 0, 65, 0, 40, 2, 0, 11));
    function trap(instance = new WebAssembly.Instance(module)) {
        try { instance.exports.f(); } catch (error) { return error.name; }
    }";

/// Runs `test` in a new process that runs only the calling test.
fn run_in_own_process(test: impl FnOnce() -> Result<()>) -> Result<()> {
    const MARKER: &str = "PROPFAN_ISOLATED_TEST";
    if std::env::var_os(MARKER).is_some() {
        return test();
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]).env(MARKER, "1");
    assert!(command.status()?.success());
    Ok(())
}

#[test]
fn time_limit_and_generated_code_survive_fork() -> Result<()> {
    run_in_own_process(|| {
        let runtime = Runtime::builder().time_limit(Duration::from_secs(60)).build();
        // Compiles distinct hot loops, so that parent and child both write machine code after the fork.
        let has_correct_sums = |step: i32| {
            (1..=40).all(|factor| {
                let source = format!("{{ let sum = 0; for (let i = 0; i < 1e5; i++) sum += {}; sum }}", step * factor);
                runtime.eval::<f64>(&source).is_ok_and(|sum| sum == 1e5 * f64::from(step * factor))
            })
        };
        let stops_at_limit = || {
            runtime.set_time_limit(Some(Duration::from_millis(50)));
            runtime.eval::<()>("for (;;);").is_err_and(|error| error.kind() == ErrorKind::TimeLimit)
        };
        assert!(has_correct_sums(1));
        // SAFETY: no call into the runtime is in progress, and the child leaves through `_exit`.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: neither call has a precondition.
            unsafe {
                libc::alarm(120);
                libc::_exit(i32::from(!(has_correct_sums(2) && stops_at_limit())));
            }
        }
        assert!(has_correct_sums(3) && stops_at_limit());
        let mut status = -1;
        // SAFETY: `status` is a valid address for the result.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
        Ok(())
    })
}

/// An emulator does not apply resource limits to its guest.
#[cfg(target_arch = "x86_64")]
#[test]
fn exhausting_the_system_ends_only_the_script_that_asked() -> Result<()> {
    run_in_own_process(|| {
        let limit = libc::rlimit { rlim_cur: 640 << 20, rlim_max: 640 << 20 };
        // SAFETY: `limit` is a valid `rlimit`.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        let bystander = Runtime::new();
        assert_eq!(bystander.max_heap(), 320 * MIB);
        for body in [
            "kept = { kept }",
            "kept = [kept, new Uint8Array(1 << 20)]",
            "kept = [kept, new Array(1e7).fill(0)]",
            "kept = [kept, new WebAssembly.Memory({ initial: 100 })]",
            "kept.push(0)",
            "kept.push(kept.length + '€'.repeat(2e7)), kept.at(-1).charCodeAt(9)",
            "kept = (kept + kept + '€'), kept.charCodeAt(0)",
        ] {
            let tenant = Runtime::builder().max_heap(8 << 30).build();
            let error = tenant.eval::<()>(&format!("var kept = []; for (;;) {body}")).unwrap_err();
            assert_eq!(
                (error.kind(), error.message()),
                (ErrorKind::HeapLimit, "the system has no memory left"),
                "{body}"
            );
            assert_eq!(bystander.eval::<i32>("[1, 2].length")?, 2);
            drop(tenant);
            assert_eq!(Runtime::new().eval::<i32>("new Array(4e6).fill(0).length")?, 4_000_000);
        }
        bystander.eval::<()>(DEFINE_TRAP)?;
        assert_eq!(bystander.eval::<String>("trap()")?, "RuntimeError");
        Ok(())
    })
}

#[test]
fn memories_beyond_those_with_guard_pages_still_trap() -> Result<()> {
    let runtime = Runtime::new();
    runtime.eval::<()>(DEFINE_TRAP)?;
    runtime.eval::<()>("var instances = Array.from({ length: 400 }, () => new WebAssembly.Instance(module))")?;
    assert!(runtime.eval::<bool>("instances.every(instance => trap(instance) === 'RuntimeError')")?);
    let error =
        runtime.eval::<()>("for (;;) instances.push(new WebAssembly.Memory({ initial: 0, maximum: 1 }))").unwrap_err();
    assert_eq!((error.name(), runtime.eval::<usize>("instances.length")?), ("RangeError", 2048));
    Ok(())
}

#[test]
fn trap_survives_a_thread_that_blocks_signals() -> Result<()> {
    let runtime = Runtime::new();
    runtime.eval::<()>(&format!("{DEFINE_TRAP} var instance = new WebAssembly.Instance(module)"))?;
    let trap = move || {
        // SAFETY: all zeros is a valid `sigset_t`, and the calls access only `signals`.
        unsafe {
            let mut signals = std::mem::zeroed();
            libc::sigfillset(&mut signals);
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        }
        runtime.eval::<String>("trap(instance)")
    };
    assert_eq!(std::thread::spawn(trap).join().unwrap()?, "RuntimeError");
    Ok(())
}

#[test]
fn trap_survives_a_host_that_replaces_the_fault_handler() -> Result<()> {
    run_in_own_process(|| {
        let runtime = Runtime::new();
        runtime.eval::<()>(DEFINE_TRAP)?;
        assert_eq!(runtime.eval::<String>("trap()")?, "RuntimeError");
        // SAFETY: the default action is a valid handler.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
        assert_eq!(runtime.eval::<String>("trap()")?, "RuntimeError");
        Ok(())
    })
}

#[cfg(target_arch = "x86_64")]
#[test]
fn scripts_keep_subnormal_numbers_on_a_thread_that_flushes_them() -> Result<()> {
    const FLUSH_TO_ZERO: u32 = 0x1f80 | 0x8040;
    let (runtime, mut mode_afterwards) = (Runtime::new(), 0_u32);
    // SAFETY: this thread does no floating-point arithmetic outside the runtime before the default mode is restored.
    let text = unsafe {
        std::arch::asm!("ldmxcsr [{}]", in(reg) &FLUSH_TO_ZERO);
        let text = runtime.eval::<String>("var least = Number.MIN_VALUE; String(least + least)");
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut mode_afterwards, in(reg) &0x1f80_u32);
        text
    };
    assert_eq!((text?.as_str(), mode_afterwards), ("1e-323", FLUSH_TO_ZERO));
    Ok(())
}

fn get_resident_mib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap() / 1024
}

/// Replaces and runs random tenants until `end`. Returns the number of calls.
fn run_tenants(seed: u64, tenant_count: usize, end: Instant) -> usize {
    const WELL_BEHAVED: [(&str, f64); 4] = [
        ("{ let sum = 0; for (let i = 0; i < 1e5; i++) sum += i; sum }", 4_999_950_000.0),
        (
            "JSON.parse(JSON.stringify(Array.from({ length: 2000 }, (_, id) => ({ id, ['key' + id % 50]: 'text' })))).length",
            2000.0,
        ),
        ("'ab '.repeat(5000).match(/[a-z]+/g).length", 5000.0),
        ("new Uint8Array(new WebAssembly.Memory({ initial: 2 }).buffer).fill(1).length", 131_072.0),
    ];
    const HOSTILE: [(&str, ErrorKind); 4] = [
        ("for (;;);", ErrorKind::TimeLimit),
        ("{ let list; for (;;) list = { list } }", ErrorKind::HeapLimit),
        ("{ const all = []; for (let i = 0; ; i++) all.push({ ['key' + i]: i }) }", ErrorKind::HeapLimit),
        ("(function recurse() { recurse() })()", ErrorKind::Exception),
    ];
    let (mut rng, builder) = (fastrand::Rng::with_seed(seed), Runtime::builder().max_heap(16 * MIB));
    let mut tenants: Vec<Runtime> = (0..tenant_count).map(|_| builder.build()).collect();
    let mut call_count = 0;
    while Instant::now() < end {
        let index = rng.usize(..tenant_count);
        if rng.bool() {
            tenants[index] = builder.build();
        }
        if index.is_multiple_of(10) {
            let (source, kind) = rng.choice(HOSTILE).unwrap();
            tenants[index].set_time_limit((kind == ErrorKind::TimeLimit).then_some(Duration::from_millis(10)));
            assert_eq!(tenants[index].eval::<()>(source).unwrap_err().kind(), kind, "{source}");
        } else {
            let (source, expected) = rng.choice(WELL_BEHAVED).unwrap();
            assert_eq!(tenants[index].eval::<f64>(source).unwrap(), expected, "{source}");
        }
        call_count += 1;
    }
    call_count
}

/// `PROPFAN_SOAK_SECONDS` makes it a long run with 1,000 tenants, which also requires resident memory to stay flat.
#[test]
fn hostile_tenants_do_not_harm_the_others() -> Result<()> {
    run_in_own_process(|| {
        let soak_seconds = std::env::var("PROPFAN_SOAK_SECONDS").ok().map(|text| text.parse().unwrap());
        let (duration, tenant_count) =
            soak_seconds.map_or((Duration::from_secs(3), 20), |seconds| (Duration::from_secs(seconds), 500));
        let end = Instant::now() + duration;
        let workers = [1, 2].map(|seed| std::thread::spawn(move || run_tenants(seed, tenant_count, end)));
        // The mean of each tenth of the run.
        let resident_mib = [(); 10].map(|()| {
            let sample = |_| {
                std::thread::sleep(duration / 310);
                get_resident_mib()
            };
            (0..30).map(sample).sum::<usize>() / 30
        });
        let call_count: usize = workers.map(|worker| worker.join().unwrap()).iter().sum();
        println!("{call_count} calls; resident MiB: {resident_mib:?}");
        assert!(soak_seconds.is_none() || resident_mib[9] < resident_mib[2] * 11 / 10);
        Ok(())
    })
}
